"""A synthesis's report on itself, against changes whose size is known."""

import json

import cv2
import numpy as np
import pytest
from commands import metrics, ridges, rows, umg, write_print
from PIL import Image
from scipy import ndimage

from umg.generator.fidelity import fine_detail_kept, minutiae_kept, orientation_error, style_moved

CONTENT = np.stack([ridges(seed, 96) for seed in range(12)])


def grey(values):
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def test_a_copy_keeps_everything_and_moves_nothing():
    assert orientation_error(CONTENT, CONTENT) == 0
    assert minutiae_kept(CONTENT, CONTENT) == 1
    assert list(fine_detail_kept(CONTENT, CONTENT).values()) == pytest.approx([1, 1])
    assert style_moved(CONTENT, CONTENT // 2, CONTENT) == 0
    assert style_moved(CONTENT, CONTENT // 2, CONTENT // 2) == pytest.approx(1)


@pytest.mark.parametrize("degrees", [4, 30, 170])
def test_turned_ridges_are_measured_in_degrees(degrees):
    stripes = np.tile(128 + 80 * np.cos(np.arange(300) * 2 * np.pi / 9), (300, 1))
    before, after = (
        grey(ndimage.rotate(stripes, angle, reshape=False)[None, 100:196, 100:196])
        for angle in (20, 20 + degrees)
    )
    assert orientation_error(before, after) == pytest.approx(min(degrees, 180 - degrees), abs=1)


def test_another_print_keeps_few_minutiae():
    assert minutiae_kept(CONTENT, np.roll(CONTENT, 1, 0)) < 0.25


def test_noise_in_place_of_detail_keeps_its_energy_but_not_its_correlation():
    assert fine_detail_kept(CONTENT, grey(CONTENT / 2))["fine_energy_kept"] == pytest.approx(
        0.25, abs=0.02
    )
    blurred = np.stack([cv2.GaussianBlur(patch, (0, 0), 1.2) for patch in CONTENT])
    assert fine_detail_kept(CONTENT, blurred)["fine_energy_kept"] < 0.1
    noisy = fine_detail_kept(
        CONTENT, grey(blurred + np.random.default_rng(0).normal(0, 5, CONTENT.shape))
    )
    assert noisy["fine_energy_kept"] > 0.6
    assert noisy["fine_correlation"] < 0.3


def test_a_generator_that_changes_nothing_is_not_taken_for_a_good_one(quick, tmp_path):
    for number in range(8):
        write_print(tmp_path / f"a/{number}.png")
        write_print(file := tmp_path / f"b/{number}.png")
        Image.open(file).point(lambda level: level // 2).save(file)
    settings = [line for line in quick if not line.startswith(("detector", "logger"))]
    folders = [f"content={tmp_path / 'a'}", f"style={tmp_path / 'b'}", f"output_dir={tmp_path}"]
    assert umg("synthesize", *settings, *folders, "alpha=0") == 0
    found = json.loads((tmp_path / "synthetic/quality.json").read_text())["patches"]
    assert (found["orientation_error_degrees"], found["style_moved"]) == (0, 0)
    assert found["classifier"] == {
        "of": "sensor",
        "accuracy_on_real": 1,
        "as_style_before": 0,
        "as_style": 0,
    }


def test_a_run_reports_on_both_classes_and_each_patch_draws_its_alpha(train, cache_dir, capsys):
    run = train()
    found = metrics(run)["synthesis"]
    assert found["live"]["classifier"] is None
    assert found["spoof"]["classifier"]["of"] == "material"
    assert "Synthetic spoofs: ridges turned by" in capsys.readouterr().err
    assert umg("synthesize", f"run={run}", "count=40", f"cache_dir={cache_dir}") == 0
    alphas = [float(row["alpha"]) for row in rows(run / "synthetic/manifest.csv")]
    assert 0 <= min(alphas) < 0.3 < 1 < max(alphas) <= 1.5
