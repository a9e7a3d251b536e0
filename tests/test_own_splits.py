"""A user's split is kept or refused, and a person is never a material or a sensor."""

import json

import pytest
from commands import metrics, rows, umg, write_folder, write_print
from trees import touch_all

from umg.data.protocol_settings import Protocol
from umg.data.protocols import make_splits
from umg.data.readers.atvs import AtvsReader
from umg.data.readers.folder import FolderReader
from umg.data.readers.manifest import ManifestReader
from umg.data.readers.msu_fpad import MsuFpadReader
from umg.data.readers.words import names_spoofs_or_tests
from umg.errors import UmgError

QUICK = ["generator=none", "patches=grid"]


def read(root, *folders, reader=FolderReader):
    """What is made of each folder: its sensor, split and material."""
    touch_all(root, *(f"{folder}/1.png" for folder in folders))
    return {
        s.path.parent.relative_to(root).as_posix(): " ".join(
            filter(None, (s.sensor, s.split, s.material))
        )
        for s in reader(root=root).index().samples
    }


def read_manifest(root, header, *lines):
    touch_all(root, *(line.split(",")[0] for line in lines))
    (root / "list.csv").write_text("\n".join([header, *lines]))
    return ManifestReader(root=root / "list.csv").index().samples


@pytest.mark.parametrize(
    "expected",
    [
        {"train": "train", "eval": "val", "test": "test"},
        {"train": "train", "development": "val", "evaluation": "test"},
        {"development": "train", "evaluation": "test"},
        {"train": "train", "holdout": "test"},
        {"train": "train", "test_known": "test", "TestUnknown": "test", "unseen test": "test"},
        {"train_known": "train", "testknown": "test", "test (unknown materials)": "test"},
        {"train": "train", "test/known": "test", "test/Unknown Materials": "test"},
        {"train": "train", "test_A": "test", "test2": "test"},
        {"01_train": "train", "02_val": "val", "03_test": "test"},
        {"DeviceA_train": "train", "DeviceA_test": "test"},
        {"A_train": "a train", "A_test": "a test", "B_test": "b test"},
        {"a/train": "a train", "a/eval": "a test", "b/eval": "b val", "b/test": "b test"},
        {"Dev Kit/train": "dev_kit train", "Dev Kit/test": "dev_kit test", "b": "b"},
        {"Dev Kit": "dev_kit", "Live Scan": "live_scan", "Latest": "latest"},
        {"my_test_data/a": "a", "my_test_data/b": "b"},
        {"train": "train", "final": ""},
        {"person_107": "", "Subject 3": "", "007": ""},
    ],
)
def test_folders_above_the_class(expected, tmp_path):
    expected = {
        f"{key}/{kind}": said for key, said in expected.items() for kind in ("live", "fake")
    }
    assert read(tmp_path, *expected) == expected


@pytest.mark.parametrize(
    "expected",
    [
        {"live/train": "train", "spoof/test_B/clay": "test clay", "spoof/eval": "val"},
        {"Acme Live/live": "", "Acme Spoof/Acme Spoof/spoof": ""},
        {"Training X Live/live": "x train", "Training X Spoof/Training X Spoof/spoof": "x train"},
        {"live": "", "spoof/person_107": "", "spoof/s12/clay": "clay", "spoof/0042": ""},
        {"live": "", "spoof/107_left_thumb": "", "spoof/P1L": "", "spoof/Right Index": ""},
        {"live": "", "spoof/ann/Latex": "latex", "spoof/JD1987": "", "spoof/session 2": ""},
        {"live/ann": "", "live/bob": "", "spoof/ann": "", "spoof/bob": "", "spoof/eve": ""},
        {"live": ""} | {f"spoof/{first}{last}": "" for first in "abcdefg" for last in "abcdefg"},
        {"live": "", "spoof/Ecoflex 00-30": "ecoflex_00_30", "spoof/m1": "m1", "spoof/3D": "3d"},
        {"live": "", "spoof/subject12_latex": "latex", "spoof/unknown/clay": "clay"},
        {"live": "", "spoof/clay_2": "clay_2", "spoof/Dragon Skin 10": "dragon_skin_10"},
    ],
)
def test_whole_paths(expected, tmp_path):
    assert read(tmp_path, *expected) == expected


