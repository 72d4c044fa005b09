"""What a model's card records of the data set that it was fitted to."""

from collections import Counter

from endorank.datasets.dataset import Dataset
from endorank.datasets.entry import Split
from endorank.datasets.splits import is_named
from endorank.ranker.provenance import DataRecord, FrameCounts


def data_record(dataset: Dataset) -> DataRecord:
    """The data set's public sources and its counts."""
    frames = [sample for split in Split for sample in dataset.samples[split] + dataset.unusable[split]]
    return DataRecord(
        public_sets=dataset.public_sets,
        splits={split: _counts(dataset, split) for split in Split},
        without_patient=sum(not is_named(sample.group) for sample in frames),
    )


def _counts(dataset: Dataset, split: Split) -> FrameCounts:
    grades = sorted(grade for _, grade in dataset.graded(split))
    reasons = sorted(str(sample.unusable) for sample in dataset.unusable[split])
    return FrameCounts(
        by_grade=Counter(map(str, grades)),
        ungraded=len(dataset.samples[split]) - len(grades),
        by_reason=Counter(reasons),
    )
