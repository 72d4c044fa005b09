"""A model's card for people: Markdown that is made from `model.json` and nothing else."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from natsort import natsorted

from endorank.ranker.card import UNFAMILIAR, Card
from endorank.ranker.grades import level_names, missing_levels_warning
from endorank.ranker.provenance import DataRecord, GateFigures, Provenance, Withheld

# The second is for a folder whose owner has a README of their own.
README_FILES = ("README.md", "model-card.md")

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$#]")


def readme(card: Card, model_id: str) -> bytes:
    """The file's content. Its last line is a seal, which shows that nobody has edited it."""
    provenance = Provenance.read(card.provenance)
    blocks = [
        f"# endorank model {model_id}",
        *_introduction(card),
        "## Data",
        *_data(provenance),
        "## Levels",
        *_levels(card),
        *_recalibration(provenance),
        "## Figures",
        *_figures(provenance),
        "## Limits",
        _bullets(_limits(card, provenance)),
    ]
    return _sealed("".join(f"{block}\n\n" for block in blocks).encode())


def readme_file(folder: Path) -> Path | None:
    """Where the text can be written without replacing anything that a person wrote or edited."""
    files = (folder / name for name in README_FILES)
    return next(filter(_is_replaceable, files), None)


def _is_replaceable(file: Path) -> bool:
    try:
        content = file.read_bytes()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    body, _, _ = content.rpartition(b"<!--")
    return content == _sealed(body)


def _sealed(body: bytes) -> bytes:
    digest = hashlib.sha256(body).hexdigest()[:16]
    return body + f"<!-- Made from model.json, and replaced with it unless edited: {digest} -->\n".encode()


# Sections


def _introduction(card: Card) -> Iterator[str]:
    network = card.network
    subject = "plain images" if card.preprocessing.plain_images else "frames of a colonoscopy"
    yield f"It scores {subject} by severity. Its scores cannot be compared with another model's."
    depth = "" if network.is_any_timm else f" of depth {network.depth}"
    yield f"The network is `{network.timm_name}`{depth}, at {network.side} pixels a side."
    yield "```sh\nendorank score PATH --model THIS_FOLDER\n```"


def _data(provenance: Provenance) -> Iterator[str]:
    if provenance.pairs is not None:
        start = provenance.start_model_id
        weights = f"model {_literal(start)}" if start else "pretrained weights"
        yield f"It learnt from {provenance.pairs:,} comparisons of two frames, starting from {weights}."
    if provenance.data:
        yield _frame_counts(provenance.data)
    else:
        yield "Its frames are not recorded here. Ask whoever trained it where they came from, and on what terms."
    if provenance.public_sets:
        yield "These public sets were recognised among all that it learnt from. Credit them, and any other source."
        rows = ([one.name, one.credit, one.terms] for one in provenance.public_sets)
        yield _table(["Set", "Credit", "Terms"], rows)


def _frame_counts(data: DataRecord) -> str:
    splits = data.splits.values()
    rows: list[list[object]] = []
    for grade in _in_order(counts.by_grade for counts in splits):
        rows.append([f"grade {grade}", *(counts.by_grade.get(grade, 0) for counts in splits)])
    if any(counts.ungraded for counts in splits):
        rows.append(["no grade", *(counts.ungraded for counts in splits)])
    for reason in _in_order(counts.by_reason for counts in splits):
        rows.append([f"unusable: {reason}", *(counts.by_reason.get(reason, 0) for counts in splits)])
    return _table(["Frames", *data.splits], rows)


def _levels(card: Card) -> Iterator[str]:
    if card.calibration is None:
        yield "It is not calibrated, so it gives scores and no grades."
    else:
        names = level_names(card.calibration.levels, card.preprocessing.plain_images)
        yield _table(["Grade", "Scores above"], zip(names, [None, *card.calibration.cuts], strict=False))
    if card.gate:
        reasons = ", ".join(_literal(reason) for reason in dict.fromkeys([*card.gate.reasons, UNFAMILIAR]))
        yield f"Its gate keeps a frame out of a study's result for these reasons: {reasons}."


