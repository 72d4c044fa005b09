"""HyperKvasir (Borgli et al., 2020): its names for the colitis grades, its other findings and its CSVs."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path

from endorank.datasets.entry import Entry, parse_fold
from endorank.errors import InvalidInput
from endorank.frames.files import picture_files
from endorank.ranker.grades import Grade
from endorank.tables import has_columns, read_table

# Its folders always say "grade"; its lists of classes leave that out between two levels.
_GRADE = re.compile(r"ulcerative-colitis-(?:grade-)?(\d(?:-\d)?)", re.IGNORECASE)
_PUBLISHED_FOLDERS = {"lower-gi-tract", "upper-gi-tract", "segmented-images"}
# For copies that have all classes side by side. The names are those of its folders and of its lists.
_OTHER_FINDINGS = re.compile(
    r"barretts(-short-segment)?|short-segment-barretts|bbps-\d-\d|dyed-(lifted-polyps|resection-margins)"
    r"|o?esophagitis-(a|b-d)|hemorrh?oids|ileum|impacted-stool|(normal-)?(cecum|pylorus|z-line)|polyps?"
    r"|retroflex-(rectum|stomach)",
    re.IGNORECASE,
)

_OFFICIAL_FOLDS_FILE = "5_fold_split.csv"
# The columns of image-labels.csv, and of 2_fold_split.csv and 5_fold_split.csv, whose `file-name` is `path`.
_LABEL_COLUMNS = ["video_file", "organ", "finding", "classification"]
_FOLD_COLUMNS = ["path", "class_name", "split_index"]


def is_colitis(finding: str) -> bool:
    """Whether a class or folder is HyperKvasir's colitis, with a grade or without."""
    return finding.lower().startswith("ulcerative")


def grade_of(finding: str) -> Grade | None:
    """The grade that a class or folder names, as `ulcerative-colitis-grade-1-2` does."""
    named = _GRADE.fullmatch(finding)
    return Grade.parse(named[1]) if named else None


def without_other_findings(files: list[Path], root: Path) -> list[Path]:
    """Leave out HyperKvasir's polyps, landmarks and so on, if its colitis grades are among the files.

    A folder that is merely called `polyps` or `cecum` elsewhere under the root is its owner's, and stays.
    """
    folders = {file.parent for file in files}
    parents_of_grades = {folder.parent for folder in folders if grade_of(folder.name) is not None}
    if not parents_of_grades:
        return files

    def is_other_finding(folder: Path) -> bool:
        if is_colitis(folder.name):
            return False
        if _PUBLISHED_FOLDERS.intersection([root.name, *folder.relative_to(root).parts]):
            return True
        return folder.parent in parents_of_grades and bool(_OTHER_FINDINGS.fullmatch(folder.name))

    left_out = set(filter(is_other_finding, folders))
    return [file for file in files if file.parent not in left_out]


def official_folds(folder: Path) -> dict[str, int]:
    """Each image's fold, by its name without the suffix, if the authors' five folds are under this folder."""
    file = min(folder.rglob(_OFFICIAL_FOLDS_FILE), default=None)
    if file is None:
        return {}
    return dict(read_table(file, _FOLD_COLUMNS, _stem_and_fold))


def is_own_table(file: Path) -> bool:
    """Whether a table is one of HyperKvasir's: its labels, or its folds."""
    return has_columns(file, _LABEL_COLUMNS) or has_columns(file, _FOLD_COLUMNS)


def list_table(file: Path) -> list[Entry]:
    """The graded colitis images in one of HyperKvasir's tables.

    These give names and no paths, so each image is looked for under the table's folder.
    """
    images = _Images(file.parent)
    if has_columns(file, _FOLD_COLUMNS):
        rows = read_table(file, _FOLD_COLUMNS, partial(_from_fold_row, images))
    else:
        rows = read_table(file, _LABEL_COLUMNS, partial(_from_label_row, images, official_folds(file.parent)))
    entries = [entry for entry in rows if entry is not None]
    if not entries:
        raise InvalidInput(f"{file} has HyperKvasir's columns, but none of its ulcerative colitis grades")
    return entries


class _Images:
    """The images under a folder, by their names without the suffix."""

    def __init__(self, folder: Path) -> None:
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for image in picture_files([folder]):
            self._by_stem[image.stem].append(image)

    def entry(self, stem: str, finding: str, fold: int | None) -> Entry | None:
        """The entry for a table's row, or None if its finding is no colitis grade."""
        grade = grade_of(finding)
        if grade is None:
            return None
        found = self._by_stem[stem]
        if not found:
            raise InvalidInput(f"there is no image {stem}; put the table in a folder that holds the images")
        if len(found) > 1:
            raise InvalidInput(f"{stem} could be {found[0]} or {found[1]}; move one of them away")
        return Entry(found[0].resolve(), grade=grade, fold=fold, listed=True)


def _from_label_row(images: _Images, folds: dict[str, int], cells: dict[str, str]) -> Entry | None:
    stem = cells["video_file"]  # an image's name, whatever the column is called
    return images.entry(stem, cells["finding"], folds.get(stem))


def _from_fold_row(images: _Images, cells: dict[str, str]) -> Entry | None:
    stem, fold = _stem_and_fold(cells)
    return images.entry(stem, cells["class_name"], fold)


def _stem_and_fold(cells: dict[str, str]) -> tuple[str, int]:
    return Path(cells["path"]).stem, parse_fold(cells["split_index"])
