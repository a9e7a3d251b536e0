"""The stage that makes synthetic patches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from umg.cache.sources import code_digest
from umg.cache.stages import StageCache, digest, file_digest
from umg.data.pairs import Pairs
from umg.data.store import PIXELS, Indices, PatchSet
from umg.errors import UmgError
from umg.generator.adain import Style
from umg.generator.health import check_health
from umg.generator.networks import Generator
from umg.generator.settings import SynthesisSettings
from umg.prints.patches import PATCH_SIZE
from umg.prints.reading import Grey
from umg.training.acceleration import compiled
from umg.training.runtime import Runtime

PROBE_PAIRS = 24
REMEMBERED_STYLES = 65_536  # at most 500 MB of statistics
BATCH_PIXELS = {"cpu": 8 * 96**2, "mps": 16 * 256**2, "cuda": 64 * 256**2}


@dataclass(frozen=True)
class Synthetic:
    patches: PatchSet
    content: PatchSet  # for each synthetic patch, the two that it was made from
    style: PatchSet
    alphas: NDArray[np.float64]


class Synthesizer:
    """A trained generator, ready to restyle patches."""

    def __init__(self, file: Path, settings: SynthesisSettings, runtime: Runtime) -> None:
        self.file, self.settings, self.runtime = file, settings, runtime
        self.generator = runtime.hardware.place(Generator.load(file)).eval()
        pixels = self.generator.architecture.size**2
        self.batch_size = max(1, BATCH_PIXELS[runtime.hardware.accelerator] // pixels)

    def synthesize(self, pairs: Pairs, cache: StageCache) -> Synthetic:
        """`settings.count` patches from random pairs."""
        rng = np.random.default_rng(self.runtime.seed)
        return self._cached(pairs, *pairs.draw(rng, self.settings.count), cache)

    def restyle_all(self, pairs: Pairs, cache: StageCache) -> Synthetic:
        """Every content patch once, each in a random style."""
        content = np.arange(len(pairs.content))
        styles = pairs.draw_styles(np.random.default_rng(self.runtime.seed), content)
        return self._cached(pairs, content, styles, cache)

    def restyle(self, content: Grey, style: Grey, alpha: float) -> Grey:
        return _as_grey(self._decode(content, style, alpha, self.settings.residual))

    def _cached(
        self, pairs: Pairs, content: Indices, style: Indices, cache: StageCache
    ) -> Synthetic:
        rng = np.random.default_rng([self.runtime.seed, 1])
        alphas = self.settings.draw_alphas(rng, len(content), pairs.across)

        def write(folder: Path) -> None:
            if self.settings.check:
                self._check(pairs)
            with (folder / PIXELS).open("ab") as file:
                done = file.tell() // PATCH_SIZE**2 // self.batch_size * self.batch_size
                file.truncate(done * PATCH_SIZE**2)
                with self.runtime.stage("Synthesizing", len(content) - done) as meter:
                    for patches in self._stream(pairs, content, style, alphas, done):
                        file.write(patches.tobytes())
                        meter.update(len(patches))

        key = digest(
            code_digest(__name__),
            file_digest(self.file),
            pairs.key,
            [content.tolist(), style.tolist(), self.runtime.seed],
            self.settings.model_dump(include={"alpha", "alpha_spread", "residual", "check"}),
            self.runtime.hardware.numerics,
        )
        sources = pairs.content.take(content)
        patches = sources.restyled(cache.get("synthetic", key, write, resumes=True) / PIXELS)
        return Synthetic(patches, sources, pairs.style.take(style), alphas)

    @torch.inference_mode()
    def _stream(
        self, pairs: Pairs, content: Indices, style: Indices, alphas: NDArray[np.float64], done: int
    ) -> Iterator[Grey]:
        """The patches after the first `done`, in batches that do not depend on where it began.

        Style patches are encoded in groups, each when it is first needed, and remembered.
        """
        hardware, generator = self.runtime.hardware, self.generator
        size = min(self.batch_size, len(content))
        methods: list[Callable[..., Any]] = [Generator.style, Generator.forward]
        if size == self.batch_size and hardware.compiles(
            len(content) * generator.architecture.size**2
        ):
            methods = list(map(compiled, methods))
        encode, decode = methods
        channels, span = sum(generator.style_widths), max(1, REMEMBERED_STYLES // size) * size

        def filled(values: NDArray[Any]) -> Tensor:
            # A last, smaller batch is filled up: a new shape would be compiled and tuned anew.
            return torch.from_numpy(np.resize(values, (size, *values.shape[1:]))).to(
                hardware.device
            )

        for start in range(done // span * span, len(content), span):
            places: dict[int, int] = {}
            drawn = style[start : start + span].tolist()
            order = np.array([places.setdefault(one, len(places)) for one in drawn])
            distinct, encoded = np.array(list(places)), set[int]()
            known = torch.empty(2, len(distinct) + size, channels, 1, 1, device=hardware.device)
            for first in range(max(start, done), start + len(order), size):
                batch, needed = slice(first, first + size), order[first - start :][:size]
                with hardware.autocast():
                    for group in set((needed // size).tolist()) - encoded:
                        fresh = slice(group * size, (group + 1) * size)
                        pixels = filled(pairs.style.read(distinct[fresh]))
                        known[:, fresh] = torch.stack(encode(generator, pixels))
                        encoded.add(group)
                    levels = decode(
                        generator,
                        filled(pairs.content.read(content[batch])),
                        Style(*known[:, filled(needed)]),
                        filled(alphas[batch].astype(np.float32)).view(-1, 1, 1, 1),
                        self.settings.residual,
                        self._noise(size, first),
                    )
                yield _as_grey(levels[: len(needed)])

    def _noise(self, count: int, place: int) -> Tensor | None:
        if not (architecture := self.generator.architecture).grain:
            return None
        device, side = self.runtime.hardware.device, architecture.size
        source = torch.Generator(device).manual_seed(hash((self.runtime.seed, place)) % 2**32)
        return torch.randn(count, 1, side, side, generator=source, device=device)

    def _check(self, pairs: Pairs) -> None:
        indices = pairs.draw(np.random.default_rng(0), PROBE_PAIRS)
        content, style = pairs.content.read(indices[0]), pairs.style.read(indices[1])
        # Not the residual: that of a dead decoder is zero, which looks like a perfect patch.
        decoded = self._decode(content, style, self.settings.alpha, residual=False)
        check_health(content, style, decoded.cpu().numpy())

    @torch.inference_mode()
    def _decode(self, content: Grey, style: Grey, alpha: float, residual: bool) -> Tensor:
        device = self.runtime.hardware.device
        sides = (torch.from_numpy(x).to(device).split(self.batch_size) for x in (content, style))
        with self.runtime.hardware.autocast():
            levels = [
                self.generator(
                    contents,
                    self.generator.style(styles),
                    alpha,
                    residual,
                    self._noise(len(contents), place),
                )
                for place, (contents, styles) in enumerate(zip(*sides, strict=True))
            ]
        return torch.cat(levels)


def _as_grey(levels: Tensor) -> Grey:
    if not levels.isfinite().all():
        raise UmgError("The generator diverged: lower generator.learning_rate.")
    return levels.clamp(0, 255).round().byte().cpu().numpy()
