"""Divide a data set so that no patient is on two sides. No seed moves the division."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from endorank.datasets.entry import Entry, Split
from endorank.errors import InvalidInput

VALIDATION_SHARE = 0.15
FOLDS = 5

_LONE_FRAME = "frame "


def group_of(entry: Entry, key: str) -> str:
    """The name of the group that must stay in one split: a patient, else a study, else a frame's copies."""
    if entry.patient_id:
        return f"patient {entry.patient_id}"
    if entry.study_id:
        return f"study {entry.study_id}"
    return _LONE_FRAME + key


def is_named(group: str) -> bool:
    """Whether a group is a patient or a study."""
    return not group.startswith(_LONE_FRAME)


def folds_of(entries: Sequence[Entry]) -> list[int]:
    """The folds that the data set names, or else those that are made for it."""
    named = {entry.fold for entry in entries if entry.fold is not None}
    return sorted(named or range(FOLDS))


def held_out_folds(entries: Sequence[Entry]) -> list[int | None]:
    """The folds to test on in turn. If rows are marked as test, that is only None: those rows."""
    if any(entry.split is Split.TEST for entry in entries):
        return [None]
    return list(folds_of(entries))


def split_problems(entries: Sequence[Entry], fold: int | None) -> list[str]:
    """What is wrong with the data set's own division, when `fold` is the one to test on."""
    splits_by_group = defaultdict(set)
    for entry in entries:
        if entry.patient_id or entry.study_id:
            splits_by_group[group_of(entry, key="")].add(_stated_split(entry, fold))
    problems = [
        f"{group} is in {' and '.join(sorted(splits))} rows"
        for group, splits in splits_by_group.items()
        if len(splits) > 1
    ]
    folds = folds_of(entries)
    if fold is not None and fold not in folds:
        problems.append(f"there is no fold {fold}; the folds are {', '.join(map(str, folds))}")
    if fold is not None and all(_keeps_own_test(entries, rows) for rows in _rows_by_set(entries)):
        problems.append("it is published with a test set of its own, so leave out --fold")
    return problems


def assign_splits(entries: Sequence[Entry], keys: Sequence[str], fold: int | None) -> list[Split]:
    """Each entry's split. Folds and a validation set are made where the data set names none.

    `keys` are the entries' frame keys, and `fold` is the one to test on.
    """
    groups = [group_of(entry, key) for entry, key in zip(entries, keys, strict=True)]
    splits = with_test_fold(entries, groups, fold)
    if Split.VALIDATION not in splits:
        placed = zip(entries, groups, splits, strict=True)
        training = [(entry, group) for entry, group, split in placed if split is Split.TRAINING]
        splits = _moved(splits, groups, _labelled_for_validation(training), Split.VALIDATION)

    if Split.TRAINING not in splits:
        raise InvalidInput("every row is a test or validation row, so there is nothing to train on")
    return splits


def with_test_fold(entries: Sequence[Entry], groups: Sequence[str], fold: int | None) -> list[Split]:
    """Each entry's stated split, but test for those of the fold. Folds are made where the data set names none."""
    splits = [_stated_split(entry, fold) for entry in entries]
    for rows in _rows_by_set(entries):
        names_folds = any(entries[row].fold is not None for row in rows)
        if fold is not None and not names_folds and not _keeps_own_test(entries, rows):
            order = _shuffled((groups[row] for row in rows), "fold")
            splits = _moved(splits, groups, set(order[fold::FOLDS]), Split.TEST)
    return splits


def even_folds(worst_grades: Mapping[str, float]) -> dict[str, int]:
    """A fold for each group, given its worst grade, so that even a few groups give each fold a like mix."""
    by_severity = sorted(_shuffled(worst_grades, "fold"), key=worst_grades.__getitem__)
    return {group: place % FOLDS for place, group in enumerate(by_severity)}


def with_validation(entries: Sequence[Entry]) -> list[Entry]:
    """The entries, with some training groups moved to validation if none is there.

    A pool needs validation frames even if DATA names only training and test rows.
    """
    if any(entry.split is Split.VALIDATION for entry in entries):
        return list(entries)
    training_groups = {
        entry: group_of(entry, entry.path.name) for entry in entries if entry.split is Split.TRAINING
    }
    moved = _for_validation(training_groups.values())
    return [
        replace(entry, split=Split.VALIDATION) if training_groups.get(entry) in moved else entry
        for entry in entries
    ]


def _moved(splits: Sequence[Split], groups: Sequence[str], chosen: set[str], to: Split) -> list[Split]:
    """The rows' splits, with those of the chosen groups changed. A test row stays one."""
    rows = zip(splits, groups, strict=True)
    return [to if group in chosen and split is not Split.TEST else split for split, group in rows]


def _rows_by_set(entries: Sequence[Entry]) -> list[list[int]]:
    """The rows of each published set, and those of all other data. Each of these has folds of its own."""
    rows = defaultdict(list)
    for row, entry in enumerate(entries):
        rows[entry.published].append(row)
    return list(rows.values())


def _keeps_own_test(entries: Sequence[Entry], rows: Sequence[int]) -> bool:
    """Whether these rows are a published set with a test split, which a fold would make into another test."""
    return any(entries[row].published and entries[row].split is Split.TEST for row in rows)


def _labelled_for_validation(rows: Sequence[tuple[Entry, str]]) -> set[str]:
    """The groups to hold out of these entries and their groups: a share of the graded, and of each reason."""
    graded = set()
    by_level = defaultdict(set)
    by_reason = defaultdict(set)
    for entry, group in rows:
        if entry.unusable:
            by_reason[entry.unusable].add(group)
        elif entry.grade is not None:
            graded.add(group)
            if entry.grade.low == entry.grade.high:  # a calibration knows no other levels
                by_level[entry.grade.low].add(group)

    chosen = _for_validation(graded)
    for groups in by_reason.values():
        chosen |= _for_validation(groups - graded)  # the graded ones have had their draw
    if not chosen:
        return chosen  # too few groups to spare one
    labels = [by_level[level] for level in sorted(by_level)]
    labels += [by_reason[reason] for reason in sorted(by_reason)]
    return _with_every_label(chosen, labels)


def _with_every_label(chosen: set[str], labels: Sequence[set[str]]) -> set[str]:
    """The chosen groups, and one more for each label that they lack. A label is the groups that have it.

    No group is added that is the last of some label's in training.
    """
    chosen = set(chosen)

    def can_be_spared(group: str) -> bool:
        return all(groups - chosen != {group} for groups in labels)

    for groups in labels:
        if groups.isdisjoint(chosen):
            spare = next(filter(can_be_spared, _shuffled(groups, "validation")), None)
            if spare is not None:
                chosen.add(spare)
    return chosen


def _for_validation(groups: Iterable[str]) -> set[str]:
    """The share of these groups that is held out for validation."""
    order = _shuffled(groups, "validation")
    count = round(VALIDATION_SHARE * len(order))
    return set(order[:count])


def _stated_split(entry: Entry, fold: int | None) -> Split:
    """The split that the data set itself gives an entry, when `fold` is the one to test on."""
    if fold is not None and entry.fold == fold:
        return Split.TEST
    return entry.split or Split.TRAINING


def _shuffled(groups: Iterable[str], salt: str) -> list[str]:
    """The distinct groups, in an arbitrary order that depends only on their names and the salt."""
    return sorted(set(groups), key=lambda group: hashlib.sha256(f"{salt} {group}".encode()).digest())
