"""The detector that docs/detectors.md shows, run as the page says."""

import importlib
import re
import shlex
import sys

import pytest
from commands import MINIATURE, ROOT, metrics, umg

from umg.detectors.saved import load_model
from umg.errors import UmgError

SECTION = (ROOT / "docs/detectors.md").read_text("utf-8").partition("## Your own detector")[2]
SOURCE = re.findall(r"```python\n(.*?)```", SECTION, re.DOTALL)[0]
ALONE, FUSED = (shlex.split(line) for line in re.findall(r"^umg (train .*)", SECTION, re.MULTILINE))


@pytest.fixture
def plugged(tmp_path, cache_dir, monkeypatch):
    (tmp_path / "contrast.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    importlib.invalidate_caches()

    def run(arguments, *overrides, status=0):
        places = [f"output_dir={tmp_path / 'run'}", f"cache_dir={cache_dir}", "logger=csv"]
        assert umg(*arguments, *MINIATURE, *places, *overrides) == status
        return tmp_path / "run"

    yield run
    sys.modules.pop("contrast", None)


def test_it_is_under_thirty_lines():
    assert len(SOURCE.splitlines()) < 30


def test_it_trains_and_loads_only_when_trusted(plugged):
    run = plugged(ALONE)
    assert metrics(run)["detector"] == "contrast.Contrast"
    with pytest.raises(UmgError, match="trusted"):
        load_model(run)
    own = sys.modules["contrast"].Contrast
    assert isinstance(load_model(run, trusted=[own]).detector, own)


def test_it_joins_a_fusion(plugged):
    run = plugged(FUSED)
    assert list(metrics(run)["details"]["weights"]) == ["quality", "mine"]
    with pytest.raises(UmgError, match=r"contrast\.Contrast.*trusted"):
        load_model(run)
    own = sys.modules["contrast"].Contrast
    assert isinstance(load_model(run, trusted=[own]).detector.parts()[-1], own)


def test_a_member_with_wrong_scores_is_named(plugged, tmp_path, capsys):
    (tmp_path / "contrast.py").write_text(SOURCE.replace("Scores(", "Scores(7 + "))
    plugged(FUSED, status=1)
    assert "detector.members.mine did not give" in capsys.readouterr().err
