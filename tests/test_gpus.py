"""A first run on a GPU, as far as a machine without one can show it."""

import logging
import os
from types import SimpleNamespace

import pytest
import torch
from commands import metrics, scores

from umg.detectors.module import DetectorModule
from umg.detectors.network import PatchNetwork
from umg.generator.networks import StyleTransfer
from umg.training import gpus
from umg.training.hardware import Hardware


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """A stand-in for NVIDIA's tool, which reports a Pascal card."""
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 6.1\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    gpus.usable_gpus.cache_clear()
    yield
    gpus.usable_gpus.cache_clear()


def test_a_cpu_build_beside_a_gpu_is_named_before_any_work(train, driver, monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", None)
    train("generator=none", "trainer=auto", "trainer.fast=false")
    first, *others = capsys.readouterr().err.splitlines()
    assert "built for CPUs only, so the CPU is used" in first
    assert [line for line in others if line.startswith("Device: the CPU") and "32-true" in line]


@pytest.mark.parametrize(("built", "device"), [("sm_75", "cpu"), ("sm_60", "cuda")])
def test_a_card_older_than_the_build_is_named(driver, monkeypatch, caplog, built, device):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: [built, "sm_120", "compute_120"])
    with caplog.at_level(logging.WARNING):
        assert Hardware().accelerator == device
    assert ("(sm_61) is older" in caplog.text) == (device == "cpu")


@pytest.mark.parametrize(("gibibytes", "pixels"), [(4, 100), (80, 800)])
def test_batches_are_sized_for_the_card(monkeypatch, gibibytes, pixels):
    card = SimpleNamespace(total_memory=gibibytes * 2**30)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    assert gpus.batch_pixels(800, torch.device("cuda")) == pixels


def test_synthesis_and_scoring_shrink_their_batches(train, monkeypatch, tmp_path, capsys):
    def limited(real):
        def call(self, patches, *rest):
            if len(patches) > 3 and torch.is_inference_mode_enabled():
                raise torch.OutOfMemoryError
            return real(self, patches, *rest)

        return call

    arguments = ["detector=resnet18", "generator.grain=false", "calibrate=false"]
    arguments += ["synthesis.count=10", "trainer.precision=32"]
    expected = [*map(float, scores(train(*arguments, name="ample")))]
    for owner, name in ((StyleTransfer, "forward"), (PatchNetwork, "forward")):
        monkeypatch.setattr(owner, name, limited(getattr(owner, name)))
    run = train(*arguments, "trainer.limit_val_batches=0", f"cache_dir={tmp_path / 'cache'}")
    assert [*map(float, scores(run))] == pytest.approx(expected, abs=1e-3)
    assert metrics(run)["patches"]["train_synthetic"] == 20
    assert "batches shrink to 2 patches" in capsys.readouterr().err


@pytest.mark.parametrize("fast", [True, False])
def test_the_plain_path_has_no_tf32(train, monkeypatch, tmp_path, fast):
    seen, real = set(), torch.nn.Conv2d.forward

    def watched(self, features):
        if len(features) > 1:  # not the trial of the settings
            seen.add(torch.backends.cudnn.allow_tf32)
        return real(self, features)

    monkeypatch.setattr(torch.nn.Conv2d, "forward", watched)
    train(f"trainer.fast={fast}", f"seed={11 + fast}")
    assert seen == {False, fast}
    assert torch.backends.cudnn.allow_tf32


@pytest.mark.parametrize(("backbone", "pads"), [("inception_v3", True), ("test_resnet", False)])
def test_padded_average_pooling_is_noticed(backbone, pads):
    assert DetectorModule(PatchNetwork(backbone, 96)).pads_pools() == pads


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_the_default_run_fits_in_four_gibibytes(tmp_path, cache_dir):
    from commands import umg

    card = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction(min(1.0, 3.5 * 2**30 / card))
    try:
        assert umg("train", "logger=csv", f"output_dir={tmp_path}", f"cache_dir={cache_dir}") == 0
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
