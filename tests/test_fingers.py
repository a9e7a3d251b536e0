"""Finding the same finger without ids."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from commands import ridges

from umg.cache.stages import StageCache
from umg.data import fingers
from umg.data.finger_candidates import Name, name_neighbours, named_alike
from umg.data.fingers import find_fingers
from umg.data.samples import Sample
from umg.data.simulator.reader import SimulatedReader
from umg.data.store import Print
from umg.prints.matching import describe, match_score
from umg.prints.reading import pixel_digest, read_image

SENSORS = ["fvc2002_db1", "fvc2002_db2", "fvc2002_db3", "fvc2004_db1", "fvc2004_db3"]


@pytest.fixture
def cache(tmp_path):
    return StageCache(tmp_path)


def held(pixels, name, **facts):
    return Print(Sample(Path(name), "live", **facts), "ok", "", pixel_digest(pixels), "", pixels)


def anonymous(files):
    """The files shuffled and renamed, and where each came from."""
    order = np.random.default_rng(0).permutation(len(files))
    return [held(read_image(files[old]), f"img_{new}.png") for new, old in enumerate(order)], order


def leaked_share(groups, truth):
    """Of validation images whose finger is in training too, over draws of whole groups."""
    rng, sizes, truth, shares = np.random.default_rng(0), np.bincount(groups), np.array(truth), []
    for _ in range(100):
        order = rng.permutation(len(sizes))
        last = np.searchsorted(sizes[order].cumsum(), 0.15 * len(groups))
        validation = np.isin(groups, order[: last + 1])
        shares.append(np.isin(truth[validation], truth[~validation]).mean())
    return np.mean(shares)


def impressions(reference_data, finger, count=8):
    files = sorted((reference_data / "prints/fvc2002_db1").glob(f"{finger}_*"))
    return [read_image(file) for file in files[:count]]


@pytest.mark.parametrize("sensor", [*SENSORS, "*"])
def test_renamed_prints_keep_validation_apart_without_a_giant_group(reference_data, cache, sensor):
    files = sorted(reference_data.glob(f"prints/{sensor}/*.png"))
    prints, order = anonymous(files)
    groups = find_fingers(prints, cache)
    truth = [files[n].parent.name + files[n].stem.split("_")[0] for n in order]
    assert leaked_share(groups, truth) < 0.05
    assert np.bincount(groups).max() <= 24
    assert list(dict.fromkeys(groups)) == list(range(max(groups) + 1))


def test_spoofs_join_the_lives_of_their_finger(tmp_path, cache):
    materials = ["gelatin", "latex_body_paint", "silicone"]
    reader = SimulatedReader(
        cache_dir=tmp_path, subjects=4, impressions=2, spoofs_per_material=8, materials=materials
    )
    reader.materialise("optical")
    samples = [sample for sample in reader.index().samples if sample.sensor == "optical"]
    prints, order = anonymous([sample.path for sample in samples])
    groups = find_fingers(prints, cache)
    assert leaked_share(groups, [samples[n].finger for n in order]) < 0.15
    assert np.bincount(groups).max() <= 15  # three fingers


def test_prints_of_different_fingers_do_not_collapse(reference_data, cache):
    prints, _ = anonymous(sorted(reference_data.glob("prints/*/*_1.png")))
    assert np.bincount(find_fingers(prints, cache)).max() <= len(prints) // 5


@pytest.mark.parametrize("count", [0, 1, 16, 80])
def test_drawn_ridges_stay_apart(cache, count):
    groups = find_fingers([held(ridges(n), f"s{n // 4}_{n % 4}.png") for n in range(count)], cache)
    assert len(groups) == count
    assert len(set(groups)) >= 0.75 * count


def test_images_without_minutiae_join_their_copies_only(cache):
    blank = [np.full(shape, 200, np.uint8) for shape in ((90, 90), (1, 1), (90, 90), (3, 400))]
    prints = [held(pixels, f"{name}.png") for pixels, name in zip(blank, "abcd", strict=True)]
    assert find_fingers(prints, cache) == [0, 1, 0, 2]


def test_a_finger_matches_at_any_rotation_and_resolution(reference_data):
    (one, again), (other,) = (
        impressions(reference_data, 101, 2),
        impressions(reference_data, 102, 1),
    )
    known = describe(one, 500)
    turned = describe(cv2.resize(np.rot90(again), None, fx=1.372, fy=1.372), 686)
    assert match_score(known, turned) > 2 * fingers.MIN_SCORE
    assert match_score(known, describe(other, 500)) < fingers.MIN_SCORE


def test_ids_join_and_part_whatever_the_pixels_say(reference_data, cache):
    same, other = impressions(reference_data, 101, 3), impressions(reference_data, 102, 2)

    def grouped(images, field, ids):
        rows = enumerate(zip(images, ids, strict=True))
        return find_fingers([held(p, f"{n}.png", **{field: i}) for n, (p, i) in rows], cache)

    assert grouped([same[0], *other], "finger", ["a", "a", ""]) == [0, 0, 0]
    assert grouped([same[0], *other], "subject", ["a", "a", "a"]) == [0, 1, 1]
    for field in ("finger", "subject"):  # a print without an id is no bridge
        assert grouped(same, field, ["a", "b", ""]) in ([0, 1, 0], [0, 1, 1])


def test_known_fingers_need_no_image(cache):
    samples = [Sample(Path("absent.png"), "live", finger=finger) for finger in "bab"]
    assert find_fingers([Print(sample, "ok", "", "", "") for sample in samples], cache) == [0, 1, 0]


def test_groups_are_cached_under_pixels_names_and_ids(cache):
    prints = [held(ridges(n), f"here/{n}.png") for n in range(4)]
    groups = find_fingers(prints, cache)

    def changed(**facts):
        return [replace(prints[0], sample=replace(prints[0].sample, **facts)), *prints[1:]]

    moved = [
        replace(item, pixels=None, sample=Sample("moved" / item.sample.path, "live"))
        for item in prints
    ]
    assert find_fingers(moved, cache) == groups
    for facts in ({"path": Path("here/x.png")}, {"dpi": 569}, {"subject": "a"}, {"finger": "a"}):
        find_fingers(changed(**facts), cache)
    assert cache.usage("fingers")[0] == 5


def test_names_bring_in_what_cannot_be_matched_and_matches_join_folders(reference_data, cache):
    prints = []
    for finger in (101, 102, 103):
        images = [*impressions(reference_data, finger), ridges(finger)]
        names = [f"live/{finger}_{n}" if n < 4 else f"spoof/{finger + 1}_{n}" for n in range(9)]
        prints += map(held, images, names)
    assert find_fingers(prints, cache) == [0] * 9 + [1] * 9 + [2] * 9


def pairs_by_name(pattern):
    """For 12 fingers of 5 images, where matching has missed the last image of each."""
    paths = [
        Path(pattern.format(f=n // 5, i=n % 5, n=n, person=n // 10, hand="LR"[n // 5 % 2]))
        for n in range(60)
    ]
    folders = [path.parent for path in paths]
    names = [Name((), folders.index(path.parent), path.stem) for path in paths]
    return set(named_alike(names, [n // 5 if n % 5 < 4 else 100 + n for n in range(60)]))


@pytest.mark.parametrize(
    "pattern",
    [
        "{f}_{i}.png",
        "{f}_take {n}-b_{i}.png",
        "{i}_{f}.png",
        "{person:03}_{f}_{i}.png",
        "70102{person}_{hand}1_{i}.bmp",
        "{person:03}.{i}Trr{hand}mdlItd.png",
        "u{person:02}_f_fo_{hand}i_{i:02}.bmp",
        "{person}/{hand}_INDEX ({i}).jpg",
        "{f}/{n}.png",
    ],
)
def test_names_that_matches_bear_out_are_trusted(pattern):
    assert pairs_by_name(pattern) == {(n - 1, n) for n in range(60) if n % 5}


@pytest.mark.parametrize(
    "pattern",
    ["img_{n:03}.png", "live_{n}.png", "scan ({n}).png", "2024-05-0{i}_{n:04}.png", "{i}/{n}.png"],
)
def test_names_that_say_nothing_join_nothing(pattern):
    assert not pairs_by_name(pattern)


def test_neighbours_follow_the_numbers_in_names():
    names = [Name((), 0, f"scan ({n})") for n in (10, 2, 9)]
    assert list(name_neighbours(names)) == [(1, 2), (2, 0)]
