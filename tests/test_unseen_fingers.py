"""No finger that a detector trained on makes its validation, or sets its threshold."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from commands import metrics, rows, umg, write_folder, write_print
from scipy.special import logit

from umg import api
from umg.files import write_csv


def fingers(run, split):
    return {row["finger"] for row in rows(run / "split.csv") if row["split"] == split}


@pytest.mark.parametrize("sensor", ["fvc2002_db3", "fvc2004_db1"])
def test_real_prints_whose_names_tell_nothing(train, reference_data, tmp_path, sensor):
    files, truth = sorted(reference_data.glob(f"prints/{sensor}/*.png")), {}
    for number, file in zip(np.random.default_rng(0).permutation(80), files, strict=True):
        copy = tmp_path / "data/train" / ("live", "spoof")[number % 2] / f"scan{number}.png"
        copy.parent.mkdir(parents=True, exist_ok=True)
        truth[str(shutil.copy(file, copy))] = file.stem.partition("_")[0]
    for label in ("live", "spoof"):
        write_print(tmp_path / "data/test" / label / "0.png")
    run = train("data=folder", f"data.root={tmp_path / 'data'}", "generator=none", "patches=grid")

    listed = [row for row in rows(run / "split.csv") if row["split"] != "test"]
    trained, validated = (
        [truth[row["path"]] for row in listed if row["split"] == part] for part in ("train", "val")
    )
    assert list(listed[0])[-1] == "finger"
    assert len(validated) >= 8
    assert np.isin(validated, trained).mean() <= 0.15
    assert max(Counter(row["finger"] for row in listed).values()) <= 24
    assert not fingers(run, "val") & fingers(run, "train")


def test_drawing_the_test_set_by_image_leaves_validation_by_subject(train):
    run = train("split_by=image", "generator=none")
    assert fingers(run, "val")
    assert not fingers(run, "val") & fingers(run, "train")


def test_one_persons_fingers_are_found(train, tmp_path):
    for split, person in (("train", "ann"), ("test", "bob")):
        for number in range(16):
            write_print(
                tmp_path / "data" / split / ("live", "spoof")[number % 2] / f"{person}_{number}.png"
            )
    data = ["data=folder", f"data.root={tmp_path / 'data'}", "data.subject_pattern=([a-z]+)_[0-9]"]
    run = train(*data, "generator=none")
    assert fingers(run, "val")
    assert not fingers(run, "val") & fingers(run, "train")
    swap = ["detector=quality", "protocol=swap", "logger=csv", f"cache_dir={tmp_path / 'cache'}"]
    assert umg("train", *data, *swap, f"output_dir={tmp_path / 'swap'}") == 0


def test_the_datas_own_validation_is_kept_but_training_fingers_set_no_threshold(train, tmp_path):
    data = write_folder(tmp_path / "data", subjects=4, splits=("train", "val", "test"))
    for number in range(3):
        write_print(tmp_path / f"data/val/live/s0_9{number}.png")
    run = train(*data, "generator=none")
    assert metrics(run)["validation"]["images"]["live"] == 11
    assert len(api.Predictor(run).model.held_out.lives_of_sensor) == 8 + 8  # and those left out
    assert any("3 of the data's 23 validation images" in note for note in metrics(run)["notes"])


def test_the_generator_never_sees_the_target_lives_that_set_the_threshold(train):
    run = train("target_sensor=thermal", "data.impressions=4")
    target = [row for row in rows(run / "split.csv") if row["sensor"] == "thermal"]
    learnt, held = ({r["subject"] for r in target if r["split"] == x} for x in ("train", "val"))
    assert len(learnt) == len(held) == 3
    assert not learnt & held
    scores = [
        float(row["score"])
        for row in rows(run / "scores.csv")
        if (row["sensor"], row["split"]) == ("thermal", "val")
    ]
    model = api.Predictor(run).model
    assert model.calibrated(model.held_out.lives_of_sensor) == pytest.approx(scores)


def test_without_calibration_the_generator_has_all_of_the_targets_lives(train):
    run = train("target_sensor=thermal", "calibrate=false")
    parts = {row["split"] for row in rows(run / "split.csv") if row["sensor"] == "thermal"}
    assert parts == {"train", "test"}
    assert metrics(run)["calibration"] is None


def test_left_out_scores_follow_the_fine_tuning_or_are_dropped(train):
    def held_out(rate):
        settings = ["generator=none", "data.impressions=6", f"detector.learning_rate={rate}"]
        run = train(*settings, "detector.steps=20", name=str(rate))
        count = sum(metrics(run)["validation"]["images"].values())
        return np.split(logit(api.Predictor(run).model.held_out.images), [count])

    solved, gentle, undone = map(held_out, (1e-12, 3e-6, 0.01))
    validation_moved, left_out_moved = (b - a for a, b in zip(solved, gentle, strict=True))
    assert len(left_out_moved) > len(validation_moved)
    assert left_out_moved.mean() == pytest.approx(validation_moved.mean(), rel=0.5)
    assert not len(undone[1])


def test_one_live_without_a_subject_leaves_the_others_theirs(train, tmp_path):
    first = train("protocol=official", "generator=none", name="first")
    listed = [
        row | {"finger": "", "split": row["split"].replace("val", "train")}
        for row in rows(first / "split.csv")
    ]
    next(row for row in listed if (row["split"], row["label"]) == ("train", "live"))["subject"] = ""
    write_csv(tmp_path / "list.csv", list(listed[0]), (list(row.values()) for row in listed))
    run = train("data=manifest", f"data.root={tmp_path / 'list.csv'}", "generator=none")
    trained, validated = (
        {row["subject"] for row in rows(run / "split.csv") if row["split"] == part} - {""}
        for part in ("train", "val")
    )
    assert validated
    assert not trained & validated


def test_a_test_image_drawn_by_image_shapes_no_validation(train, tmp_path):
    data = [
        *write_folder(tmp_path / "data")[:2],
        "protocol=holdout",
        "split_by=image",
        "generator=none",
    ]
    first = rows(train(*data, name="first") / "split.csv")
    for row in first:
        if row["split"] == "test":
            write_print(Path(row["path"]), side=180)
    second = rows(train(*data, name="second") / "split.csv")
    assert [r for r in first if r["split"] != "test"] == [r for r in second if r["split"] != "test"]


def test_without_validation_the_solved_head_still_sets_a_threshold(train):
    run = train("protocol=swap", "generator=none", "detector.learning_rate=1e-7")
    assert metrics(run)["directions"][0]["calibration"] is not None


def test_synthesis_follows_the_runs_own_training_images(train, tmp_path, cache_dir):
    """As for a run of umg 0.2, whose validation was drawn in another way."""
    run = train(*write_folder(tmp_path / "data", splits=("train", "test"))[:2])
    config = run / "config.yaml"
    config.write_text(config.read_text().replace("split_seed: 0", "split_seed: 5"))
    output = [f"output_dir={tmp_path / 'made'}", f"cache_dir={cache_dir}"]
    assert umg("synthesize", f"run={run}", "count=40", *output) == 0
    used = {
        row[side]
        for row in rows(tmp_path / "made/synthetic/manifest.csv")
        for side in ("content", "style")
    }
    assert used <= {row["path"] for row in rows(run / "split.csv") if row["split"] == "train"}


def test_fine_tuning_names_the_detector_that_suits_its_start(train, capsys):
    earlier = train("detector=resnet18", "generator=none", name="earlier")
    train(f"init_from={earlier}", status=1)
    assert "add detector=resnet18" in capsys.readouterr().err
