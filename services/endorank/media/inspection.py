"""What a file is, and whether all of it can be read. Holds nothing about a patient."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pydicom.uid import UID

from endorank.errors import InvalidInput
from endorank.frames.cleaning import clean_pixels
from endorank.frames.decoding import decode, open_image
from endorank.frames.stills import read_image
from endorank.media.reader import NOT_ENDOSCOPY
from endorank.media.sampling import Picture
from endorank.media.sources import Source, identify


class Finding(NamedTuple):
    """A file's row in the table that `endorank inspect` prints."""

    kind: str = "unknown"
    encoding: str = ""
    size: str = ""
    device: str = ""
    verdict: str = "readable"


def inspect_file(path: Path) -> Finding:
    finding = Finding()
    try:
        source = identify(path)
        finding = _described(source)
        if source.header and source.header.skipped:
            return finding._replace(verdict=f"skipped: {source.header.skipped}")
        shows_endoscopy = False
        for picture in _pictures(source):
            height, width, _ = picture.pixels.shape
            finding = finding._replace(size=f"{width} x {height}")
            shows_endoscopy = shows_endoscopy or clean_pixels(picture.pixels).is_endoscopy
        return finding if shows_endoscopy else finding._replace(verdict=f"skipped: {NOT_ENDOSCOPY}")
    except InvalidInput as error:
        return finding._replace(verdict=f"error: {error}")


def _described(source: Source) -> Finding:
    if source.header and source.pixel_tags:
        kind = UID(source.header.sop_class).name.removesuffix(" Storage")
        device = ", ".join(f"{name}: {value}" for name, value in source.header.device if value)
        return Finding(kind, source.pixel_tags.syntax.name, device=device)
    if source.container:
        return Finding("video", source.container)
    return Finding("still", open_image(read_image(source.path)).format or "")


def _pictures(source: Source) -> Iterable[Picture]:
    """A still at its full size, or one picture from each second of a video."""
    if source.is_still_file:
        return [Picture(decode(read_image(source.path), at_least=2**16))]
    return source.pictures(fps=1)
