"""Files that outlive a power cut."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path


def write_durably(files: Mapping[Path, bytes]) -> None:
    """Replace each file in one step. Only its owner may read it.

    Each stage is done for all files before the next, so that the file system can sync them together.
    """
    new_folders = {
        folder for path in files if not path.parent.exists() for folder in path.parents if not folder.exists()
    }
    for folder in new_folders:
        folder.mkdir(parents=True, exist_ok=True)
    partials: dict[Path, Path] = {}
    try:
        for path, data in files.items():
            descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".partial-")
            partials[path] = Path(name)
            with os.fdopen(descriptor, "wb") as file:
                file.write(data)
        for partial in partials.values():
            _sync(partial)
        for path, partial in partials.items():
            partial.replace(path)
    except BaseException:
        for partial in partials.values():
            partial.unlink(missing_ok=True)
        raise
    sync_entries(*files, *new_folders)


def sync_entries(*paths: Path) -> None:
    """A new name is durable only once the folder that lists it has been synced."""
    for folder in {path.parent for path in paths}:
        _sync(folder)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
