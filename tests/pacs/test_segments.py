"""From DICOM's anatomic codes to the report, and a late image of a study that has expired."""

import pytest
from pydicom import Dataset

from endorank.media.anatomy import segment_of
from endorank.pacs.results import result_picture, result_report
from support.dicom import instance, mucosa, saved
from support.pacs import assert_valid, named, number
from support.retention import age, expire

SIGMOID, RECTUM, COLON, FLEXURE = "60184004", "34402009", "71854001", "72592005"


def coded(*values, scheme="SCT"):
    items = [Dataset() for _ in values]
    for item, value in zip(items, values, strict=True):
        item.update({"CodeValue": value, "CodingSchemeDesignator": scheme, "CodeMeaning": "Region"})
    return items


@pytest.mark.parametrize(
    ("region", "structure", "segment"),
    [
        (coded(RECTUM), [], "rectum"),
        (coded("T-59470", scheme="SRT"), [], "sigmoid"),
        (coded(COLON), coded(SIGMOID), "sigmoid"),
        (coded(RECTUM), coded(SIGMOID), None),
        (coded(FLEXURE), [], None),
        (coded(RECTUM, scheme="99LOCAL"), [], None),
    ],
)
def test_only_codes_that_agree_name_a_segment(region, structure, segment):
    tags = Dataset()
    tags.update({"AnatomicRegionSequence": region, "PrimaryAnatomicStructureSequence": structure})
    assert segment_of(tags) == segment


def test_the_report_has_each_segment_and_a_late_image_cannot_build_on_expired_frames(
    bridge, service, tmp_path
):
    files = []
    for at, (code, severity) in enumerate([(SIGMOID, 0), (SIGMOID, 0), (RECTUM, 3), (RECTUM, 0)]):
        tags = {"AnatomicRegionSequence": coded(code), "SeriesNumber": 2, "InstanceNumber": at + 1}
        files.append(saved(instance(mucosa(at, severity), **tags), tmp_path / str(at)))
    bridge.start()
    bridge.send(*files[:3])
    (revision,) = bridge.ledger.revisions(bridge.score().study)

    curve = service.admin.study(revision.study_id).curve
    assert [row.segment for row in curve.frames] == ["sigmoid", "sigmoid", "rectum"]
    report = result_report(revision, curve, "link", None)
    assert number(report, "SEGGRADE") == curve.segments[0].worst_grade < number(report, "GRADE")
    assert len(named(report, "SEGGRADE")) == 2
    assert named(report, "SERIES")[0].TextValue == "Series 2, image 3"
    assert named(report, "SCALE")[0].TextValue == "Mayo endoscopic subscore"
    assert named(report, "MARKS")[0].TextValue.startswith("Sigmoid from frame 0 to 1")
    for result in (report, result_picture(revision, curve, lambda _: mucosa(0), "link")):
        assert_valid(saved(result, tmp_path / "made").read_bytes(), tmp_path)

    age(service, 31)
    expire(service, days=30)
    bridge.send(files[3])
    assert "earlier frames have expired" in bridge.score("failed").why
    bridge.send(*files)
    bridge.score()
    assert [info.frames_received for info in service.admin.studies()] == [4]