@pytest.mark.parametrize("sensor", ["Biometrika", "Acme"])
def test_a_download_with_a_folder_for_each_split_and_class(sensor, tmp_path, capsys):
    for split in ("Training", "Testing"):
        spoofs = f"{split} {sensor} Spoof"
        write_print(tmp_path / f"{split} {sensor} Live/live/1_1.png")
        write_print(tmp_path / f"{spoofs}/{spoofs}/spoof/1_1.png")
    assert umg("check", tmp_path, "--json") == 0
    counts = json.loads(capsys.readouterr().out)["counts"]
    assert [(row["sensor"], row["split"], row["label"]) for row in counts] == [
        (sensor.lower(), split, label) for split in ("test", "train") for label in ("live", "spoof")
    ]


@pytest.mark.parametrize(
    ("folders", "tested", "validated"),
    [
        (("train", "eval", "test"), {"test"}, {"eval"}),
        (("train", "val"), {"val"}, {"train"}),
        (("train", "test_known", "test_unknown"), {"test_known", "test_unknown"}, {"train"}),
    ],
)
def test_training_keeps_the_split(folders, tested, validated, train, tmp_path):
    run = train(*write_folder(tmp_path / "data", 3, ("glue", "wax"), folders), *QUICK)
    found = {"train": set(), "val": set(), "test": set()}
    for row in rows(run / "split.csv"):
        found[row["split"]].add(row["path"].removeprefix(f"{tmp_path}/data/").split("/")[0])
    assert found == {"train": {"train"}, "val": validated, "test": tested}
    assert metrics(run)["protocol"] == "official"


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        (("train", "dev", "eval", "test"), "Both dev and eval"),
        (("train", "final"), "mark the test"),
    ],
)
def test_check_and_training_refuse_an_unclear_split(folders, message, train, tmp_path, capsys):
    train(*write_folder(tmp_path / "data", 1, ("glue",), folders), *QUICK, status=1)
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert umg("check", tmp_path / "data") == 1
    assert message in "".join(capsys.readouterr())


def test_a_copy_in_a_tested_val_split_blocks(tmp_path, capsys):
    write_folder(tmp_path, 1, ("glue",), ("train", "val"))
    (tmp_path / "val/live/copy.png").write_bytes((tmp_path / "train/live/s0_0.png").read_bytes())
    assert umg("check", tmp_path) == 1
    out = capsys.readouterr().out
    assert "both trained on and tested" in out and "its val split is the test set" in out


@pytest.mark.parametrize(
    ("columns", "cells", "expected"),
    [
        ("set", ["train", "test"], ["train", "test"]),
        ("Phase", ["Training Set", "eval", "test_unknown"], ["train", "val", "test"]),
        ("usage", ["train", "", "test"], ["train", "", "test"]),
        ("set,stage", ["2015,train", "2017,test"], ["train", "test"]),
        ("split,old_split", ["train,test", "test,test"], ["train", "test"]),
        ("split,mode", [",train", ",test"], ["train", "test"]),
        ("sensor,split", ["a,eval", "b,eval", "B,test"], ["test", "val", "test"]),
        ("set", ["A", "B"], "line 2: the split 'A' is not known"),
        ("is_train", ["True", "False"], "line 2: the split 'True' is not known"),
        ("set,phase", ["train,test", "test,test"], "'set' and 'phase' both hold splits"),
        ("set", ["val", "eval", "test"], "Both eval and val would be the val split"),
    ],
)
def test_a_manifests_split_under_any_heading(columns, cells, expected, tmp_path):
    lines = [f"{number}.png,live,{cell}" for number, cell in enumerate(cells)]
    if isinstance(expected, str):
        with pytest.raises(UmgError, match=expected):
            read_manifest(tmp_path, f"path,label,{columns}", *lines)
    else:
        samples = read_manifest(tmp_path, f"path,label,{columns}", *lines)
        assert [sample.split for sample in samples] == expected


