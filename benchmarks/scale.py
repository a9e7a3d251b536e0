"""Time `umg train` on many small images, then the same command again, with its peak memory.

    python benchmarks/scale.py [COUNT ...]

The networks are tiny, so what is left is the work that grows with the data: listing, hashing,
cutting, splitting, scoring and writing. It needs a Unix, and 35 kB of temporary disk an image.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from umg.parallel import map_on_all_cores

TRAIN = Path(__file__).parent.parent / "train.py"
SETTINGS = (
    "data=folder data.subject_pattern=(s[0-9]+)_ generator=none logger=csv patches=grid "
    "patches.max_patches=2 detector=test_resnet detector.pretrained=false detector.size=48 "
    "detector.steps=20"
)
SIDE = 128
IMAGES_PER_SUBJECT = 100


def write_image(root: Path, number: int) -> None:
    rng = np.random.default_rng(number)
    y, x = np.ogrid[:SIDE, :SIDE]
    radius = np.hypot(x + rng.uniform(0, 60), y - rng.uniform(0, SIDE))
    pixels = 128 + 90 * np.cos(radius * 2 * np.pi / 9) + rng.integers(-5, 6, (SIDE, SIDE))
    folder = root / ("live" if number % 2 else f"spoof/material_{number // 2 % 12}")
    folder.mkdir(parents=True, exist_ok=True)
    name = f"s{number // IMAGES_PER_SUBJECT}_simulated_{number}.bmp"
    Image.fromarray(pixels.astype(np.uint8)).save(folder / name)


def timed(folder: Path) -> str:
    places = [f"{key}={folder / key}" for key in ("data.root", "cache_dir", "output_dir")]
    began = time.perf_counter()
    command = [sys.executable, str(TRAIN), *SETTINGS.split(), *places]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("umg train failed")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{time.perf_counter() - began:.1f} s and {megabytes:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("counts", nargs="*", type=int, default=[10_655, 106_550])
    for count in parser.parse_args().counts:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            list(
                map_on_all_cores(
                    partial(write_image, folder / "data.root"), range(count), "Drawing"
                )
            )
            print(f"{count:,} images: {timed(folder)}; again, {timed(folder)}", flush=True)


if __name__ == "__main__":
    main()
