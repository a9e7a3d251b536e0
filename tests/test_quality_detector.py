import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import trees
from commands import MINIATURE, metrics, rows, umg, write_folder, write_print

from umg.cache.stages import StageCache, file_digest
from umg.data.samples import Sample
from umg.data.store import prepare_patches
from umg.detectors.quality import features, reporting
from umg.detectors.quality.detector import QualityLda
from umg.detectors.saved import load_model
from umg.errors import UmgError
from umg.metrics.results import Result
from umg.prints.patches import Patcher
from umg.report.quality_tables import draw_subset_curves, quality_tables
from umg.runs.record import RunRecord
from umg.training.hardware import Hardware
from umg.training.runtime import Runtime

RUNTIME = Runtime(Hardware(accelerator="cpu"))


def command(run, cache_dir, *overrides):
    return umg("train", "logger=csv", f"cache_dir={cache_dir}", f"output_dir={run}", *overrides)


@pytest.fixture
def quality(tmp_path, cache_dir, monkeypatch):
    monkeypatch.setattr(reporting, "draw_block_maps", lambda *_: None)  # most of a small run's time

    def run(*overrides, name="run", status=0):
        assert command(tmp_path / name, cache_dir, "detector=quality", *overrides) == status
        return tmp_path / name

    return run


@pytest.fixture(scope="module")
def pooled(tmp_path_factory, cache_dir):
    """A run on two sensors, with a classifier for each."""
    root = tmp_path_factory.mktemp("pooled")
    for sensor in ("one", "two"):
        write_folder(root / "data" / sensor, 6, ("glue", "wax"), ("train", "test"))
    data = ["data=folder", f"data.root={root / 'data'}", "data.subject_pattern=(s[0-9]+)_"]
    assert command(root / "run", cache_dir, "detector=quality", "sensor=all", *data) == 0
    return root / "run"


def reloaded_scores(run, cache_dir, **changes):
    model, listed = load_model(run), rows(run / "scores.csv")
    samples = [
        replace(Sample(run / row["path"], row["label"], row["sensor"]), **changes) for row in listed
    ]
    contents = [file_digest(sample.path) for sample in samples]
    data = prepare_patches(samples, contents, model.patcher, StageCache(cache_dir))
    return model.detector.score(data, RUNTIME).images, [float(row["score"]) for row in listed]


def result_of(run):
    return Result(RunRecord(**metrics(run) | {"arm": {}}), metrics(run))


def test_a_run_holds_the_papers_outputs(pooled):
    found = metrics(pooled)
    assert (found["detector"], found["generator"]) == ("quality", "none")
    assert not (pooled / "generators").exists()
    assert {file.suffix for file in (pooled / "model").iterdir()} == {".json", ".safetensors"}
    assert json.loads((pooled / "model/model.json").read_text())["patches"]["points"] == "grid"
    subsets = rows(pooled / "quality/subsets.csv")
    assert len(subsets) == 2 * 1023 and subsets[0]["data"] == found["data"]
    training = [row for row in rows(pooled / "split.csv") if row["split"] == "train"]
    for sensor, facts in found["details"]["sensors"].items():
        assert (pooled / f"quality/maps_{sensor}.png").stat().st_size
        assert [len(best["subset"]) for best in facts["best_by_size"]] == list(range(1, 11))
        errors = [float(row["leave_one_out_ace"]) for row in subsets if row["sensor"] == sensor]
        assert facts["leave_one_out_ace"] == min(errors)
        assert facts["development_samples"] == sum(row["sensor"] == sensor for row in training)


def test_each_decision_is_the_sum_of_its_measures_terms(pooled):
    scores = {row["path"]: float(row["score"]) for row in rows(pooled / "scores.csv")}
    for row in rows(pooled / "quality/measures.csv"):
        odds = sum(float(value) for name, value in row.items() if name.startswith("from_"))
        assert scores[row["path"]] == pytest.approx(0.5 + 0.5 * odds / (2 + abs(odds)))


def test_the_saved_model_picks_its_classifier_by_sensor(pooled, cache_dir):
    again, written = reloaded_scores(pooled, cache_dir)
    assert again.tolist() == written
    as_one, _ = reloaded_scores(pooled, cache_dir, sensor="one")
    is_one = [row["sensor"] == "one" for row in rows(pooled / "scores.csv")]
    assert (as_one == again).tolist() == is_one
    with pytest.raises(UmgError, match="no classifier for sensor three: name one or two"):
        reloaded_scores(pooled, cache_dir, sensor="three")


def test_no_image_is_measured_twice(pooled, cache_dir, monkeypatch):
    monkeypatch.delattr(features, "map_on_all_cores")
    reloaded_scores(pooled, cache_dir)


def test_workers_import_no_torch():
    code = "import sys, umg.detectors.quality.features; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("sensors", ["{}", "[]", '{"a": {"weights": {"x": 1}, "centre": {}}}'])
