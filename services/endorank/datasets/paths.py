"""Find the files that a CSV names, whichever system wrote it."""

import unicodedata
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from endorank.errors import InvalidInput


class Paths:
    def __init__(self, table: Path) -> None:
        self._folder = table.parent
        self._listings: dict[Path, dict[str, list[Path]]] = {}
        self._shortened: dict[Path, PureWindowsPath] = {}

    def find(self, cell: str) -> Path:
        """Of a path on a Windows drive or share, the longest end that lies in the CSV's folder is taken."""
        written = PureWindowsPath(cell)
        ends = [written.parts[at:] for at in range(1, len(written.parts))] if written.drive else []
        for parts in (Path(cell.replace("\\", "/")).parts, *ends):
            with suppress(OSError, ValueError):
                if (path := self._follow(parts)).is_file():
                    if written.drive and (first := self._shortened.setdefault(path, written)) != written:
                        raise InvalidInput(f"{first} and {cell} would both be {path}; copy their folders too")
                    return path.resolve()
        raise InvalidInput(f"there is no file {cell}; paths start from the folder of the CSV")

    def _follow(self, parts: tuple[str, ...]) -> Path:
        path = self._folder
        for name in parts:
            path = path / name if (path / name).exists() else self._lookalike(path, name)
        return path

    def _lookalike(self, folder: Path, name: str) -> Path:
        """Windows ignores letter case, and macOS also how accents are encoded."""
        if folder not in self._listings:
            self._listings[folder] = {}
            for entry in folder.iterdir():
                self._listings[folder].setdefault(_folded(entry.name), []).append(entry)
        alike = self._listings[folder].get(_folded(name), [])
        return alike[0] if len(alike) == 1 else folder / name


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()
