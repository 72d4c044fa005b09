"""The files that a user means by a list of files and folders."""

import re
from collections.abc import Iterable
from pathlib import Path

from natsort import natsorted, ns

from endorank.errors import InvalidInput
from endorank.frames.decoding import MAX_BYTES

# Anything else in a folder is taken for a picture, so that an unreadable one is reported, not dropped.
_NOT_PICTURES = {".csv", ".db", ".doc", ".docx", ".htm", ".html", ".ini", ".json", ".log", ".md", ".pdf"}
_NOT_PICTURES |= {".txt", ".xls", ".xlsx", ".xml", ".yaml", ".yml", ".zip"}
_DICOM_NAME = re.compile(r"(?!DICOMDIR$|LOCKFILE$|README$|VERSION$)([^.]+|.*\.(dcm|dicom|dic|ima|\d+))", re.I)


def picture_files(paths: Iterable[Path]) -> list[Path]:
    """Files stay in the order given; a folder's contents come in natural order, 2 before 10."""
    return [file for path in paths for file in (_contents(path) if path.is_dir() else [path])]


def read_image(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(MAX_BYTES + 1)  # enough for the decoder to refuse a larger one
    except OSError as error:
        raise InvalidInput(f"cannot read the file: {error.strerror}") from None


def _contents(folder: Path) -> list[Path]:
    entries = natsorted(sorted(folder.iterdir()), key=lambda entry: entry.name, alg=ns.IGNORECASE | ns.PATH)
    shown = (entry for entry in entries if not entry.name.startswith((".", "__MACOSX", "@eaDir")))
    files = picture_files(
        entry
        for entry in shown
        if (
            not folder.resolve().is_relative_to(entry.resolve())
            if entry.is_dir()
            else entry.suffix.lower() not in _NOT_PICTURES
        )
    )
    if any(entry.name.upper() == "DICOMDIR" for entry in entries):  # a disc, with its viewer and previews
        return [file for file in files if _DICOM_NAME.fullmatch(file.name)]
    return files
