"""The only metadata in a cleaned frame's PNG: what has been done to it, and so must not be done again."""

import io
from typing import NamedTuple

from PIL import PngImagePlugin

from endorank.frames.decoding import open_image

_CLEANED = "Software", "endorank frame 1"
_BLANKED = "Overlays", "blanked"
_FORMER_KEY = "Former key"
_PNG_HEADER_BYTES = 33


class Stamp(NamedTuple):
    """Says that the masks and the search for overlays have had their turn, or came too late for this frame."""

    is_blanked: bool = False  # overlays were blanked, after it was cropped and found to be endoscopy
    former_key: str | None = None  # for the pool to look up; never stored


def stamped(png: bytes, stamp: Stamp) -> bytes:
    """A PNG with the stamp spliced in."""
    texts = [_CLEANED]
    if stamp.is_blanked:
        texts.append(_BLANKED)
    if stamp.former_key:
        texts.append((_FORMER_KEY, stamp.former_key))
    chunks = io.BytesIO()
    for name, text in texts:
        PngImagePlugin.putchunk(chunks, b"tEXt", f"{name}\0{text}".encode())
    return png[:_PNG_HEADER_BYTES] + chunks.getvalue() + png[_PNG_HEADER_BYTES:]


def stamp_of(data: bytes) -> Stamp | None:
    """An encoded image's stamp, if it is a cleaned frame."""
    with open_image(data) as header:
        texts = header.info
    if _CLEANED not in texts.items():
        return None
    former_key = texts.get(_FORMER_KEY, "")
    return Stamp(_BLANKED in texts.items(), former_key if former_key.isalnum() else None)
