"""Sweeps and presets, through the real command."""

import json

import numpy as np
import pytest
import yaml
from commands import metrics, rows, umg, write_folder, write_print
from safetensors.numpy import load_file

from umg.detectors.patch_cnn import PatchCnn

SENSORS = ["capacitive", "optical", "thermal"]


def jobs(sweep):
    return {file.parent.name: metrics(file.parent) for file in sorted(sweep.glob("*/metrics.json"))}


def test_table_3_has_each_material_in_both_arms_and_the_weighted_mean(train, capsys):
    sweep = train("experiment=table3")
    found, printed = jobs(sweep), capsys.readouterr().out
    assert len(found) == len(rows(sweep / "table.csv")) == 6
    (means,) = [line for line in printed.splitlines() if line.startswith("Weighted mean")]
    for arm in ("none", "umg"):
        folds = [job for job in found.values() if job["generator"] == arm]
        assert [job["held_out"] for job in folds] == ["gelatin", "latex_body_paint", "silicone"]
        assert f"{100 * np.mean([job['ace'] for job in folds]):.2f} ±" in means
    assert "Data: simulated" in (sweep / "table.txt").read_text()
    test_lives = {
        tuple(r["path"] for r in rows(file) if (r["split"], r["label"]) == ("test", "live"))
        for file in sweep.glob("*/split.csv")
    }
    assert len(test_lives) == 1


def test_a_failed_job_is_named_and_never_averaged_away(train, capsys, monkeypatch):
    real_fit = PatchCnn.fit

    def fit(self, patches, val, runtime):
        if "silicone" not in {sample.material for sample in patches.samples}:
            raise RuntimeError("out of luck")
        real_fit(self, patches, val, runtime)

    monkeypatch.setattr(PatchCnn, "fit", fit)
    arguments = ["-m", "fold=2,0,1", "generator=none"]
    sweep = train(*arguments, status=1)
    printed = capsys.readouterr()
    assert printed.err.endswith("optical-silicone failed: RuntimeError: out of luck\n")
    assert "failed" in printed.out and "incomplete" in printed.out
    assert "Traceback" in (sweep / "optical-silicone/train.log").read_text()

    monkeypatch.undo()
    assert len(jobs(train(*arguments))) == 3
    assert capsys.readouterr().err.count("Already finished: 2 of 3 jobs") == 1


def test_jobs_that_differ_in_a_key_that_does_not_apply_count_once(train):
    sweep = train("-m", "generator=none,umg", "alpha=range(0.6,0.75,0.1)")
    assert [row["arm"] for row in rows(sweep / "table.csv")] == [
        "generator=none",
        "generator=umg alpha=0.6",
        "generator=umg alpha=0.7",
    ]


@pytest.mark.parametrize(
    ("swept", "generators", "syntheses"),
    [("alpha=0.2,0.8", 4, 4), ("synthesis.alpha=0.2,0.8", 2, 4), ("detector.steps=1,2", 2, 2)],
)
def test_a_sweep_repeats_only_the_stages_that_a_key_changes(
    train, tmp_path, swept, generators, syntheses
):
    train("-m", swept, "arm=paper_synthesis_small", f"cache_dir={tmp_path / 'cache'}")
    stages = ("patches", "generators", "synthetic")
    counts = [len(list(tmp_path.glob(f"cache/{stage}/*/receipt.json"))) for stage in stages]
    assert counts == [1, generators, syntheses]


def test_table_4_reports_known_and_unknown_materials_apart(train, capsys):
    found = jobs(train("experiment=table4"))
    assert sorted(job["sensor"] for job in found.values()) == sorted(SENSORS * 2)
    for job in found.values():
        groups = job["known_materials"]["images"], job["unknown_materials"]["images"]
        assert min(groups) > 0 and sum(groups) == job["images"]["spoof"]
    assert "unknown" in capsys.readouterr().out


def test_table_5_trains_on_restyled_patches_alone(train):
    sweep = train("experiment=table5", "protocol.target_lives=3", "calibrate=false")
    found = jobs(sweep)
    pairs = [(source, target) for source in SENSORS for target in SENSORS if source != target]
    assert sorted((job["sensor"], job["target_sensor"]) for job in found.values()) == sorted(
        pairs * 2
    )
    for name, job in found.items():
        restyled = job["generator"] == "umg"
        assert (job["patches"]["train_real"] == 0) == restyled
        assert ("restyled" in job["validation"]["source"]) == restyled
        seen_of_target = [
            row["label"]
            for row in rows(sweep / name / "split.csv")
            if row["sensor"] == job["target_sensor"] and row["split"] != "test"
        ]
        assert seen_of_target == ["live"] * 3 * restyled


def test_a_vendor_needs_only_a_folder_of_lives(train, tmp_path, capsys):
    for number in range(3):
        write_print(tmp_path / f"new sensor/{number}.bmp")
    run = train(f"protocol.target_folder={tmp_path / 'new sensor'}", "target_sensor=Acme")
    assert "ace" not in metrics(run) and "ace" in metrics(run)["validation"]
    assert json.loads((run / "model/model.json").read_text())["sensors"] == {"acme": 500}
    assert "has no test set" in capsys.readouterr().out


def test_the_mixture_preset_fine_tunes_the_baseline(train):
    sweep = train("experiment=mixture", "detector.finetune_factor=1e-6")
    baseline, tuned = jobs(sweep)
    for name in (baseline, tuned):
        tested = {r["material"] for r in rows(sweep / name / "scores.csv") if r["split"] == "test"}
        assert tested == {"", "silicone_and_latex_body_paint"}
    before, after = (
        load_file(sweep / name / "model/network.safetensors")["backbone.bn1.weight"]
        for name in (baseline, tuned)
    )
    assert after == pytest.approx(before, abs=1e-6)
    assert metrics(sweep / tuned)["patches"]["train_synthetic"] > 0


