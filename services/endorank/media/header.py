"""What a DICOM file says about itself."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime
from typing import BinaryIO

from pydicom import Dataset, dcmread, uid
from pydicom.valuerep import DT

from endorank.errors import InvalidInput
from endorank.frames.capture import Segment
from endorank.media.anatomy import segment_of, why_not_colon
from endorank.values import Value

MANUFACTURER = "endorank"  # of our own results
OUR_RESULT = "a result of endorank"
OTHER_CLASS = "not an endoscopic, photographic or secondary capture image"
PICTURE_CLASSES = {
    uid.VLEndoscopicImageStorage,
    uid.VideoEndoscopicImageStorage,
    uid.VLPhotographicImageStorage,
    uid.VideoPhotographicImageStorage,
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
}
_MODALITIES = {"ES", "XC", "OT", "SC", ""}
_PAPERWORK = {"SD", "DRW"}  # conversion types: scanned document, drawing
_DAY_DIGITS = len("YYYYMMDD")
_MINUTE_DIGITS = len("YYYYMMDDhhmm")
_ANY_DAY = "19000101"  # times with no date still give an order

warnings.filterwarnings("ignore", module="pydicom")  # they quote the values at fault, names among them


class Device(Value):
    """The equipment that made an image, by which its masks are chosen."""

    manufacturer: str = ""
    model: str = ""
    station: str = ""


class Header(Value):
    """The tags that identify a DICOM object, and place it in its study."""

    uid: str
    sop_class: str
    series_uid: str
    study_uid: str
    patient_id: str
    issuer: str
    accession: str
    study_date: date | None
    acquisition_time: datetime | None
    content_time: datetime | None
    series_number: int | None
    instance_number: int | None
    device: Device
    skipped: str | None  # why it is no part of a curve
    segment: Segment | None = None

    @property
    def place_in_series(self) -> str:
        """Where a viewer shows the object, as far as its tags say: "Series 2, image 5"."""
        numbers = {"series": self.series_number, "image": self.instance_number}
        known = [f"{name} {number}" for name, number in numbers.items() if number is not None]
        return ", ".join(known).capitalize()

    @property
    def patient(self) -> tuple[str, str]:
        """What identifies the patient: the issuer and the id. A study with no id is a patient of its own."""
        return (self.issuer, self.patient_id) if self.patient_id else ("", self.study_uid)


def is_dicom(head: bytes) -> bool:
    """Whether a file that begins with these bytes is DICOM.

    Old equipment leaves out the preamble, and begins with an early tag of group 2 or 8.
    """
    has_preamble = head[128:132] == b"DICM"
    little_endian_tag = re.match(rb"[\x02\x08]\x00[\x00-\x16]\x00", head)
    big_endian_tag_and_vr = re.match(rb"\x00\x08\x00[\x00-\x16][A-Z]{2}", head)
    return bool(has_preamble or little_endian_tag or big_endian_tag_and_vr)


@contextmanager
def damage_explained() -> Iterator[None]:
    try:
        yield
    except InvalidInput:
        raise
    except Exception as error:  # pydicom raises many types, and its messages can quote a patient's data
        raise InvalidInput(f"the DICOM file is truncated or damaged ({type(error).__name__})") from None


def read_tags(file: BinaryIO) -> Dataset:
    """Read the tags that come before the pixel data, and leave the file there."""
    with damage_explained():
        tags = dcmread(file, defer_size="1 MB", stop_before_pixels=True, force=True)
        if "TransferSyntaxUID" not in tags.file_meta:
            tags.file_meta.TransferSyntaxUID = _syntax_found_in(tags)
        return tags


def header_of(tags: Dataset) -> Header:
    with damage_explained():
        sop_class = _text(tags, "SOPClassUID") or _announced_class(tags)
        _check_identified(tags, sop_class)
        study_day = _moment(_date(tags, "StudyDate"), _DAY_DIGITS)
        acquired = _moment(_text(tags, "AcquisitionDateTime"), _MINUTE_DIGITS)
        return Header(
            uid=_text(tags, "SOPInstanceUID"),
            sop_class=sop_class,
            series_uid=_text(tags, "SeriesInstanceUID"),
            study_uid=_text(tags, "StudyInstanceUID"),
            patient_id=_text(tags, "PatientID"),
            issuer=_text(tags, "IssuerOfPatientID"),
            accession=_text(tags, "AccessionNumber"),
            study_date=study_day.date() if study_day else None,
            acquisition_time=acquired or _time(tags, "AcquisitionDate", "AcquisitionTime"),
            content_time=_time(tags, "ContentDate", "ContentTime"),
            series_number=_integer(tags, "SeriesNumber"),
            instance_number=_integer(tags, "InstanceNumber"),
            device=Device(
                manufacturer=_text(tags, "Manufacturer"),
                model=_text(tags, "ManufacturerModelName"),
                station=_text(tags, "StationName"),
            ),
            skipped=_why_skipped(tags, sop_class),
            segment=segment_of(tags),
        )


def _syntax_found_in(tags: Dataset) -> uid.UID:
    is_implicit, is_little_endian = tags.original_encoding
    if is_implicit:
        return uid.ImplicitVRLittleEndian
    return uid.ExplicitVRLittleEndian if is_little_endian else uid.ExplicitVRBigEndian


def _announced_class(tags: Dataset) -> str:
    return str(tags.file_meta.get("MediaStorageSOPClassUID", ""))


def _check_identified(tags: Dataset, sop_class: str) -> None:
    has_class = re.fullmatch(r"[\d.]+", sop_class)
    has_uids = all(_text(tags, name) for name in ("SOPInstanceUID", "StudyInstanceUID", "SeriesInstanceUID"))
    # Some classes have no study. But a class that was cut short must not pass for one of those.
    class_is_whole = sop_class == _announced_class(tags) and len(tags) > 2
    needs_no_uids = class_is_whole and sop_class not in PICTURE_CLASSES
    if not has_class or not (has_uids or needs_no_uids):
        raise InvalidInput("the DICOM file is truncated, or lacks its class, study, series or instance UID")


def _why_skipped(tags: Dataset, sop_class: str) -> str | None:
    modality = _text(tags, "Modality")
    if _text(tags, "Manufacturer") == MANUFACTURER:
        return OUR_RESULT
    if sop_class not in PICTURE_CLASSES:
        return OTHER_CLASS
    if modality == "DOC" or _text(tags, "ConversionType") in _PAPERWORK:
        return "a document"
    if modality not in _MODALITIES:
        return "of another modality"
    return why_not_colon(tags)


def _text(tags: Dataset, keyword: str) -> str:
    return str(tags.get(keyword) or "").strip()


def _integer(tags: Dataset, keyword: str) -> int | None:
    with suppress(ValueError, TypeError, OverflowError):
        return int(tags.get(keyword))
    return None


def _date(tags: Dataset, keyword: str) -> str:
    """A date tag as YYYYMMDD, also if it is written YYYY.MM.DD, as it once was."""
    return _text(tags, keyword).replace(".", "")


def _time(tags: Dataset, date_keyword: str, time_keyword: str) -> datetime | None:
    day = _date(tags, date_keyword) or _date(tags, "StudyDate") or _ANY_DAY
    return _moment(day + _text(tags, time_keyword), _MINUTE_DIGITS)


def _moment(text: str, min_digits: int) -> datetime | None:
    """Parse a DICOM date and time. None if it is malformed, or too vague.

    Any zone is dropped, since only some objects of a study name theirs.
    """
    text = text.replace(":", "")
    if not re.match(rf"\d{{{min_digits}}}", text):
        return None
    with suppress(ValueError, OverflowError):
        if moment := DT(text):
            return datetime.combine(moment.date(), moment.time())
    return None
