"""No held-out image reaches any stage of training, through the cache either."""

import shutil
from pathlib import Path

import pytest
from commands import metrics, rows, scores, umg, write_folder, write_print

from umg.data.store import PatchSet
from umg.detectors.patch_cnn import PatchCnn

PROTOCOLS = {
    "leave_one_out": ["protocol=leave_one_out", "fold=latex"],
    "official": [],
    "holdout": ["protocol=holdout"],
    "cross_sensor": ["target_sensor=b"],
}


@pytest.fixture
def data(tmp_path):
    for sensor in "ab":
        overrides = write_folder(tmp_path / "data" / sensor, subjects=4, splits=("train", "test"))
    return [*overrides, f"data.root={tmp_path / 'data'}", "sensor=a", "patches=grid"]


def paths(run, split):
    return {Path(row["path"]) for row in rows(run / "split.csv") if row["split"] == split}


def weights(run):
    files = [run / "model/network.safetensors", *run.glob("generators/*")]
    return {file.name: file.read_bytes() for file in files}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_other_test_and_validation_images_give_the_very_same_weights(
    train, data, tmp_path, protocol
):
    first = train(*data, *PROTOCOLS[protocol], f"cache_dir={tmp_path / 'one'}", name="first")
    for path in set((tmp_path / "data").rglob("*.png")) - paths(first, "train"):
        write_print(path, side=180)
    second = train(*data, *PROTOCOLS[protocol], f"cache_dir={tmp_path / 'two'}", name="second")
    assert len(weights(first)) >= 2
    assert weights(first) == weights(second)
    assert scores(first) != scores(second)


@pytest.mark.parametrize("protocol", ["official", "cross_sensor"])
def test_other_test_images_give_the_very_same_calibration(train, data, protocol):
    for number, path in enumerate(sorted(Path(data[3].partition("=")[2]).glob("*/train/live/*"))):
        for extra in range(2):
            write_print(path.with_stem(f"{path.stem}_{number}{extra}"))
    first = train(*data, *PROTOCOLS[protocol], "generator=none", name="first")
    for path in paths(first, "test"):
        write_print(path, side=180)
    second = train(*data, *PROTOCOLS[protocol], "generator=none", name="second")
    assert metrics(first)["calibration"] == metrics(second)["calibration"] is not None
    assert scores(first) != scores(second)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_test_patch_is_read_before_the_detector_is_trained(
    train, data, tmp_path, monkeypatch, protocol
):
    read, before_scoring = set(), set()
    real_read, real_fit = PatchSet.read, PatchCnn.fit

    def spying_read(self, indices):
        read.update(self.samples[owner].path for owner in self.owners[indices])
        return real_read(self, indices)

    def spying_fit(*arguments):
        real_fit(*arguments)
        before_scoring.update(read)

    monkeypatch.setattr(PatchSet, "read", spying_read)
    monkeypatch.setattr(PatchCnn, "fit", spying_fit)
    run = train(*data, *PROTOCOLS[protocol], f"cache_dir={tmp_path / 'new'}", "generator.steps=20")
    assert len(before_scoring) > len(paths(run, "train")) / 2
    assert before_scoring <= paths(run, "train") | paths(run, "val")


def test_a_cache_filled_by_other_folds_changes_nothing(train, data, tmp_path):
    shared = [*data, "protocol=leave_one_out", f"cache_dir={tmp_path / 'shared'}"]
    shared.append("generator.shared=false")
    train(*shared, "-m", "fold=glue,wax", name="others")
    warm = train(*shared, "fold=latex", name="warm")
    cold = train(*shared, "fold=latex", f"cache_dir={tmp_path / 'empty'}", name="cold")
    assert weights(warm) == weights(cold)
    # One generator of spoofs a fold, and one of lives for them all.
    assert len(list(tmp_path.glob("shared/generators/*/generator.safetensors"))) == 4


def test_a_changed_training_image_or_setting_never_hits_a_stale_entry(train, data):
    data.append("generator.shared=false")
    first = weights(train(*data, name="first"))
    assert (
        weights(train(*data, "lambda_s=0.1", name="setting"))["live.safetensors"]
        != first["live.safetensors"]
    )
    run = train(*data, name="same")
    for path in paths(run, "train"):
        if "spoof" in path.parts:
            write_print(path, side=180)
    changed = weights(train(*data, name="changed"))
    assert changed["spoof.safetensors"] != first["spoof.safetensors"]
    assert changed["live.safetensors"] == first["live.safetensors"]


