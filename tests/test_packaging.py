"""`umg train` runs outside the checkout, from a wheel and from a git URL."""

import os
import shutil
import subprocess
import sys

import pytest
from commands import MINIATURE, ROOT, metrics


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_trains(source, quick, tmp_path):
    project, site = tmp_path / "project", tmp_path / "site"
    for name in ("umg", "conf", "hydra_plugins"):
        shutil.copytree(ROOT / name, project / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, project)
    if source == "wheel":  # by way of an sdist, as a release is built
        run(sys.executable, "-m", "build", "--no-isolation", project)
        (package,) = project.glob("dist/*.whl")
    else:
        git = ["git", "-C", project, "-c", "user.name=test", "-c", "user.email=test@localhost"]
        for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
            run(*git, *command)
        package = f"git+{project.as_uri()}"
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
    ]
    run(*pip, "--target", site, package)
    shutil.rmtree(project)

    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = run(sys.executable, "-c", "from umg.cli.arguments import CONF; print(CONF)", **outside)
    assert where.strip() == str(site / "umg/conf")
    run(site / "bin/umg", "train", *quick, *MINIATURE, "-m", **outside)
    (folder,) = (tmp_path / "outputs").glob("*/optical-*")
    assert (site / "hydra_plugins/umg_planner.py").exists()
    assert metrics(folder)["data"] == "simulated"
