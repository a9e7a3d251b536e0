"""How well fingers are found without ids, and at what cost.

    python benchmarks/fingers.py PRINTS [--simulated SUBJECTS]

PRINTS has a folder for each sensor, of files named `<finger>_<impression>`. Each set is grouped
under its own names, and again shuffled and renamed. "Leaked" is the share of validation images
whose finger is also in training, when whole groups are drawn until they hold 15% of the images.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from tabulate import tabulate

from umg.cache.stages import StageCache, file_digest
from umg.data.fingers import find_fingers
from umg.data.samples import Sample
from umg.data.simulator.reader import SimulatedReader
from umg.data.store import Print
from umg.prints.reading import SUFFIXES

DRAWS, VALIDATION_SHARE = 500, 0.15
HEADER = ["set", "names", "images", "fingers", "groups", "largest"]
HEADER += ["leaked %", "worst draw %", "CPU ms an image"]


def leaked_shares(groups: list[int], fingers: list[str]) -> list[float]:
    rng, sizes, shares = np.random.default_rng(0), np.bincount(groups), []
    _, truth = np.unique(fingers, return_inverse=True)
    for _ in range(DRAWS):
        order = rng.permutation(len(sizes))
        last = np.searchsorted(sizes[order].cumsum(), VALIDATION_SHARE * len(groups))
        validation = np.isin(groups, order[: last + 1])
        shares.append(100 * np.isin(truth[validation], truth[~validation]).mean())
    return shares


def measure(fingers: dict[Path, str], renamed: bool) -> list[object]:
    """`fingers` holds each file's true finger."""
    originals = paths = list(fingers)
    with tempfile.TemporaryDirectory() as scratch:
        if renamed:
            originals = [paths[n] for n in np.random.default_rng(0).permutation(len(paths))]
            paths = [
                Path(shutil.copy(path, Path(scratch, f"img_{n}{path.suffix}")))
                for n, path in enumerate(originals)
            ]
        prints = [Print(Sample(path, "live"), "ok", "", file_digest(path), "") for path in paths]
        start = time.process_time()
        groups = find_fingers(prints, StageCache(Path(scratch, "cache")))
        milliseconds = 1000 * (time.process_time() - start) / len(paths)
    leaked = leaked_shares(groups, [fingers[path] for path in originals])
    sizes = np.bincount(groups)
    counts = [len(paths), len(set(fingers.values())), len(sizes), sizes.max()]
    return ["renamed" if renamed else "own", *counts, np.mean(leaked), max(leaked), milliseconds]


def simulate(subjects: int, cache_dir: Path) -> dict[Path, str]:
    """About eight images of each finger, half of them spoofs."""
    reader = SimulatedReader(
        cache_dir=cache_dir, subjects=subjects, spoofs_per_material=max(2, subjects * 2 // 3)
    )
    reader.materialise("optical")
    return {s.path: s.finger for s in reader.index().samples if s.sensor == "optical"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prints", type=Path)
    parser.add_argument("--simulated", type=int, metavar="SUBJECTS", help="16 images for each")
    arguments = parser.parse_args()
    sets: dict[str, dict[Path, str]] = {}
    for path in sorted(arguments.prints.glob("*/*")):
        if path.suffix.lower() in SUFFIXES:
            sensor = path.parent.name
            sets.setdefault(sensor, {})[path] = f"{sensor}/{path.stem.split('_')[0]}"
    if not sets:
        parser.error(f"{arguments.prints} has no <sensor>/<finger>_<impression> images")
    sets["all sensors"] = {path: name for files in sets.values() for path, name in files.items()}
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.simulated:
            sets["simulated"] = simulate(arguments.simulated, Path(scratch))
            sets["simulated and real"] = sets["simulated"] | sets["all sensors"]
        rows = [[name, *measure(sets[name], renamed)] for name in sets for renamed in (False, True)]
    print(tabulate(rows, HEADER, floatfmt=".1f"))


if __name__ == "__main__":
    main()
