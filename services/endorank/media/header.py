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
from endorank.media.anatomy import why_not_colon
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

warnings.filterwarnings("ignore", module="pydicom")  # they quote the values at fault, names among them


class Device(Value):
    manufacturer: str = ""
    model: str = ""
    station: str = ""


class Header(Value):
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

    @property
    def patient(self) -> tuple[str, str]:
        """Studies with no patient id are not all one patient's."""
        return (self.issuer, self.patient_id) if self.patient_id else ("", self.study_uid)


def is_dicom(head: bytes) -> bool:
    """Old equipment leaves out the preamble."""
    return head[128:132] == b"DICM" or bool(re.match(rb"[\x02\x08]\x00[\x00-\x16]\x00", head))


@contextmanager
def damage_explained() -> Iterator[None]:
    try:
        yield
    except InvalidInput:
        raise
    except Exception as error:  # pydicom raises many types, and its messages can quote a patient's data
        raise InvalidInput(f"the DICOM file is truncated or damaged ({type(error).__name__})") from None


def read_tags(file: BinaryIO) -> Dataset:
    """Leaves the file at its pixel data."""
    with damage_explained():
        tags = dcmread(file, defer_size="1 MB", stop_before_pixels=True, force=True)
        if "TransferSyntaxUID" not in tags.file_meta:
            implicit = tags.original_encoding[0]
            tags.file_meta.TransferSyntaxUID = (
                uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
            )
        return tags


def header_of(tags: Dataset) -> Header:
    def text(keyword: str) -> str:
        return str(tags.get(keyword) or "").strip()

    def time(kind: str) -> datetime | None:
        day = text(f"{kind}Date") or text("StudyDate") or "19000101"
        return _moment(day.replace(".", "") + text(f"{kind}Time"), digits=12)

    def number(keyword: str) -> int | None:
        with suppress(ValueError, TypeError, OverflowError):
            return int(tags.get(keyword))
        return None

    with damage_explained():
        announced = str(tags.file_meta.get("MediaStorageSOPClassUID", ""))
        sop_class = text("SOPClassUID") or announced
        skipped = _why_skipped(uid.UID(sop_class), text("Modality"), text("ConversionType"))
        identified = text("SOPInstanceUID") and text("StudyInstanceUID") and text("SeriesInstanceUID")
        # Some classes have no study. But a class or modality that was cut short must not pass for another.
        studyless = skipped == OTHER_CLASS and sop_class == announced and len(tags) > 2
        if not re.fullmatch(r"[\d.]+", sop_class) or not (identified or studyless):
            raise InvalidInput(
                "the DICOM file is truncated, or lacks its class, study, series or instance UID"
            )
        day = _moment(text("StudyDate").replace(".", ""), digits=8)
        return Header(
            uid=text("SOPInstanceUID"),
            sop_class=sop_class,
            series_uid=text("SeriesInstanceUID"),
            study_uid=text("StudyInstanceUID"),
            patient_id=text("PatientID"),
            issuer=text("IssuerOfPatientID"),
            accession=text("AccessionNumber"),
            study_date=day.date() if day else None,
            acquisition_time=_moment(text("AcquisitionDateTime"), digits=12) or time("Acquisition"),
            content_time=time("Content"),
            series_number=number("SeriesNumber"),
            instance_number=number("InstanceNumber"),
            device=Device(
                manufacturer=text("Manufacturer"),
                model=text("ManufacturerModelName"),
                station=text("StationName"),
            ),
            skipped=OUR_RESULT if text("Manufacturer") == MANUFACTURER else skipped or why_not_colon(tags),
        )


def _why_skipped(sop_class: uid.UID, modality: str, conversion: str) -> str | None:
    if sop_class not in PICTURE_CLASSES:
        return OTHER_CLASS
    if modality == "DOC" or conversion in _PAPERWORK:
        return "a document"
    return None if modality in _MODALITIES else "of another modality"


def _moment(text: str, digits: int) -> datetime | None:
    """By the clock on the wall, since only some objects of a study name its zone."""
    text = text.replace(":", "")
    with suppress(ValueError, OverflowError):
        if re.match(rf"\d{{{digits}}}", text) and (moment := DT(text)):
            return datetime.combine(moment.date(), moment.time())
    return None
