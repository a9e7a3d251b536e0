"""From a file to 8-bit grey pixels."""

import hashlib
import importlib
import importlib.util
import io
import os
import warnings
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps, ImageSequence, UnidentifiedImageError

from umg.errors import UmgError
from umg.prints.file_kinds import WSQ_START, what_it_is

Grey = NDArray[np.uint8]

# Films, documents, and formats that Pillow only identifies or hands to another program.
_NOT_STILLS = {"BUFR", "EPS", "FLI", "GRIB", "HDF5", "MPEG", "PALM", "PDF", "WMF", "WSQ"}
SUFFIXES = frozenset(
    {
        ".wsq",
        *(end for end, name in Image.registered_extensions().items() if name not in _NOT_STILLS),
    }
)
FORMATS = tuple(name for name in Image.ID if name not in _NOT_STILLS)
NEW_SUBFILE_TYPE = 254  # a TIFF tag, whose lowest bit marks a preview
MAX_PIXELS = 16_000_000  # a four-finger slap at 1000 dpi has under 10 million
STANDARD_DPI = 500
MAX_NATIVE_DPI = 700
MAX_ENLARGED_PIXELS = 100_000_000
TOO_LARGE = f"larger than the limit of {MAX_PIXELS:,} pixels"


class UnreadableImageError(UmgError):
    """One bad file. Its message gives the reason, without the file's name."""


def read_image(path: str | os.PathLike[str] | bytes) -> Grey:
    """The pixels of a file, or of its bytes. Every lossless form of a picture gives the same."""
    path = path if isinstance(path, bytes) else Path(path)
    is_wsq = path.suffix.lower() == ".wsq" if isinstance(path, Path) else path.startswith(WSQ_START)
    formats = [_wsq_format()] if is_wsq else FORMATS
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            # Given a name, Pillow maps a turned TIFF and scrambles it.
            path.open("rb") if isinstance(path, Path) else io.BytesIO(path) as file,
            Image.open(file, formats=formats) as image,
        ):
            if is_wsq:  # its plug-in lists plain tuples, which Pillow 13 no longer takes
                image.tile = [ImageFile._Tile(*tile) for tile in image.tile]
            _seek_only_picture(image)
            if image.width * image.height <= MAX_PIXELS:
                return _grey(ImageOps.exif_transpose(image))
    except Image.DecompressionBombError:
        pass
    except UnreadableImageError:
        raise
    except (UnidentifiedImageError, FileNotFoundError) as error:
        unknown = getattr(error, "strerror", None) or "not an image in a supported format"
        raise UnreadableImageError(what_it_is(path) or unknown) from error
    except Exception as error:  # decoders raise many kinds
        reason = getattr(error, "strerror", None) or f"damaged ({error})"
        raise UnreadableImageError(" ".join(reason.split())) from error
    raise UnreadableImageError(TOO_LARGE)


def as_grey(picture: NDArray[Any] | Image.Image) -> Grey:
    """A picture in memory, converted as its file would be. Colours are RGB or RGBA, and last."""
    try:
        if not isinstance(picture, Image.Image):
            picture = _as_image(np.asarray(picture))
        if picture.width * picture.height <= MAX_PIXELS:
            return _grey(ImageOps.exif_transpose(picture))
    except (OSError, TypeError, ValueError) as error:
        raise UnreadableImageError(f"not a picture ({error})") from error
    raise UnreadableImageError(TOO_LARGE)


def pixel_digest(image: Grey) -> str:
    return hashlib.sha256(repr(image.shape).encode() + image.tobytes()).hexdigest()[:24]


def to_working_dpi(image: Grey, dpi: int) -> tuple[Grey, int]:
    """The pixels that detectors see, and their resolution."""
    if dpi > MAX_NATIVE_DPI:
        return to_standard_dpi(image, dpi), STANDARD_DPI
    return image, dpi


def read_print(path: Path, dpi: int) -> tuple[Grey, int]:
    """A file's pixels at working resolution. Its own dpi tag is often wrong, and is ignored."""
    return to_working_dpi(read_image(path), dpi)


def to_standard_dpi(image: Grey, dpi: int) -> Grey:
    if dpi == STANDARD_DPI:
        return image
    height, width = (max(1, round(side * STANDARD_DPI / dpi)) for side in image.shape)
    if height * width > MAX_ENLARGED_PIXELS:
        raise UnreadableImageError(f"too large to be a print at {dpi} dpi: correct the resolution")
    method = cv2.INTER_AREA if dpi > STANDARD_DPI else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(image, (width, height), interpolation=method), np.uint8)


def _seek_only_picture(image: Image.Image) -> None:
    """The first of several pages must not pass for the whole file."""
    # The further frames of these two are a camera's previews, and layers.
    if not getattr(image, "is_animated", False) or image.format in ("MPO", "PSD"):
        return
    pages = [
        page.tell()
        for page in ImageSequence.Iterator(image)
        if not getattr(page, "tag_v2", {}).get(NEW_SUBFILE_TYPE, 0) & 1
    ]
    if len(pages) != 1:
        raise UnreadableImageError(
            f"a multi-page {image.format} with {len(pages)} pages: save each as a file of its own"
        )
    image.seek(pages[0])


def _wsq_format() -> str:
    if importlib.util.find_spec("wsq") is None:
        raise UmgError("WSQ images need an extra: run pip install '.[wsq]' in the umg checkout.")
    importlib.import_module("wsq")  # registers the format with Pillow
    return "WSQ"


def _as_image(array: NDArray[Any]) -> Image.Image:
    if not array.size or array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ValueError(f"shape {array.shape} is not height x width, with 1, 3 or 4 channels")
    pixels = array if array.dtype in (np.uint8, np.bool_) else _eight_bits(array)
    return Image.fromarray(pixels[..., 0] if array.shape[2:] == (1,) else pixels)


def _grey(image: Image.Image) -> Grey:
    if image.mode == "F" or image.mode.startswith("I"):
        return _eight_bits(np.asarray(image))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.array(image.convert("L"))


def _eight_bits(pixels: NDArray[Any]) -> Grey:
    """Deep files rarely state how many bits they use, so take the fewest that hold the picture."""
    peak = pixels.max()
    if not (pixels.min() >= 0 and peak < 2**16):
        raise ValueError("grey levels outside 0 to 65535")
    if pixels.dtype.kind == "f" and peak <= 1:
        return np.rint(pixels * 255).astype(np.uint8)
    widened = not (pixels % 257).any() or not (pixels % 256).any()  # from 8 bits, however dark
    depth = 16 if widened else next(bits for bits in (8, 10, 12, 14, 16) if peak < 2**bits)
    return (pixels // 2 ** (depth - 8)).astype(np.uint8)
