import importlib.util

import cv2
import numpy as np
import pytest
from commands import ridges
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from umg.errors import UmgError
from umg.prints.foreground import find_foreground
from umg.prints.minutiae import leader, mindtct, read_xyt
from umg.prints.patches import Patcher, cut_patches
from umg.prints.reading import read_image


def one_minutia(degrees, side=200):
    """Parallel ridges, with one more on the side that `degrees` points to, counter-clockwise."""
    y, x = np.mgrid[:side, :side] - (side - 1) / 2
    turn = np.radians(degrees)
    along, across = x * np.cos(turn) - y * np.sin(turn), x * np.sin(turn) + y * np.cos(turn)
    phase = 2 * np.pi * across / 9 + np.arctan2(across, along)
    return np.rint(127 + 120 * np.cos(phase)).astype(np.uint8)


def turn_between(first, second):
    return abs((first - second + 180) % 360 - 180)


def saved(image, path):
    Image.fromarray(image).save(path)
    return path


@given(st.floats(0, 360))
def test_a_patch_undoes_a_known_rotation(degrees):
    (patch,) = cut_patches(one_minutia(degrees), np.array([[99.5, 99.5, degrees]]))
    assert np.abs(patch.astype(int) - one_minutia(0, side=96)).mean() < 3


@pytest.mark.parametrize("degrees", [0, 34, 90, 146, 225, 304])
@pytest.mark.parametrize("extract", [mindtct, leader])
def test_extractors_share_one_convention(extract, degrees):
    if extract is leader and importlib.util.find_spec("pyfing") is None:
        pytest.skip("needs the leader extra")
    found = extract(one_minutia(degrees))
    x, y, angle, _ = min(found, key=lambda point: np.hypot(point[0] - 99.5, point[1] - 99.5))
    assert np.hypot(x - 99.5, y - 99.5) < 8
    assert turn_between(angle, degrees) < 15


@pytest.mark.parametrize("dpi", [500, 686, 1000])
def test_patches_are_centred_and_aligned_at_any_resolution(tmp_path, dpi):
    image = cv2.resize(one_minutia(60), None, fx=dpi / 500, fy=dpi / 500)
    cut = Patcher(min_patches=1).cut(saved(image, tmp_path / "a.png"), dpi)
    ((x, y, angle),) = cut.poses
    middle = 100 * (dpi / 500 if dpi <= 700 else 1)
    assert np.hypot(x - middle, y - middle) < 8
    assert turn_between(angle, 60) < 12


def test_a_rotated_real_print_gives_the_same_patches(reference_data, tmp_path):
    file = reference_data / "prints/fvc2002_db1/101_1.png"
    image = read_image(file)
    upright = Patcher().cut(file, 500)
    turned = Patcher().cut(saved(np.rot90(image), tmp_path / "turned.png"), 500)
    errors = []
    for x, y, angle in upright.poses:
        gaps = np.hypot(turned.poses[:, 0] - y, turned.poses[:, 1] - (image.shape[1] - 1 - x))
        if gaps.min() < 4:
            errors.append(turn_between(turned.poses[gaps.argmin(), 2], angle + 90))
    assert len(errors) > len(upright.poses) / 2
    assert np.median(errors) < 12


def test_grid_patches_are_the_images_own_pixels(tmp_path):
    image = ridges(0, 300)
    cut = Patcher(points="grid", min_foreground=1).cut(saved(image, tmp_path / "a.png"), 500)
    assert len(cut.patches) >= 9
    for patch, (x, y, _) in zip(cut.patches, cut.poses, strict=True):
        left, top = int(x - 47.5), int(y - 47.5)
        assert np.array_equal(patch, image[top : top + 96, left : left + 96])


def test_too_few_minutiae_are_topped_up_and_too_many_thinned(tmp_path):
    file = saved(one_minutia(90, 300), tmp_path / "a.png")
    poses = Patcher(min_patches=6).cut(file, 500).poses
    assert list(poses[:, 2]) == [90, 0, 0, 0, 0, 0]
    assert len(np.unique(poses, axis=0)) == 6
    assert len(Patcher(points="grid", max_patches=3).cut(file, 500).patches) == 3


def noise(blur):
    field = np.random.default_rng(0).normal(size=(400, 400))
    field = cv2.GaussianBlur(field, (0, 0), blur) if blur else field
    return np.clip(128 + 50 * field / field.std(), 0, 255).astype(np.uint8)


def page_of_text():
    page = np.full((400, 400), 255, np.uint8)
    for y in range(20, 400, 22):
        cv2.putText(page, "the quick brown fox jumps over the lazy dog", (5, y), 0, 0.6, 0)
    return page


NOT_PRINTS = {
    "text": page_of_text(),
    "an empty sensor's streaks": np.tile(noise(1)[:1] // 8 + 100, (300, 1)),
    "white": np.full((300, 300), 255, np.uint8),
    "black": np.zeros((300, 300), np.uint8),
    "gradient": np.tile(np.arange(256, dtype=np.uint8), (256, 1)),
    "disc": cv2.circle(np.full((300, 300), 255, np.uint8), (150, 150), 90, 0, -1),
    "one pixel": np.zeros((1, 1), np.uint8),
    "a strip that kills MINDTCT": ridges(0, 300)[:10],
    **{f"noise blurred by {blur}": noise(blur) for blur in (0, 1, 2, 4, 10)},
}


@pytest.mark.parametrize("name", NOT_PRINTS)
def test_an_image_without_a_fingerprint_gives_no_patches(tmp_path, name):
    cut = Patcher().cut(saved(NOT_PRINTS[name], tmp_path / "a.png"), 500)
    assert (cut.status, len(cut.patches)) == ("no_fingerprint", 0)


def test_the_foreground_follows_a_faint_print_on_grey():
    inside = cv2.circle(np.zeros((300, 300), np.uint8), (130, 160), 90, 1, -1) > 0
    mask = find_foreground(np.where(inside, 90 + ridges(0, 300) // 12, 100).astype(np.uint8))
    assert (mask & inside).sum() / (mask | inside).sum() > 0.8


def test_every_real_print_has_a_foreground(reference_data):
    files = sorted(reference_data.glob("prints/*/*.png"))
    shares = [find_foreground(read_image(file)).mean() for file in files]
    assert len(shares) == 400
    assert min(shares) > 0.05


@pytest.mark.parametrize(
    ("convention", "line"), [("nist", "30 160 250 80"), ("m1", "30 40 35 80"), ("iso", "30\t40 70")]
)
def test_xyt_conventions(tmp_path, convention, line):
    (tmp_path / "a.xyt").write_text(f"\n{line}\r\n")
    assert read_xyt(tmp_path / "a.xyt", 200, convention)[:, :3].tolist() == [[30, 40, 70]]


def test_xyt_minutiae_are_scaled_with_the_image_and_kept_inside_it(tmp_path):
    file = saved(cv2.resize(one_minutia(0), None, fx=2, fy=2), tmp_path / "a.png")
    (tmp_path / "a.xyt").write_text("180.5 179.5 200 50\n9000 -5 0 50\n")
    assert Patcher(points="xyt", min_patches=1).cut(file, 1000).poses.tolist() == [[90, 110, 20]]


@pytest.mark.parametrize("line", ["1 2", "x y t", "1 2 nan"])
def test_a_bad_xyt_line_is_named(tmp_path, line):
    (tmp_path / "a.xyt").write_text(f"1 2 3\n{line}\n")
    with pytest.raises(UmgError, match="line 2"):
        read_xyt(tmp_path / "a.xyt", 200, "nist")
