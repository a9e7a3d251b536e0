"""The simulator's files: their names, what they depend on, and writing them."""

from pathlib import Path

from PIL import Image, PngImagePlugin

from umg.cache.stages import digest
from umg.data.readers.origin import NOTE, origin_of
from umg.data.simulator.plan import Job
from umg.data.simulator.sources import Shot, Source
from umg.prints.reading import UnreadableImageError

FORMAT_VERSION = 3  # raise it with any change to the code that alters a pixel


def file_name(source: Source, shot: Shot) -> str:
    return f"simulated_{source.name}_{shot.material_name or 'live'}_{shot.number}.png"


def content(source: Source, shot: Shot) -> str:
    return digest(FORMAT_VERSION, source.identity, shot)


def is_wholly_simulated(path: Path) -> bool:
    return origin_of([path]) == "simulated"


def write_images(folder: Path, origin: str, job: Job) -> None:
    paths = [folder / file_name(job.source, shot) for shot in job.shots]
    note = PngImagePlugin.PngInfo()
    note.add_text("Description", NOTE.format(origin))
    try:
        for path, image in zip(paths, job.source.render(job.shots), strict=True):
            # Uncompressed, so that a file's size says nothing of its texture.
            Image.fromarray(image).save(path, pnginfo=note, compress_level=0)
    except UnreadableImageError:
        # Empty files keep the samples, which are then reported like any unreadable image.
        for path in paths:
            path.touch()
