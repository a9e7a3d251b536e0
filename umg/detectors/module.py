"""Training the patch network."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor
from torchmetrics import MeanMetric
from torchmetrics.classification import BinaryAccuracy, BinaryAUROC

from umg.data.batches import LabelledBatch
from umg.detectors.network import PatchNetwork, StylePatchNetwork
from umg.training.stepping import SteppedModule

OptimizerName = Literal["rmsprop", "adamw"]


class DetectorModule(SteppedModule):
    """Its batches are `LabelledBatch`es. Validation only draws curves: the last step is kept."""

    def __init__(
        self, network: PatchNetwork, optimizer: OptimizerName, learning_rate: float, steps: int
    ) -> None:
        super().__init__(network.size, learning_rate, decay_steps=steps)
        self.network, self.optimizer = network, optimizer
        self.skips_weights = isinstance(network, StylePatchNetwork)  # its backbone's later layers
        self.val_accuracy = BinaryAccuracy(validate_args=False)
        self.val_auc = BinaryAUROC(validate_args=False)
        self.val_loss = MeanMetric()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        if self.optimizer == "adamw":
            return torch.optim.AdamW(self.parameters(), fused=True, **self.optimizer_options())
        # The decay of the paper's framework, TensorFlow.
        return torch.optim.RMSprop(self.parameters(), alpha=0.9, **self.optimizer_options())

    def step(self, *batch: Tensor) -> dict[str, Tensor]:
        loss, accuracy = self.compute(_classify, self.network, *batch)
        self.descend(0, loss)
        return {"train/loss": loss.detach(), "train/patch_accuracy": accuracy}

    def validation_step(self, batch: LabelledBatch, step: int) -> None:
        with self.hardware.autocast():
            logits = self.network(batch.patches)
        self.val_loss.update(F.cross_entropy(logits, batch.is_spoof, reduction="none"))
        self.val_accuracy.update(logits.argmax(1), batch.is_spoof)
        self.val_auc.update(logits.softmax(1)[:, 1], batch.is_spoof)
        self.log_dict(
            {
                "val/loss": self.val_loss,
                "val/patch_accuracy": self.val_accuracy,
                "val/patch_auc": self.val_auc,
            }
        )


def _classify(network: PatchNetwork, patches: Tensor, is_spoof: Tensor) -> tuple[Tensor, Tensor]:
    logits = network(patches)
    return F.cross_entropy(logits, is_spoof), (logits.argmax(1) == is_spoof).float().mean()