def test_an_official_split_that_tests_on_its_training_lives_is_refused(
    train, data, tmp_path, capsys
):
    shutil.rmtree(tmp_path / "data/a/test/live")
    shutil.copytree(tmp_path / "data/a/train/live", tmp_path / "data/a/test/live")
    assert not (train(*data, name="refused", status=1) / "generators").exists()
    assert "protocol=holdout" in capsys.readouterr().err.splitlines()[-1]

    run = train(*data, "protocol=holdout", "split_by=image", "generator=none")
    trained, tested = ({p.read_bytes() for p in paths(run, part)} for part in ("train", "test"))
    assert not trained & tested


def test_a_few_copies_can_be_dropped_from_training(train, data, tmp_path):
    copied = tmp_path / "data/a/train/live/s0_0.png"
    shutil.copy(copied, tmp_path / "data/a/test/live/s7_9.png")
    run = train(*data, "protocol.duplicates=drop", "generator=none")
    assert copied not in paths(run, "train") | paths(run, "val")
    assert metrics(run)["images"]["live"] == 9


def test_a_picture_in_both_classes_is_refused(train, data, tmp_path, capsys):
    shutil.copy(
        tmp_path / "data/a/train/live/s0_0.png", tmp_path / "data/a/train/spoof/wax/s0_9.png"
    )
    train(*data, status=1)
    assert "both live and spoof" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"), [("fold=1", "held-out material"), ("split_seed=1", "test images")]
)
def test_fine_tuning_a_detector_that_has_seen_the_test_set_is_refused(
    train, capsys, change, message
):
    earlier = train("generator=none", name="earlier")
    train(f"init_from={earlier}", change, status=1)
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_a_mixture_with_the_held_out_material_stays_out_in_any_spelling(train, tmp_path, capsys):
    data = write_folder(
        tmp_path / "data", materials=("Gelatine", "Wax", "Gelatine and Wax", "Clay")
    )
    run = train(*data, "fold=Gelatine", "generator=none")
    assert {r["material"] for r in rows(run / "split.csv") if r["split"] != "test"} == {
        "",
        "wax",
        "clay",
    }

    shutil.rmtree(tmp_path / "data/spoof/Wax")
    earlier = train(*data, "fold=gelatin_and_wax", "generator=none", name="earlier")
    train(*data, "fold=clay", f"init_from={earlier}", name="tuned", status=1)
    assert "held-out material" in capsys.readouterr().err


def test_fine_tuning_on_another_sensor_keeps_test_subjects_apart(train, capsys):
    earlier = train("generator=none", "split_seed=1", name="earlier")
    train("generator=none", "sensor=thermal", f"init_from={earlier}", status=1)
    assert "test subjects" in capsys.readouterr().err


def test_a_new_sensors_spoof_and_test_folders_are_not_taken_for_lives(train, data, tmp_path):
    write_folder(tmp_path / "acme", subjects=2, splits=("Train", "Test"))
    run = train(*data, f"protocol.target_folder={tmp_path / 'acme'}")
    seen = {path.parent for path in paths(run, "train") if "acme" in path.parts}
    assert seen == {tmp_path / "acme/Train/live"}


def test_a_folder_named_after_its_subject_is_no_material(train, tmp_path):
    for name in ("ann", "bob", "cy", "di", "ed", "flo"):
        for folder in ("live", f"spoof/{name}"):
            write_print(tmp_path / "data" / folder / f"{name}_0.png")
    data = ["data=folder", f"data.root={tmp_path / 'data'}", "data.subject_pattern=([a-z]+)_0"]
    assert {row["material"] for row in rows(train(*data) / "split.csv")} == {""}


def test_outputs_below_the_data_are_not_read_as_data(train, tmp_path, cache_dir):
    data = write_folder(tmp_path)
    first = train(*data, name="outputs/first")
    assert umg("synthesize", f"run={first}", "count=2", f"cache_dir={cache_dir}") == 0
    assert rows(train(*data, name="outputs/again") / "split.csv") == rows(first / "split.csv")
