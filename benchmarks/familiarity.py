"""How often each kind of input is called unfamiliar, by models of real and simulated sensors.

    python benchmarks/familiarity.py PRINTS [--seed 1]

PRINTS holds a folder of real live prints for each sensor, named FINGER_NUMBER.png. Each sensor is
learnt five times, each time without a fifth of its fingers, and judged on those. An image counts
as unfamiliar if it could not be called live.
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from sklearn.datasets import load_sample_images
from tabulate import tabulate

from umg.cache.stages import StageCache
from umg.data.readers.base import file_contents
from umg.data.samples import Sample
from umg.data.simulator.reader import SimulatedReader
from umg.data.store import prepare_patches
from umg.detectors.familiarity import judged, learn_familiarity
from umg.prints.patches import Patcher
from umg.prints.reading import Grey, read_image

PATCHER = Patcher(points="grid", max_patches=12, background="hide")
CHANGES = {
    "own": lambda image: image,
    "inverted": lambda image: 255 - image,
    "twice the dpi": lambda image: cv2.resize(
        image, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC
    ),
    "half the dpi": lambda image: cv2.resize(
        image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA
    ),
}


def non_prints(seed: int, count: int = 150) -> Iterator[Grey]:
    """Lines of a ridge's width, smaller than any sensor's frame: drawn, and in photographs."""
    rng, (y, x) = np.random.default_rng(seed), np.mgrid[:260, :240].astype(np.float32)

    def noise(across: float, down: float = 0) -> np.ndarray:
        field = cv2.GaussianBlur(rng.normal(size=x.shape), (0, 0), across, sigmaY=down or across)
        return field / field.std()

    photographs = [cv2.cvtColor(one, cv2.COLOR_RGB2GRAY) for one in load_sample_images().images]
    for number in range(count):
        turn = 2 * np.pi / rng.uniform(7, 12)
        radius, angle = np.hypot(x - 120, y - rng.uniform(60, 200)), np.arctan2(y - 130, x - 120)
        top, left = rng.integers(150), rng.integers(380)
        wave = [
            np.cos(turn * (x + 10 * noise(12, 50))) + 0.4 * noise(1, 12),  # wood
            np.cos(turn * (y + 6 * np.abs(x % 40 - 20) / 10)),  # herringbone
            np.cos(turn * radius + 3 * angle) * (1 + 0.3 * noise(6)),  # a spiral
            np.cos(turn * 25 * noise(45)),  # a map's contours
            np.tanh(3 * np.cos(turn * (y + 5 * noise(20)))) + 0.3 * noise(1.5),  # ripples
            photographs[number // 6 % 2][top : top + 260, left : left + 240] / 100 - 1,
        ][number % 6]
        image = rng.uniform(60, 190) + rng.uniform(25, 110) * wave + rng.uniform(0, 8) * noise(0.5)
        yield image.clip(0, 255).astype(np.uint8)


def cut(image: Grey) -> tuple[Grey, float] | None:
    found = PATCHER.cut_pixels(image, 500)
    if found.status != "ok":
        return None
    return found.patches[judged(found.poses, PATCHER)], image.size / 500**2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prints", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        reader = SimulatedReader(
            cache_dir=scratch, seed=options.seed, subjects=20, spoofs_per_material=2
        )
        reader.materialise("optical")
        listed = reader.index().samples
        sensors = {"simulated": [s for s in listed if (s.sensor, s.label) == ("optical", "live")]}
        for path in sorted(options.prints.glob("*/*.png")):
            sample = Sample(path, "live", path.parent.name, subject=path.stem.partition("_")[0])
            sensors.setdefault(sample.sensor, []).append(sample)
        own = {name: [cut(read_image(s.path)) for s in found] for name, found in sensors.items()}
        junk = [*filter(None, map(cut, non_prints(options.seed)))]
        rows = []
        for name, samples in sensors.items():
            patches = prepare_patches(
                samples, file_contents(samples), PATCHER, StageCache(Path(scratch))
            )
            subjects, flags = sorted({sample.subject for sample in samples}), defaultdict(list)
            for fold in range(5):
                unseen = [sample for sample in samples if sample.subject in subjects[fold::5]]
                known = patches.where(lambda item: item.sample not in unseen).usable()  # noqa: B023
                model = learn_familiarity(known, [samples[0].sensor], PATCHER, [])
                inputs = {
                    kind: [cut(change(read_image(sample.path))) for sample in unseen]
                    for kind, change in CHANGES.items()
                }
                inputs["other sensors"] = [x for k in own if k != name for x in own[k][fold::5]]
                for kind, images in (inputs | {"non-prints": junk[fold::5]}).items():
                    flags[kind] += [not one or not model.judge(*one).like_live for one in images]
            rows.append({"sensor": name} | {k: f"{sum(v)} of {len(v)}" for k, v in flags.items()})
    print(tabulate(rows, "keys", "github"))


if __name__ == "__main__":
    main()
