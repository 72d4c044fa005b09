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
    """A file as it arrives. A failed write is raised only by `settle`, when the sender can be told."""

    def __init__(self, folder: Path, min_free_bytes: int) -> None:
        self._folder, self._min_free_bytes = folder, min_free_bytes
        self._error: OSError | None = None
        self.name, self.file = "", self  # pynetdicom takes this for a NamedTemporaryFile
        try:
            self._descriptor, self.name = tempfile.mkstemp(dir=folder)
        except OSError as error:
            self._error = error
        else:
            self._discard = weakref.finalize(self, _discard, self._descriptor, self.name)

    def write(self, data: bytes) -> None:
        try:
            if not self._error and shutil.disk_usage(self._folder).free < self._min_free_bytes:
                raise OSError(ENOSPC, "less disk space is left than min_free_megabytes")
            while data and not self._error:
                data = data[os.write(self._descriptor, data) :]
        except OSError as error:
            self._error = error.with_traceback(None)

    def flush(self) -> None:
        """Nothing is buffered."""

    def settle(self) -> Path:
        if self._error:
            raise self._error
        os.fsync(self._descriptor)
        return Path(self.name)

    def close(self) -> None:
        if self.name:
            self._discard()


class Spool:
    def __init__(self, state: Path) -> None:
        self._root = state / "spool" / LAYOUT
        self.incoming = self._root / "incoming"
        self.incoming.mkdir(mode=0o700, parents=True, exist_ok=True)
        if other := {entry.name for entry in self._root.parent.glob("v*")} - {LAYOUT}:
            raise InvalidInput(f"{self._root.parent} has layout {other.pop()}; this endorank reads {LAYOUT}")

    def add(self, study: str, uid: str, file: Path) -> None:
        """Durably. A file with the same UID is replaced."""
        (folder := self._root / study).mkdir(mode=0o700, exist_ok=True)
        spooled = file.replace(folder / hashlib.sha256(uid.encode(errors="replace")).hexdigest())
        sync_entries(spooled, folder, self._root)

    def files(self, study: str) -> list[Path]:
        return sorted((self._root / study).glob("*"))

    def empty(self, study: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._root / study)

    def drop_unfinished(self) -> None:
        for file in self.incoming.iterdir():
            file.unlink()


def _discard(descriptor: int, name: str) -> None:
    os.close(descriptor)
    Path(name).unlink(missing_ok=True)
