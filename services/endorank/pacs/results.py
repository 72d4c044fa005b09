"""A revision as two DICOM objects: a picture for doctors, and a TID 1500 report for software."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import highdicom as hd
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pydicom import Dataset, uid
from pydicom.sr.coding import Code

from endorank import __version__
from endorank.frames.decoding import Pixels
from endorank.media.anatomy import SEGMENT_CODES
from endorank.media.header import MANUFACTURER
from endorank.pacs.addressing import stand_in
from endorank.pacs.records import Revision
from endorank.studies.messages import Curve, FrameResult, Summary
from endorank.studies.picture import curve_png
from endorank.studies.wording import NOTICE, headline, left_out_line, mark_in_words, where

SCHEME = "99ENDORANK"  # private, for lack of standard codes for these numbers
_SERIES_NUMBER = 9000  # after the series of any endoscope
_DEVICE_UID = "2.25.207360813478261354196412750939862214731"
_CAPTION_HEIGHT = 56  # pixels, for two lines
_COLON = Code("71854001", "SCT", "Colon")
_COLONOSCOPY = Code("73761001", "SCT", "Colonoscopy")
_NO_UNIT = Code("1", "UCUM", "no units")
_PERCENT = Code("%", "UCUM", "percent")
_SECONDS = Code("s", "UCUM", "seconds")
_PER_SECOND = Code("/s", "UCUM", "per second")
_SINGLE_FRAME = {
    uid.VLEndoscopicImageStorage,
    uid.VLPhotographicImageStorage,
    uid.SecondaryCaptureImageStorage,
}

warnings.filterwarnings("ignore", module="highdicom")  # they quote names that lack a caret


_Text = tuple[str, str, str | None]  # a code of our own, its meaning, and a text that is left out if empty


class _Number(NamedTuple):
    """A measurement, under a code of our own. One with no value is left out of the report."""

    code: str
    meaning: str
    value: float | None
    unit: Code = _NO_UNIT


def result_picture(
    revision: Revision, curve: Curve, pixels_of: Callable[[FrameResult], Pixels], link: str
) -> Dataset:
    """The curve and its worst frames as a Secondary Capture image."""
    origins = revision.origins()
    series = {index: origins[index].header.place_in_series for index in curve.summary.worst_frames}
    chart = curve_png(curve, pixels_of, f"Colitis severity, revision {revision.number}", series)
    picture = hd.sc.SCImage(
        _with_caption(chart, f"{link}\n{_method(revision)}"),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "F"),  # highdicom demands one; it is cleared below
        study_instance_uid=revision.instances[0].header.study_uid,
        series_instance_uid=revision.picture_series_uid,
        sop_instance_uid=revision.picture_uid,
        series_number=_SERIES_NUMBER + 2 * revision.number,  # each revision has two series
        **_made_by(revision),
    )
    picture.PatientOrientation = []
    picture.BodyPartExamined = "COLON"
    picture.ConversionType = "SYN"  # a synthetic image
    picture.BurnedInAnnotation = "NO"
    picture.ImageComments = NOTICE
    return _addressed(picture, revision)


def result_report(revision: Revision, curve: Curve, link: str, replaces: Revision | None) -> Dataset:
    """The curve's summary and its worst frames as a structured report, which refers to their images."""
    device = hd.sr.DeviceObserverIdentifyingAttributes(uid=_DEVICE_UID, name=MANUFACTURER)
    observer = hd.sr.ObserverContext(hd.sr.CodedConcept("121007", "DCM", "Device"), device)
    content = hd.sr.MeasurementReport(
        observation_context=hd.sr.ObservationContext(observer_device_context=observer),
        procedure_reported=_COLONOSCOPY,
        imaging_measurements=[
            _whole_study(revision, curve, link),
            *_worst_frames(revision, curve),
            *_segments(revision, curve),
        ],
    )
    sources = [instance.header for instance in revision.instances if instance.frames]
    report = hd.sr.ComprehensiveSR(
        evidence=[stand_in(one.study_uid, one.series_uid, one.sop_class, one.uid) for one in sources],
        content=content[0],
        series_instance_uid=revision.report_series_uid,
        sop_instance_uid=revision.report_uid,
        series_number=_SERIES_NUMBER + 2 * revision.number - 1,  # just before the picture's
        is_complete=True,
        previous_versions=[_earlier_report(revision, replaces)] if replaces else None,
        **_made_by(revision),
    )
    scheme = Dataset()
    scheme.CodingSchemeDesignator = SCHEME
    scheme.CodingSchemeName = "endorank severity measurements"
    report.CodingSchemeIdentificationSequence = [scheme]
    return _addressed(report, revision)