def _recalibration(provenance: Provenance) -> Iterator[str]:
    record = provenance.recalibration
    if record is None:
        return
    yield f"After training, its levels were fitted to {record.grades_used:,} graded {_literal(record.unit)}."
    if record.raised_limit:
        yield f"Its limit for `{UNFAMILIAR}` was raised to suit them, so it withholds less from any source."
    if record.before and record.after:
        fits = {"before": record.before, "after": record.after}
        rows = ([when, fit.kappa, fit.calibration_error, fit.withheld] for when, fit in fits.items())
        yield _table(["Patients held out of that fit", "Kappa", "Calibration error", "Withheld"], rows)


def _figures(provenance: Provenance) -> Iterator[str]:
    if provenance.metrics:
        header = ["Split", "Frames", "Overall", "Neighbouring", "Spearman", "Kappa", "Calibration error"]
        rows = (
            [split, m.frames, m.overall, m.neighbouring, m.spearman, m.kappa, m.calibration_error]
            for split, m in provenance.metrics.items()
        )
        yield _table(header, rows)
        yield (
            "*Overall* is the share of pairs of frames that it puts in the right order, averaged over all pairs "
            "of grades; *neighbouring* is the same for adjacent grades. Chance is 0.5. Kappa has quadratic weights."
        )
    else:
        yield "No accuracy is recorded here."
    if provenance.gate_metrics:
        yield "The gate should withhold unusable frames, and no graded ones."
        yield _gate_shares(provenance.gate_metrics)


def _gate_shares(by_split: Mapping[str, GateFigures]) -> str:
    splits = by_split.values()
    rows = []
    for reason in _in_order(figures.by_reason for figures in splits):
        rows.append([f"unusable: {reason}", *(_share(figures.by_reason.get(reason)) for figures in splits)])
    for grade in _in_order(figures.by_grade for figures in splits):
        rows.append([f"grade {grade}, wrongly", *(_share(figures.by_grade.get(grade)) for figures in splits)])
    return _table(["Withheld", *by_split], rows)


def _share(count: Withheld | None) -> str:
    return f"{count.share:.1%} of {count.frames:,}" if count else ""


def _limits(card: Card, provenance: Provenance) -> Iterator[str]:
    yield "**For research only.** It is not a medical device, and must not decide a patient's care."
    yield "It may read another hospital's or another device's pictures differently. Test it on yours first."
    if provenance.data:
        yield from _limits_of_data(provenance.data)
    levels = card.calibration.levels if card.calibration else ()
    if warning := missing_levels_warning(levels, card.preprocessing.plain_images):
        yield f"**Its scale is incomplete.** {warning}"
    if "test" not in provenance.metrics:
        yield "**No test is recorded.** Figures for validation frames are optimistic: they calibrate it."
    if card.gate is None and not card.preprocessing.plain_images:
        yield "**It has no gate.** It mostly takes dye, poor preparation and other organs as fit to judge."


def _limits_of_data(data: DataRecord) -> Iterator[str]:
    has_grade_0 = any("0" in counts.by_grade for counts in data.splits.values())
    for public in data.public_sets:
        if public.normal_as_grade_0 and has_grade_0:
            yield (
                f"**Grade 0 is a stand-in** where it comes from {_literal(public.name)}: "
                "normal findings, not colitis in remission that a doctor has graded."
            )
    if data.without_patient:
        yield (
            f"**{data.without_patient:,} frames have no patient id.** "
            "One patient's may be in two splits, which makes the figures optimistic."
        )


# Markdown


def _in_order(tables: Iterable[Mapping[str, object]]) -> list[str]:
    """The names that any of these has, with 2 before 10."""
    return natsorted({name for table in tables for name in table})


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(_cell, line)) + " |" for line in lines)


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    return _literal(str(value))


def _literal(text: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    line = "".join(char if char.isprintable() else " " for char in text)
    return _MARKUP.sub(r"\\\g<0>", line)
