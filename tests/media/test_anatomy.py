"""Only images of the colon are graded."""

import numpy as np
import pytest
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import snomed_mapping

from endorank.media.anatomy import OTHER_ORGAN, UNCLEAR_ORGAN, why_not_colon
from endorank.media.sources import identify
from support.dicom import instance, saved

COMBINED = "EGD and colonoscopy"


def dataset(**tags):
    result = Dataset()
    result.update(tags)
    return result


def code(value, scheme="SCT", meaning="unhelpful"):
    return [dataset(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)]


def reason(**tags):
    return why_not_colon(dataset(**tags))


def test_a_gastroscopy_file_is_skipped_without_quoting_its_tags(tmp_path):
    def skipped(**tags):
        image = instance(np.zeros((8, 8, 3), np.uint8), SpecificCharacterSet="ISO_IR 100", **tags)
        return identify(saved(image, tmp_path / "a")).header.skipped

    assert skipped(BodyPartExamined="ESOPHAGUS") == OTHER_ORGAN
    assert skipped(StudyDescription="ÖGD + Koloskopie") == UNCLEAR_ORGAN
    assert skipped(BodyPartExamined="ESOPHAGUS", Modality="DOC") == "a document"
    assert skipped() is None


def test_every_endoscopic_region_of_the_standard_in_both_schemes():
    colon = {"AnusRectumAndSigmoidColon", "LargeIntestine", "Rectum", "SigmoidColon"}
    vague = {"IntraAbdominopelvic", "IntraPelvic"}
    for name, region in codes.cid4040.concepts.items():
        if name in vague:
            assert reason(AnatomicRegionSequence=code(region.value)) is None
            continue
        for coded in (code(region.value), code(snomed_mapping["SCT"][region.value], "SRT")):
            expected = None if name in colon else OTHER_ORGAN
            assert reason(AnatomicRegionSequence=coded, StudyDescription=COMBINED) == expected, name


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ("COLON RECTUM SIGMOID ILEUM CECUM LARGEINTESTINE ANUSRECTUMSIGMD ASCENDINGCOLON", None),
        ("ESOPHAGUS STOMACH DUODENUM JEJUNUM SMALLINTESTINE COMMONBILEDUCT PANCBILEDUCT", OTHER_ORGAN),
        ("TRACHEABRONCHUS PHARYNXLARYNX BLADDERURETHRA UPRURINARYTRACT EAC KNEE HAND SKIN", OTHER_ORGAN),
        ("ABDOMEN PELVIS ABDOMENPELVIS WHOLEBODY UNKNOWN GI", UNCLEAR_ORGAN),
    ],
)
def test_body_parts_within_a_combined_examination(parts, expected):
    for part in parts.split():
        assert reason(BodyPartExamined=part, StudyDescription=COMBINED) == expected, part


@pytest.mark.parametrize(
    "descriptions",
    [
        "Colonoscopy; COLONOSCOPY_SCREENING; Ileocolonoscopy; Flexible sigmoidoscopy; Flexi sig; Proctoscopy",
        "Terminal ileum; Caecum; Ascending; Hepatic flexure; Rectum; Lower GI endoscopy",
        "Koloskopie; Darmspiegelung; Rektoskopie; Zökum; Coloscopie; Colonoscopia; Kolonoskopia; Rettoscopia",
        "Endoscopia digestiva baja; Gastroenterology colonoscopy; GASTRO - Colonoscopy; Gastro Koloskopie",
    ],
)
def test_words_for_the_colon(descriptions):
    for text in descriptions.split("; "):
        assert reason(SeriesDescription=text, StudyDescription=COMBINED) is None, text


@pytest.mark.parametrize(
    "descriptions",
    [
        "EGD; OGD; ERCP; EUS; Gastroscopy; Upper GI endoscopy; Upper gastrointestinal endoscopy; EGD_BIOPSY",
        "Esophagogastroduodenoscopy; Barrett's; Prepyloric ulcer; Descending duodenum; Gastric body",
        "ÖGD; OEGD; Gastroskopie; Magenspiegelung; Ösophagus; Dünndarmspiegelung; Maag; Gastroscopie",
        "FOGD; Œsophage; CPRE; EGDS; Esofagogastroduodenoscopia; Endoscopia digestiva alta; Estómago",
        "Bronchoscopy; Broncoscopia; Cystoscopy; Colposcopy; Laparoskopie; Capsule endoscopy; Pouchoscopy",
        "Gastroscopy in ulcerative colitis; Gastroscopy, colour corrected",
    ],
)
def test_words_for_other_organs(descriptions):
    for text in descriptions.split("; "):
        assert reason(StudyDescription=text) == OTHER_ORGAN, text


@pytest.mark.parametrize(
    "descriptions",
    [
        "Endoscopy; Abdomen; Gastroenterology; Gastrointestinal endoscopy; Gastro-intestinal; GI; Gastro",
        "Gastroentérologie; Endoscopie digestive; Magen-Darm-Zentrum; Maag-darm-lever; Endoskopie",
        "Ulcerative colitis; Colitis ulcerosa; Joint IBD clinic; Mobile unit; Colour images; Photos; Imagen",
    ],
)
def test_vague_words_name_nothing(descriptions):
    for text in descriptions.split("; "):
        assert reason(StudyDescription=text) is None, text
        assert reason(SeriesDescription=text, StudyDescription="Gastroscopy") == OTHER_ORGAN, text


def test_a_combined_examination_is_unclear():
    descriptions = (
        "EGD/Colonoscopy; OGD + flexi sig; Gastro- und Koloskopie; Gastro/Kolo; Colo + Gastro; Gastrocoloscopie; "
        "Upper and lower GI endoscopy; Bidirectional endoscopy; Magen-Darm-Spiegelung; Endoscopie haute et basse"
    )
    for text in descriptions.split("; "):
        assert reason(StudyDescription=text) == UNCLEAR_ORGAN, text
        assert reason(SeriesDescription=text) == UNCLEAR_ORGAN, text
    assert reason(ProcedureCodeSequence=code("73761001") + code("76009000")) == UNCLEAR_ORGAN
    assert reason(StudyDescription="Colonoscopy", ProcedureCodeSequence=code("76009000")) == UNCLEAR_ORGAN


def test_the_most_specific_tag_decides():
    assert reason(AnatomicRegionSequence=code("71854001"), BodyPartExamined="STOMACH") is None
    assert reason(BodyPartExamined="STOMACH", SeriesDescription="Colon") == OTHER_ORGAN
    assert reason(SeriesDescription=COMBINED, ProtocolName="Colon") is None
    assert reason(ProtocolName="Colon", StudyDescription="Gastroscopy") is None
    assert reason(AnatomicRegionSequence=code("818981001"), StudyDescription="Gastroscopy") == OTHER_ORGAN


def test_a_local_code_is_judged_by_its_meaning_and_a_request_counts():
    assert reason(ProcedureCodeSequence=code("71854001", "99LOCAL", "Gastroskopie")) == OTHER_ORGAN
    request = dataset(ScheduledProcedureStepDescription="ERCP")
    assert reason(RequestAttributesSequence=[request]) == OTHER_ORGAN