def test_a_damaged_model_is_refused(pooled, tmp_path, sensors):
    (tmp_path / "model.json").write_bytes((pooled / "model/model.json").read_bytes())
    stored = f'{{"on_patches": false, "measures": {{}}, "sensors": {sensors}}}'
    (tmp_path / "quality.json").write_text(stored)
    with pytest.raises(UmgError, match="no whole model"):
        load_model(tmp_path)


def test_one_sensors_model_scores_another_sensor(quality):
    run = quality(*MINIATURE, "sensor=optical", "target_sensor=thermal")
    assert list(metrics(run)["details"]["sensors"]) == ["optical"]
    assert {row["sensor"] for row in rows(run / "scores.csv")} == {"optical", "thermal"}


def test_with_a_generator_it_works_on_patches(quality, quick, cache_dir):
    small = [line for line in quick if line.startswith(("generator.", "synthesis.", "patches."))]
    run = quality(*MINIATURE, "generator=umg", "detector.max_patches=9", "calibrate=false", *small)
    found = metrics(run)
    assert found["patches"]["train_synthetic"] and found["details"]["measured_on"] == "patches"
    assert found["details"]["sensors"]["optical"]["development_samples"] == 18
    patches = np.load(run / "patches/scores.npz")
    again, written = reloaded_scores(run, cache_dir)
    assert again.tolist() == written
    assert written[0] == pytest.approx(patches["score"][patches["row"] == 0].mean())


def test_the_preset_runs_the_paper_on_both_data_sets(quality, tmp_path):
    for layout in ("livdet2009", "atvs"):
        trees.build(layout, tmp_path / layout, write_print, subjects=3)
    roots = [f"roots.livdet={tmp_path / 'livdet2009'}", f"roots.atvs={tmp_path / 'atvs'}"]
    sweep = quality("experiment=quality_paper", *roots)
    runs = sorted(file.parent for file in sweep.glob("*/metrics.json"))
    assert len(runs) == 4
    for found in map(metrics, runs):
        first, second, kept = (
            next(iter(part["details"]["sensors"].values()))
            for part in (*found["directions"], found["second_direction_with_first_choices"])
        )
        assert kept["subset"] == first["subset"]
        assert len(second["best_by_size"]) == 10 and len(kept["best_by_size"]) == 1

    results = [result_of(run) for run in runs]
    subsets, proper, variant = quality_tables(results)
    assert len(subsets.rows) == 8
    assert [row[-1] for row in proper.rows] == [
        f"{100 * ace:.2f}"
        for aces in [[result.metrics["ace"] for result in results]]
        for ace in (*aces, np.mean(aces))
    ]
    assert "paper's variant" in variant.title and "Biased" in variant.text()
    results[0] = replace(results[0], metrics=None)
    for table in quality_tables(results):
        assert table.rows[0][-1] == "failed"
    assert table.rows[-1][-1] == "incomplete"
    draw_subset_curves(results, tmp_path / "curves.png")
    assert (tmp_path / "curves.png").stat().st_size

    alone = quality("experiment=quality_paper", "data=atvs", roots[1], name="alone")
    assert len(list(alone.glob("*/metrics.json"))) == 2


def test_tables_of_a_single_run_and_of_other_detectors(pooled, tmp_path):
    (table,) = quality_tables([result_of(pooled)])
    assert len(table.rows) == 2 and metrics(pooled)["data"] in table.title
    other = [Result(RunRecord(**metrics(pooled) | {"detector": "patch_cnn"}), None)]
    draw_subset_curves(other, tmp_path / "curves.png")
    assert quality_tables(other) == [] and not list(tmp_path.iterdir())


def test_a_fixed_subset_is_not_searched(quality):
    found = metrics(quality(*MINIATURE, "protocol=swap", "detector.subset=[std,ocl]"))
    assert found["directions"][1]["details"]["sensors"]["optical"]["subset"] == ["ocl", "std"]
    assert "second_direction_with_first_choices" not in found


def test_a_sensor_without_spoofs_can_be_pooled(tmp_path, cache_dir):
    kinds = [("one", "live"), ("one", "spoof"), ("two", "live")] * 3
    samples = [Sample(tmp_path / f"{n}.png", label, s) for n, (s, label) in enumerate(kinds)]
    for sample in samples:
        write_print(sample.path)
    contents = [file_digest(sample.path) for sample in samples]
    data = prepare_patches(samples, contents, Patcher(points="grid"), StageCache(cache_dir))
    with pytest.raises(UmgError, match=r"two has 0: .* detector\.per_sensor=false"):
        QualityLda().fit(data, data, RUNTIME)
    detector = QualityLda(per_sensor=False)
    detector.fit(data, data, RUNTIME)
    assert np.isfinite(detector.score(data, RUNTIME).images).all()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("detector.subset=[sharpness]", "list some of ocl, e,"),
        ("detector.measures.block=2", "detector.measures.block=2 is not valid"),
        ("detector.measures.period=[9,3]", "[lowest,highest]"),
    ],
)
def test_wrong_settings_are_explained(quality, capsys, override, message):
    quality(override, status=1)
    assert message in capsys.readouterr().err
