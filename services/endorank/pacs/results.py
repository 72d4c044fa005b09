"""A revision as two DICOM objects: a picture for doctors, and a TID 1500 report for software."""

import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import highdicom as hd
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pydicom import Dataset, uid
from pydicom.sr.coding import Code

from endorank import __version__
from endorank.frames.decoding import Pixels
from endorank.media.header import MANUFACTURER
from endorank.pacs.addressing import stand_in
from endorank.pacs.records import Revision
from endorank.studies.export import NOTICE
from endorank.studies.messages import Curve, FrameResult
from endorank.studies.picture import curve_png

SCHEME = "99ENDORANK"  # private, for lack of standard codes for these numbers
_SERIES_NUMBER = 9000  # after the series of any endoscope
_DEVICE_UID = "2.25.207360813478261354196412750939862214731"
_COLON, _COLONOSCOPY = Code("71854001", "SCT", "Colon"), Code("73761001", "SCT", "Colonoscopy")
_NO_UNIT, _PERCENT = Code("1", "UCUM", "no units"), Code("%", "UCUM", "percent")
_PER_SECOND = Code("/s", "UCUM", "per second")
_SINGLE_FRAME = {
    uid.VLEndoscopicImageStorage,
    uid.VLPhotographicImageStorage,
    uid.SecondaryCaptureImageStorage,
}

warnings.filterwarnings("ignore", module="highdicom")  # they quote names that lack a caret


def result_picture(
    revision: Revision, curve: Curve, pixels_of: Callable[[FrameResult], Pixels], link: str
) -> Dataset:
    chart = Image.open(
        io.BytesIO(curve_png(curve, pixels_of, f"Colitis severity, revision {revision.number}"))
    )
    page = Image.new("RGB", (chart.width, chart.height + 56), "white")
    page.paste(chart)
    ImageDraw.Draw(page).text(
        (page.width / 2, chart.height + 6),
        f"{link}\n{_method(revision)}",
        "black",
        ImageFont.load_default(15),
        anchor="ma",
        align="center",
    )
    picture = hd.sc.SCImage(
        np.asarray(page),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "F"),
        study_instance_uid=revision.instances[0].header.study_uid,
        series_instance_uid=revision.picture_series_uid,
        sop_instance_uid=revision.picture_uid,
        series_number=_SERIES_NUMBER + 2 * revision.number,
        **_made_by(revision),
    )
    picture.PatientOrientation, picture.BodyPartExamined, picture.ConversionType = [], "COLON", "SYN"
    picture.BurnedInAnnotation, picture.ImageComments = "NO", NOTICE
    return _addressed(picture, revision)


def result_report(revision: Revision, curve: Curve, link: str, replaces: Revision | None) -> Dataset:
    summary = curve.summary
    numbers = [
        ("WORST", "Worst severity score", summary.worst_score, _NO_UNIT),
        ("GRADE", "Estimated worst grade", summary.worst_grade, _NO_UNIT),
        ("FRAMES", "Frames read", summary.frames_received, _NO_UNIT),
        ("ASSESSABLE", "Assessable frames", summary.percent_assessable, _PERCENT),
        ("WITHHELD", "Pictures that are not endoscopy", _withheld(revision), _NO_UNIT),
        ("OTHERORGAN", "Images not known to be of the colon", _of_other_organs(revision), _NO_UNIT),
        ("FPS", "Video sampling rate", revision.fps if _has_video(revision) else None, _PER_SECOND),
        *(
            (f"SHARE{level}", f"Assessable frames of grade {level}", 100 * share, _PERCENT)
            for level, share in zip(curve.grade_levels, summary.grade_shares, strict=False)
        ),
    ]
    whole = _group(revision, "Whole study", numbers)
    for code, meaning, text in (
        ("NOTICE", "Intended use", NOTICE),
        ("METHOD", "Reading of the images", _method(revision)),
        ("LINK", "Study page", link),
    ):
        whole[0].ContentSequence.append(hd.sr.TextContentItem(Code(code, SCHEME, meaning), text, "CONTAINS"))
    device = hd.sr.DeviceObserverIdentifyingAttributes(uid=_DEVICE_UID, name=MANUFACTURER)
    content = hd.sr.MeasurementReport(
        observation_context=hd.sr.ObservationContext(
            observer_device_context=hd.sr.ObserverContext(
                hd.sr.CodedConcept("121007", "DCM", "Device"), device
            )
        ),
        procedure_reported=_COLONOSCOPY,
        imaging_measurements=[whole, *_worst_frames(revision, curve)],
    )
    sources = [one.header for one in revision.instances if one.frames]
    report = hd.sr.ComprehensiveSR(
        evidence=[stand_in(h.study_uid, h.series_uid, h.sop_class, h.uid) for h in sources],
        content=content[0],
        series_instance_uid=revision.report_series_uid,
        sop_instance_uid=revision.report_uid,
        series_number=_SERIES_NUMBER + 2 * revision.number - 1,
        is_complete=True,
        previous_versions=[_earlier_report(revision, replaces)] if replaces else None,
        **_made_by(revision),
    )
    scheme = Dataset()
    scheme.CodingSchemeDesignator, scheme.CodingSchemeName = SCHEME, "endorank severity measurements"
    report.CodingSchemeIdentificationSequence = [scheme]
    return _addressed(report, revision)


def _worst_frames(revision: Revision, curve: Curve) -> list[hd.sr.MeasurementsAndQualitativeEvaluations]:
    origins = [(one.header, frame.number) for one in revision.instances for frame in one.frames]
    groups = []
    for rank, index in enumerate(curve.summary.worst_frames, start=1):
        frame, (header, number) = curve.frames[index], origins[index]
        source = hd.sr.SourceImageForMeasurementGroup(
            header.sop_class, header.uid, None if header.sop_class in _SINGLE_FRAME else [number]
        )
        numbers = [
            ("SCORE", "Severity score", frame.score, _NO_UNIT),
            ("UNCERTAINTY", "Uncertainty of the score", frame.uncertainty, _NO_UNIT),
        ]
        groups.append(_group(revision, f"Worst frame {rank}", numbers, source))
    return groups


def _group(
    revision: Revision,
    name: str,
    numbers: Sequence[tuple[str, str, float | None, Code]],
    *sources: hd.sr.SourceImageForMeasurementGroup,
) -> hd.sr.MeasurementsAndQualitativeEvaluations:
    model = hd.sr.AlgorithmIdentification(name=MANUFACTURER, version=revision.model_id)
    return hd.sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=hd.sr.TrackingIdentifier(
            uid.generate_uid(entropy_srcs=[revision.report_uid, name]), name
        ),
        finding_sites=[hd.sr.FindingSite(_COLON)],
        measurements=[
            hd.sr.Measurement(Code(code, SCHEME, meaning), round(value, 4), unit, algorithm_id=model)
            for code, meaning, value, unit in numbers
            if value is not None
        ],
        source_images=sources or None,
    )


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
    """Dated by the revision, so that a second sending is the same object."""
    result.update(Dataset.from_json(revision.patient_tags))
    day, time = f"{revision.created_at:%Y%m%d}", f"{revision.created_at:%H%M%S}"
    result.ContentDate = result.InstanceCreationDate = day
    result.ContentTime = result.InstanceCreationTime = time
    if "DateOfSecondaryCapture" in result:
        result.DateOfSecondaryCapture, result.TimeOfSecondaryCapture = day, time
    return result
