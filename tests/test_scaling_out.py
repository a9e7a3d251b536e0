"""Launchers and DDP. These start processes, so each test does several things at once."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import submitit  # noqa: F401  its import closes log handlers, and Keras's would take pytest's stream
import torch
from commands import MINIATURE, ROOT, rows, scores, write_folder

from umg.cache.stages import StageCache
from umg.cli.arguments import Request
from umg.cli.composing import Task, run_hydra
from umg.cli.launching import Launcher
from umg.cli.mistakes import TRAIN_KEYS
from umg.data.datamodule import FingerprintDataModule
from umg.data.readers.folder import FolderReader
from umg.experiment.worker import claim_gpu
from umg.runtime import Runtime
from umg.training.hardware import Hardware
from umg.training.module import Losses, PatchModule


def all_scores(sweep):
    return {file.parent.name: scores(file.parent) for file in sweep.glob("*/scores.csv")}


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.02)


def test_four_jobs_at_once_share_one_cache_and_give_the_serial_results(train, tmp_path, capfd):
    arguments = ["-m", "fold=0,1", "detector.steps=2,3", "generator.shared=false"]
    serial = train(*arguments, name="serial")
    capfd.readouterr()
    arguments += ["hydra/launcher=joblib", "hydra.launcher.n_jobs=4", "trainer.workers=1"]
    together = train(*arguments, f"cache_dir={tmp_path / 'cache'}", name="it's [4]")
    assert len(all_scores(together)) == 4
    assert all_scores(together) == all_scores(serial)
    assert (together / "table.txt").read_text() in capfd.readouterr().out
    timings = [json.loads(file.read_text()) for file in together.glob("*/timings.json")]
    stages = [stage["stage"] for job in timings for stage in job]
    assert stages.count("Training the live generator") == 1
    assert stages.count("Training the spoof generator") == 2


def test_a_pool_that_is_told_to_stop_saves_every_running_job(quick, tmp_path):
    arguments = [*quick, *MINIATURE, "-m", "generator=none", "fold=0,1,2", "detector.steps=100000"]
    arguments += ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2", f"output_dir={tmp_path}"]
    with (tmp_path / "log").open("w") as log:
        process = subprocess.Popen([sys.executable, ROOT / "train.py", *arguments], stderr=log)
    try:
        wait_for(
            lambda: (tmp_path / "log").read_text().count("detector:   0%|          | 0/") == 2,
            process,
        )
        process.terminate()
        assert process.wait(60) == 143
    finally:
        process.kill()
    assert (
        len(list(tmp_path.glob("*/checkpoints/*.ckpt")))
        == len(list(tmp_path.glob("*/run.json")))
        == 2
    )


def test_submitit_runs_a_job_and_the_sweep_prints_its_table(train, capsys):
    arguments = ["-m", "generator=none", "fold=1"]
    launched = train(*arguments, "hydra/launcher=submitit_local")
    assert "latex_body_paint" in capsys.readouterr().out
    assert all_scores(launched) == all_scores(train(*arguments, name="serial")) != {}


@pytest.mark.parametrize(
    ("overrides", "device", "ranks"),
    [
        ([], "cuda", 1),
        (["hydra.launcher.gpus_per_node=null", "hydra.launcher.gres=gpu:a100:4"], "cuda", 4),
        (["hydra.launcher.gpus_per_node=null"], "cpu", 1),
    ],
)
def test_a_cluster_job_is_planned_for_its_node_and_not_for_this_machine(overrides, device, ranks):
    found = []

    def plan(batch):
        found.append(Launcher(batch).hardware(devices=-1))
        return [0]

    run_hydra(Request("train", ["hydra/launcher=slurm", *overrides], True), Task(plan, TRAIN_KEYS))
    (hardware,) = found
    assert (hardware.accelerator, hardware.ranks) == (device, ranks)
    assert hardware.bfloat16 or device == "cpu"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["hydra/launcher=joblib"], "add -m"),
        (["-m", "hydra/launcher=jobby"], "joblib"),
        (["-m", "hydra/launcher=joblib", "hydra.launcher.njobs=2"], "njobs"),
        (["-m", "hydra/launcher=joblib", "trainer.devices=2"], "each job one GPU"),
        (["-m", "hydra/launcher=slurm", "hydra.launcher.tasks_per_node=2"], "one task"),
    ],
)
def test_a_launchers_mistakes_are_explained(train, capsys, overrides, message):
    assert not train(*overrides, status=1).exists()
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_torchrun_is_refused_since_its_ranks_could_drift_into_different_folds(
    train, monkeypatch, capsys
):
    monkeypatch.setenv("LOCAL_RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    train(status=1)
    assert "trainer=ddp" in capsys.readouterr().err


def claim(folder, found, leave):
    for _job in range(2):
        claim_gpu(folder, ["4", "7"])
    found.put(os.environ["CUDA_VISIBLE_DEVICES"])
    leave.wait()


def test_each_process_of_a_pool_keeps_a_gpu_of_its_own(tmp_path):
    context = multiprocessing.get_context("fork")
    found, leave = context.Queue(), context.Event()
    for _ in range(3):
        context.Process(target=claim, args=(tmp_path, found, leave), daemon=True).start()
    assert sorted(found.get(timeout=30) for _ in range(3)) == ["4", "4", "7"]
    leave.set()


def test_a_killed_builder_leaves_no_lock_and_no_half_entry(tmp_path):
    def die(folder):
        (folder / "half").touch()
        os.kill(os.getpid(), signal.SIGKILL)

    cache = StageCache(tmp_path)
    builder = multiprocessing.get_context("fork").Process(target=cache.get, args=("a", "b", die))
    builder.start()
    builder.join()
    folder = cache.get("a", "b", lambda draft: (draft / "whole").touch())
    assert sorted(file.name for file in folder.iterdir()) == ["receipt.json", "whole"]


def test_ddp_trains_both_modules_and_scores_each_image_once(train, capfd):
    run = train("trainer.devices=2", "detector.steps=12")
    assert "distributed_backend" not in capfd.readouterr().err
    tested = [row["path"] for row in rows(run / "split.csv") if row["split"] != "train"]
    assert [row["path"] for row in rows(run / "scores.csv")] == tested
    assert np.bincount(np.load(run / "patches/scores.npz")["row"]).tolist() == [2] * len(tested)
    assert rows(run / "curves/detector/metrics.csv")[-1]["val/loss"]
    assert rows(run / "curves/shared_generator/metrics.csv")[0]["loss/discriminator"]
    assert scores(run) != scores(train("detector.steps=12", name="alone"))


class Line(PatchModule):
    """No statistics over the batch, so sharing a batch changes nothing."""

    def __init__(self, stop_at=None):
        super().__init__()
        self.line, self.stop_at = torch.nn.Parameter(torch.ones(3)), stop_at

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1, momentum=0.9)

    def losses(self, batch):
        if (self.global_step, self.global_rank) == (self.stop_at, 1):
            os.kill(os.getppid(), signal.SIGTERM)
            time.sleep(0.5)
        loss = (batch.patches[:, 0, :3] / 255 @ self.line - batch.is_spoof).square().mean()
        return Losses(loss, {"loss": loss.detach()})


def test_ddp_stopped_and_resumed_takes_the_steps_of_one_device(tmp_path, cache_dir):
    def fit(module, runtime):
        runtime.fit("line", module, runtime.loaders.train_dataloader(4, 6, patches=patches), 4)
        return module.line.detach()

    write_folder(tmp_path / "data", subjects=4)
    reader = FolderReader(root=tmp_path / "data", subject_pattern="(s[0-9]+)_")
    patches = FingerprintDataModule(reader, cache_dir=cache_dir).prepare()[0].train
    two = Hardware(accelerator="cpu", devices=2, precision=32)
    with pytest.raises(SystemExit, match="143"):
        fit(Line(stop_at=2), Runtime(two, checkpoints=tmp_path))
    assert torch.load(tmp_path / "line-1.ckpt")["umg"]["steps"] == 3
    shared = fit(Line(), Runtime(two, checkpoints=tmp_path))
    torch.testing.assert_close(
        shared, fit(Line(), Runtime(Hardware(accelerator="cpu", fast=False)))
    )
