"""Names, finding files, and what holds for every layout."""

import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf
from trees import TREES, Entry, build, touch_all

from umg.data.names import match_name, material_name, sensor_name
from umg.data.readers.files import find_images
from umg.data.readers.folder import FolderReader
from umg.data.readers.recognition import READERS, recognise
from umg.errors import UmgError


@pytest.mark.parametrize(
    ("name_of", "name", "spellings"),
    [
        (material_name, "gelatin", ["Gelatine", " GELATIN "]),
        (material_name, "play_doh", ["Playdoh", "PlayDoh", "Play Doh", "play-doh"]),
        (material_name, "ecoflex", ["EcoFlex", "Ecoflex 00-50"]),
        (material_name, "liquid_ecoflex", ["Liquid Ecoflex"]),
        (material_name, "2d_printed_paper", ["2D Printed Paper"]),
        (material_name, "gélatine_7", ["GÉLATINE  7", "ge\u0301latine-7"]),
        (material_name, "=1+1", ["=1+1"]),
        (material_name, "<b>&_%", ["<B>&_%"]),
        (sensor_name, "orcanthus", ["Orcathus"]),
        (sensor_name, "digital_persona", ["Digital", "DigitalPersona", "Digital_Persona"]),
        (sensor_name, "greenbit", ["Green Bit"]),
    ],
)
def test_spellings_give_one_name(name_of, name, spellings):
    assert {name_of(text) for text in spellings} == {name}


@given(st.text())
def test_names_are_idempotent(text):
    for name_of in (sensor_name, material_name):
        assert name_of(name_of(text)) == name_of(text)


def test_a_typed_name_is_found_among_those_of_the_set():
    names = ["gelatin", "wood_filler", "orcanthus"]
    typed = ["Gelatine", "WoodFiller", "ORCATHUS", "wood"]
    assert [match_name(text, names) for text in typed] == [*names, None]


def test_only_images_are_found_and_in_order(tmp_path):
    images = ["a/z.WSQ", "a b/指紋.Png", "b.tiff"]
    clutter = ["Thumbs.db", "a/._z.png", "__MACOSX/a/z.png", ".git/x.png", "d.png/notes.txt"]
    touch_all(tmp_path, *clutter, *reversed(images))
    assert find_images(tmp_path) == sorted(tmp_path / name for name in images)


def test_links_are_followed_but_not_in_circles(tmp_path):
    touch_all(tmp_path, "root/a/1.png", "elsewhere/2.png")
    for link, target in {"a/up": "root", "out": ".", "b": "elsewhere", "self": "root/self"}.items():
        (tmp_path / "root" / link).symlink_to(tmp_path / target)
    assert find_images(tmp_path / "root") == [tmp_path / "root/a/1.png", tmp_path / "root/b/2.png"]


def test_a_missing_or_forbidden_folder_is_named(tmp_path, monkeypatch):
    with pytest.raises(UmgError, match="nowhere does not exist"):
        find_images(tmp_path / "nowhere")

    def refuse(folder):
        raise PermissionError(13, "Permission denied", str(folder))

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refuse)
        with pytest.raises(UmgError, match="Permission denied"):
            find_images(tmp_path)


@pytest.mark.parametrize("layout", TREES)
def test_every_layout_is_recognised_and_read(layout, tmp_path_factory):
    root, tree = tmp_path_factory.mktemp("set"), TREES[layout]
    entries = build(layout, root)
    assert recognise(root) == tree.data
    index = READERS[tree.data](root=root, **tree.settings).index()
    read = [
        Entry(
            s.path.relative_to(root).as_posix(), s.label, s.sensor, s.split, s.material, s.subject
        )
        for s in index.samples
    ]
    assert read == sorted(entries, key=lambda entry: entry.path.split("/"))
    assert not index.unplaced
    if tree.data == "livdet":
        assert index.edition == layout[:10]


@pytest.mark.parametrize("kind", READERS)
def test_a_config_lists_every_field_with_its_default(kind):
    config = OmegaConf.to_object(
        OmegaConf.load(Path(__file__).parents[1] / f"conf/data/{kind}.yaml")
    )
    reader = READERS[kind]
    assert config.pop("_target_") == f"{reader.__module__}.{reader.__name__}"
    assert config | {"root": None} == reader(root=".").model_dump() | {"root": None}


def read(root, *paths, **settings):
    return FolderReader(root=touch_all(root, *paths), **settings).index()


@pytest.mark.parametrize(
    "expected",
    [
        {"Bona Fide/1.png": "live", "ATTACKS/Latex/day 2/1.png": "spoof latex"},
        {"Training/live/1.png": "train live", "Validation/spoof/1.png": "val spoof"},
        {"spoof/test/train/live/1.png": "train live", "spoof/test/test/fake/1.png": "test spoof"},
        {"live/train/1.png": "train live", "spoof/test/clay/1.png": "test spoof clay"},
        {"v2_train/live/1.png": "train live", "v2_test/live/1.png": "test live"},
        {"contest/live/1.png": "live", "contest/spoof/ScreenSpoof/1.png": "spoof screenspoof"},
        {"train/A/png/live/1.png": "a train live", "train/B/png/live/1.png": "b train live"},
        {"w/HiScan/live/1.png": "hi_scan live", "w/Mine/live/1.png": "mine live"},
        {"live/ann/1.png": "live", "spoof/ann/clay/1.png": "spoof clay"},
        {"live/1.png": "live"},
        {
            "train/spoof/WoodFiller/1.png": "train spoof wood_filler",
            "test/spoof/wood-filler/1.png": "test spoof wood_filler",
        },
    ],
)
def test_folder_arrangements(expected, tmp_path):
    samples = read(tmp_path, *expected).samples
    assert expected == {
        s.path.relative_to(tmp_path).as_posix(): " ".join(
            filter(None, (s.sensor, s.split, s.label, s.material, s.subject))
        )
        for s in samples
    }


def test_images_without_one_class_are_left_unplaced(tmp_path):
    strays = ["ScreenSpoof/1.png", "live/fake/1.png", "live_1.png"]
    index = read(tmp_path / "spoof", "live/1.png", *strays)
    assert index.unplaced == [tmp_path / "spoof" / name for name in strays]


def test_a_tree_with_nothing_to_read_says_what_is_expected(tmp_path):
    with pytest.raises(UmgError, match="holds no images"):
        read(tmp_path, "set.zip")
    with pytest.raises(UmgError, match=r"None of 1 images.*live,spoof"):
        read(tmp_path, "images/1.png")


def test_a_pattern_finds_subjects_and_fingers(tmp_path):
    pattern = r"^(?P<subject>\w+)/.*/(?P<finger>[LR]\d)"
    index = read(tmp_path, "007/live/L1.png", "ann/spoof/L1.png", subject_pattern=pattern)
    found = [(s.subject, s.finger, s.sensor) for s in index.samples]
    assert found == [("007", "007/L1", ""), ("ann", "ann/L1", "")]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("(", "not a regular expression"), (r"\d+", "no group"), (r"(\d+)", "1 of 2.*live/x.png")],
)
def test_a_bad_pattern_is_refused(pattern, message, tmp_path):
    with pytest.raises(UmgError, match=message):
        read(tmp_path, "live/1.png", "live/x.png", subject_pattern=pattern)


def test_dpi_comes_from_the_sensor_unless_it_is_set(tmp_path):
    paths = "Hi_Scan/live/1.png", "Other/live/1.png"
    assert [s.dpi for s in read(tmp_path, *paths).samples] == [1000, 500]
    assert [s.dpi for s in read(tmp_path, *paths, dpi=600).samples] == [600, 600]