def test_a_manifest_without_a_split_column_keeps_the_split_of_its_paths(tmp_path):
    samples = read_manifest(tmp_path, "path,label", "dev/test/1.png,live", "dev/train/1.png,live")
    assert [sample.split for sample in samples] == ["test", "train"]


def test_a_manifests_true_class_comes_before_a_prediction(tmp_path):
    (sample,) = read_manifest(tmp_path, "path,label,Ground Truth", "1.png,live,spoof")
    assert sample.label == "spoof"


def test_training_keeps_a_set_column(train, tmp_path):
    write_folder(tmp_path / "data", 4, ("glue",))
    wanted = {str(path): path.name < "s2" for path in tmp_path.glob("data/**/*.png")}
    lines = [
        f"{path},{'live' if '/live/' in path else 'spoof'},{'test' if tested else 'train'}"
        for path, tested in wanted.items()
    ]
    (tmp_path / "list.csv").write_text("\n".join(["path,label,set", *lines]))
    run = train("data=manifest", f"data.root={tmp_path / 'list.csv'}", *QUICK)
    assert {row["path"]: row["split"] == "test" for row in rows(run / "split.csv")} == wanted


def test_other_protocols_keep_validation_out_of_training(tmp_path):
    parts = ["a/train", "a/val", "a/test", "b/train", "b/val"]
    touch_all(tmp_path, *(f"{part}/{kind}/1.png" for part in parts for kind in ("live", "spoof")))
    reader = FolderReader(root=tmp_path)
    samples = reader.index().samples

    def marks(**settings):
        (protocol,) = Protocol(**settings).resolve(samples, reader)
        split = make_splits(samples, protocol)[0]
        return [{s.split for s in part} for part in (split.train, split.target_lives, split.test)]

    assert marks(sensor="a", name="swap") == [{"train"}, set(), {"test"}]
    assert marks(sensor="b", name="swap") == [{"train"}, set(), {"val"}]
    assert marks(sensor="a", target_sensor="b") == [{"train"}, {"train"}, {"val"}]
    assert marks(sensor="b", target_sensor="a") == [{"train"}, {"train"}, {"test"}]


def test_public_sets_keep_or_name_a_users_split(tmp_path):
    touch_all(tmp_path / "a", "test/fake/u01_f_fo_li_01.bmp", "fake/u02_f_fo_li_01.bmp")
    splits = {s.subject: s.split for s in AtvsReader(root=tmp_path / "a").index().samples}
    assert splits == {"u01": "test", "u02": ""}
    found = read(tmp_path / "m", "eval/Latex", "test/Latex", "train/Live", reader=MsuFpadReader)
    assert [said.split()[1] for said in found.values()] == ["val", "test", "train"]
    assert "protocol=official keeps" in MsuFpadReader(root=tmp_path / "m").index().notes[0]


def test_a_targets_test_folders_are_told_by_any_of_their_names():
    names = ["Fake", "eval", "test_unknown", "AcmeTest", "contest", "train", "live"]
    assert list(map(names_spoofs_or_tests, names)) == [True] * 4 + [False] * 3


def test_a_persons_folder_reaches_no_shareable_file(train, tmp_path):
    for person in range(107, 111):
        write_print(tmp_path / f"data/live/{person}.png")
        write_print(tmp_path / f"data/spoof/person_{person}/1.png")
    run = train("data=folder", f"data.root={tmp_path / 'data'}", "split_by=image", *QUICK)
    assert {row["material"] for row in rows(run / "split.csv")} == {""}
    assert umg("report", run, "--tsne", 0) == 0
    for file in (run / "metrics.json", run / "report/report.html"):
        assert "person_1" not in file.read_text()
