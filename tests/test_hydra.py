"""What a Hydra user expects, through the real command."""

import logging

import pytest
import yaml
from commands import MINIATURE, metrics, rows, scores, umg


@pytest.fixture
def own(tmp_path):
    def write(name, text):
        (file := tmp_path / "conf" / f"{name}.yaml").parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"# @package _global_\n{text}")
        return ["--config-dir", tmp_path / "conf"]

    return write


def shown(capsys, *arguments):
    assert umg("train", "--cfg", *arguments) == 0
    return list(yaml.safe_load_all(capsys.readouterr().out))


def test_a_stored_run_runs_again_and_follows_what_is_typed(train, tmp_path, monkeypatch):
    first = train("callbacks=best_checkpoint")
    monkeypatch.chdir(tmp_path)
    again = ["train", "--config-path", "run", "--config-name", "config"]
    assert umg(*again, "output_dir=again") == 0
    assert scores(tmp_path / "again") == scores(first)
    assert umg(*again, "-m", "fold=1,2", "alpha=0.25", "hydra.sweep.dir=folds") == 0
    table = rows(tmp_path / "folds/table.csv")
    assert [(row["held_out"], row["alpha"]) for row in table] == [
        ("latex_body_paint", "0.25"),
        ("silicone", "0.25"),
    ]
    assert "alpha_spread: 0.0" in (tmp_path / "folds/optical-silicone/config.yaml").read_text()
    assert umg(*again, "generator=none") == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["again", "folds", "run"]


def test_a_main_file_of_your_own_builds_on_umgs(own, tmp_path, capsys):
    own("mine", "defaults: [train, override detector: quality, _self_]\nseed: 7\n")
    (config,) = shown(capsys, "-cp", tmp_path / "conf", "-cn", "mine", "patches=minutiae")
    assert (config["seed"], config["generator"]["_target_"]) == (7, None)


def test_hydras_run_folder_and_resolvers(quick, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = "hydra.run.dir=runs/${now:%Y}_seed ${seed}"
    assert umg("train", *quick, *MINIATURE, "generator=none", "seed=3", folder) == 0
    (run,) = tmp_path.glob("runs/2???_seed 3")
    assert metrics(run)["seed"] == 3


def test_hydras_grammar_and_its_own_flags(capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])  # --info takes over the root logger
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    jobs = shown(capsys, "-m", "augment=glob(s*)", "seed=sort(2,1)", "callbacks=null")
    assert shown(capsys, "~detector.scheduler")[0]["detector"]["scheduler"] is None
    assert [job["seed"] for job in jobs] == [1, 2, 1, 2]
    assert umg("train", "--cfg", "hydra", "hydra/launcher=joblib") == 0
    assert "JoblibLauncher" in capsys.readouterr().out
    assert umg("train", "--info", "searchpath") == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("alhpa: 0.9", "alhpa is not a setting: did you mean alpha?"),
        ("recipe: {detector_step: 5}", "did you mean recipe.detector_steps"),
        ("recipe: {generator: {stepz: 5}}", "did you mean recipe.generator.steps"),
        ("generator: {stepz: 5}", "generator.stepz is not a setting"),
        ("synthesis: {cuont: 5}", "synthesis.cuont is not a setting"),
        ("trainer: {max_epoch: 5}", "did you mean trainer.max_epochs"),
        ("detector: {learningrate: 5}", "detector.learningrate is not a setting"),
    ],
)
def test_a_typo_in_an_experiment_file_is_refused(own, train, capsys, text, message):
    assert not train(*map(str, own("experiment/mine", text)), "experiment=mine", status=1).exists()
    assert message in capsys.readouterr().err


def test_alpha_means_the_same_typed_and_in_a_file(own, capsys):
    folder = own("experiment/mine", "extent: 0.75\nalpha: ${extent}")
    typed, written = shown(capsys, "alpha=0.75"), shown(capsys, *folder, "experiment=mine")
    assert typed == written
    assert typed[0]["synthesis"]["alpha_spread"] == 0
    assert shown(capsys)[0]["synthesis"] == typed[0]["synthesis"] | {"alpha_spread": 1}
    assert shown(capsys, "alpha=0.5", "synthesis.alpha_spread=1")[0]["synthesis"]["alpha_spread"]


def test_an_experiment_file_may_choose_the_launcher(own, train, capsys):
    folder = own("experiment/mine", "defaults: [override /hydra/launcher: joblib]")
    train(*map(str, folder), "experiment=mine", "-m", "trainer.devices=2", status=1)
    assert "each job one GPU" in capsys.readouterr().err


def test_optuna_is_given_the_validation_metric(train, capsys):
    pytest.importorskip("optuna", reason="needs the extra")
    search = ["-m", "hydra/sweeper=optuna", "hydra.sweeper.n_trials=3", "objective=eer"]
    search += ["hydra.sweeper.sampler.seed=0", "detector.learning_rate=tag(log,interval(1e-4,1))"]
    sweep = train(*search, "generator=none", "detector=resnet18", name="it's (1)")
    trials = {
        yaml.safe_load((run / "config.yaml").read_text())["detector"]["learning_rate"]: metrics(run)
        for run in sweep.glob("optical-*")
    }
    best = yaml.safe_load((sweep / "optimization_results.yaml").read_text())
    assert len(trials) == len({row["arm"] for row in rows(sweep / "table.csv")}) == 3
    assert best["best_value"] == min(found["validation"]["eer"] for found in trials.values())
    chosen = trials[best["best_params"]["detector.learning_rate"]]
    assert chosen["validation"]["eer"] == best["best_value"]
    assert "The best trial, on validation" in capsys.readouterr().out
