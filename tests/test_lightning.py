"""What a Lightning user expects, through the real command and under a Trainer of their own."""

import json
import logging
from typing import ClassVar

import pytest
import torch
from commands import rows, scores, write_print
from pytorch_lightning import Callback, Trainer
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from trees import build

from umg.data.public import LivDetDataModule
from umg.detectors.module import DetectorModule
from umg.detectors.network import PatchNetwork, StylePatchNetwork
from umg.generator.module import GeneratorModule
from umg.generator.settings import GeneratorSettings

SPY = "+callbacks.spy._target_=test_lightning.Spy"
CNN = ["generator=none", "detector=resnet18"]


class Spy(Callback):
    steps: ClassVar[list] = []

    def on_validation_epoch_end(self, trainer, module):
        module.log("val/steps", float(trainer.global_step))

    def on_train_batch_end(self, trainer, module, outputs, batch, index):
        gradients = [weight.grad for weight in module.parameters() if weight.grad is not None]
        self.steps.append(
            {
                "module": type(module),
                "batch": batch,
                "norm": float(torch.nn.utils.get_total_norm(gradients)),
                "optimizer": trainer.optimizers[0],
                "rate": trainer.optimizers[0].param_groups[0]["lr"],
                "precision": trainer.precision,
                "updates": trainer.global_step,
            }
        )


class Hinge(torch.nn.Module):
    def __init__(self, margin=1.0):
        super().__init__()
        self.margin = margin

    def forward(self, logits, is_spoof):
        return (self.margin - (2 * is_spoof - 1) * logits.diff()[:, 0]).relu().mean()


@pytest.fixture
def steps():
    Spy.steps.clear()
    return Spy.steps


def test_a_callback_clipping_a_profiler_and_tensorboard_reach_both_networks(train, steps, caplog):
    caplog.set_level(logging.INFO)
    logging.getLogger("pytorch_lightning").addHandler(caplog.handler)
    habits = ["+trainer.gradient_clip_val=0.001", "trainer.profiler=simple", "logger=tensorboard"]
    try:
        run = train(SPY, *habits, "trainer.precision=bf16-mixed")
    finally:
        logging.getLogger("pytorch_lightning").removeHandler(caplog.handler)
    assert [step["module"] for step in steps] == [GeneratorModule] * 2 + [DetectorModule] * 2
    assert [step["norm"] for step in steps] == pytest.approx([0.001] * 4, rel=0.01)
    assert "Profiler Report" in caplog.text
    for stage, name in {"detector": "train/loss", "shared_generator": "loss/style"}.items():
        (event,) = EventAccumulator(str(run / "curves" / stage)).Reload().Scalars(name)
        written = rows(run / "curves" / stage / "metrics.csv")[0][name]
        assert event.value == pytest.approx(float(written))
    assert not (run / "wandb").exists()


def test_sixteen_bits_are_lightnings_to_handle_and_its_warnings_are_shown(train, steps):
    with pytest.warns(UserWarning, match="not supported on CPU"):
        train(SPY, "trainer.precision=16-mixed")
    assert {step["precision"] for step in steps} == {"bf16-mixed"}


def test_a_plain_run_gives_no_warning(train, recwarn):
    train("seed=5")
    assert not [str(one.message) for one in recwarn if "lightning" in one.filename]


def test_double_precision_trains_both_networks(train, steps):
    train(SPY, "trainer.precision=64-true")
    assert [step["precision"] for step in steps] == ["64-true"] * 4


@pytest.mark.parametrize(
    ("arguments", "batches", "updates"),
    [
        (["trainer.max_epochs=2"], 8, 8),
        (["trainer.max_steps=6"], 6, 6),
        (["trainer.limit_train_batches=0.75"], 3, 3),
        (["trainer.accumulate_grad_batches=2", "trainer.deterministic=false"], 4, 2),
    ],
)
def test_the_trainer_sets_the_length_and_the_decay_follows(
    train, steps, arguments, batches, updates
):
    train(SPY, *CNN, "detector.steps=4", *arguments)
    assert (len(steps), steps[-1]["updates"]) == (batches, updates)
    assert len({step["batch"].patches.numpy().tobytes() for step in steps}) == batches
    assert steps[-2]["rate"] > steps[-1]["rate"] == 0


def test_the_loss_the_optimiser_and_the_scheduler_come_from_the_configuration(train, steps):
    parts = ["detector.loss._target_=test_lightning.Hinge", "detector.loss.margin=50"]
    parts += ["detector.optimizer._target_=torch.optim.SGD", "+detector.optimizer.momentum=0.8"]
    parts += ["detector.scheduler={_target_:torch.optim.lr_scheduler.ExponentialLR,gamma:0.5}"]
    run = train(SPY, *CNN, *parts, "detector.learning_rate=1e-4")
    assert float(rows(run / "curves/detector/metrics.csv")[0]["train/loss"]) > 40
    assert type(steps[0]["optimizer"]) is torch.optim.SGD
    assert steps[0]["optimizer"].defaults["momentum"] == 0.8
    assert [step["rate"] for step in steps] == pytest.approx([5e-5, 2.5e-5])


