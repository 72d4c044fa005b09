"""Divide a data set so that no patient is on two sides. No seed moves the division."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from endorank.datasets.listing import Entry, Split
from endorank.errors import InvalidInput

VALIDATION_SHARE = 0.15
FOLDS = 5


def group_of(entry: Entry, key: str) -> str:
    """What must stay together: a patient, else a study, else the copies of a frame."""
    if entry.patient_id:
        return f"patient {entry.patient_id}"
    return f"study {entry.study_id}" if entry.study_id else f"frame {key}"


def folds_of(entries: Sequence[Entry]) -> list[int]:
    return sorted({entry.fold for entry in entries if entry.fold is not None} or range(FOLDS))


def held_out_folds(entries: Sequence[Entry]) -> list[int | None]:
    """The ways to hold frames out: by the rows marked as test, else by each fold."""
    return [None] if any(entry.split is Split.TEST for entry in entries) else list(folds_of(entries))


def split_problems(entries: Sequence[Entry], fold: int | None) -> list[str]:
    sides = defaultdict(set)
    for entry in entries:
        if entry.patient_id or entry.study_id:
            sides[group_of(entry, "")].add(_stated_split(entry, fold))
    problems = [f"{group} is in {' and '.join(sorted(s))} rows" for group, s in sides.items() if len(s) > 1]
    if fold is not None and fold not in (folds := folds_of(entries)):
        problems.append(f"there is no fold {fold}; the folds are {', '.join(map(str, folds))}")
    return problems


def assign_splits(entries: Sequence[Entry], keys: Sequence[str], fold: int | None) -> list[Split]:
    groups = [group_of(entry, key) for entry, key in zip(entries, keys, strict=True)]
    splits = [_stated_split(entry, fold) for entry in entries]

    def move(chosen: Iterable[str], to: Split) -> None:
        chosen = set(chosen)
        for row, group in enumerate(groups):
            if group in chosen and splits[row] is not Split.TEST:
                splits[row] = to

    if fold is not None and all(entry.fold is None for entry in entries):
        move(_shuffled(groups, "fold")[fold::FOLDS], Split.TEST)
    if Split.VALIDATION not in splits:
        rows = zip(entries, groups, splits, strict=True)
        graded = (
            group for entry, group, split in rows if entry.grade is not None and split is Split.TRAINING
        )
        move(_for_validation(graded), Split.VALIDATION)
    if Split.TRAINING not in splits:
        raise InvalidInput("every row is a test or validation row, so there is nothing to train on")
    return splits


def with_validation(entries: Sequence[Entry]) -> list[Entry]:
    """For a pool, which needs validation frames even if DATA names only training and test rows."""
    if any(entry.split is Split.VALIDATION for entry in entries):
        return list(entries)
    groups = [group_of(entry, entry.path.name) for entry in entries]
    moved = _for_validation(
        group for entry, group in zip(entries, groups, strict=True) if entry.split is Split.TRAINING
    )
    return [
        replace(entry, split=Split.VALIDATION) if group in moved and entry.split is Split.TRAINING else entry
        for entry, group in zip(entries, groups, strict=True)
    ]


def _for_validation(groups: Iterable[str]) -> set[str]:
    order = _shuffled(groups, "validation")
    return set(order[: round(VALIDATION_SHARE * len(order))])


def _stated_split(entry: Entry, fold: int | None) -> Split:
    return Split.TEST if fold is not None and entry.fold == fold else entry.split or Split.TRAINING


def _shuffled(groups: Iterable[str], salt: str) -> list[str]:
    return sorted(set(groups), key=lambda group: hashlib.sha256(f"{salt} {group}".encode()).digest())
