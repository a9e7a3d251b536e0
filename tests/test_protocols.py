"""What each protocol promises, on random data sets."""

import random
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from umg.data.protocol_settings import Protocol
from umg.data.protocols import make_splits
from umg.data.readers.folder import FolderReader
from umg.data.samples import Sample, materials_of
from umg.errors import UmgError


def data_set(seed, subjects, materials, official):
    """Some subjects gave only lives, some only spoofs, and all gave different numbers of them."""
    rng, samples = random.Random(seed), []
    for number in range(subjects):
        split = ("train", "test")[number % 2] if official else ""
        gave = "both" if number < 10 else rng.choice(["both", "live", "spoof"])
        kinds = [("live", "")] * (gave != "spoof") * rng.randint(2, 4)
        kinds += [("spoof", f"m{m}") for m in range(materials)] * (gave != "live")
        for sensor in "ab":
            for n, (label, material) in enumerate(kinds):
                path, subject = Path(f"/{sensor}/{number}_{n}.png"), f"s{number}"
                samples.append(
                    Sample(path, label, sensor, material, subject, f"{subject}/{n % 2}", split)
                )
    return samples


def data_sets(official=None):
    given_split = st.booleans() if official is None else st.just(official)
    return st.builds(
        data_set, st.integers(0, 999), st.integers(10, 30), st.integers(2, 5), given_split
    )


seeds = st.integers(0, 999)


def splits(samples, **settings):
    (protocol,) = Protocol(**{"sensor": "a"} | settings).resolve(samples, FolderReader(root="/"))
    return make_splits(samples, protocol)


def subjects(*parts):
    return {sample.subject for part in parts for sample in part}


def lives(part):
    return [sample for sample in part if sample.label == "live"]


def assert_apart(split):
    parts = [split.train, split.val, split.test, split.target_lives]
    assert len({s.path for part in parts for s in part}) == sum(map(len, parts))
    assert not subjects(split.train) & subjects(split.val)
    assert not subjects(split.train, split.val, split.target_lives) & subjects(lives(split.test))


@given(data_sets(), seeds, st.integers(0, 1), st.sampled_from(["a", "all"]))
def test_leave_one_out(samples, seed, fold, sensor):
    (split,) = splits(samples, name="leave_one_out", fold=fold, split_seed=seed, sensor=sensor)
    assert_apart(split)
    held_out = [s for s in samples if s.material == f"m{fold}" and sensor in (s.sensor, "all")]
    assert [s for s in split.test if s.label == "spoof"] == held_out
    assert f"m{fold}" not in materials_of([*split.train, *split.val])
    assert {sample.label for sample in split.val} == {"live", "spoof"}


@given(data_sets(), seeds)
def test_folds_share_their_lives(samples, seed):
    (first,), (second,) = (
        splits(samples, name="leave_one_out", fold=f, split_seed=seed) for f in (0, 1)
    )
    for part in ("train", "val", "test"):
        assert lives(getattr(first, part)) == lives(getattr(second, part))


@given(data_sets(), seeds)
def test_holdout(samples, seed):
    (split,) = splits(samples, name="holdout", split_seed=seed)
    assert_apart(split)
    assert not subjects(split.train, split.val) & subjects(split.test)
    assert {*split.train, *split.val, *split.test} == {s for s in samples if s.sensor == "a"}


@given(data_sets(official=True), seeds)
def test_official(samples, seed):
    (split,) = splits(samples, split_seed=seed)
    assert_apart(split)
    assert split.test == [s for s in samples if (s.sensor, s.split) == ("a", "test")]


@given(data_sets(), seeds, st.integers(1, 8))
def test_cross_sensor(samples, seed, count):
    (split,) = splits(samples, target_sensor="B", target_lives=count, split_seed=seed)
    assert_apart(split)
    assert not subjects(split.train, split.val, split.target_lives) & subjects(split.test)
    assert {sample.sensor for sample in (*split.train, *split.val)} == {"a"}
    assert {sample.sensor for sample in split.test} == {"b"}
    assert [(s.sensor, s.label) for s in split.target_lives] == [("b", "live")] * count


