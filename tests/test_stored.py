"""What a release stored opens in every later one. `stored/` holds a sweep from each, on simulated
data, and the expected values are those that the release itself gave."""

import zipfile

import numpy as np
import pytest
from commands import ROOT, ridges, rows, umg
from PIL import Image

from umg import api


@pytest.fixture
def sweep(tmp_path):
    """A fusion of a patch CNN and the quality detector, behind both generators."""
    with zipfile.ZipFile(ROOT / "tests/stored/0.1.0.zip") as archive:
        archive.extractall(tmp_path / "sweep")
    return tmp_path / "sweep"


def test_a_model_of_the_first_release_gives_the_same_score(sweep, tmp_path):
    Image.fromarray(ridges(0, 240)).save(image := tmp_path / "print.png")
    scored = api.Run(sweep / "optical-gelatin").score(image)
    np.testing.assert_allclose(scored.patch_scores, [0.19683, 0.26957], atol=2e-3)
    assert umg("predict", sweep / "optical-gelatin", image, "-o", tmp_path / "scores.csv") == 0
    (row,) = rows(tmp_path / "scores.csv")
    assert (float(row["score"]), row["decision"]) == (pytest.approx(0.2332, abs=2e-3), "live")


def test_a_generator_of_the_first_release_restyles_alike(sweep):
    content, style = ridges(0, 96)[None], ridges(1, 96)[None] // 2
    made = api.Run(sweep / "optical-gelatin").restyle(content, style, alpha=1)
    assert (made.mean(), made.std()) == pytest.approx((115.2, 41.3), abs=0.5)


def test_a_sweep_of_the_first_release_is_reported(sweep, tmp_path):
    assert umg("report", sweep, "-o", tmp_path / "report") == 0
    assert "41.67" in (tmp_path / "report/report.html").read_text("utf-8")
