"""Fingerprint Spoof Buster: a CNN on patches, whose mean score is the image's."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Self

import numpy as np
import torch
from albumentations import Compose
from numpy.typing import NDArray
from pydantic import Field, InstanceOf, PositiveFloat, PositiveInt
from safetensors.torch import load_file, save
from scipy.special import expit
from torch import Tensor

from umg.data.batches import BalancedBatches, OrderedBatches
from umg.data.store import PatchSet
from umg.detectors.interface import Detector, Scores
from umg.detectors.module import DetectorModule, OptimizerName
from umg.detectors.network import PatchNetwork, published_config
from umg.prints.patches import PATCH_SIZE
from umg.support.acceleration import compiled
from umg.support.errors import UmgError
from umg.support.files import read_json, write_json
from umg.support.runtime import Runtime
from umg.support.settings import Share, UserPath, validated, weights_file

CURVE_PATCHES = 1000  # of validation, for the training curves; fewer in a short training
BATCH_PIXELS = {"cpu": 64 * 96**2, "mps": 100 * 224**2, "cuda": 400 * 224**2}


class PatchCnn(Detector):
    """The defaults are the paper's: MobileNet-v1 from scratch at 224 pixels, with RMSProp."""

    @validated
    def __init__(
        self,
        backbone: str = "mobilenetv1_100",
        size: Annotated[int, Field(ge=32, le=512)] = 224,
        pretrained: bool = False,
        weights: UserPath | None = None,
        optimizer: OptimizerName = "rmsprop",
        learning_rate: PositiveFloat = 1e-3,
        finetune_factor: PositiveFloat = 0.1,  # on the learning rate, with `init_from`
        steps: PositiveInt = 30_000,
        batch_size: Annotated[int, Field(ge=2)] = 100,
        augment: InstanceOf[Compose] | None = None,
        synthetic_share: Share | None = None,  # of each batch; None draws from all patches alike
    ) -> None:
        published_config(backbone)
        self.backbone, self.size, self.pretrained, self.weights = (
            backbone,
            size,
            pretrained,
            weights and weights_file(weights),
        )
        self.optimizer, self.learning_rate = optimizer, learning_rate
        self.finetune_factor, self.synthetic_share = finetune_factor, synthetic_share
        self.steps, self.batch_size, self.augment = steps, batch_size, augment
        self.network: PatchNetwork | None = None

    def check(self) -> None:
        patch = np.zeros((PATCH_SIZE, PATCH_SIZE), np.uint8)
        if self.augment is not None:
            changed = self.augment(image=patch)["image"]
            if changed.dtype != np.uint8 or changed.ndim != 2:
                raise UmgError("augment must return uint8 grey patches: leave out normalising.")
        try:
            (self.network or self._new_network()).eval()(torch.from_numpy(patch[None]))
        except (AssertionError, RuntimeError) as error:
            raise UmgError(
                f"{self.backbone} does not run at detector.size={self.size}: use the size it was "
                f"made for, {published_config(self.backbone).input_size[-1]}."
            ) from error

    def start_from(self, trained: Detector) -> None:
        if not isinstance(trained, PatchCnn):
            raise UmgError(f"init_from holds a {type(trained).__name__}, which is not a CNN.")
        self.backbone, self.size, self.network = trained.backbone, trained.size, trained.network
        self.learning_rate *= self.finetune_factor

    def fit(self, train: PatchSet, val: PatchSet, runtime: Runtime) -> None:
        torch.manual_seed(runtime.seed)
        self.network = (self.network or self._new_network()).train()
        batches = BalancedBatches(
            train, self.batch_size, self.steps, runtime.seed, self.augment, self.synthetic_share
        )
        sample = _balanced_sample(val, min(CURVE_PATCHES, self.steps * self.batch_size // 16))
        runtime.fit(
            "detector",
            DetectorModule(self.network, self.optimizer, self.learning_rate, self.steps),
            batches.loader(runtime.hardware),
            self.batch_size,
            OrderedBatches(sample, self.batch_size).loader(runtime.hardware),
        )

    def score(self, data: PatchSet, runtime: Runtime) -> Scores:
        compiles = runtime.hardware.compiles(len(data) * self.size**2)
        logits = self._infer(PatchNetwork.forward, data, runtime, "Scoring", compiles)
        # In float32, confident patches would all tie at 1.
        patches = expit(logits[:, 1].astype(np.float64) - logits[:, 0])
        return Scores(data.mean_per_image(patches), patches)

    def embed(self, data: PatchSet, runtime: Runtime) -> NDArray[np.float32]:
        return self._infer(PatchNetwork.embed, data, runtime, "Embedding")

    def save(self, folder: Path) -> None:
        assert self.network is not None
        write_json(folder / "network.json", {"backbone": self.backbone, "size": self.size})
        tensors = self.network.state_dict()
        (folder / "network.safetensors").write_bytes(
            save({name: tensor.cpu().contiguous().clone() for name, tensor in tensors.items()})
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_json(folder / "network.json")
        detector = cls(backbone=stored["backbone"], size=stored["size"])
        detector.network = detector._new_network()
        detector.network.load_state_dict(load_file(folder / "network.safetensors"))
        return detector

    def _new_network(self) -> PatchNetwork:
        try:
            return PatchNetwork(self.backbone, self.size, self.pretrained, self.weights)
        except Exception as error:  # the hub's errors share no base class
            if not self.pretrained and self.weights is None:
                raise
            raise UmgError(
                f"The weights of {self.backbone} could not be loaded from "
                f"{self.weights or 'the hub'} ({type(error).__name__}): pass its model.safetensors "
                "as detector.weights=FILE, or detector.pretrained=false to train from scratch."
            ) from error

    def _infer(
        self,
        method: Callable[[PatchNetwork, Tensor], Tensor],
        data: PatchSet,
        runtime: Runtime,
        title: str,
        compiles: bool = False,
    ) -> NDArray[np.float32]:
        assert self.network is not None
        hardware, on_cuda = runtime.hardware, runtime.hardware.accelerator == "cuda"
        network = hardware.place(self.network).eval()
        size = max(1, BATCH_PIXELS[hardware.accelerator] // self.size**2)
        padded = data
        if on_cuda and len(data) > size:
            # A last, smaller batch is filled up: a new shape would be compiled and tuned anew.
            padded = data.take(np.resize(np.arange(len(data)), -(-len(data) // size) * size))
            method = compiled(method) if compiles else method
        outputs = []
        with runtime.stage(title, len(data)) as meter, hardware.scoring(), torch.inference_mode():
            for batch in OrderedBatches(padded, size).loader(hardware):
                patches = batch.patches.to(hardware.device, non_blocking=on_cuda)
                outputs.append(method(network, patches)[: len(data) - meter.patches])
                meter.update(len(outputs[-1]))
        return torch.cat(outputs).cpu().numpy()


def _balanced_sample(patches: PatchSet, count: int) -> PatchSet:
    """About `count` patches, as many of one class as of the other."""
    rng = np.random.default_rng(0)
    pools = [rng.permutation(np.flatnonzero(patches.patch_is_spoof == kind)) for kind in (0, 1)]
    each = min(count // 2 + 1, *map(len, pools))
    return patches.take(np.concatenate([pool[:each] for pool in pools]))
