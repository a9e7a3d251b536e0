import csv

import cv2
import numpy as np
import pytest
import yaml
from commands import ROOT
from hypothesis import given
from hypothesis import strategies as st

from umg.errors import UmgError
from umg.prints.foreground import find_foreground
from umg.prints.quality import MEASURES, QualitySettings, measure_quality
from umg.prints.reading import read_image

SENSORS = {
    "fvc2002_db1": 500,
    "fvc2002_db2": 569,
    "fvc2002_db3": 500,
    "fvc2004_db1": 500,
    "fvc2004_db3": 512,
}


def grey(pixels):
    return np.clip(np.rint(pixels), 0, 255).astype(np.uint8)


def ideal(degrees=90, period=10, amplitude=100, level=128, side=256):
    y, x = np.mgrid[:side, :side] + 0.25
    across = x * np.sin(np.radians(degrees)) + y * np.cos(np.radians(degrees))
    return grey(level + amplitude * np.cos(2 * np.pi * across / period))


def whole(image, **settings):
    return measure_quality(image, 500, QualitySettings(**settings), np.ones(image.shape, bool))


def real_prints(reference_data, sensor, step):
    return [read_image(f) for f in sorted((reference_data / "prints" / sensor).iterdir())[::step]]


def test_building_blocks_match_nfiq2(reference_data):
    folder = reference_data / "reference" / "nfiq2"
    expected = list(csv.DictReader((folder / "expected.csv").read_text().splitlines()))
    assert len(expected) == 5
    for row in expected:
        image = read_image(folder / row["image"])
        rows, columns = (np.flatnonzero(image.mean(axis) <= 250) for axis in (1, 0))
        image = image[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        values = whole(image, centre_sigma=None).values
        for name in ("mean", "std", "ocl"):
            assert f"{values[name]:.6g}" == row[name]
        # For this measure, NFIQ 2's blocks start two pixels in.
        assert whole(image[2:-1, 2:-1]).values["lcs2"] == pytest.approx(float(row["lcs"]), abs=0.03)


@pytest.mark.parametrize("degrees", [0, 30, 45, 90, 120, 179])
@pytest.mark.parametrize("dpi", [500, 686, 1000])
def test_ideal_ridges_have_their_analytic_values(degrees, dpi):
    quality = measure_quality(ideal(degrees, 10 * dpi / 500, side=round(320 * dpi / 500)), dpi)
    values = quality.values
    assert tuple(values) == MEASURES
    assert quality.mask.mean() > 0.99
    assert values["ocl"] == pytest.approx(1, abs=0.01)
    assert values["loq"] == pytest.approx(0, abs=0.3)
    assert values["cof"] == values["a"] == values["var"] == 1
    assert values["mean"] == pytest.approx(128, abs=0.5)
    assert values["std"] == pytest.approx(100 / np.sqrt(2), rel=0.02)
    # The nearest pixel is 1/4 off on average: at two crossings in 10, 5% lie across the line.
    assert values["lcs1"] == values["lcs2"] == pytest.approx(1, abs=0.055 if degrees % 90 else 0)
    assert np.sin(quality.blocks.angle - np.radians(degrees)) == pytest.approx(0, abs=0.02)
    assert quality.waves.amplitude.mean() == pytest.approx(200, rel=0.07)
    assert quality.waves.variance.mean() == pytest.approx(100**2 / 2, rel=0.08)
    assert quality.waves.period.mean() == pytest.approx(10, rel=0.03)

    low_pass = 1 / (1 + (0.1 / np.linspace(0.06, 0.5, 31)) ** 40)
    shares = np.diff(low_pass) / np.diff(low_pass).sum()
    entropy = -sum(share * np.log(share) for share in shares if share > 0)
    assert values["e"] == pytest.approx(np.log(30) - entropy, abs=0.06)


def test_a_seam_between_two_directions():
    image = np.hstack([ideal(90)[:64, :64], ideal(0)[:64, :64]])
    values = whole(image).values
    assert values["cof"] == pytest.approx(1 - 2 / 10)
    assert values["loq"] == pytest.approx((4 * 90 * 2 / 5) / 8)


def test_angles_wrap_at_180_degrees():
    values = whole(np.hstack([ideal(5)[:32, :32], ideal(175)[:32, :32]])).values
    assert values["loq"] == pytest.approx(10, abs=1)
    assert values["cof"] == 1


def test_lcs1_drops_unreliable_blocks_and_lcs2_scores_them_worst():
    values = whole(np.hstack([ideal(), ideal(period=32)])).values
    assert (values["lcs1"], values["lcs2"], values["a"]) == (1, 0.5, 0.5)


def test_amplitude_and_variance_have_their_own_thresholds():
    values = whole(ideal(amplitude=27)).values  # 54 from trough to peak, and a variance of 365
    assert (values["a"], values["var"]) == (1, 0)


def test_ocl_weighs_the_centre_most():
    noise = grey(np.random.default_rng(0).normal(128, 50, (256, 256)))
    centre = np.zeros((256, 256), bool)
    centre[64:192, 64:192] = True
    image = np.where(centre, ideal(), noise)
    assert whole(image).values["ocl"] > whole(image, centre_sigma=None).values["ocl"] + 0.05


@pytest.mark.parametrize(("background", "amplitude"), [(255, 100), (128, 100), (90, 6), (0, 60)])
@pytest.mark.parametrize("dpi", [500, 1000])
def test_the_mask_ignores_background_and_contrast(background, amplitude, dpi):
    side = 320 * dpi // 500
    disc = np.hypot(*(np.mgrid[:side, :side] - side / 2)) < side / 3
    image = np.where(disc, ideal(60, 9 * dpi / 500, amplitude, side=side), background)
    if amplitude < 10:
        image = np.where(disc, image - (128.0 - background), image)
    image = grey(image + np.random.default_rng(0).normal(0, 1.5, image.shape))
    mask = measure_quality(image, dpi).mask
    disc = disc[:: dpi // 500, :: dpi // 500]
    assert (mask & disc).sum() / (mask | disc).sum() > 0.85


@given(st.integers(1, 90), st.integers(1, 90), st.sampled_from([0, 1, 255]), st.integers(50, 2400))
def test_any_image_has_finite_measures(height, width, spread, dpi):
    image = np.random.default_rng(0).integers(255 - spread, 256, (height, width)).astype(np.uint8)
    assert np.isfinite([*measure_quality(image, dpi).values.values()]).all()


def test_a_blank_image_is_measured_whole():
    quality = measure_quality(np.full((200, 200), 77, np.uint8))
    assert not quality.segmented
    assert [quality.values[name] for name in ("ocl", "lcs2", "a", "mean")] == [0, 0, 0, 77]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"image": np.zeros((64, 64, 3), np.uint8)}, "8-bit grey"),
        ({"image": np.zeros((64, 64))}, "8-bit grey"),
        ({"image": ideal(), "dpi": 7}, "dpi=7 "),
        ({"image": ideal(), "mask": np.ones((3, 3), bool)}, "mask has shape"),
    ],
)
def test_wrong_input_is_explained(arguments, message):
    with pytest.raises(UmgError, match=message):
        measure_quality(**arguments)


