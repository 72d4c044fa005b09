"""The tags that put a result into its patient's study, and point at its sources."""

from pydicom import Dataset

from endorank.media.header import damage_explained

# Type 2: present in every object, even if empty.
_ALWAYS = (
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "PatientSex",
    "StudyInstanceUID",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
)


def patient_tags(source: Dataset) -> str:
    """An image's patient and study tags, as DICOM JSON."""
    tags = Dataset()
    with damage_explained():
        for keyword in _ALWAYS:
            setattr(tags, keyword, str(source.get(keyword) or ""))
        if issuer := source.get("IssuerOfPatientID"):
            tags.IssuerOfPatientID = issuer
        return tags.to_json()


def stand_in(study_uid: str, series_uid: str, sop_class: str, uid: str) -> Dataset:
    """Enough of an object to refer to it. No patient's tags, since highdicom refuses any that are unusual."""
    image = Dataset()
    for keyword in _ALWAYS:
        setattr(image, keyword, None)
    image.StudyInstanceUID = study_uid
    image.SeriesInstanceUID = series_uid
    image.SOPClassUID = sop_class
    image.SOPInstanceUID = uid
    return image
