"""The files that a user means by a list of files and folders."""

import re
from collections.abc import Iterable
from pathlib import Path

from natsort import natsorted, ns

# Anything else in a folder is taken for a picture, so that an unreadable one is reported, not dropped.
_DOCUMENT_SUFFIXES = {
    *(".csv", ".db", ".doc", ".docx", ".htm", ".html", ".ini", ".json", ".log", ".md", ".ods", ".pdf"),
    *(".tsv", ".txt", ".xls", ".xlsm", ".xlsx", ".xml", ".yaml", ".yml", ".zip"),
}
_HIDDEN_PREFIXES = (".", "__MACOSX", "@eaDir")
# On a disc: a name with no suffix, other than these four, or with a DICOM or numeric suffix.
_DICOM_NAME = re.compile(r"(?!DICOMDIR$|LOCKFILE$|README$|VERSION$)([^.]+|.*\.(dcm|dicom|dic|ima|\d+))", re.I)


def picture_files(paths: Iterable[Path]) -> list[Path]:
    """The files in the order given, with each folder's contents in natural order: 2 before 10."""
    files = []
    for path in paths:
        files += _contents(path) if path.is_dir() else [path]
    return files


def may_be_picture(file: Path) -> bool:
    """Whether a file in a folder is worth opening, by its name alone."""
    return not file.name.startswith(_HIDDEN_PREFIXES) and file.suffix.lower() not in _DOCUMENT_SUFFIXES


def _contents(folder: Path) -> list[Path]:
    entries = natsorted(sorted(folder.iterdir()), key=lambda entry: entry.name, alg=ns.IGNORECASE | ns.PATH)
    files = picture_files(entry for entry in entries if _is_worth_reading(entry))
    if any(entry.name.upper() == "DICOMDIR" for entry in entries):  # a disc, with its viewer and previews
        return [file for file in files if _DICOM_NAME.fullmatch(file.name)]
    return files


def _is_worth_reading(entry: Path) -> bool:
    if not entry.is_dir():
        return may_be_picture(entry)
    leads_back_up = entry.parent.resolve().is_relative_to(entry.resolve())
    return not entry.name.startswith(_HIDDEN_PREFIXES) and not leads_back_up