def test_the_configuration_lists_the_defaults():
    listed = yaml.safe_load((ROOT / "conf/detector/quality.yaml").read_text())["detector"]
    del listed["measures"]["_target_"]
    assert listed["measures"] == QualitySettings().model_dump(mode="json")


@pytest.mark.parametrize(("sensor", "dpi"), SENSORS.items())
def test_real_masks_agree_with_the_patchers(reference_data, sensor, dpi):
    overlaps = []
    for image in real_prints(reference_data, sensor, 4):
        quality, other = measure_quality(image, dpi), find_foreground(image, dpi)
        assert quality.segmented
        overlaps.append((quality.mask & other).sum() / (quality.mask | other).sum())
    assert np.median(overlaps) > 0.85


@pytest.mark.parametrize(("sensor", "dpi"), SENSORS.items())
def test_real_measures_move_the_right_way(reference_data, sensor, dpi):
    images, rng = real_prints(reference_data, sensor, 7), np.random.default_rng(0)

    def means(change):
        rows = [[*measure_quality(change(image), dpi).values.values()] for image in images]
        return dict(zip(MEASURES, np.mean(rows, axis=0), strict=True))

    clean = means(lambda image: image)
    blurred = means(lambda image: cv2.GaussianBlur(image, (0, 0), 3))
    noisy = means(lambda image: grey(image + rng.normal(0, 60, image.shape)))
    faded = means(lambda image: grey(255 - 0.3 * (255 - image)))
    for name in ("std", "lcs1", "lcs2", "a", "var"):
        assert blurred[name] < clean[name], name
    for name in ("ocl", "e", "lcs1", "lcs2"):
        assert noisy[name] < clean[name], name
    assert noisy["loq"] > clean["loq"] and noisy["cof"] < clean["cof"]
    assert faded["std"] == pytest.approx(0.3 * clean["std"], rel=0.03)
    assert faded["mean"] > clean["mean"] and faded["a"] < clean["a"] and faded["var"] < clean["var"]
    for name in ("ocl", "e", "loq", "cof", "lcs1", "lcs2"):
        assert faded[name] == pytest.approx(clean[name], rel=0.04), name


@pytest.mark.parametrize("dpi", [686, 1000])
def test_real_measures_hold_across_resolutions(reference_data, dpi):
    pairs = []
    for image in real_prints(reference_data, "fvc2002_db1", 10):
        larger = cv2.resize(image, None, fx=dpi / 500, fy=dpi / 500, interpolation=cv2.INTER_CUBIC)
        pairs.append([[*measure_quality(*x).values.values()] for x in ((image,), (larger, dpi))])
    standard, scaled = np.mean(pairs, axis=0)
    assert scaled == pytest.approx(standard, rel=0.06)
