"""Training the patch network."""

import copy
import inspect
from collections.abc import Callable, Mapping
from typing import Any, Literal

import torch
import torch.nn.functional as F
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer, RMSprop
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau
from torch.optim.optimizer import ParamsT
from torchmetrics import MeanMetric, MetricCollection
from torchmetrics.classification import BinaryAccuracy, BinaryAUROC

from umg.data.batches import LabelledBatch
from umg.detectors.network import PatchNetwork, StylePatchNetwork, network_from
from umg.errors import UmgError, describe
from umg.prints.patches import PATCH_SIZE
from umg.training.gpus import PaddedPools
from umg.training.module import CosineDecay, Losses, PatchModule

NewOptimizer = Literal["rmsprop", "adamw"] | Callable[..., Optimizer]
NewScheduler = Callable[..., LRScheduler]
Loss = Callable[[Tensor, Tensor], Tensor]  # from the two logits and `is_spoof`


def rmsprop(weights: ParamsT, **options: Any) -> RMSprop:
    """With the decay of the paper's framework, TensorFlow."""
    options.setdefault("alpha", 0.9)
    return RMSprop(weights, **options)


OPTIMIZERS: dict[str, Callable[..., Optimizer]] = {"rmsprop": rmsprop, "adamw": AdamW}


class DetectorModule(PatchModule):
    """Its batches are `LabelledBatch`es. The scheduler steps with the optimiser."""

    def __init__(
        self,
        network: PatchNetwork | Mapping[str, Any],
        optimizer: NewOptimizer = "adamw",
        learning_rate: float = 1e-3,
        steps: int = 1000,
        loss: Loss | None = None,
        scheduler: NewScheduler | None = CosineDecay,
    ) -> None:
        super().__init__()
        self.network = network_from(**network) if isinstance(network, Mapping) else network
        self.optimizer, self.scheduler = optimizer, scheduler
        self.learning_rate, self.steps = learning_rate, steps
        self.loss = nn.CrossEntropyLoss() if loss is None else loss
        self.side = self.network.size
        self.has_unused_weights = isinstance(self.network, StylePatchNetwork)  # its later layers
        scores = {"patch_accuracy": BinaryAccuracy, "patch_auc": BinaryAUROC}
        self.scores = MetricCollection(
            {name: metric(validate_args=False) for name, metric in scores.items()},
            compute_groups=False,
        )
        self.mean_loss = MeanMetric()
        # Plain values only, so that a checkpoint loads without running code.
        named = {"optimizer": optimizer} if isinstance(optimizer, str) else {}
        plain = {"network": self.network.architecture, "learning_rate": learning_rate}
        self.hparams.update(plain, steps=steps, **named)

    def forward(self, patches: Tensor) -> Tensor:
        return self.network(patches)

    def losses(self, batch: LabelledBatch) -> Losses:
        logits = self(batch.patches)
        loss = self.loss(logits, batch.is_spoof)
        accuracy = (logits.argmax(1) == batch.is_spoof).float().mean()
        return Losses(loss, {"train/loss": loss.detach(), "train/patch_accuracy": accuracy})

    def validation_step(self, batch: LabelledBatch, batch_idx: int) -> None:
        self._evaluate(batch, "val")

    def test_step(self, batch: LabelledBatch, batch_idx: int) -> None:
        self._evaluate(batch, "test")

    def check(self) -> None:
        """Raise now for a loss, an optimiser or a scheduler that does not fit."""
        part = "loss"
        try:
            self.loss(torch.zeros(2, 2, requires_grad=True), torch.arange(2)).backward()
            part = "optimizer"
            optimizer = self._new_optimizer(fused=False)
            part = "scheduler"
            self._new_scheduler(optimizer)
        except (RuntimeError, TypeError, ValueError) as error:
            raise UmgError(f"detector.{part} does not work here: {describe(error)}") from error

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = self._new_optimizer(self.may_fuse)
        if (scheduler := self._new_scheduler(optimizer)) is None:
            return optimizer
        plan: Any = {"scheduler": scheduler, "interval": "step"}
        if isinstance(scheduler, ReduceLROnPlateau):
            plan |= {"monitor": "val/loss", "strict": False}
        return {"optimizer": optimizer, "lr_scheduler": plan}

    def setup(self, stage: str) -> None:
        super().setup(stage)
        if self.trainer.strategy.root_device.type == "cuda" and self.pads_pools():
            self.network.to(memory_format=torch.contiguous_format)

    def pads_pools(self) -> bool:
        patch = torch.zeros(1, PATCH_SIZE, PATCH_SIZE, dtype=torch.uint8)
        with PaddedPools() as pools, torch.no_grad():
            copy.deepcopy(self.network).eval()(patch.to(self.network.mean.device))
        return pools.found

    def on_train_start(self) -> None:
        for plan in self.trainer.lr_scheduler_configs:
            if plan.reduce_on_plateau:  # only now is it known how often validation runs
                plan.frequency = int(self.trainer.val_check_batch or 1)

    def _new_optimizer(self, fused: bool) -> Optimizer:
        new = OPTIMIZERS[self.optimizer] if isinstance(self.optimizer, str) else self.optimizer
        chosen = getattr(new, "keywords", {})
        defaults: dict[str, Any] = {"lr": self.learning_rate}
        if getattr(new, "func", new) is AdamW and "foreach" not in chosen:
            defaults["fused"] = fused
        return new(self.parameters(), **defaults | chosen)

    def _new_scheduler(self, optimizer: Optimizer) -> LRScheduler | None:
        if self.scheduler is None:
            return None
        is_sized = "total_steps" in inspect.signature(self.scheduler).parameters
        length = {"total_steps": self.steps} if is_sized else {}
        return self.scheduler(optimizer, **length | getattr(self.scheduler, "keywords", {}))

    def _evaluate(self, batch: LabelledBatch, split: str) -> None:
        """The loss is always the cross-entropy, so that runs with other losses compare."""
        logits = self(batch.patches)
        self.mean_loss.update(F.cross_entropy(logits, batch.is_spoof, reduction="none"))
        self.scores.update(torch.softmax(logits, 1)[:, 1], batch.is_spoof)
        metrics = {"loss": self.mean_loss, **dict(self.scores.items())}
        self.log_dict({f"{split}/{name}": metric for name, metric in metrics.items()})
