"""A data set, cleaned into the frame store and split."""

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from endorank.batches import in_threads
from endorank.datasets.listing import Entry, Split, list_entries
from endorank.datasets.splits import assign_splits, group_of, split_problems
from endorank.errors import InvalidInput
from endorank.frames.cleaning import clean
from endorank.frames.files import read_image
from endorank.frames.likeness import fingerprint
from endorank.ranker.grades import Grade
from endorank.settings import Settings
from endorank.store.frames import FrameStore
from endorank.store.objects import open_objects
from endorank.tables import refuse


@dataclass(frozen=True)
class Sample:
    key: str
    grade: Grade | None
    group: str
    fingerprint: bytes


@dataclass(frozen=True)
class Dataset:
    samples: dict[Split, list[Sample]]
    keys: dict[Path, str]
    plain: bool
    left_out: Counter[str]  # rows outside the test split, by reason

    @cached_property
    def digest(self) -> str:
        rows = [
            (str(split), s.key, str(s.grade), s.group) for split, some in self.samples.items() for s in some
        ]
        return hashlib.sha256(repr((rows, self.plain)).encode()).hexdigest()

    def pair_count(self, percent: float) -> int:
        """`percent` counts pairs per 100 frames outside the test rows."""
        frames = len(self.samples[Split.TRAINING]) + len(self.samples[Split.VALIDATION])
        return max(round(percent * frames / 100), 1)

    def held_out_at_most(self, count: int) -> "Dataset":
        kept = {
            split: rows if split is Split.TRAINING else rows[:count] for split, rows in self.samples.items()
        }
        return replace(self, samples=kept)

    def graded(self, split: Split) -> list[tuple[Sample, Grade]]:
        return [(sample, sample.grade) for sample in self.samples[split] if sample.grade is not None]


def load_dataset(data: Path, settings: Settings, *, fold: int | None = None, plain: bool = False) -> Dataset:
    entries, frames, problems = list_entries(data), FrameStore(open_objects(settings)), []

    def store(entry: Entry) -> tuple[str, bool, bytes]:
        try:
            frame = clean(read_image(entry.path), plain=plain, masks=settings.masks)
        except InvalidInput as error:
            problems.append(f"{entry.path}: {error}")
            return "", False, b""
        return frames.put(frame), frame.flaw is None, fingerprint(frame.pixels)

    keys, assessable, fingerprints = zip(*in_threads(store, entries), strict=True)
    refuse(data, sorted(problems) + split_problems(entries, fold))
    splits = assign_splits(entries, keys, fold)

    grades: dict[str, set[Grade | None]] = defaultdict(set)
    for entry, key in zip(entries, keys, strict=True):
        grades[key] |= {entry.grade} - {None}
    samples: dict[Split, list[Sample]] = {split: [] for split in Split}
    left_out: Counter[str] = Counter()
    seen = set()
    # Held-out rows go first, so that it is the training copy of a frame that gives way.
    for row in sorted(range(len(entries)), key=lambda row: (-list(Split).index(splits[row]), keys[row])):
        key, held_for_test = keys[row], splits[row] is Split.TEST
        if not held_for_test and key in seen:
            left_out["the same frame as another row"] += 1
        elif not held_for_test and not assessable[row]:
            left_out["not assessable"] += 1
        elif not held_for_test and len(grades[key]) > 1:
            left_out["the same frame with different grades"] += 1
        else:
            grade = entries[row].grade if held_for_test else next(iter(grades[key]), None)
            samples[splits[row]].append(Sample(key, grade, group_of(entries[row], key), fingerprints[row]))
            seen.add(key)
    return Dataset(
        samples, {entry.path: key for entry, key in zip(entries, keys, strict=True)}, plain, left_out
    )
