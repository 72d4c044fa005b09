"""The tags that put a result into its patient's study, and point at its sources."""

from pydicom import Dataset

from endorank.media.header import Header, damage_explained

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


def stand_in(header: Header, tags: str) -> Dataset:
    """As much of a source image as a result needs, now that its file is gone."""
    image = Dataset.from_json(tags)
    image.SOPClassUID, image.SOPInstanceUID = header.sop_class, header.uid
    image.SeriesInstanceUID = header.series_uid
    return image
