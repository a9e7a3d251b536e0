"""Listing a folder of real live prints."""

import re
from pathlib import Path

from umg.data.readers.base import file_content
from umg.data.readers.files import find_images
from umg.data.simulator.sources import RealPrint
from umg.errors import UmgError
from umg.prints.reading import SUFFIXES

FINGER_AND_IMPRESSION = re.compile(r"([^_]+)_\d+")
MAX_NAME_LENGTH = 48


def list_real_prints(root: Path, seed: int, dpi: int) -> list[RealPrint]:
    """Every print below `root`, sorted by sensor and path."""
    fix = "set data.prints to a folder of live prints, with one subfolder for each sensor"
    if not root.is_dir():
        raise UmgError(f"data.prints={root} is not a folder: {fix}.")
    prints = []
    taken: set[tuple[str, str]] = set()
    for path in find_images(root):
        parts = path.relative_to(root).parts
        sensor = _plain(parts[0] if len(parts) > 1 else root.resolve().name)
        name, copies = _plain(path.stem), 1
        while (sensor, name) in taken:
            copies += 1
            name = f"{_plain(path.stem)}-{copies}"
        taken.add((sensor, name))
        match = FINGER_AND_IMPRESSION.fullmatch(path.stem)
        finger = match[1] if match else f"{sensor}_{name}"
        prints.append(RealPrint(seed, sensor, finger, finger, name, dpi, path, file_content(path)))
    if not prints:
        raise UmgError(f"data.prints={root} holds no images ({' '.join(sorted(SUFFIXES))}): {fix}.")
    return sorted(prints, key=lambda source: source.sensor)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.lower())[:MAX_NAME_LENGTH].strip("_") or "unnamed"
