"""What a file is, where it is no image that umg reads."""

import os
import re
from pathlib import Path

WSQ_START = b"\xff\xa0"

_ARCHIVE = "an archive (zip, tar or the like): unpack it"
_RAW = "probably a raw sensor dump, which states no width, height or depth: convert it to PNG"
_TABLE = "a table, which data=manifest reads if it is named as data.root"
# These are not opened: there may be one beside every image, and a workbook is a zip inside.
_BY_NAME = {
    ".xyt": "a list of minutiae, which only patches=xyt reads",
    **dict.fromkeys((".csv", ".tsv"), _TABLE),
    **dict.fromkeys((".txt", ".md", ".json", ".xml", ".yaml", ".log"), "text"),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a workbook: save its table as 'CSV UTF-8'"),
    **dict.fromkeys((".npy", ".npz", ".mat", ".h5"), "an array file: save its images as PNG"),
}
_BY_START = {
    rb"1\.0*1:\d+\x1d": "an ANSI/NIST-ITL transaction: extract its images, as with NBIS's an2ktool",
    rb"FIR\0": "an ISO/IEC 19794-4 or ANSI 381 finger image record: extract its images",
    rb"FMR\0": "a minutiae template, which holds no image",
    rb"PK[\3\5\7]|Rar!|7z\xbc\xaf|\x1f\x8b\x08|BZh\d|\xfd7zXZ|\(\xb5/\xfd|.{257}ustar": _ARCHIVE,
    rb".{128}DICM": "a DICOM image: convert it to PNG",
    rb"....ftyp(heic|heix|mif1)": "a HEIC photograph: convert it to PNG",
    rb"%PDF": "a PDF document",
    rb"L\0\0\0\x01\x14\x02\0": "a Windows shortcut: copy or link what it points to",
}
_IMAGE_START = rb"\x89PNG|\xff\xd8\xff|II\*\0|MM\0\*|BM....\0{4}|P[25]\s|....jP  |\xff\xa0\xff"
_IMAGE_ENDING = re.compile(r"\.(png|jpe?g|tiff?|bmp|p[gpn]m|jp2|wsq)")
_RAW_ENDINGS = (".raw", ".bin", ".dat", ".gray", ".grey", ".img")


def what_it_is(file: Path | bytes) -> str:
    """Words that follow "it is", with the fix if there is one; "" if nothing is known."""
    if isinstance(file, bytes):
        return _by_start(file)
    if not os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        return _other_than_a_file(str(file))
    suffix = file.suffix.lower()
    if suffix in _BY_NAME:
        return _BY_NAME[suffix]
    try:
        with file.open("rb") as content:
            start = content.read(512)
    except OSError:
        return ""
    if re.match(_IMAGE_START, start, re.DOTALL) and not _IMAGE_ENDING.fullmatch(suffix):
        return "an image whose name does not say so: end it in .png, .bmp, .wsq or the like"
    return _by_start(start) or (_RAW if suffix in _RAW_ENDINGS else "")


def _by_start(start: bytes) -> str:
    return next((kind for mark, kind in _BY_START.items() if re.match(mark, start, re.DOTALL)), "")


def _other_than_a_file(path: str) -> str:
    if not os.path.exists(path):  # noqa: PTH110
        return "a dead link: restore what it points to" if os.path.lexists(path) else ""
    if os.path.isdir(path):  # noqa: PTH112
        return "a link to a folder above it"
    return "a pipe, a socket or a device"
