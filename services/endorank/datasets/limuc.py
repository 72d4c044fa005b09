"""LIMUC (Polat et al., 2022): the patients in its files' names, and its two copies of each image."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from endorank.datasets.entry import Entry
from endorank.ranker.provenance import PublicSet

LIMUC = PublicSet(
    name="LIMUC",
    credit="Polat et al. (2022), doi:10.5281/zenodo.5827695",
    terms="CC BY 4.0",
)
SPLIT_FOLDERS = ("train_and_validation_sets", "test_set")
FOLDERS = (*SPLIT_FOLDERS, "patient_based_classified_images")

_FILE_NAME = re.compile(r"UC_patient_(\d+)_")


def patient_of(file: Path) -> str | None:
    """The patient in a file's name, if the name is one of LIMUC's."""
    name = _FILE_NAME.match(file.name)
    return name[1] if name else None


def without_copies(entries: Sequence[Entry]) -> list[Entry]:
    """Keep one of LIMUC's two copies of a patient's images: those in a split's folder, not in the patient's."""
    in_a_split = {entry.patient_id for entry in entries if entry.published == LIMUC and entry.split}

    def is_copy(entry: Entry) -> bool:
        return entry.published == LIMUC and entry.split is None and entry.patient_id in in_a_split

    return [entry for entry in entries if not is_copy(entry)]


def with_patients_apart(entries: Sequence[Entry]) -> list[Entry]:
    """The entries, with LIMUC's patient 7 renamed if other data names patients too, and so may have a 7."""
    if not any(entry.patient_id for entry in entries if entry.published != LIMUC):
        return list(entries)
    return [
        replace(entry, patient_id=f"{entry.patient_id} of LIMUC") if entry.published == LIMUC else entry
        for entry in entries
    ]
