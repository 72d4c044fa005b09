"""What a file is, and whether all of it can be read. Holds nothing about a patient."""

from pathlib import Path
from typing import NamedTuple

from pydicom.uid import UID

from endorank.errors import InvalidInput
from endorank.frames.decoding import decode, open_image
from endorank.frames.files import read_image
from endorank.media.examinations import is_paperwork
from endorank.media.header import read_tags
from endorank.media.mucosa import NOT_ENDOSCOPY
from endorank.media.sources import Source, identify


class Finding(NamedTuple):
    kind: str = "unknown"
    encoding: str = ""
    size: str = ""
    device: str = ""
    verdict: str = "readable"


def inspect_file(path: Path) -> Finding:
    finding = Finding()
    try:
        source = identify(path)
        if source.is_still_file:
            data = read_image(path)
            height, width, _ = decode(data, at_least=2**16).shape
            return Finding("still", open_image(data).format or "", f"{width} x {height}")
        finding = _labelled(source)
        if source.header and source.header.skipped:
            return finding._replace(verdict=f"skipped: {source.header.skipped}")
        paperwork = True
        for picture in source.pictures(fps=1):
            finding = finding._replace(size="{1} x {0}".format(*picture.pixels.shape))
            paperwork = paperwork and is_paperwork(picture)
        return finding._replace(verdict=f"skipped: {NOT_ENDOSCOPY}") if paperwork else finding
    except InvalidInput as error:
        return finding._replace(verdict=f"error: {error}")


def _labelled(source: Source) -> Finding:
    if not source.header:
        return Finding("video", source.container or "")
    with source.path.open("rb") as file:
        syntax = UID(str(read_tags(file).file_meta.TransferSyntaxUID))
    device = ", ".join(f"{name}: {value}" for name, value in source.header.device if value)
    return Finding(UID(source.header.sop_class).name.removesuffix(" Storage"), syntax.name, device=device)
