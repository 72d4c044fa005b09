"""The tags that put a result into its patient's study, and point at its sources."""

from pydicom import Dataset

from endorank.media.header import damage_explained

# Type 2: present in every object, even if empty.
_ALWAYS = "PatientName PatientID PatientBirthDate PatientSex StudyInstanceUID StudyDate StudyTime StudyID"
_ALWAYS += " AccessionNumber ReferringPhysicianName"


def patient_tags(source: Dataset) -> str:
    tags = Dataset()
    with damage_explained():
        for keyword in _ALWAYS.split():
            setattr(tags, keyword, str(source.get(keyword) or ""))
        if issuer := source.get("IssuerOfPatientID"):
            tags.IssuerOfPatientID = issuer
        return tags.to_json()


def stand_in(study_uid: str, series_uid: str, sop_class: str, uid: str) -> Dataset:
    """Enough of an object to refer to it. No patient's tags, since highdicom refuses any that are unusual."""
    image = Dataset()
    for keyword in _ALWAYS.split():
        setattr(image, keyword, None)
    image.StudyInstanceUID, image.SeriesInstanceUID = study_uid, series_uid
    image.SOPClassUID, image.SOPInstanceUID = sop_class, uid
    return image