def _with_caption(png: bytes, caption: str) -> Pixels:
    chart = Image.open(io.BytesIO(png))
    page = Image.new("RGB", (chart.width, chart.height + _CAPTION_HEIGHT), "white")
    page.paste(chart)
    top_middle = page.width / 2, chart.height + 6
    font = ImageFont.load_default(size=15)
    ImageDraw.Draw(page).text(top_middle, caption, "black", font, anchor="ma", align="center")
    return np.asarray(page)


def _whole_study(revision: Revision, curve: Curve, link: str) -> hd.sr.MeasurementsAndQualitativeEvaluations:
    """The measurement group for the curve's summary."""
    summary = curve.summary
    numbers = [
        *_result_numbers(summary),
        _Number("WITHHELD", "Pictures that are not endoscopy", _withheld(revision)),
        _Number("OTHERORGAN", "Images not known to be of the colon", _of_other_organs(revision)),
    ]
    if _has_video(revision):
        numbers.append(_Number("FPS", "Video sampling rate", revision.fps, _PER_SECOND))
    texts = [
        *_result_texts(summary),
        ("SCALE", "Scale of the grades", curve.scale),
        ("MARKS", "Marks on the study", "; ".join(map(mark_in_words, curve.marks))),
        ("NOTICE", "Intended use", NOTICE),
        ("METHOD", "Reading of the images", _method(revision)),
        ("LINK", "Study page", link),
    ]
    return _group(revision, "Whole study", [*numbers, *_by_grade(curve)], texts)


def _segments(revision: Revision, curve: Curve) -> list[hd.sr.MeasurementsAndQualitativeEvaluations]:
    """A measurement group for each segment, with the segment as its finding site."""
    groups = []
    for part in curve.segments:
        if part.segment:
            site = Code(SEGMENT_CODES[part.segment], "SCT", part.segment.capitalize())
            # Under codes of their own, so that no reader takes a segment's result for the study's.
            numbers = [
                _Number(f"SEG{code}", f"{meaning}, in segment", value, unit)
                for code, meaning, value, unit in _result_numbers(part)
            ]
            texts = [
                (f"SEG{code}", f"{meaning}, in segment", text) for code, meaning, text in _result_texts(part)
            ]
            groups.append(_group(revision, f"Segment {part.segment}", numbers, texts, site=site))
    return groups


def _result_numbers(summary: Summary) -> list[_Number]:
    return [
        _Number("WORST", "Worst severity score", summary.worst_score),
        _Number("GRADE", "Estimated worst grade", summary.worst_grade),
        _Number("IMPROVED", "Probability that the worst grade is 1 or lower", summary.improved_probability),
        _Number("BURDEN", "Mean expected grade", summary.burden),
        _Number("FRAMES", "Frames read", summary.frames_received),
        _Number("ASSESSABLE", "Assessable frames", summary.percent_assessable, _PERCENT),
    ]


def _result_texts(summary: Summary) -> list[_Text]:
    return [
        ("RESULT", "Result", headline(summary)),
        ("EVALUABLE", "Evaluable", "yes" if summary.evaluable else "no"),
        ("NOGRADE", "Reason for giving no grade", summary.no_grade),
        ("GRADENAME", "Estimated worst grade in words", summary.worst_grade_name),
        ("CAUTION", "Cautions", " ".join(summary.cautions)),
        ("LEFTOUT", "Frames that are not assessable", left_out_line(summary.left_out)),
    ]


def _by_grade(curve: Curve) -> Iterator[_Number]:
    """Each grade's probability of being the worst, and its share of the frames."""
    if curve.summary.worst_grade is None:
        return
    for at, (level, name) in enumerate(zip(curve.grade_levels, curve.grade_names, strict=True)):
        probability = curve.summary.worst_grade_probabilities[at]
        percent = 100 * curve.summary.grade_shares[at]
        yield _Number(f"PGRADE{level}", f"Probability that the worst grade is {name}", probability)
        yield _Number(f"SHARE{level}", f"Assessable frames of grade {name}", percent, _PERCENT)


