"""HyperKvasir (Borgli et al., 2020): what each of its 23 classes means here, its layout and its CSVs."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

from endorank.datasets.entry import Entry, parse_fold
from endorank.errors import InvalidInput
from endorank.frames.files import picture_files
from endorank.ranker.grades import Grade
from endorank.ranker.provenance import PublicSet
from endorank.tables import has_columns, read_table

HYPERKVASIR = PublicSet(
    name="HyperKvasir",
    credit="Borgli et al., Scientific Data 7:283 (2020), doi:10.1038/s41597-020-00622-y",
    terms="CC BY 4.0. Its authors ask for written permission before commercial use or a competition",
    normal_as_grade_0=True,
)
OFFICIAL_FOLDS_FILE = "5_fold_split.csv"

# Its folders always say "grade"; its lists of classes leave that out between two levels.
_GRADE = re.compile(r"ulcerative-colitis-(?:grade-)?(\d(?:-\d)?)", re.IGNORECASE)
# Its other classes, as its folders and its lists spell them.
_NORMAL = re.compile(r"(normal-)?cecum|ileum|retroflex-rectum|bbps-2-3")
_UNGRADED = re.compile(r"polyps?|hemorrh?oids")  # fit to judge, but nobody graded the mucosa around them
_UNUSABLE = {
    "poor preparation": re.compile(r"bbps-0-1|impacted-stool"),
    "dye": re.compile(r"dyed-(lifted-polyps|resection-margins)"),
    "upper gi": re.compile(
        r"barretts(-short-segment)?|short-segment-barretts|o?esophagitis-(a|b-d)"
        r"|(normal-)?(pylorus|z-line)|retroflex-stomach"
    ),
}

# A class's folder is TRACT/CATEGORY/CLASS.
_TRACTS = {"lower-gi-tract", "upper-gi-tract"}
_CATEGORIES = {
    "anatomical-landmarks",
    "pathological-findings",
    "quality-of-mucosal-views",
    "therapeutic-interventions",
}
_UNLABELLED_PART = re.compile(
    r"(hyper-kvasir-)?(unlabeled-images|segmented-images|labeled-videos)|hyper-kvasir-(videos|segmentation)"
)
_VIDEO_SUFFIX = ".avi"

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


def is_unlabelled(path: Path) -> bool:
    """Whether a path leads through one of the parts beside the labelled images, such as the videos."""
    return any(_UNLABELLED_PART.fullmatch(name) for name in path.parts)


def list_images(files: list[Path], root: Path) -> tuple[dict[Path, Entry], list[Path]]:
    """Of a folder's files, HyperKvasir's labelled images with their entries, and the files that are not its.

    Its other parts are in neither. A folder that is merely called `polyps` or `cecum` is its owner's.
    """
    folders = {file.parent for file in files}
    parents_of_grades = {folder.parent for folder in folders if grade_of(folder.name) is not None}

    def is_class(folder: Path) -> bool:
        # Some copies have all classes side by side.
        is_in_place = folder.parent.name in _CATEGORIES or folder.parent in parents_of_grades
        return is_in_place and _is_finding(folder.name) and not is_unlabelled(folder.relative_to(root))

    def is_other_part(folder: Path) -> bool:
        inside = folder.relative_to(root)
        is_beside_classes = folder.name == "unlabeled" and folder.parent in parents_of_grades
        return is_unlabelled(inside) or is_beside_classes or not _TRACTS.isdisjoint(inside.parts)

    classes = set(filter(is_class, folders))
    images = [file for file in files if file.parent in classes and file.suffix != _VIDEO_SUFFIX]
    if not images:
        return {}, files
    folds = official_folds(root)
    # By the file as it is named here: a link's target may have another name.
    entries = {file: _entry(file, file.parent.name, folds.get(file.stem)) for file in images}
    its_folders = classes | set(filter(is_other_part, folders))
    return entries, [file for file in files if file.parent not in its_folders]


def _is_finding(name: str) -> bool:
    """Whether a name is that of one of the classes."""
    patterns = [_NORMAL, _UNGRADED, *_UNUSABLE.values()]
    return is_colitis(name) or any(pattern.fullmatch(name.lower()) for pattern in patterns)


def _entry(image: Path, finding: str, fold: int | None) -> Entry:
    """An image of one of the classes, with the grade or the reason that the class stands for."""
    name = finding.lower()
    grade = Grade(0, 0) if _NORMAL.fullmatch(name) else grade_of(name)
    reason = next((reason for reason, classes in _UNUSABLE.items() if classes.fullmatch(name)), None)
    return Entry(image.resolve(), grade=grade, unusable=reason, fold=fold, published=HYPERKVASIR)


def official_folds(folder: Path) -> dict[str, int]:
    """Each image's fold, by its name without the suffix, if the authors' five folds are under this folder."""
    file = min(folder.rglob(OFFICIAL_FOLDS_FILE), default=None)
    if file is None:
        return {}
    return dict(read_table(file, _FOLD_COLUMNS, _stem_and_fold))


def is_own_table(file: Path) -> bool:
    """Whether a table is one of HyperKvasir's: its labels, or its folds."""
    return has_columns(file, _LABEL_COLUMNS) or has_columns(file, _FOLD_COLUMNS)


def list_table(file: Path) -> list[Entry]:
    """The images in one of HyperKvasir's tables.

    These give names and no paths, so each image is looked for under the table's folder.
    """
    images = _Images(file.parent)
    if has_columns(file, _FOLD_COLUMNS):
        rows = read_table(file, _FOLD_COLUMNS, partial(_from_fold_row, images))
    else:
        rows = read_table(file, _LABEL_COLUMNS, partial(_from_label_row, images, official_folds(file.parent)))
    entries = [entry for entry in rows if entry is not None]
    if not entries:
        raise InvalidInput(f"{file} has HyperKvasir's columns, but none of its classes")
    return entries


class _Images:
    """The images under a folder, by their names without the suffix."""

    def __init__(self, folder: Path) -> None:
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for image in picture_files([folder]):
            if not is_unlabelled(image.relative_to(folder)):  # a segmented polyp has its original's name
                self._by_stem[image.stem].append(image)

    def entry(self, stem: str, finding: str, fold: int | None) -> Entry | None:
        """The entry for a table's row, or None if its class is unknown, or was left out of this copy."""
        found = self._by_stem[stem]
        if not _is_finding(finding) or not (found or is_colitis(finding)):
            return None
        if not found:
            raise InvalidInput(f"there is no image {stem}; put the table in a folder that holds the images")
        if len(found) > 1:
            raise InvalidInput(f"{stem} could be {found[0]} or {found[1]}; move one of them away")
        return replace(_entry(found[0], finding, fold), listed=True)


def _from_label_row(images: _Images, folds: dict[str, int], cells: dict[str, str]) -> Entry | None:
    stem = cells["video_file"]  # an image's name, whatever the column is called
    return images.entry(stem, cells["finding"], folds.get(stem))


def _from_fold_row(images: _Images, cells: dict[str, str]) -> Entry | None:
    stem, fold = _stem_and_fold(cells)
    return images.entry(stem, cells["class_name"], fold)


def _stem_and_fold(cells: dict[str, str]) -> tuple[str, int]:
    return Path(cells["path"]).stem, parse_fold(cells["split_index"])
