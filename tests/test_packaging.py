"""`umg train` runs outside the checkout, from a wheel and from a git URL, and without nbis-py."""

import os
import shutil
import subprocess
import sys
import tomllib
from types import SimpleNamespace

import pytest
from commands import MINIATURE, ROOT, metrics, umg, write_print

from umg.prints import minutiae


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
    if source == "git":  # it holds the same files, so one training is enough
        assert "seed: 0" in run(site / "bin/umg", "train", "-m", "--cfg", **outside)
        return
    run(site / "bin/umg", "train", *quick, *MINIATURE, "-m", **outside)
    (folder,) = (tmp_path / "outputs").glob("*/optical-*")
    assert (site / "hydra_plugins/umg_planner.py").exists()
    assert metrics(folder)["data"] == "simulated"


def test_only_minutiae_need_nbis(train, tmp_path, monkeypatch, capsys):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert "nbis" not in str(project["dependencies"])
    assert "nbis-py" in str(project["optional-dependencies"]["minutiae"])

    monkeypatch.setitem(sys.modules, "nbis", None)
    minutiae.mindtct_extractor.cache_clear()
    folder = train("patches=grid")
    judged = metrics(folder)["synthesis"]["spoof"]
    assert judged["minutiae_kept"] is None and judged["fine_energy_kept"] > 0
    write_print(tmp_path / "a.png")
    assert umg("predict", folder, tmp_path / "a.png") == 0
    capsys.readouterr()
    train("patches=minutiae", name="refused", status=1)
    (line,) = capsys.readouterr().err.splitlines()
    assert ".[minutiae]" in line and "patches=grid" in line


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize(("target", "work"), [("run", "train.py"), ("test", "pytest")])
def test_make_tries_the_extra_and_goes_on_without_it(target, work, tmp_path):
    shutil.copy(ROOT / "Makefile", tmp_path)
    (tmp_path / "pyproject.toml").touch()
    (python := tmp_path / ".venv/bin/python").parent.mkdir(parents=True)
    python.write_text('#!/bin/sh\necho "$*" >> calls\ncase "$*" in *minutiae*) exit 1;; esac\n')
    python.chmod(0o755)
    assert "without nbis-py" in run("make", target, cwd=tmp_path)
    plain, extra, last = (tmp_path / "calls").read_text().splitlines()
    assert "minutiae" not in plain and ".[minutiae]" in extra and work in last


def test_leader_is_kept_off_the_gpu(monkeypatch):
    monkeypatch.setattr(os, "environ", {"KERAS_TORCH_DEVICE": "cuda"})
    pyfing = SimpleNamespace(Leader=lambda: os.environ["KERAS_TORCH_DEVICE"])
    monkeypatch.setitem(sys.modules, "pyfing", pyfing)
    assert minutiae._leader.__wrapped__() == "cpu"