def _worst_frames(revision: Revision, curve: Curve) -> list[hd.sr.MeasurementsAndQualitativeEvaluations]:
    """A measurement group for each of the worst frames, which points at the image that it came from."""
    origins = revision.origins()
    groups = []
    for rank, peak in enumerate(curve.summary.peaks, start=1):
        frame = curve.frames[peak.index]
        header, frame_number = origins[peak.index]
        frame_numbers = None if header.sop_class in _SINGLE_FRAME else [frame_number]
        source = hd.sr.SourceImageForMeasurementGroup(header.sop_class, header.uid, frame_numbers)
        numbers = [
            _Number("SCORE", "Severity score", frame.score),
            _Number("UNCERTAINTY", "Uncertainty of the score", frame.uncertainty),
            _Number("PEAK", "Score that ranked the frame", peak.score),
            _Number("TIME", "Time in the study's video", peak.seconds, _SECONDS),
        ]
        texts = [
            ("WHERE", "Place in the study", where(peak)),
            ("SERIES", "Place in its series", header.place_in_series),
        ]
        groups.append(_group(revision, f"Worst frame {rank}", numbers, texts, source))
    return groups


def _group(
    revision: Revision,
    name: str,
    numbers: Sequence[_Number],
    texts: Sequence[_Text],
    *sources: hd.sr.SourceImageForMeasurementGroup,
    site: Code = _COLON,
) -> hd.sr.MeasurementsAndQualitativeEvaluations:
    model = hd.sr.AlgorithmIdentification(name=MANUFACTURER, version=revision.model_id)
    tracking_uid = uid.generate_uid(entropy_srcs=[revision.report_uid, name])  # the same at a second sending
    group = hd.sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=hd.sr.TrackingIdentifier(tracking_uid, name),
        finding_sites=[hd.sr.FindingSite(site)],
        measurements=[
            hd.sr.Measurement(Code(code, SCHEME, meaning), round(value, 4), unit, algorithm_id=model)
            for code, meaning, value, unit in numbers
            if value is not None
        ],
        source_images=sources or None,
    )
    for code, meaning, text in texts:
        if text:
            item = hd.sr.TextContentItem(Code(code, SCHEME, meaning), str(text), "CONTAINS")
            group[0].ContentSequence.append(item)
    return group


def _earlier_report(revision: Revision, earlier: Revision) -> Dataset:
    study_uid = revision.instances[0].header.study_uid  # the earlier one's instances may have been forgotten
    return stand_in(study_uid, earlier.report_series_uid, uid.ComprehensiveSRStorage, earlier.report_uid)


def _has_video(revision: Revision) -> bool:
    return any(frame.seconds is not None for one in revision.instances for frame in one.frames)


def _withheld(revision: Revision) -> int:
    return sum(one.withheld for one in revision.instances)


def _of_other_organs(revision: Revision) -> int:
    return sum(one.header.skipped is not None for one in revision.instances)


def _method(revision: Revision) -> str:
    """How the study was read, in a few sentences."""
    sentences = [f"Ordered by {revision.ordered_by}."]
    if _has_video(revision):
        sentences.append(f"Video sampled at {revision.fps:g} frames a second.")
    if withheld := _withheld(revision):
        sentences.append(f"Left out as not endoscopy: {withheld}.")
    if others := _of_other_organs(revision):
        sentences.append(f"Left out as not known to be of the colon: {others}.")
    return " ".join(sentences)


def _made_by(revision: Revision) -> dict[str, Any]:
    return {
        "instance_number": 1,
        "manufacturer": MANUFACTURER,
        "software_versions": (__version__, f"model {revision.model_id}"),
        "series_description": f"RESEARCH USE ONLY: colitis severity, revision {revision.number}",
        "specific_character_set": "ISO_IR 192",
    }


def _addressed(result: Dataset, revision: Revision) -> Dataset:
    """Give a result its patient's tags, and its revision's time, so that each sending is the same object."""
    result.update(Dataset.from_json(revision.patient_tags))
    day = f"{revision.created_at:%Y%m%d}"
    time = f"{revision.created_at:%H%M%S}"
    result.ContentDate = result.InstanceCreationDate = day
    result.ContentTime = result.InstanceCreationTime = time
    if "DateOfSecondaryCapture" in result:
        result.DateOfSecondaryCapture = day
        result.TimeOfSecondaryCapture = time
    return result
