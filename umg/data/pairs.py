"""Which patch gives the content, and which the style."""

import logging
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from umg.cache.stages import digest
from umg.data.store import Indices, PatchSet

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Pairs:
    content: PatchSet
    style: PatchSet
    groups: Indices | None = None  # per image, when both are one set: a pair never shares a group

    @classmethod
    def within(cls, patches: PatchSet) -> "Pairs":
        """Pairs of different materials; failing that, of different fingers, subjects or images."""
        samples = patches.samples
        choices = {
            "materials": [sample.material for sample in samples],
            "fingers": [s.group or f"#{n}" for n, s in enumerate(samples)],
            "images": [str(number) for number in range(len(samples))],
        }
        for kind, names in choices.items():
            if len(set(names) - {""}) > 1:
                if kind != "materials" and patches.image_is_spoof.any():
                    log.info("Fewer than two known materials: pairing different %s.", kind)
                numbers: dict[str, int] = {}
                groups = [numbers.setdefault(name, len(numbers)) for name in names]
                return cls(patches, patches, np.array(groups))
        return cls(patches, patches)

    @property
    def across(self) -> bool:
        """Whether the styles come from another set of prints, such as a target sensor's."""
        return self.content is not self.style

    @property
    def key(self) -> str:
        """A hash of the images and their grouping, and of nothing else in the data set."""
        images = [[item.key for item in side.prints] for side in (self.content, self.style)]
        return digest(images, None if self.groups is None else self.groups.tolist())

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Indices, Indices]:
        content = rng.integers(len(self.content), size=count)
        return content, self.draw_styles(rng, content)

    def draw_styles(self, rng: np.random.Generator, content: Indices) -> Indices:
        if self.groups is None:
            return rng.integers(len(self.style), size=len(content))
        order, starts, sizes = self._by_group
        group = self.groups[self.content.owners[content]]
        # Draw among the patches of the other groups, then step over the content's own.
        place = rng.integers(len(order) - sizes[group])
        return order[place + sizes[group] * (place >= starts[group])]

    @cached_property
    def _by_group(self) -> tuple[Indices, Indices, Indices]:
        assert self.groups is not None
        groups = self.groups[self.style.owners]
        sizes = np.bincount(groups)
        return np.argsort(groups, kind="stable"), np.cumsum(sizes) - sizes, sizes
