"""Whether a DICOM image's tags say that it shows something other than the colon, and which segment it shows.

The colon here includes the rectum and the terminal ileum. An image whose tags name no organ counts as colon.
"""

import re
import unicodedata
from collections.abc import Iterator
from enum import Flag, auto

from pydicom import Dataset, Sequence
from pydicom.sr.codedict import codes
from pydicom.sr.coding import snomed_mapping

from endorank.frames.capture import Segment

OTHER_ORGAN = "of another organ or procedure"
UNCLEAR_ORGAN = "of an unclear organ in a combined examination"

# The most specific comes first.
_IMAGE_TAGS = (
    "AnatomicRegionSequence",
    "BodyPartExamined",
    "SeriesDescription",
    "ProtocolName",
    "PerformedProtocolCodeSequence",
)
_STUDY_TAGS = (
    "StudyDescription",
    "ProcedureCodeSequence",
    "PerformedProcedureStepDescription",
    "RequestedProcedureDescription",
    "RequestedProcedureCodeSequence",
)
_REQUEST_TAGS = (  # inside RequestAttributesSequence
    "RequestedProcedureDescription",
    "RequestedProcedureCodeSequence",
    "ScheduledProcedureStepDescription",
    "ScheduledProtocolCodeSequence",
)

# Patterns for lower case without accents, in English and the main European languages.
_COLON_WORDS = (
    r"[ck]olon|[ck]olos[ck]op|[ck]olore[ck]t|\b[ck]olo\b",
    r"large ?(bowel|intestin)|dickdarm|\bdarm\W?spiegel|dikke darm",
    r"\bile(um|on?\b|os[ck]op|oc)",
    r"\b(cec|caec|cæc|coec|zok|zak|zoek)(um|al)|\bcie[cg]o\b",
    r"\bascend(ing|ens)|\btransvers(e|um)|\bdescend(ing|ens)(?! duoden)|flexur",
    r"sigmoid|sigmos[ck]op|\bsigma\b|\bflexi?\W?sig\b",
    r"\b(ano|anus)?re[ck]t(um|al|o)|\bretto|pro[ck]tos[ck]op",
    r"\blower\W(gi\b|gastro|endoscop)|digestiv[ae] (baja|baixa|bassa|basse)",
)
_OTHER_WORDS = (
    # The upper gut. "Gastro" alone, like "Magen-Darm", often names the department.
    r"\b(egds?|oe?gds?|fogd|ugie?)\b|gastros[ck]op|panendos[ck]op",
    r"\bupper\W(gi\b|gastro|endoscop)|digestiv[ae] (alta|haute)",
    r"[eoœ]so(ph|f)ag|speiserohre|slokdarm|barrett",
    r"stomach|stomaco|estoma[cg]|gastri[cqt]|\b(magen|maag)(?!\W*(und |en )?darm)",
    r"\bcardia\b|\bfundus|\bantrum|pylor(us|ic|o)",
    # The small bowel
    r"duoden|jejun|small ?(bowel|intestin)|due?nndarm|enteros[ck]op|pouch|capsul[ae]|kapsel",
    # The bile ducts and the pancreas
    r"\b(ercp|cpre)\b|\bbile|biliar|ch?olangio|gallen(gang|blase|weg)|pan[ck]rea",
    r"\beus\b|endosono|endoscopic ultraso|ech?o\W?endoscop",
    # Outside the gut
    r"bron[ck]h?[iou]|\bebus\b|trachea|lar[yi]n[gx]|(ph|f)ar[yi]n[gx]|\bnasal|sinus|(rhino|\boto)s[ck]op",
    r"bladder|ureter|urethr|urinary|kidney|(cysto|zysto|cisto|nephro)s[ck]op",
    r"cervix|uterus|(hystero|istero|colpo|kolpo)s[ck]op",
    r"(laparo|arthro|artro|thoraco|thorako|toraco|mediastino)s[ck]op",
)
_COMBINED_WORDS = (
    r"gastro(-?| ?[+&/] ?|-? (and|und|et|en|e|y|og|och) )[ck]olo|[ck]olo\w* ?[+&/] ?gastro\b",
    r"\b(upper\W+(and )?lower|lower\W+(and )?upper)\b|bidirectional",
    r"(haute et basse|alta [ey] ba)|magen\W*(und )?darm\W?spiegel",
)

