"""Which reader suits a path."""

import os
from pathlib import Path

from umg.data.readers.atvs import AtvsReader
from umg.data.readers.files import list_folder
from umg.data.readers.folder import FolderReader
from umg.data.readers.livdet import LivDetReader
from umg.data.readers.manifest import ManifestReader, find_manifests
from umg.data.readers.msu_fpad import MsuFpadReader
from umg.data.readers.real import RealReader
from umg.data.readers.tree import image_files

# The most particular first: any of these trees would also pass as a plain folder.
TREE_READERS = (AtvsReader, MsuFpadReader, LivDetReader, FolderReader)
READERS: dict[str, type[RealReader]] = {
    reader.name: reader for reader in (*TREE_READERS, ManifestReader)
}


def recognise(root: Path) -> str:
    """The value of `data` that reads `root`."""
    if os.path.isfile(root) or root.suffix.lower() == ".csv":  # noqa: PTH113 (it never raises)
        return ManifestReader.name
    files = image_files(list_folder(root))
    for reader in TREE_READERS:
        if files and reader.model_validate({"root": root}).recognises(files):
            return reader.name
    return ManifestReader.name if find_manifests(root) else FolderReader.name
