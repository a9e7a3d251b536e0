"""A result belongs to the code that made it."""

import shutil

import pytest
from commands import ROOT

from umg.cache import sources


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Append to a file in a copy of the package, which the hashes then read."""
    copy = shutil.copytree(ROOT / "umg", tmp_path / "umg")
    monkeypatch.setattr(sources, "PACKAGE", copy)

    def forget():
        sources._read_own.cache_clear()

    def append(file, text="EDITED = True"):
        (copy / file).write_text(f"{(copy / file).read_text()}\n{text}\n")
        forget()

    yield append
    forget()


def test_an_edit_trains_anew_what_it_shapes_and_nothing_else(train, edit, tmp_path, capsys):
    cache = tmp_path / "cache"

    def entries(name="run", status=0):
        train(f"cache_dir={cache}", name=name, status=status)
        stages = ("patches", "generators", "synthetic")
        return [sum(path.is_dir() for path in cache.glob(f"{stage}/*")) for stage in stages]

    assert entries() == [1, 1, 2]
    edit("report/page.py")
    edit("detectors/module.py", "# a comment")
    entries()
    assert "Already finished" in capsys.readouterr().err
    edit("detectors/module.py")
    entries(status=1)
    assert "umg code" in capsys.readouterr().err
    assert entries("detector") == [1, 1, 2]
    edit("generator/losses.py")
    assert entries("generator")[:2] == [1, 2]
    edit("prints/orientation.py")
    assert entries("patches")[:2] == [2, 3]
