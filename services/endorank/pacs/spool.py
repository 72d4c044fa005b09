"""Received files, kept until their study is done. No name in it says anything about a patient."""

import hashlib
import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from errno import ENOSPC
from pathlib import Path

from endorank.errors import InvalidInput
from endorank.store.durable import sync_entries

LAYOUT = "v1"


class Incoming:
    """The file into which pynetdicom writes an object as it arrives, in place of a NamedTemporaryFile.

    A failed write is raised only by `finish`, when the sender can be told.
    """

    def __init__(self, folder: Path, min_free_bytes: int) -> None:
        self._folder = folder
        self._min_free_bytes = min_free_bytes
        self._error: OSError | None = None
        self.name = ""  # empty if no file could be made
        self.file = self  # as a NamedTemporaryFile has
        try:
            self._descriptor, self.name = tempfile.mkstemp(dir=folder)
        except OSError as error:
            self._error = error
        else:
            self._discard = weakref.finalize(self, _discard, self._descriptor, self.name)

    def write(self, data: bytes) -> None:
        if self._error:
            return
        try:
            if shutil.disk_usage(self._folder).free < self._min_free_bytes:
                raise OSError(ENOSPC, "less disk space is left than min_free_megabytes")
            while data:
                written = os.write(self._descriptor, data)
                data = data[written:]
        except OSError as error:
            self._error = error.with_traceback(None)

    def flush(self) -> None:
        """Nothing is buffered."""

    def finish(self) -> Path:
        """Make the file durable, and return its path."""
        if self._error:
            raise self._error
        os.fsync(self._descriptor)
        return Path(self.name)

    def close(self) -> None:
        """Delete the file, unless it has been moved into the spool."""
        if self.name:
            self._discard()


class Spool:
    """A folder for each study, named by its pseudonym, and one for the files that are still arriving."""

    def __init__(self, state: Path) -> None:
        self._root = state / "spool" / LAYOUT
        self.incoming = self._root / "incoming"
        self.incoming.mkdir(mode=0o700, parents=True, exist_ok=True)
        other = {entry.name for entry in self._root.parent.glob("v*") if entry.name != LAYOUT}
        if other:
            raise InvalidInput(f"{self._root.parent} has layout {other.pop()}; this endorank reads {LAYOUT}")

    def add(self, study: str, uid: str, file: Path) -> None:
        """Move a file into its study's folder, durably. One with the same UID is replaced."""
        folder = self._root / study
        folder.mkdir(mode=0o700, exist_ok=True)
        name = hashlib.sha256(uid.encode(errors="replace")).hexdigest()
        spooled = file.replace(folder / name)
        sync_entries(spooled, folder, self._root)

    def files(self, study: str) -> list[Path]:
        return sorted((self._root / study).glob("*"))

    def empty(self, study: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._root / study)

    def drop_unfinished(self) -> None:
        """Delete the files that were still arriving when the bridge last stopped."""
        for file in self.incoming.iterdir():
            file.unlink()


def _discard(descriptor: int, name: str) -> None:
    os.close(descriptor)
    Path(name).unlink(missing_ok=True)
