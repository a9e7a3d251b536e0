"""From patches to batches. A training batch depends only on (seed, step)."""

import sys
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from albumentations import Compose
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from umg.data.pairs import Pairs
from umg.data.store import Indices, PatchSet
from umg.training.hardware import Hardware
from umg.training.stepping import Steps
from umg.training.stopping import ignore_stops

Batch = TypeVar("Batch")


class LabelledBatch(NamedTuple):
    patches: Tensor  # uint8, (n, 96, 96)
    is_spoof: Tensor  # int64, (n,)


class PairBatch(NamedTuple):
    content: Tensor  # uint8, (n, side, side)
    style: Tensor


class _Batches(Dataset[Batch]):
    """A data set whose items are whole batches, so that workers hand over few, large tensors."""

    useful_workers = 0  # without augmentation, one process keeps up with a GPU

    def __init__(self, count: int) -> None:
        self.count = count

    def __len__(self) -> int:
        return self.count

    def loader(self, hardware: Hardware) -> DataLoader[Batch]:
        workers = min(self.useful_workers, hardware.loader_workers)
        return DataLoader(
            self,
            batch_size=None,
            sampler=Steps(self.count),
            num_workers=workers,
            worker_init_fn=ignore_stops,
            # Inside a rank or a launcher's job, each worker would import everything again.
            multiprocessing_context="fork" if workers and sys.platform == "linux" else None,
            pin_memory=hardware.accelerator == "cuda",
        )


class BalancedBatches(_Batches[LabelledBatch]):
    """Half live and half spoof patches, since spoofs yield fewer minutiae than lives.

    `synthetic_share` of each class are synthetic, where it has both kinds. With None, every patch
    of a class is as likely as any other.
    """

    useful_workers = 64

    def __init__(
        self,
        patches: PatchSet,
        size: int,
        steps: int,
        seed: int,
        augment: Compose | None = None,
        synthetic_share: float | None = None,
    ) -> None:
        super().__init__(steps)
        self.patches, self.size, self.seed, self.augment = patches, size, seed, augment
        self.classes = [np.flatnonzero(patches.patch_is_spoof == spoof) for spoof in (False, True)]
        self.synthetic_share = synthetic_share
        self.kinds = [
            [pool[patches.synthetic[pool] == x] for x in (True, False)] for pool in self.classes
        ]

    def _draw(self, rng: np.random.Generator, label: int) -> Indices:
        if self.synthetic_share is None or not all(map(len, self.kinds[label])):
            return rng.choice(self.classes[label], self.size)
        either = (rng.choice(pool, self.size) for pool in self.kinds[label])
        return np.where(rng.random(self.size) < self.synthetic_share, *either)

    def __getitem__(self, step: int) -> LabelledBatch:
        rng = np.random.default_rng([self.seed, step])
        is_spoof = (np.arange(self.size) + step) % 2
        indices = np.where(is_spoof, self._draw(rng, 1), self._draw(rng, 0))
        pixels = self.patches.read(indices)
        if self.augment is not None:
            # Left alone, every worker would repeat the same augmentations.
            self.augment.set_random_seed(int(rng.integers(2**31)))
            pixels = np.stack([self.augment(image=patch)["image"] for patch in pixels])
        return LabelledBatch(torch.from_numpy(pixels), torch.from_numpy(is_spoof))


class PairBatches(_Batches[PairBatch]):
    """Each of `pairs` gives a batch in turn."""

    useful_workers = 2

    def __init__(self, pairs: Sequence[Pairs], size: int, steps: int, seed: int, crop: int) -> None:
        super().__init__(steps)
        self.pairs, self.size, self.seed, self.crop = pairs, size, seed, crop

    def __getitem__(self, step: int) -> PairBatch:
        rng = np.random.default_rng([self.seed, step])
        pairs = self.pairs[step % len(self.pairs)]
        content, style = pairs.draw(rng, self.size)
        sides = []
        for pixels in (pairs.content.read(content), pairs.style.read(style)):
            top, left = rng.integers(pixels.shape[1] - self.crop + 1, size=2)
            window = pixels[:, top : top + self.crop, left : left + self.crop]
            sides.append(torch.from_numpy(window.copy()))
        return PairBatch(*sides)


class OrderedBatches(_Batches[LabelledBatch]):
    """Every patch once, in order."""

    def __init__(self, patches: PatchSet, size: int) -> None:
        super().__init__(-(-len(patches) // size))
        self.patches, self.size = patches, size
        self.is_spoof = patches.patch_is_spoof.astype(np.int64)

    def __getitem__(self, number: int) -> LabelledBatch:
        indices = np.arange(number * self.size, min((number + 1) * self.size, len(self.patches)))
        return LabelledBatch(
            torch.from_numpy(self.patches.read(indices)), torch.from_numpy(self.is_spoof[indices])
        )


def to_images(patches: Tensor, side: int) -> Tensor:
    """uint8 (n, h, h) to float (n, 1, side, side) in [0, 1], on the patches' device."""
    images = patches.unsqueeze(1).float() / 255
    if side != patches.shape[-1]:
        images = F.interpolate(images, side, mode="bilinear", antialias=side < patches.shape[-1])
    return images