# SNOMED CT. Any other code is judged by its meaning.
SEGMENT_CODES = {
    Segment.ILEUM: "34516001",
    Segment.CAECUM: "32713005",
    Segment.ASCENDING: "9040008",
    Segment.TRANSVERSE: "485005",
    Segment.DESCENDING: "32622004",
    Segment.SIGMOID: "60184004",
    Segment.RECTUM: "34402009",
}
_SEGMENTS = {code: segment for segment, code in SEGMENT_CODES.items()}
_SEGMENTS["85774003"] = Segment.ILEUM  # terminal ileum
_COLON_CODES = {
    *_SEGMENTS,
    "71854001",  # colon
    "14742008",  # large intestine
    "48338005",  # hepatic flexure
    "72592005",  # splenic flexure
    "110612005",  # anus, rectum and sigmoid colon
    "73761001",  # colonoscopy
}
_OTHER_PROCEDURE_CODES = {
    "76009000",  # oesophagogastroduodenoscopy
    "386718000",  # ERCP
}
# DICOM PS3.16: CID 4040, Endoscopy Anatomic Region, and CID 4031, Common Anatomic Region.
_REGIONS = [*codes.cid4040.concepts.values(), *codes.cid4031.concepts.values()]
_VAGUE_REGION = re.compile(r"abdom|pelvi|anus|entire body|phantom", re.IGNORECASE)
_OTHER_REGIONS = [
    region
    for region in _REGIONS
    if region.value not in _COLON_CODES and not _VAGUE_REGION.search(region.meaning)
]
_OTHER_CODES = _OTHER_PROCEDURE_CODES | {region.value for region in _OTHER_REGIONS}
# BodyPartExamined spells most regions this way. The second line has its further terms.
_OTHER_BODY_PARTS = {region.meaning.upper().replace(" ", "") for region in _OTHER_REGIONS}
_OTHER_BODY_PARTS |= {"COMMONBILEDUCT", "EAC", "INGUINAL", "LIVER", "LUMEN", "LUNG", "PANCBILEDUCT", "SKIN"}


class _Named(Flag):
    """Which organs a tag names."""

    NOTHING = 0
    COLON = auto()
    OTHER = auto()
    BOTH = COLON | OTHER


_WORDS = {_COLON_WORDS: _Named.COLON, _OTHER_WORDS: _Named.OTHER, _COMBINED_WORDS: _Named.BOTH}


def why_not_colon(tags: Dataset) -> str | None:
    """Why an image does not count as of the colon: OTHER_ORGAN or UNCLEAR_ORGAN. None if it does.

    Its own tags outrank its study's.
    """
    combined = False
    for keyword in _IMAGE_TAGS:
        named = _named_by_tag(tags, keyword)
        if named is _Named.COLON:
            return None
        if named is _Named.OTHER:
            return OTHER_ORGAN
        if named is _Named.BOTH:
            combined = True

    named = _Named.NOTHING
    for dataset, keyword in _study_tags(tags):
        named |= _named_by_tag(dataset, keyword)
    if combined or named is _Named.BOTH:
        return UNCLEAR_ORGAN
    return OTHER_ORGAN if named is _Named.OTHER else None


def segment_of(tags: Dataset) -> Segment | None:
    """The segment that an image's anatomic codes name, if they name exactly one. A flexure lies in two."""
    regions = [
        *(tags.get("AnatomicRegionSequence") or ()),
        *(tags.get("PrimaryAnatomicStructureSequence") or ()),
    ]
    segments = {_SEGMENTS[code] for code in map(_snomed_code, regions) if code in _SEGMENTS}
    return segments.pop() if len(segments) == 1 else None


def _study_tags(tags: Dataset) -> Iterator[tuple[Dataset, str]]:
    for keyword in _STUDY_TAGS:
        yield tags, keyword
    for request in tags.get("RequestAttributesSequence") or ():
        for keyword in _REQUEST_TAGS:
            yield request, keyword


def _named_by_tag(tags: Dataset, keyword: str) -> _Named:
    value = tags.get(keyword) or ""
    if isinstance(value, Sequence):
        named = _Named.NOTHING
        for code in value:
            named |= _named_by_code(code)
        return named
    if keyword == "BodyPartExamined" and str(value).upper() in _OTHER_BODY_PARTS:
        return _Named.OTHER
    return _named_by_text(str(value))


def _snomed_code(code: Dataset) -> str | None:
    scheme = code.get("CodingSchemeDesignator")
    value = str(code.get("CodeValue"))
    if scheme in ("SRT", "SNM3", "99SDM"):  # SNOMED's earlier names
        return snomed_mapping["SRT"].get(value, value)
    return value if scheme == "SCT" else None


def _named_by_code(code: Dataset) -> _Named:
    if _snomed_code(code) in _COLON_CODES:
        return _Named.COLON
    if _snomed_code(code) in _OTHER_CODES:
        return _Named.OTHER
    return _named_by_text(str(code.get("CodeMeaning") or ""))


def _named_by_text(text: str) -> _Named:
    letters = unicodedata.normalize("NFKD", text.casefold().replace("_", " "))
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    named = _Named.NOTHING
    for patterns, meaning in _WORDS.items():
        if any(re.search(pattern, plain) for pattern in patterns):
            named |= meaning
    return named
