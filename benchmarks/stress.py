"""Kill `umg train` at random moments, repeat it, and compare with an uninterrupted run.

    python benchmarks/stress.py [--kills 50] [--seed 0] [more overrides]

Each trial starts from an empty cache, and is killed once, by SIGKILL, SIGTERM or SIGINT to its
whole process group. With --chain, one trial takes all the kills. It needs Linux.
"""

import argparse
import hashlib
import multiprocessing
import os
import random
import re
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

SETTINGS = (
    "logger=csv trainer=cpu trainer.checkpoint_seconds=0.2 data.subjects=10 data.fingers=1 "
    "data.impressions=3 data.spoofs_per_material=6 data.materials=[gelatin,silicone,wood_glue] "
    "patches.max_patches=3 generator.depth=2 generator.steps=16 generator.batch_size=4 "
    "synthesis.count=48 synthesis.check=false detector.backbone=test_resnet "
    "detector.pretrained=false detector.steps=40 detector.batch_size=8"
)
STAGES = (
    "Simulating",
    "Cutting",
    "generator:",
    "Synthesizing",
    "detector:",
    "Scoring",
    "Embedding",
)
SIGNALS = (signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT)
# Each run is forked from a server that has done the imports, which would take most of the time.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["umg.api", "umg.detectors.patch_cnn", "torch._dynamo"])


def train(folder: Path, overrides: list[str]) -> None:
    from umg.cli.main import main
    from umg.training.stopping import stop_children

    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's & would have it ignored
    with (folder / "output.log").open("w") as log:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
    places = [f"cache_dir={folder / 'cache'}", f"output_dir={folder / 'run'}"]
    status = main(["train", *SETTINGS.split(), *places, *overrides])
    stop_children()  # a forked process would wait for joblib's idle workers
    sys.exit(status)


def start(folder: Path, overrides: list[str]) -> multiprocessing.process.BaseProcess:
    folder.mkdir(exist_ok=True)
    (folder / "output.log").write_text("")
    process = PROCESSES.Process(target=train, args=(folder, overrides))
    process.start()
    return process


def stage_of(folder: Path) -> int:
    """The latest stage that has shown a progress bar, or -1."""
    found = re.findall("|".join(STAGES), (folder / "output.log").read_text(errors="replace"))
    return STAGES.index(found[-1]) if found else -1


def finish(folder: Path, overrides: list[str]) -> tuple[list[str], Counter[int]]:
    """The hashes of the results, and the seconds spent in each stage."""
    process, seconds, clock = start(folder, overrides), Counter[int](), time.monotonic()
    while process.is_alive():
        process.join(0.01)
        seconds[stage_of(folder)] -= clock - (clock := time.monotonic())
    if process.exitcode:
        sys.exit(f"A run failed:\n{(folder / 'output.log').read_text()[-3000:]}")
    files = [folder / "run/scores.csv", *sorted(folder.glob("run/**/*.safetensors"))]
    return [hashlib.sha256(file.read_bytes()).hexdigest() for file in files], seconds


def kill(folder: Path, overrides: list[str], stage: int, delay: float, number: int) -> int | None:
    """Returns the stage that was hit, or None if the run had ended."""
    process = start(folder, overrides)
    while process.is_alive() and stage_of(folder) < stage:
        process.join(0.005)
    process.join(delay)
    if not process.is_alive():
        return None
    hit = stage_of(folder)
    os.killpg(process.pid, number)
    process.join(60)
    was_done = '"finished"' in "".join(file.read_text() for file in folder.glob("run/run.json"))
    if process.exitcode is None or (process.exitcode == 0 and not was_done):
        sys.exit(f"After signal {number} in {STAGES[hit]}, the exit status was {process.exitcode}.")
    return None if was_done else hit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--chain", action="store_true")
    options = parser.parse_intermixed_args()
    rng, hits = random.Random(options.seed), list[tuple[str, str]]()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "trial"
        expected, seconds = finish(folder, options.overrides)
        while len(hits) < options.kills:
            shutil.rmtree(folder)
            stages = [len(hits) % len(STAGES)]
            if options.chain:
                stages = sorted(rng.choices(range(len(STAGES) - 2), k=options.kills - len(hits)))
            for stage in stages:
                number = SIGNALS[len(hits) % len(SIGNALS)]
                overrides = [*options.overrides, f"trainer.workers={rng.randrange(3)}"]
                hit = kill(folder, overrides, stage, rng.uniform(0, seconds[stage]), number)
                if hit is not None:
                    hits.append((STAGES[hit].rstrip(":").lower(), number.name))
                    print(
                        f"{len(hits)} of {options.kills}:", *hits[-1], file=sys.stderr, flush=True
                    )
            if finish(folder, options.overrides)[0] != expected:
                sys.exit(f"The results differ after the kills {hits[-len(stages) :]}.")
    print(f"{len(hits)} kills, and every repeat gave the uninterrupted scores and weights.")
    for column in zip(*hits, strict=True):
        print(", ".join(f"{name} {count}" for name, count in Counter(column).items()))


if __name__ == "__main__":
    main()
