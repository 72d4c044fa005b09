"""A cohort's results as files: its two tables, its report as one HTML file, and the report's figures."""

import base64
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import jinja2

from endorank import __version__
from endorank.cohort import figures, statistics
from endorank.cohort.agreement import Agreement, agreement_of
from endorank.cohort.arms import Arm, arms_of
from endorank.cohort.cautions import cautions_of, counted
from endorank.cohort.outcome import Outcome
from endorank.cohort.patients import patients_of, tells_response
from endorank.cohort.statistics import Estimate
from endorank.cohort.table import cohort_table, patients_csv
from endorank.ranker.grades import IMPROVED_GRADE
from endorank.studies.wording import NOTICE, mark_in_words, short_result, where

TABLE_FILES = ("studies.csv", "patients.csv")
REPORT_FILE = "report.html"
FIGURES_FOLDER = "figures"
_FIGURE_NAMES = ("courses", "responders", "agreement")


class Report:
    """What is said of a cohort, from its outcomes in the manifest's order."""

    def __init__(self, title: str, outcomes: Sequence[Outcome], fps: float) -> None:
        self.title = title
        self.outcomes = outcomes
        self.fps = fps
        self.patients = patients_of(outcomes)
        self.table = cohort_table(outcomes, self.patients)
        self.arms = arms_of(self.patients)
        self.has_responses = tells_response(self.patients)
        self.any_curve = next((outcome.curve for outcome in outcomes if outcome.curve), None)  # for its scale
        self.has_grades = any(outcome.worst_grade is not None for outcome in outcomes)
        self.cautions = list(cautions_of(self.patients))
        self.agreement: Agreement | None = agreement_of(outcomes, is_mayo=self.has_responses)

    @property
    def comparisons(self) -> list[tuple[Arm, Arm]]:
        """Each arm with the control."""
        control, *others = self.arms
        return [(arm, control) for arm in others if arm.is_named]

    def write(self, out: Path) -> None:
        out.mkdir(parents=True, exist_ok=True)
        delete_report(out)  # these results may allow fewer figures
        for name, text in zip(TABLE_FILES, [self.table.csv(), patients_csv(self.patients)], strict=True):
            (out / name).write_text(text, "utf-8-sig", errors="backslashreplace", newline="")
        svgs = self._write_figures(out / FIGURES_FOLDER)
        (out / REPORT_FILE).write_text(self._html(svgs), "utf-8", errors="backslashreplace")

    def _write_figures(self, folder: Path) -> dict[str, bytes]:
        """Write the figures that these results allow. Returns each as SVG."""
        folder.mkdir(exist_ok=True)
        with figures.style():
            drawn = {}
            if self.any_curve:
                drawn["courses"] = figures.courses(self.arms, self.any_curve, self.has_responses)
            if self.has_responses:
                drawn["responders"] = figures.responders(self.arms)
            if self.agreement and self.agreement.counts:
                drawn["agreement"] = figures.agreement(self.agreement)
            for name, figure in drawn.items():
                for suffix in figures.FORMATS:
                    (folder / f"{name}.{suffix}").write_bytes(figures.encoded(figure, suffix))
        return {name: (folder / f"{name}.svg").read_bytes() for name in drawn}

    def _html(self, svgs: dict[str, bytes]) -> str:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            finalize=lambda value: "" if value is None else value,
        )
        templates.filters |= {"percent": in_percent, "number": _in_words, "counted": counted, "p": _p_value}
        templates.filters |= {"mark": mark_in_words, "result": short_result, "where": where}
        return templates.get_template(REPORT_FILE).render(
            report=self,
            figures={name: base64.b64encode(svg).decode() for name, svg in svgs.items()},
            not_evaluable=Counter(one.no_grade for one in self.outcomes if one.result is None),
            statistics=statistics,
            improved_grade=IMPROVED_GRADE,
            notice=NOTICE,
            release=__version__,
        )


def delete_report(out: Path) -> None:
    """Delete the tables, the report and the figures that an earlier run wrote."""
    for name in (*TABLE_FILES, REPORT_FILE):
        (out / name).unlink(missing_ok=True)
    for name in _FIGURE_NAMES:
        for suffix in figures.FORMATS:
            (out / FIGURES_FOLDER / f"{name}.{suffix}").unlink(missing_ok=True)


def in_percent(estimate: Estimate, unit: str = "%") -> str:
    """A proportion with its interval: "50.0% (18.8 to 81.2)"."""
    scaled = Estimate(*(100 * part for part in estimate if part is not None))
    return _in_words(scaled, 1, unit)


def _in_words(estimate: Estimate, digits: int = 2, unit: str = "") -> str:
    value = f"{estimate.value:z.{digits}f}{unit}"
    if estimate.low is None:
        return f"{value} (no interval)"
    return f"{value} ({estimate.low:z.{digits}f} to {estimate.high:z.{digits}f})"


def _p_value(p: float) -> str:
    if p < 0.001:
        return "<0.001"
    return ">0.999" if p > 0.999 else f"{p:.3f}"
