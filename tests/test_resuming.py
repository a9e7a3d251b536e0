"""Interruptions and failures: the same command loses nothing, and no half result counts."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from multiprocessing import active_children

import pytest
import torch
from commands import MINIATURE, ROOT, rows, scores, umg, write_folder, write_print

from umg.cache.stages import StageCache
from umg.data import store
from umg.detectors.module import DetectorModule
from umg.experiment import sweep
from umg.generator import synthesis
from umg.generator.module import GeneratorModule

# Dropout, noise, augmentation, two optimisers and a validation in mid-training.
LONGER = ["generator.steps=5", "detector.steps=22", "detector.backbone=test_efficientnet"]
LONGER += ["augment=strong", "synthesis.count=20"]


@contextmanager
def at_call(owner, name, number, action):
    """Run `action` during the nth call of a function, and count the calls."""
    real, calls = getattr(owner, name), []

    def counting(*arguments):
        calls.append(1)
        if len(calls) == number:
            action()
        return real(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, counting)
        yield calls


def send(number):
    return lambda: signal.raise_signal(number)


def fail(error):
    def action():
        raise error

    return action


def everything(run):
    files = [*run.rglob("*.safetensors"), *run.glob("curves/*/metrics.csv")]
    return {file.relative_to(run): file.read_bytes() for file in files}, scores(run)


def status(run):
    return json.loads((run / "run.json").read_text())["status"]


@pytest.fixture(autouse=True)
def dropout(monkeypatch):
    real = DetectorModule.__init__

    def with_dropout(self, network, *rest):
        network.backbone.drop_rate = 0.3
        real(self, network, *rest)

    monkeypatch.setattr(DetectorModule, "__init__", with_dropout)


def test_a_run_stopped_in_every_stage_ends_bit_identical(train, tmp_path):
    expected = everything(train(*LONGER, name="whole"))
    arguments = [*LONGER, f"cache_dir={tmp_path / 'cache'}"]
    with at_call(GeneratorModule, "losses", 2, send(signal.SIGTERM)):
        train(*arguments, status=143)
    with (
        at_call(GeneratorModule, "losses", 0, None) as steps,
        at_call(synthesis, "_as_grey", 2, send(signal.SIGINT)),
    ):
        train(*arguments, "trainer.workers=1", status=130)
    assert len(steps) == 3
    with (
        at_call(synthesis, "_as_grey", 0, None) as batches,
        at_call(DetectorModule, "losses", 9, send(signal.SIGINT)),
    ):
        assert status(train(*arguments, "trainer.workers=2", status=130)) == "running"
    assert len(batches) == 2 + 3
    with at_call(DetectorModule, "losses", 1, send(signal.SIGTERM)):
        train(*arguments, status=143)
    with at_call(DetectorModule, "losses", 0, None) as steps:
        run = train(*arguments, "trainer.workers=1")
    assert len(steps) == 22 - 11  # it waited for the validation after the tenth
    assert everything(run) == expected
    assert not [*tmp_path.rglob("*.ckpt"), *tmp_path.rglob("*.partial")]
    assert len(json.loads((run / "run.json").read_text())["attempts"]) == 5


@pytest.mark.parametrize(("stop", "accumulated"), [(3, 1), (4, 1), (6, 1), (1, 3)])
def test_epochs_and_callbacks_resume_exactly(train, stop, accumulated):
    arguments = [*LONGER, "generator=none", "detector.steps=4", "trainer.max_epochs=3"]
    arguments += ["callbacks=best_checkpoint", "trainer.val_check_interval=2"]
    arguments += [f"trainer.accumulate_grad_batches={accumulated}"]
    with at_call(DetectorModule, "losses", stop, send(signal.SIGTERM)):
        train(*arguments, status=143)
    assert everything(train(*arguments)) == everything(train(*arguments, name="whole"))


def test_cutting_goes_on_from_the_last_image(train, tmp_path):
    data = [*write_folder(tmp_path / "data", subjects=4), "generator=none"]
    expected = scores(train(*data, name="whole"))
    data.append(f"cache_dir={tmp_path / 'cache'}")
    with at_call(store, "_cut", 8, send(signal.SIGTERM)):
        train(*data, status=143)
    for file in tmp_path.glob("cache/patches/*.partial/*"):
        with file.open("ab") as opened:
            opened.write(b'["half')
    with at_call(store, "_cut", 0, None) as cuts:
        assert scores(train(*data)) == expected
    assert len(cuts) == 20 - 7


def test_a_schedulers_handler_runs_after_the_save_and_may_let_the_work_go_on(train, tmp_path):
    saved = []
    earlier = signal.signal(signal.SIGUSR2, lambda *_: saved.extend(tmp_path.rglob("*.ckpt")))
    try:
        with at_call(DetectorModule, "losses", 4, send(signal.SIGUSR2)):
            run = train(*LONGER, "generator=none")
    finally:
        signal.signal(signal.SIGUSR2, earlier)
    assert len(saved) == 1
    assert everything(run) == everything(train(*LONGER, "generator=none", name="whole"))


def test_each_member_of_a_fusion_and_each_direction_of_a_swap_resumes_its_own(quick, tmp_path):
    cnn = "{_target_:umg.detectors.patch_cnn.PatchCnn,backbone:test_resnet,size:48,batch_size:4"
    arguments = [line for line in quick if not line.startswith("detector")]
    arguments += [*MINIATURE, "generator=none", "protocol=swap", "detector=fusion"]
    arguments += ["detector.members.cnn=null", "detector.members.quality=null"]
    arguments += [f"+detector.members.{x}={cnn},steps:{n}}}" for x, n in {"a": 3, "b": 4}.items()]
    assert umg("train", *arguments, f"output_dir={tmp_path / 'whole'}") == 0
    with at_call(DetectorModule, "losses", 12, send(signal.SIGTERM)):
        assert umg("train", *arguments, f"output_dir={tmp_path / 'run'}") == 143
    with at_call(DetectorModule, "losses", 0, None) as steps:
        assert umg("train", *arguments, f"output_dir={tmp_path / 'run'}") == 0
    assert len(steps) == 2
    assert everything(tmp_path / "run") == everything(tmp_path / "whole")


class Touch:
    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return os.mkdir, (str(self.file),)


@pytest.mark.parametrize("damage", ["truncated", "holds code", "another run's"])
def test_a_useless_checkpoint_means_a_clean_start(train, tmp_path, capsys, damage):
    for name, seed in {"run": 0, "other": 1}.items():
        with at_call(DetectorModule, "losses", 1, send(signal.SIGTERM)):
            train("generator=none", f"seed={seed}", name=name, status=143)
    file = tmp_path / "run/checkpoints/detector-1.ckpt"
    if damage == "truncated":
        file.write_bytes(file.read_bytes()[:-99])
    elif damage == "holds code":
        torch.save({"umg": Touch(tmp_path / "ran")}, file)
    else:
        shutil.copy(tmp_path / "other/checkpoints" / file.name, file)
    assert scores(train("generator=none")) == scores(train("generator=none", name="whole"))
    assert "starting afresh" in capsys.readouterr().err
    assert not (tmp_path / "ran").exists()


def test_pretrained_weights_that_hold_code_are_not_run(train, tmp_path):
    torch.save({"weight": Touch(tmp_path / "ran")}, tmp_path / "weights.pth")
    train("generator=none", f"detector.weights={tmp_path / 'weights.pth'}", status=1)
    assert not (tmp_path / "ran").exists()


def test_exhausted_gpu_memory_is_named_and_the_work_so_far_is_kept(train, capsys):
    arguments = ["generator=none", "detector.steps=5", "trainer.checkpoint_seconds=0"]
    with at_call(DetectorModule, "losses", 4, fail(torch.OutOfMemoryError("CUDA out of memory."))):
        assert status(train(*arguments, status=1)) == "failed"
    assert "GPU ran out of memory" in capsys.readouterr().err.splitlines()[-1]
    train(*arguments, "seed=1", status=1)
    assert "other settings" in capsys.readouterr().err.splitlines()[-1]
    with at_call(DetectorModule, "losses", 0, None) as steps:
        train(*arguments)
    assert len(steps) == 2


def test_a_diverged_detector_is_an_error_and_leaves_its_folder_free(train, capsys):
    arguments = ["generator=none", "detector.steps=4", "trainer.checkpoint_seconds=0"]
    assert not (train(*arguments, "detector.learning_rate=1e38", status=1) / "model").exists()
    assert "detector.learning_rate" in capsys.readouterr().err.splitlines()[-1]
    assert status(train(*arguments)) == "finished"


@pytest.mark.parametrize("room", [0, 3_000, 100_000, 400_000])
def test_a_disk_without_room_is_named_and_a_repeat_is_right(train, tmp_path, capsys, room):
    data = write_folder(tmp_path / "data", subjects=4)
    expected = scores(train(*data, name="whole"))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        run = train(*data, f"cache_dir={tmp_path / 'cache'}", status=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "free some space" in capsys.readouterr().err.splitlines()[-1]
    assert not (run / "metrics.json").exists()
    assert scores(train(*data, f"cache_dir={tmp_path / 'cache'}")) == expected


def test_a_disk_that_fills_up_in_training_leaves_no_worker_to_wait_for(train, capsys):
    before, limits = set(active_children()), resource.getrlimit(resource.RLIMIT_FSIZE)
    fill = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (0, limits[1]))
    arguments = ["generator=none", "detector.steps=30", "trainer.checkpoint_seconds=0"]
    try:
        with at_call(DetectorModule, "losses", 15, fill):
            train(*arguments, "trainer.workers=1", status=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    left = [child for child in set(active_children()) - before if child.daemon]
    for child in left:
        child.kill()
    assert not left
    assert "free some space" in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("key", ["output_dir", "cache_dir"])
def test_a_folder_that_cannot_be_made_is_named_before_any_training(train, tmp_path, capsys, key):
    (tmp_path / "file").touch()
    train(f"{key}={tmp_path / 'file/below'}", status=1)
    printed = capsys.readouterr().err
    assert str(tmp_path / "file") in printed.splitlines()[-1]
    assert "Training" not in printed


@pytest.mark.parametrize("stage", ["simulated", "patches", "generators", "synthetic"])
def test_a_truncated_cache_entry_is_built_again(train, tmp_path, stage):
    expected = scores(train(f"cache_dir={tmp_path / 'cache'}", name="first"))
    largest = max(tmp_path.glob(f"cache/{stage}/*/*"), key=lambda file: file.stat().st_size)
    whole = largest.read_bytes()
    largest.write_bytes(whole[:-1000])
    assert scores(train(f"cache_dir={tmp_path / 'cache'}")) == expected
    assert largest.read_bytes() == whole


def test_images_that_change_during_a_sweep_fail_the_later_jobs(train, tmp_path, capsys):
    data = write_folder(tmp_path / "data", subjects=4)
    with at_call(
        sweep, "attempt", 2, lambda: write_print(tmp_path / "data/live/s0_0.png", side=170)
    ):
        folder = train(*data, "-m", "seed=0,1", "generator=none", status=1)
    assert [row["status"] for row in rows(folder / "table.csv")] == ["finished", "failed"]
    assert "images have changed" in capsys.readouterr().err.splitlines()[-1]


def test_a_run_records_its_code_its_seeds_and_its_data(train):
    runs = {x: train("generator=none", f"{x}=3", name=x) for x in ("seed", "data.seed")}
    first, second = (json.loads((run / "run.json").read_text()) for run in runs.values())
    assert (first["seed"], first["split_seed"]) == (3, 0)
    assert first["data_hash"] != second["data_hash"]
    (attempt,) = first["attempts"]
    assert attempt["packages"]["torch"] == torch.__version__.partition("+")[0]
    head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=ROOT, capture_output=True, text=True)
    assert attempt["commit"] == (head.stdout.strip() or None)


def test_the_cache_shows_its_size_and_clears_only_its_own_idle_entries(train, tmp_path, capsys):
    cache = tmp_path / "cache"
    train(f"cache_dir={cache}")
    (cache / "patches/mine.txt").write_text("mine")
    size = sum(file.stat().st_size for file in cache.glob("*/*/*"))
    assert umg("cache", cache) == 0
    assert capsys.readouterr().out.split()[-3:] == ["all", "8", f"{size / 1e6:.1f}"]
    with StageCache(cache).in_use():
        assert umg("cache", cache, "--clear") == 1
    assert umg("cache", cache, "--clear", "synthetic") == 0
    assert len(list(cache.glob("*/*/receipt.json"))) == 5
    assert umg("cache", cache, "--clear") == 0
    assert [file.name for file in cache.glob("*/*")] == ["mine.txt"]


def test_a_run_killed_at_random_moments_ends_with_the_uninterrupted_scores(vgg_file):
    script = [sys.executable, ROOT / "benchmarks/stress.py", "--kills=4", "--chain"]
    done = subprocess.run([*script, f"generator.weights={vgg_file('vgg16')}"], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert b"4 kills" in done.stdout