@given(data_sets(), seeds)
def test_swap(samples, seed):
    first, second = splits(samples, name="swap", split_seed=seed)
    assert (first.train, first.test) == (second.test, second.train)
    assert not first.val and not second.val
    assert not subjects(first.train) & subjects(first.test)
    assert {*first.train, *first.test} == {s for s in samples if s.sensor == "a"}


def test_a_set_of_msu_fpads_size_tests_on_a_thousand_lives():
    samples = [Sample(Path(f"/{n}"), "live", "a", subject=f"s{n // 57}") for n in range(5743)]
    samples += [Sample(Path(f"/s{n}"), "spoof", "a", f"m{n % 12}") for n in range(4912)]
    (split,) = splits(samples)
    assert len(lives(split.test)) == 1000
    assert 0.15 <= len(lives(split.val)) / len(lives(split.train + split.val)) < 0.17


def test_spoofs_that_may_hold_the_held_out_material_are_not_trained_on():
    names = {"m1": "", "m2": "m0_and_m3"}
    samples = [
        replace(s, material=names.get(s.material, s.material)) for s in data_set(0, 12, 4, False)
    ]
    (split,) = splits(samples, fold="m0")
    assert {s.material for s in split.train + split.val if s.label == "spoof"} == {"m3"}


@pytest.mark.parametrize("name", ["leave_one_out", "holdout", "swap"])
def test_drawing_test_lives_needs_subjects_or_consent(name):
    samples = [replace(s, subject="", finger="") for s in data_set(0, 12, 3, False)]
    with pytest.raises(UmgError, match=r"data.subject_pattern.*split_by=image"):
        splits(samples, name=name)
    assert lives(splits(samples, name=name, split_by="image")[0].test)


def test_validation_goes_by_finger_when_subjects_are_too_few():
    samples = [replace(s, subject=s.split) for s in data_set(0, 12, 2, True)]
    (split,) = splits(samples)
    assert not {s.finger for s in split.train} & {s.finger for s in split.val}
    assert split.notes == ["Too few known subjects: validation is drawn by finger."]


def test_an_official_overlap_of_subjects_is_reported_and_kept():
    samples = [
        replace(s, subject="s0") if s.subject == "s1" else s for s in data_set(0, 12, 2, True)
    ]
    assert "1 subject ids are on both sides" in splits(samples)[0].notes[0]


@pytest.mark.parametrize("rest", ["", "val"])
def test_images_marked_test_are_never_trained_on_by_default(rest):
    samples = [s if s.split == "test" else replace(s, split=rest) for s in data_set(0, 14, 3, True)]
    for settings in ({}, {"name": "swap"}, {"target_sensor": "b"}):
        split = splits(samples, **settings)[0]
        assert {s.split for s in (*split.train, *split.val, *split.target_lives)} == {rest}
        assert {s.split for s in split.test} == {"test"}


def test_a_target_with_test_images_alone_is_refused():
    samples = [s for s in data_set(0, 14, 3, True) if s.sensor == "a" or s.split == "test"]
    with pytest.raises(UmgError, match="no lives outside its test set"):
        splits(samples, target_sensor="b")


@given(seeds)
def test_a_small_target_always_gets_a_test_set(seed):
    samples = [s for s in data_set(0, 60, 2, False) if s.sensor == "a" or int(s.subject[1:]) < 6]
    (split,) = splits(samples, target_sensor="b", split_seed=seed)
    assert_apart(split)
    assert {sample.label for sample in split.test} == {"live", "spoof"}


def test_holdout_needs_the_spoofs_subjects_too():
    samples = [replace(s, subject="") if s.material else s for s in data_set(0, 12, 2, False)]
    with pytest.raises(UmgError, match="split_by=image"):
        splits(samples, name="holdout")
