"""endorank score MANIFEST. This module is imported only when it is needed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from endorank.cli.console import fail, note, progress_bar, say, table
from endorank.cli.curves import write_curve
from endorank.cli.reading import note_skipped, shown_progress
from endorank.cohort.manifest import read_manifest
from endorank.cohort.marks import with_marks_from
from endorank.cohort.outcome import Outcome
from endorank.cohort.paths import ExaminationPaths
from endorank.cohort.report import REPORT_FILE, TABLE_FILES, Report, delete_report, in_percent
from endorank.cohort.run import CohortRun
from endorank.cohort.scorers import Scorer
from endorank.cohort.visit import Visit
from endorank.errors import InvalidInput
from endorank.ingest.scoring import Progress, Result
from endorank.media.examinations import Examination
from endorank.studies.wording import headline


def score_cohort(
    manifest: Path, marks: Path | None, open_scorer: Callable[[], Scorer], out: Path, as_json: bool
) -> bool:
    """Score a manifest's examinations, and write the results. Returns whether every file could be read."""
    for sheet in filter(None, [manifest, marks]):
        if sheet.resolve() in [(out / name).resolve() for name in TABLE_FILES]:
            fail(f"the results would replace {sheet}; choose another --out")
    visits = read_manifest(manifest)
    if marks:
        visits = with_marks_from(marks, visits)
    paths = ExaminationPaths(manifest, visits)
    _check_paths(visits, paths)
    out.mkdir(parents=True, exist_ok=True)
    scorer = open_scorer()

    delete_report(out)  # or after a break, an earlier run's tables would stand beside this one's curves
    outcomes = _score_all(visits, scorer, paths, out)
    report = Report(manifest.name, outcomes, scorer.reader.fps)
    report.write(out)
    if as_json:
        print(report.table.json())
    else:
        _say_result(report)
    note(f"Wrote {', '.join(TABLE_FILES)}, {REPORT_FILE}, its figures and the curves to {out}")
    return all(outcome.was_read_whole for outcome in outcomes)


def _check_paths(visits: list[Visit], paths: ExaminationPaths) -> None:
    """Name each path that cannot be used now, and not hours later. Stop if they all do."""
    cells = [visit.path for visit in visits if visit.path]
    problems = []
    for cell in cells:
        try:
            paths.find(cell)
        except InvalidInput as error:
            problems.append(error)
    if len(problems) == len(cells):
        fail(f"the manifest names nothing to score: {problems[0] if problems else 'no row has a path'}")
    for problem in problems:
        note(f"warning: {problem}")


def _score_all(visits: list[Visit], scorer: Scorer, paths: ExaminationPaths, out: Path) -> list[Outcome]:
    """Run the cohort under a bar for its examinations and one for frames, and note each outcome as it comes."""
    bar = progress_bar()
    examinations = bar.add_task("Examinations", total=len(visits))

    @contextmanager
    def following(examination: Examination) -> Iterator[Progress]:
        frames = bar.add_task("Frames", total=examination.expected_count(scorer.reader.fps))
        try:
            yield shown_progress(partial(bar.advance, frames))
        finally:
            bar.remove_task(frames)

    outcomes = []
    with bar:
        run = CohortRun(scorer, paths, out, note_skipped, following, _write_curve)
        for number, outcome in enumerate(run.outcomes(visits), start=1):
            note(f"{number}/{len(visits)} {outcome.visit.name}: {_in_a_line(outcome)}")
            bar.advance(examinations)
            outcomes.append(outcome)
    return outcomes


def _write_curve(result: Result, progress: Progress, folder: Path, study_id: str) -> None:
    write_curve(result, progress.sources, folder, study_id, study_id=study_id)


def _in_a_line(outcome: Outcome) -> str:
    if outcome.curve is None:
        return f"error: {outcome.error}" if outcome.error else "Missed, since it has no path"
    line = headline(outcome.curve.summary)
    return f"{line}, as before" if outcome.is_reused else line


def _say_result(report: Report) -> None:
    if report.has_responses:
        rows = [
            [
                arm.name,
                arm.responders.total,
                arm.not_evaluable,
                arm.responders.some,
                in_percent(arm.responders.estimate()),
            ]
            for arm in report.arms
        ]
        table(["arm", "patients", "not evaluable", "responders", "share (95% interval)"], rows)
    else:
        say("Responders cannot be counted, since the model gives no Mayo grades.")
    for caution in report.cautions:
        say(caution)
