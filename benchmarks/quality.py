"""The cost of the quality measures beside MINDTCT's, of a data set, and of the subset search.

usage: OMP_NUM_THREADS=1 python benchmarks/quality.py PRINTS [FOLDER=DPI ...]

PRINTS holds a folder of images for each sensor. A folder that is not named is at 500 dpi.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from joblib import cpu_count
from tabulate import tabulate

from umg.detectors.quality.lda import Development
from umg.parallel import map_on_all_cores
from umg.prints.minutiae import mindtct
from umg.prints.quality import measure_quality
from umg.prints.reading import SUFFIXES, read_print

Files = list[tuple[Path, int]]


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def compare(name: str, files: Files) -> list[object]:
    """The two take turns on each image, so that both meet the same load."""
    prints = [read_print(*file) for file in files]
    works = (measure_quality, mindtct)
    for work in works:
        work(*prints[0])
    ms = 1000 * np.array([[cpu_seconds(partial(work, *one)) for work in works] for one in prints])
    ours, theirs = ms.mean(axis=0)
    return [name, len(prints), ours, theirs, ours / theirs, (ms[:, 0] / ms[:, 1]).max()]


def measure_file(file: tuple[Path, int]) -> dict[str, float]:
    return measure_quality(*read_print(*file)).values


def images_a_second(files: Files, on_all_cores: bool) -> float:
    start = time.perf_counter()
    if on_all_cores:
        list(map_on_all_cores(measure_file, files, "Measuring quality"))
    else:
        list(map(measure_file, files))
    return len(files) / (time.perf_counter() - start)


def main(root: Path, resolutions: dict[str, str]) -> None:
    cv2.setNumThreads(1)
    sensors = {
        folder.name: [(file, int(resolutions.get(folder.name, 500))) for file in files]
        for folder in sorted(filter(Path.is_dir, root.iterdir()))
        if (files := sorted(f for f in folder.iterdir() if f.suffix.lower() in SUFFIXES))
    }
    if not sensors:
        sys.exit(f"{root} holds no folder of images.")
    header = ["Sensor", "Images", "Measures, CPU ms", "MINDTCT, CPU ms", "Ratio", "Worst image"]
    print(tabulate([compare(*sensor) for sensor in sensors.items()], header, floatfmt=".2f"))

    files = [file for sensor in sensors.values() for file in sensor]
    images_a_second(files, True)  # starts the workers
    one, many = (images_a_second(files, parallel) for parallel in (False, True))
    print(f"Images a second, reading included: {one:.0f} on one core, {many:.0f} on {cpu_count()}")

    patch = read_print(*files[0])[0][100:196, 100:196]
    seconds = cpu_seconds(lambda: [measure_quality(patch) for _ in range(1000)])
    print(f"A patch: {seconds:.2f} CPU ms")
    for count in (2000, 20_000):
        is_spoof = np.arange(count) % 2 == 1
        features = np.random.default_rng(0).normal(size=(count, 10)) + 0.3 * is_spoof[:, None]
        seconds = cpu_seconds(Development(features, is_spoof, np.arange(count) // 10).search)
        print(f"Search of 1,023 subsets on {count:,} random samples: {seconds:.2f} CPU s")


if __name__ == "__main__":
    if len(sys.argv) < 2 or not all("=" in pair for pair in sys.argv[2:]):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), dict(pair.split("=", 1) for pair in sys.argv[2:]))