def test_an_optimiser_by_name_and_a_scheduler_that_watches_validation(train, steps):
    plateau = "_target_:torch.optim.lr_scheduler.ReduceLROnPlateau,patience:0,threshold:0.9"
    parts = ["detector.optimizer=rmsprop", f"detector.scheduler={{{plateau}}}"]
    train(SPY, *CNN, *parts, "detector.steps=2", "trainer.max_epochs=4", "trainer.max_steps=7")
    assert type(steps[0]["optimizer"]) is torch.optim.RMSprop
    assert [step["rate"] for step in steps] == pytest.approx([1e-3] * 4 + [1e-4] * 2 + [1e-5])


def test_early_stopping_and_the_best_checkpoint_go_by_validation(train, steps, capsys):
    both = [
        "callbacks=[early_stopping,best_checkpoint]",
        "+callbacks.early_stopping.min_delta=1e30",
    ]
    run = train(
        SPY,
        "detector=resnet18",
        *both,
        "detector.steps=20",
        "callbacks.best_checkpoint.monitor=val/steps",
    )
    assert [step["module"] for step in steps].count(DetectorModule) == 8
    best = torch.load(run / "curves/detector/checkpoints/best.ckpt")
    assert best["global_step"] == 2
    for name, tensor in load_file(run / "model/network.safetensors").items():
        assert torch.equal(tensor, best["state_dict"][f"network.{name}"])
    train(*CNN, both[0], "protocol=swap", name="swap")
    assert "no validation set" in capsys.readouterr().err


def test_a_callback_that_watches_validation_reuses_the_generator(train):
    train(name="plain")
    timings = json.loads((train("callbacks=early_stopping") / "timings.json").read_text())
    assert not [one for one in timings if "generator" in one["stage"]]


def test_other_trainer_arguments_are_another_experiment(train):
    plain = scores(train(*CNN))
    train(*CNN, "trainer.gradient_clip_val=1e-9", status=1)
    assert scores(train(*CNN, "trainer.gradient_clip_val=1e-9", name="clipped")) != plain


def test_the_command_trains_on_the_batches_that_the_public_datamodule_gives(
    train, steps, tmp_path, cache_dir
):
    build("livdet2017", root := tmp_path / "data", write_print)
    paper = [
        "patches.max_patches=null",
        "patches.min_patches=10",
        "augment=none",
        "patches.background=keep",
        "calibrate=false",
    ]
    chosen = ["data=livdet", f"data.root={root}", "sensor=greenbit", "generator.shared=false"]
    train(SPY, *chosen, *paper, "detector=resnet18", "detector.synthetic_share=0")
    data = LivDetDataModule(root, "greenbit", cache_dir=cache_dir)
    data.setup()
    expected = [
        batch for x in ("live", "spoof") for batch in data.pair_dataloader(x, 2, 2, crop=48)
    ]
    for step, batch in zip(steps[:4], expected, strict=True):
        assert all(map(torch.equal, step["batch"], batch))
    for batch in [step["batch"] for step in steps[4:]] + [*data.val_dataloader()]:
        assert {data.names.sensors[number] for number in batch.sensor} == {"greenbit"}
        assert torch.equal(batch.material > 0, batch.is_spoof.bool())
    materials = [
        data.names.materials[n] for batch in data.test_dataloader() for n in batch.material
    ]
    assert materials == [data.patches.test.samples[n].material for n in data.patches.test.owners]


@pytest.fixture
def data(tmp_path, cache_dir):
    build("livdet2017", tmp_path / "data", write_print)
    data = LivDetDataModule(tmp_path / "data", "greenbit", None, cache_dir, "orcanthus")
    data.setup()
    return data


def test_the_targets_lives_are_available(data):
    lives, pairs = next(iter(data.target_dataloader())), next(iter(data.pair_dataloader("target")))
    assert not lives.is_spoof.any()
    assert {data.names.sensors[n] for n in (*lives.sensor, *pairs.style_sensor)} == {"orcanthus"}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["linear", "style", "generator"])
def test_a_module_trains_under_ddp_and_loads_from_its_checkpoint(data, vgg_file, tmp_path, kind):
    if kind == "generator":
        small = {"depth": 1, "size": 48, "discriminator_width": 4}
        module = GeneratorModule(GeneratorSettings(weights=vgg_file("vgg19"), **small))
        loader = data.pair_dataloader("spoof", 2, steps=8)
    else:
        network = (PatchNetwork if kind == "linear" else StylePatchNetwork)("test_resnet", 48)
        module, loader = DetectorModule(network, "adamw", 1e-3), data.train_dataloader(4, steps=8)
    before = {name: tensor.clone() for name, tensor in module.named_parameters()}
    ddp = {} if kind == "style" else {"devices": 2, "strategy": "ddp_fork"}
    trainer = Trainer(accelerator="cpu", max_steps=3, default_root_dir=tmp_path, **ddp)
    trainer.fit(module, loader)
    (file,) = tmp_path.rglob("*step=3.ckpt")
    loaded = type(module).load_from_checkpoint(file, weights_only=True)
    assert not all(torch.equal(before[name], x) for name, x in loaded.named_parameters())
    torch.testing.assert_close(loaded.state_dict(), module.state_dict())
    if kind == "style":
        assert 0 <= trainer.test(loaded, data.test_dataloader())[0]["test/patch_auc"] <= 1
