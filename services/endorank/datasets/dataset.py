"""A data set, cleaned into the frame store and split."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from endorank.batches import in_threads
from endorank.datasets.entry import Entry, Split
from endorank.datasets.listing import list_together, public_sets_in
from endorank.datasets.splits import assign_splits, group_of, split_problems
from endorank.errors import InvalidInput
from endorank.frames.likeness import fingerprint
from endorank.frames.quality import Flaw
from endorank.frames.stills import clean_file
from endorank.ranker.grades import Grade
from endorank.ranker.provenance import PublicSet
from endorank.settings import Settings
from endorank.store.frames import FrameStore
from endorank.store.objects import open_objects
from endorank.tables import refuse


@dataclass(frozen=True)
class Sample:
    """A stored frame of a data set. Those of one `group`, such as a patient, stay in one split."""

    key: str
    grade: Grade | None
    group: str
    fingerprint: bytes
    unusable: str | None = None  # why it should not be scored; it then has no grade


@dataclass(frozen=True)
class Dataset:
    """A data set's cleaned frames, by split."""

    samples: dict[Split, list[Sample]]  # the usable frames: only these are paired and calibrated on
    unusable: dict[Split, list[Sample]]  # those that have a reason, for the gate
    keys: dict[Path, str]
    plain: bool
    left_out: Counter[str]  # rows, by reason
    public_sets: list[PublicSet]

    @cached_property
    def digest(self) -> str:
        rows = [
            (str(split), s.key, str(s.grade), s.group) for split, some in self.samples.items() for s in some
        ]
        rows += [
            (str(split), s.key, f"unusable: {s.unusable}", s.group)
            for split, some in self.unusable.items()
            for s in some
        ]
        return hashlib.sha256(repr((rows, self.plain)).encode()).hexdigest()

    def pair_count(self, percent: float) -> int:
        """The number of pairs at `percent` pairs per 100 frames outside the test rows."""
        frames = len(self.samples[Split.TRAINING]) + len(self.samples[Split.VALIDATION])
        return max(round(percent * frames / 100), 1)

    def held_out_at_most(self, count: int) -> "Dataset":
        def thinned(by_split: dict[Split, list[Sample]]) -> dict[Split, list[Sample]]:
            return {
                split: rows if split is Split.TRAINING else rows[:count] for split, rows in by_split.items()
            }

        return replace(self, samples=thinned(self.samples), unusable=thinned(self.unusable))

    def graded(self, split: Split) -> list[tuple[Sample, Grade]]:
        return [(sample, sample.grade) for sample in self.samples[split] if sample.grade is not None]


class _Stored(NamedTuple):
    """An entry's frame, once it is cleaned."""

    key: str
    flaw: Flaw | None
    fingerprint: bytes


def load_dataset(
    data: Path | Sequence[Path],
    settings: Settings,
    *,
    fold: int | None = None,
    plain: bool = False,
    track: Callable[[list[Entry]], Iterable[Entry]] = iter,
) -> Dataset:
    """Clean the images of one DATA or several into the frame store of the settings, and split them.

    The entries are taken through `track`, which can show the progress.
    """
    sources = [data] if isinstance(data, Path) else data
    entries = list_together(sources)
    frames = FrameStore(open_objects(settings))
    problems = []

    def store(entry: Entry) -> _Stored | None:
        try:
            frame = clean_file(entry.path, plain=plain, masks=settings.masks)
        except InvalidInput as error:
            problems.append(f"{entry.path}: {error}")
            return None
        if frame.is_endoscopy:
            frames.put(frame)
        return _Stored(frame.key, frame.flaw, fingerprint(frame.pixels))

    stored = list(filter(None, in_threads(store, track(entries))))
    refuse(
        sources[0] if len(sources) == 1 else Path("DATA"), sorted(problems) + split_problems(entries, fold)
    )
    splits = assign_splits(entries, [frame.key for frame in stored], fold)
    samples, left_out = _samples(list(zip(entries, stored, splits, strict=True)))
    keys = {entry.path: frame.key for entry, frame in zip(entries, stored, strict=True)}
    return Dataset(
        samples={split: [one for one in samples[split] if not one.unusable] for split in Split},
        unusable={split: [one for one in samples[split] if one.unusable] for split in Split},
        keys=keys,
        plain=plain,
        left_out=left_out,
        public_sets=public_sets_in(entries),
    )


def _samples(rows: list[tuple[Entry, _Stored, Split]]) -> tuple[dict[Split, list[Sample]], Counter[str]]:
    """Each split's samples, and how many rows were left out for each reason. Test rows are never thinned."""
    grades: dict[str, set[Grade]] = defaultdict(set)
    reasons: dict[str, str] = {}
    for entry, frame, _ in rows:
        if entry.unusable:
            reasons.setdefault(frame.key, entry.unusable)
        if entry.grade is not None:
            grades[frame.key].add(entry.grade)

    samples: dict[Split, list[Sample]] = {split: [] for split in Split}
    left_out: Counter[str] = Counter()
    seen = set()
    # Held-out rows go first, so that it is the training copy of a frame that gives way.
    held_out_first = [Split.TEST, Split.VALIDATION, Split.TRAINING]
    for entry, frame, split in sorted(rows, key=lambda row: (held_out_first.index(row[2]), row[1].key)):
        is_test = split is Split.TEST
        reason = entry.unusable if is_test else reasons.get(frame.key)
        group = group_of(entry, frame.key)
        if not is_test and frame.key in seen:
            left_out["the same frame as another row"] += 1
        elif frame.flaw is Flaw.NOT_ENDOSCOPY or (frame.flaw and not is_test and not reason):
            left_out["not assessable"] += 1
        elif reason:
            samples[split].append(Sample(frame.key, None, group, frame.fingerprint, reason))
            seen.add(frame.key)
        elif not is_test and len(grades[frame.key]) > 1:
            left_out["the same frame with different grades"] += 1
        else:
            grade = entry.grade if is_test else next(iter(grades[frame.key]), None)
            samples[split].append(Sample(frame.key, grade, group, frame.fingerprint))
            seen.add(frame.key)
    return samples, left_out
