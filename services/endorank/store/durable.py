"""Files that outlive a power cut, and locks between processes."""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path


def write_durably(files: Mapping[Path, bytes], staging: Path | None = None) -> None:
    """Replace each file in one step. Only its owner may read it.

    Each stage is done for all files before the next, so that the file system can sync them together.
    They are written in `staging`, else beside their places.
    """
    new_folders = {folder for path in files for folder in _missing_folders(path)}
    for folder in new_folders:
        folder.mkdir(parents=True, exist_ok=True)
    if staging:
        staging.mkdir(parents=True, exist_ok=True)
    partials: dict[Path, Path] = {}
    try:
        for path, data in files.items():
            descriptor, name = tempfile.mkstemp(dir=staging or path.parent, prefix=_partial_prefix(path))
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


@contextmanager
def locked(file: Path) -> Iterator[None]:
    """Wait for a lock that all processes of this machine share, and hold it for the length of the block."""
    with file.open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def delete_with_partials(path: Path, staging: Path) -> None:
    """Delete a file, and any copy that a writer who was killed has left in `staging`."""
    path.unlink(missing_ok=True)
    prefix = _partial_prefix(path)
    with suppress(FileNotFoundError):  # nothing was ever staged
        for file in staging.iterdir():  # a glob would compile a pattern at each call
            if file.name.startswith(prefix):
                file.unlink(missing_ok=True)


def sync_entries(*paths: Path) -> None:
    """Make new names durable, by syncing the folders that list them."""
    for folder in {path.parent for path in paths}:
        _sync(folder)


def _missing_folders(path: Path) -> list[Path]:
    if path.parent.exists():
        return []
    return [folder for folder in path.parents if not folder.exists()]


def _partial_prefix(path: Path) -> str:
    """How the names of a file's unfinished copies begin: with a hash of its own name and its folder's."""
    folder_and_name = Path(*path.parts[-2:])
    digest = hashlib.sha256(os.fsencode(folder_and_name)).hexdigest()
    return f".partial-{digest[:16]}-"


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
