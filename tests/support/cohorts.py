"""Cohorts for tests: the command in this process, and outcomes with chosen grades."""

import csv
import io

from typer.testing import CliRunner

from endorank.cli import app
from endorank.cohort.outcome import Outcome, without_frames
from endorank.cohort.visit import Visit
from endorank.ranker.calibration import Calibration
from endorank.studies.curve import build_curve
from endorank.studies.messages import FrameResult
from support.pictures import picture

MAYO = Calibration(levels=(0, 1, 2, 3), cuts=(0.5, 1.5, 2.5), slope=4)


def command(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


def stills(folder, seed, severity):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "1.jpg").write_bytes(picture(seed, severity))


def outcome(patient_id, score, calibration=MAYO, model_id="model", **fields):
    """An examination of one still with this score, or with None, of one that is not assessable."""
    row = FrameResult(index=0, score=score, uncertainty=0.1, assessable=score is not None)
    curve = without_frames(build_curve(model_id, [row], calibration))
    return Outcome(Visit(patient_id, path="path", **fields), model_id, curve=curve)
