"""What the checks for copies, shared fingers and shortcuts cost, and whether they cry wolf.

    python benchmarks/checks.py [--subjects 20 200] [--sensors optical] [--prints DIR] [--style]

Each set is listed in a manifest without ids, and split by finger, so every alarm is false. DIR has
a folder for each sensor, of lives named `<finger>_<impression>`; every other finger is labelled a
spoof. Times are CPU time on one core, from an empty cache. "In check" is all of the audit, reading
included. `--style` also runs `umg check` and `umg train detector=style`, and gives the checks' time
as a share of the rest of those two commands'.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from tabulate import tabulate

from umg.cache.stages import StageCache, file_digest
from umg.data.audit import audit
from umg.data.links import find_links
from umg.data.readers.manifest import ManifestReader
from umg.data.shortcuts import find_shortcuts
from umg.data.simulator.reader import SimulatedReader
from umg.data.store import Print
from umg.files import write_csv

HEADER = ["set", "images", "alarms", "ms an image: in check", "in training", "in a further fold"]
HEADER += ["both commands, s", "added %"]
Rows = Sequence[Sequence[object]]  # of path, label, material and split


def simulated(subjects: int, sensor: str, cache_dir: Path) -> Rows:
    spoofs = max(2, subjects * 3 // 4)
    reader = SimulatedReader(cache_dir=cache_dir, subjects=subjects, spoofs_per_material=spoofs)
    reader.materialise(sensor)
    samples = (sample for sample in reader.index().samples if sample.sensor == sensor)
    return [(one.path, one.label, one.material, one.split) for one in samples]


def real(folder: Path) -> Rows:
    paths = sorted(folder.absolute().glob("*_*"))
    fingers = sorted({path.stem.split("_")[0] for path in paths})
    numbers = (fingers.index(path.stem.split("_")[0]) for path in paths)
    return [
        (path, ("live", "spoof")[n % 2], "", "train" if n < 0.6 * len(fingers) else "test")
        for path, n in zip(paths, numbers, strict=True)
    ]


def measure(rows: Rows, style: bool) -> Iterator[object]:
    with tempfile.TemporaryDirectory() as scratch:
        write_csv(
            manifest := Path(scratch, "list.csv"), ["path", "label", "material", "split"], rows
        )
        reader = ManifestReader(root=manifest)
        index, cache = reader.index(), StageCache(Path(scratch, "checks"))
        prints = [Print(one, "ok", "", file_digest(one.path), "") for one in index.samples]
        marks = [time.process_time()]
        problems, _ = audit(reader, index)
        marks.append(time.process_time())
        for _ in range(2):
            find_shortcuts(prints, find_links(prints, cache), cache)
            marks.append(time.process_time())
        yield from (len(rows), " ".join(problem.kind for problem in problems) or "none")
        yield from (1000 * (marks[n + 1] - marks[n]) / len(rows) for n in range(3))
        if style:
            data = ["data=manifest", f"data.root={manifest}", "detector=style", "logger=csv"]
            folders = [f"cache_dir={scratch}/cache", f"output_dir={scratch}/run", "trainer=cpu"]
            whole = command("check", str(manifest)) + command("train", *data, *folders)
            added = marks[2] - marks[0]
            yield from (whole, 100 * added / (whole - added))


def command(*arguments: str) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(
        [Path(sys.executable).with_name("umg"), *arguments], check=True, stdout=sys.stderr
    )
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--subjects", type=int, nargs="*", default=[40], help="17 images for each")
    parser.add_argument("--sensors", nargs="+", default=["optical"])
    parser.add_argument("--prints", type=Path, metavar="DIR")
    parser.add_argument("--style", action="store_true")
    parser.add_argument("--cache-dir", type=Path, help="keeps the simulated images")
    arguments = parser.parse_args()
    os.environ.update(LOKY_MAX_CPU_COUNT="1", OMP_NUM_THREADS="1")  # workers' time would be missed
    with tempfile.TemporaryDirectory() as scratch:
        sets = {
            f"simulated {sensor}, {count}": simulated(
                count, sensor, arguments.cache_dir or Path(scratch)
            )
            for sensor in arguments.sensors
            for count in arguments.subjects
        }
        for folder in sorted(arguments.prints.glob("*/")) if arguments.prints else ():
            sets[f"real {folder.name}"] = real(folder)
        rows = [[name, *measure(listed, arguments.style)] for name, listed in sets.items()]
    print(tabulate(rows, HEADER[: len(rows[0])], floatfmt=".1f"))


if __name__ == "__main__":
    main()
