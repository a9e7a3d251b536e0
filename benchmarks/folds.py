"""Time all twelve folds of `recipe=fast` on a set of MSU-FPAD's size. The goal on an H100 is 600 s.

    python benchmarks/folds.py [--images 10655] [more overrides]

The 800x750 images are simulated, and are cut before the clock starts. It needs 7 GB of temporary
disk. The error rates mean nothing, since the images are shifted copies of a few hundred.
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from speed import TRAIN, output_of
from tabulate import tabulate

from umg.data.simulator.materials import MATERIALS
from umg.data.simulator.reader import SimulatedReader
from umg.parallel import map_on_all_cores
from umg.prints.reading import read_image

IMAGES, LIVES, HEIGHT, WIDTH = 10_655, 5_743, 750, 800
SUBJECTS = 100
SETTINGS = "recipe=fast logger=csv data=folder data.subject_pattern=(s[0-9]+)_"
CUT_ONLY = (
    "generator=none detector=test_resnet detector.pretrained=false detector.size=32 "
    "detector.steps=1"
)


def write_image(job: tuple[int, Path, Path]) -> None:
    """The middle of a simulated print, mirrored up to the size of a real one, on a white platen."""
    number, source, file = job
    middle = read_image(source)[40:-40, 32:-32]
    finger = np.pad(middle, [(0, side) for side in middle.shape], "reflect")
    room = np.subtract((HEIGHT, WIDTH), finger.shape)
    before = divmod(number * 7919 % room.prod(), room[1])  # no two images share a place
    pixels = np.pad(finger, list(zip(before, room - before, strict=True)), constant_values=255)
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(file, compress_level=1)


def write_data(root: Path, cache: Path, count: int) -> None:
    reader = SimulatedReader(cache_dir=cache)
    reader.materialise("optical")
    drawn = [sample for sample in reader.index().samples if sample.sensor == "optical"]
    sources = {name: [s.path for s in drawn if s.material == name] for name in ["", *MATERIALS]}
    rng, jobs = np.random.default_rng(0), []
    for number in range(count):
        is_live = number < count * LIVES / IMAGES
        material = "" if is_live else list(MATERIALS)[number % len(MATERIALS)]
        folder = root / ("live" if is_live else f"spoof/{material}")
        name = f"s{rng.integers(SUBJECTS)}_simulated_{number}.png"
        jobs.append((number, rng.choice(sources[material]), folder / name))
    list(map_on_all_cores(write_image, jobs, "Drawing"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--images", type=int, default=IMAGES)
    options = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as name:
        root, cache, sweep = (Path(name, part) for part in ("data", "cache", "sweep"))
        write_data(root, cache, options.images)
        places = f"data.root={root}", f"cache_dir={cache}"
        train = partial(output_of, TRAIN, *SETTINGS.split(), *places)
        train(*CUT_ONLY.split(), f"output_dir={name}/cut")
        began = time.perf_counter()
        train("-m", "fold=range(12)", f"output_dir={sweep}", *options.overrides)
        total, seconds = time.perf_counter() - began, Counter[str]()
        for file in sweep.glob("*/timings.json"):
            for timing in json.loads(file.read_text()):
                seconds[timing["stage"]] += timing["seconds"]
    rows = [*seconds.items(), ("The rest", total - seconds.total()), ("All", total)]
    print(f"{options.images:,} simulated images, twelve folds.")
    print(tabulate(rows, ["stage", "seconds"], floatfmt=".0f"))


if __name__ == "__main__":
    main()