def test_swap_averages_its_two_directions(train):
    sweep = train("experiment=swap", "sensor=optical")
    for name, job in jobs(sweep).items():
        first, second = (
            {row["path"] for row in rows(sweep / name / folder / "scores.csv")}
            for folder in ("", "swapped")
        )
        assert not first & second
        assert len(first | second) == sum(job["images"].values()) == 44
        assert job["eer"] == pytest.approx(np.mean([one["eer"] for one in job["directions"]]))
    assert len(jobs(sweep)) == 2


@pytest.mark.parametrize(("preset", "count"), [("alpha", 5), ("loss_weights lambda_s=0.002", 4)])
def test_presets_over_the_generators_settings(train, preset, count):
    assert len(jobs(train(*f"experiment={preset}".split()))) == count


def test_the_comparison_has_five_arms_on_both_tasks_with_intervals(train, capsys):
    narrowed = ["compared.materials=[gelatin]", "compared.sources=[thermal]", "seed=0,1"]
    sweep = train("experiment=comparison_small", *narrowed)
    settings = {
        (job["protocol"], job["seed"], name.rpartition("arm_")[2].partition("-")[0]): (
            (config := yaml.safe_load((sweep / name / "config.yaml").read_bytes())),
            job["generator"] == "umg" and config["synthesis"]["residual"],
        )
        for name, job in jobs(sweep).items()
    }
    assert len(settings) == 2 * 2 * 5
    for (_, _, arm), (config, is_residual) in settings.items():
        assert is_residual == (arm == "ours")
        assert ("Morphological" in str(config["augment"])) == (arm == "strong_augmentation")
        assert ("Umg" in str(config["generator"]["_target_"])) == arm.startswith(("ours", "paper"))
    assert capsys.readouterr().out.count("95% confidence intervals") == 2


def test_the_comparison_runs_on_a_folder_and_keeps_its_arms_whole(train, tmp_path, capsys):
    settings = [*write_folder(tmp_path / "data", subjects=4), "experiment=comparison", "seed=0"]
    train(*settings, status=1)
    assert "task=cross_material" in capsys.readouterr().err.splitlines()[-1]
    settings += ["task=cross_material", "compared.materials=[glue]"]
    train(*settings, "augment=paper", status=1)
    assert "strong_augmentation chooses its own augment" in capsys.readouterr().err
    found = jobs(train(*settings, "arm=no_generator,ours", "augment=paper"))
    assert [job["held_out"] for job in found.values()] == ["glue", "glue"]


def test_a_typed_alpha_is_exact_so_that_a_sweep_over_it_differs_across_sensors(train):
    sweep = train("-m", "target_sensor=thermal", "alpha=0.5,1")
    moved = [job["synthesis"]["live"]["style_moved"] for job in jobs(sweep).values()]
    assert moved[0] != moved[1]


def test_the_papers_synthesis_arm_is_the_papers_and_the_fast_recipe_runs(train, capsys):
    def shown(*overrides):
        assert umg("train", "--cfg", *overrides) == 0
        return yaml.safe_load(capsys.readouterr().out)

    paper, arm = shown("recipe=paper"), shown("recipe=fast", "arm=paper_synthesis")
    assert (arm["generator"], arm["synthesis"]) == (paper["generator"], paper["synthesis"])
    assert arm["detector"] == shown("recipe=fast")["detector"]
    assert metrics(train("recipe=fast", "generator.depth=3"))["recipe"] == "fast"


def test_real_prints_train_within_a_sensor_and_across_two(train, reference_data):
    data = ["data=simulated", f"data.prints={reference_data / 'prints'}", "patches=grid"]
    data += ["data.spoofs_per_material=10", "data.materials=[gelatin,silicone,wood_glue]"]
    assert metrics(train(*data, name="within"))["data"] == "simulated spoofs on real prints"
    across = metrics(train(*data, "sensor=FVC2002_DB1", "target_sensor=fvc2002 db3"))
    assert (across["protocol"], across["target_sensor"]) == ("cross_sensor", "fvc2002_db3")


def test_a_sweep_adds_to_an_earlier_one_and_overwrites_no_other_table(train, tmp_path):
    train("-m", "fold=0,1", "generator=none")
    sweep = train("-m", "fold=1,2", "generator=none")
    assert len(rows(sweep / "table.csv")) == 3

    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/table.csv").write_text("mine")
    assert (train("-m", "fold=0,1", name="mine", status=1) / "table.csv").read_text() == "mine"


def test_sweeps_with_other_settings_in_one_folder_are_separate_arms(train):
    train("-m", "fold=0,1", "generator=none")
    sweep = train("-m", "fold=2", "generator=none", "detector.steps=3")
    arms = [row["arm"] for row in rows(sweep / "table.csv")]
    assert arms == ["detector.steps=2", "detector.steps=2", "detector.steps=3"]


def test_an_earlier_sweeps_failed_fold_is_not_averaged_away(train, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(PatchCnn, "fit", None)
        train("-m", "fold=0", "generator=none", status=1)
    sweep = train("-m", "fold=1,2", "generator=none")
    assert [row["status"] for row in rows(sweep / "table.csv")] == ["failed", *["finished"] * 2]
    assert "incomplete" in (sweep / "table.txt").read_text()

    train("-m", "fold=0", "generator=none")
    assert [row["status"] for row in rows(sweep / "table.csv")] == ["finished"] * 3
