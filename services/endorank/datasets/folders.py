"""Read splits, patients and grades from the names of a data set's folders.

A folder is named for a split (`train`), for a grade (`Mayo 2`), or else it is an ordinary one, which may
be a patient's. The usual order is SPLIT/PATIENT/GRADE, and any of the three may be absent.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from endorank.datasets import hyperkvasir, limuc
from endorank.datasets.entry import Entry, Split, split_named
from endorank.errors import InvalidInput
from endorank.frames.files import picture_files
from endorank.ranker.grades import SCALE_NAME, Grade
from endorank.values import canonical_id

_GRADE_FOLDER = re.compile(SCALE_NAME + r"\d(-\d|\.5)?", re.IGNORECASE)


def list_folder(folder: Path) -> list[Entry]:
    """The files in a folder and all below it. One that is in no grade's folder is kept, as ungraded."""
    root = folder.resolve()
    files = picture_files([root])
    if not files:
        advice = "; unpack its zip files first" if any(root.glob("*.zip")) else ""
        raise InvalidInput(f"{folder} holds no images{advice}")
    of_hyperkvasir, others = hyperkvasir.list_images(files, root)
    layout = _Layout(root, {file.parent for file in [*of_hyperkvasir, *others]})
    # Its owner may have divided HyperKvasir's classes into `train` and `test`.
    entries = [replace(entry, split=layout.split(file)) for file, entry in of_hyperkvasir.items()]
    return entries + limuc.without_copies([layout.entry(file) for file in others])


class _Layout:
    """What the folders under one root say about the files in them."""

    def __init__(self, root: Path, folders_with_files: Iterable[Path]) -> None:
        self._root = root
        chains = [self._down_to(folder) for folder in folders_with_files]
        all_folders = {root}.union(*chains)
        # Only those that are one of a set, such as `train` and `test`.
        self._split_folders = {folder for folder in all_folders if _is_beside_another_split(folder)}
        graded_patients = map(self._above_grade, chains)
        self._parents_of_patients = {patient.parent for patient in graded_patients if patient}

    def entry(self, file: Path) -> Entry:
        chain = self._down_to(file.parent)
        return Entry(
            path=file.resolve(),
            grade=_innermost_grade(chain or [self._root]),
            patient_id=self._patient_id(file, chain),
            split=self.split(file),
            published=limuc.LIMUC if limuc.patient_of(file) else None,
        )

    def _down_to(self, folder: Path) -> list[Path]:
        """The chain of folders from just below the root down to this one."""
        chain: list[Path] = []
        while folder != self._root:
            chain.insert(0, folder)
            folder = folder.parent
        return chain

    def split(self, file: Path) -> Split | None:
        """The split that the innermost such folder names, as `val` does in `trainval/val`."""
        chain = self._down_to(file.parent)
        # The root's own name counts only beside another split's: any scratch folder may be called `test`.
        is_limucs = self._root.name in limuc.SPLIT_FOLDERS and limuc.patient_of(file)
        folders = [self._root, *chain] if is_limucs or self._root in self._split_folders else chain
        named = [split_named(folder.name) for folder in folders]
        splits = [split for split in named if split]
        if Split.TEST in splits and len(set(splits)) > 1:
            raise InvalidInput(f"{file} is in folders for {' and for '.join(splits)}; rename one of them")
        return splits[-1] if splits else None

    def _patient_id(self, file: Path, chain: list[Path]) -> str | None:
        """The patient in a LIMUC file's name, or else the name of the patient's folder."""
        named = limuc.patient_of(file)
        if named:
            return named
        if hyperkvasir.is_colitis(file.parent.name):
            return None  # its folders are organs and findings
        folder = self._patient_folder(chain)
        return canonical_id(folder.name) if folder else None

    def _patient_folder(self, chain: list[Path]) -> Path | None:
        """The ordinary folder above the grade's; else one beside such a folder; else the outermost.

        The second rule gives a patient's ungraded files the same patient as the graded ones.
        """
        above_grade = self._above_grade(chain)
        if above_grade:
            return above_grade
        candidates = self._possible_patients(chain)
        for folder in reversed(candidates):
            if folder.parent in self._parents_of_patients:
                return folder
        return candidates[0] if candidates else None

    def _above_grade(self, chain: list[Path]) -> Path | None:
        """The nearest folder above a grade's that can be a patient's."""
        grade_folders = [folder for folder in chain if _grade_named(folder.name) is not None]
        if not grade_folders:
            return None
        above = [folder for folder in self._possible_patients(chain) if folder in grade_folders[-1].parents]
        return above[-1] if above else None

    def _possible_patients(self, chain: list[Path]) -> list[Path]:
        """The ordinary folders of a chain, outermost first."""
        ordinary: list[Path] = []
        for folder in chain:
            if folder in self._split_folders:
                ordinary.clear()  # what is divided into splits is a data set, and no patient
            elif split_named(folder.name) is None and _grade_named(folder.name) is None:
                ordinary.append(folder)
        return ordinary


def _grade_named(name: str) -> Grade | None:
    """The grade that a folder names. A bare number names none, for it is as often a patient's."""
    if _GRADE_FOLDER.fullmatch(name):
        return Grade.parse(name)
    return hyperkvasir.grade_of(name)


def _innermost_grade(chain: list[Path]) -> Grade | None:
    for folder in reversed(chain):
        grade = _grade_named(folder.name)
        if grade is not None:
            return grade
    return None


def _is_beside_another_split(folder: Path) -> bool:
    """Whether a folder is one of a set such as `train` and `test`."""
    split = split_named(folder.name)
    if split is None:
        return False
    siblings = folder.parent.glob("*/")
    return any(split_named(sibling.name) not in (None, split) for sibling in siblings)
