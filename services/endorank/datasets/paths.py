"""Find the files that a table names, whichever system wrote it."""

import unicodedata
from pathlib import Path, PureWindowsPath

from endorank.errors import InvalidInput


class Paths:
    """Finds the file for each path in one table. Paths start from the table's folder.

    With `folders`, a path may also be a folder's.
    """

    def __init__(self, table: Path, *, folders: bool = False) -> None:
        self._finds_folders = folders
        self._folder = table.parent
        self._listings: dict[Path, dict[str, list[Path]]] = {}  # each folder's entries, by folded name
        self._windows_paths: dict[Path, PureWindowsPath] = {}  # the first that led to each file

    def find(self, cell: str) -> Path:
        """The file that a cell names.

        Of a path on a Windows drive or share, the longest end that lies in the table's folder is taken.
        """
        written = PureWindowsPath(cell)
        candidates = [Path(cell.replace("\\", "/")).parts]
        if written.drive:
            candidates += [written.parts[start:] for start in range(1, len(written.parts))]

        for parts in candidates:
            file = self._file_at(parts)
            if file is None:
                continue
            if written.drive:
                first = self._windows_paths.setdefault(file, written)
                if first != written:
                    raise InvalidInput(f"{first} and {cell} would both be {file}; copy their folders too")
            return file.resolve()
        kind = "file or folder" if self._finds_folders else "file"
        raise InvalidInput(f"there is no {kind} {cell}; paths start from the folder of the table")

    def _file_at(self, parts: tuple[str, ...]) -> Path | None:
        """The file that these names lead to from the table's folder, if there is one."""
        path = self._folder
        try:
            for name in parts:
                exact = path / name
                path = exact if exact.exists() else self._lookalike(path, name)
            is_found = path.is_file() or (self._finds_folders and path.is_dir())
            return path if is_found else None
        except (OSError, ValueError):  # a folder that is not there, or a name that no file can have
            return None

    def _lookalike(self, folder: Path, name: str) -> Path:
        """The folder's one entry with nearly this name; failing that, the name as it was written."""
        if folder not in self._listings:
            self._listings[folder] = {}
            for entry in folder.iterdir():
                self._listings[folder].setdefault(_folded(entry.name), []).append(entry)
        alike = self._listings[folder].get(_folded(name), [])
        return alike[0] if len(alike) == 1 else folder / name


def _folded(name: str) -> str:
    """A name without what Windows and macOS ignore: letter case, and how accents are encoded."""
    return unicodedata.normalize("NFC", name).lower()
