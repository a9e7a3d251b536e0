"""The figures of docs/style.md that take more than one `umg train`.

usage: python benchmarks/style.py PRINTS [--probe PROBE.py] [--parts speed folds accuracy large]

PRINTS holds a folder of real prints for each sensor, named `<finger>_<impression>`. PROBE.py is a
plain script of the same idea, which is not part of umg. It needs a Unix.
"""

import argparse
import csv
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from tabulate import tabulate

from umg.data.readers.files import find_images
from umg.data.simulator.reader import SimulatedReader
from umg.files import read_json
from umg.metrics.rates import Trials
from umg.parallel import map_on_all_cores, progress
from umg.prints.reading import read_image

STYLE = [sys.executable, Path(__file__).parent.parent / "train.py", "detector=style", "logger=csv"]
MSU_LIVES, MSU_IMAGES, MSU_SHAPE = 5743, 10_655, (750, 800)
COST = ["", "Seconds", "CPU seconds", "Peak GB"]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float


def timed(*command: object) -> Cost:
    began = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(list(map(str, command))).pid, 0)
    if status:
        sys.exit(f"{command[1]} failed")
    peak = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, peak)


def show(title: str, header: list[str], rows: list[list[object]]) -> None:
    print(f"\n{title}\n{tabulate(rows, header, 'github', floatfmt='.2f')}", flush=True)


def places(scratch: Path, name: str) -> list[str]:
    return [f"cache_dir={scratch / 'cache'}", f"output_dir={scratch / name}"]


def speed(options: argparse.Namespace, scratch: Path) -> None:
    """Two sensors' real prints and as many simulated spoofs, with no ids, from an empty cache."""
    reader = SimulatedReader(cache_dir=scratch / "made", prints=options.prints)
    samples = reader.index().samples
    for sensor in sorted({sample.sensor for sample in samples})[:2]:
        reader.materialise(sensor)
    made = [sample for sample in samples if sample.path.exists()][:800]
    for number, one in enumerate(made):
        folder = scratch / "data" / one.split / one.label
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(one.path, folder / f"{one.sensor[-1]}{one.finger}_{number}.png")
    theirs = timed(sys.executable, options.probe, scratch / "data")
    ours = timed(*STYLE, "data=folder", f"data.root={scratch / 'data'}", *places(scratch, "run"))
    rows = [["The script", *theirs], ["umg", *ours], ["Ratio", *np.divide(ours, theirs)]]
    show(f"{len(made)} images", COST, rows)


def folds(options: argparse.Namespace, scratch: Path) -> None:
    """The images are simulated beforehand; all else starts from an empty cache."""
    costs = []
    for name, fold in (("one", "0"), ("twelve", "each")):
        SimulatedReader(cache_dir=scratch / name / "cache").materialise("optical")
        costs.append(timed(*STYLE, f"fold={fold}", *places(scratch / name, "run")))
    rows = [["One fold", *costs[0]], ["Twelve", *costs[1]], ["Ratio", *np.divide(*costs[::-1])]]
    show("Simulated optical folds", COST, rows)


def accuracy(options: argparse.Namespace, scratch: Path) -> None:
    """Every fold of each real sensor. The script also trains on umg's validation images."""
    data = [f"data.prints={options.prints}", f"data.seed={options.seed}"]
    timed(*STYLE, *data, "sensor=each", "fold=each", *places(scratch, "sweep"))
    probe = runpy.run_path(options.probe)
    style = cache(partial(probe["style"], probe["load_networks"]()))
    rates: dict[str, list[list[float]]] = {}
    runs = sorted((scratch / "sweep").glob("*/split.csv"))
    for split in progress("The script", len(runs), "fold", runs):
        rows = list(csv.DictReader(split.read_text("utf-8").splitlines()))
        styles = np.array([style(Path(row["path"])) for row in rows])
        is_spoof = np.array([row["label"] == "spoof" for row in rows])
        fingers, parts = (np.array([row[key] for row in rows]) for key in ("finger", "split"))
        known = parts != "test"
        score, threshold = probe["fit"](styles[known], is_spoof[known], fingers[known])
        theirs = Trials(*(score(styles[~known & (is_spoof == x)]) for x in (False, True)))
        ours = read_json(split.with_name("metrics.json"))
        rates.setdefault(ours["sensor"], []).append(
            [theirs.ace(threshold), theirs.eer(), ours["ace"], ours["eer"]]
        )
    means = {sensor: 100 * np.mean(values, 0) for sensor, values in rates.items()}
    means["Mean"] = np.mean(list(means.values()), 0)
    header = ["", "The script: ACE %", "EER %", "umg: ACE %", "EER %"]
    show("Simulated spoofs on real prints", header, [[name, *row] for name, row in means.items()])


def write_large_image(root: Path, prints: list[Path], number: int) -> None:
    """A real print with noise of its own, on a larger platen. Its label means nothing."""
    rng, source = np.random.default_rng(number), read_image(prints[number % len(prints)])
    margins = [(side - own) // 2 for side, own in zip(MSU_SHAPE, source.shape, strict=True)]
    pixels = np.pad(source, [(m, m) for m in margins], constant_values=255)
    folder = root / ("live" if number < MSU_LIVES else f"spoof/material_{number % 12}")
    folder.mkdir(parents=True, exist_ok=True)
    noisy = np.clip(pixels - rng.integers(3, size=pixels.shape) * (pixels < 250), 0, 255)
    Image.fromarray(noisy.astype(np.uint8)).save(
        folder / f"s{number % 100}_{number}.png", compress_level=1
    )


def large(options: argparse.Namespace, scratch: Path) -> None:
    write = partial(
        write_large_image, scratch / "data", find_images(options.prints / options.large)
    )
    list(map_on_all_cores(write, range(MSU_IMAGES), "Drawing"))
    data = ["data=folder", f"data.root={scratch / 'data'}", "data.subject_pattern=(s[0-9]+)_"]
    rows = [
        [name, *timed(*STYLE, *data, f"fold={fold}", *places(scratch, name))]
        for fold, name in enumerate(("First", "Second"))
    ]
    show(f"Folds of {MSU_IMAGES:,} images", COST, rows)


PARTS = {"speed": speed, "folds": folds, "accuracy": accuracy, "large": large}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prints", type=Path)
    parser.add_argument("--probe", help="needed for speed and accuracy")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seed", type=int, default=2, help="data.seed, for accuracy")
    parser.add_argument("--large", default="fvc2002_db1", help="the sensor whose prints it repeats")
    options = parser.parse_args()
    if options.probe is None and {"speed", "accuracy"} & set(options.parts):
        parser.error("speed and accuracy need --probe")
    for name in options.parts:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name](options, Path(scratch))


if __name__ == "__main__":
    main()
