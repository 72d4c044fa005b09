"""The only metadata in a cleaned frame's file: what has been done to it, and so must not be done again."""

import io
from collections.abc import Mapping
from typing import Any, NamedTuple

from PIL import PngImagePlugin

from endorank.frames.jpeg import with_comment

_CLEANED = "Software", "endorank frame 1"
_BLANKED = "Overlays", "blanked"
_COMPRESSED = "Compression", "done"
_FORMER_KEY = "Former key"
_PNG_HEADER_BYTES = 33


class Stamp(NamedTuple):
    """Says that the masks and the search for overlays have had their turn, or came too late for this frame."""

    is_blanked: bool = False  # overlays were blanked, after it was cropped and found to be endoscopy
    is_compressed: bool = False  # and after that its pixels went through JPEG
    former_key: str | None = None  # for the pool to look up; never stored


def stamped_png(png: bytes, stamp: Stamp) -> bytes:
    """A PNG with the stamp spliced in, as text chunks."""
    chunks = io.BytesIO()
    for name, text in _texts(stamp):
        PngImagePlugin.putchunk(chunks, b"tEXt", f"{name}\0{text}".encode())
    return png[:_PNG_HEADER_BYTES] + chunks.getvalue() + png[_PNG_HEADER_BYTES:]


def stamped_jpeg(jpeg: bytes, stamp: Stamp) -> bytes:
    """A compact JPEG with the stamp spliced in, as a comment with a line for each text."""
    lines = [f"{name}={text}" for name, text in _texts(stamp)]
    return with_comment(jpeg, "\n".join(lines).encode())


def stamp_in(info: Mapping[Any, Any]) -> Stamp | None:
    """The stamp in an image's header, as Pillow has read it. None unless the image is a cleaned frame."""
    texts = dict(info)
    if isinstance(comment := info.get("comment"), bytes):
        for line in comment.decode("latin-1").splitlines():
            name, _, text = line.partition("=")
            texts[name] = text
    if _CLEANED not in texts.items():
        return None
    former_key = texts.get(_FORMER_KEY, "")
    return Stamp(
        is_blanked=_BLANKED in texts.items(),
        is_compressed=_COMPRESSED in texts.items(),
        former_key=former_key if former_key.isalnum() else None,
    )


def _texts(stamp: Stamp) -> list[tuple[str, str]]:
    texts = [_CLEANED]
    if stamp.is_blanked:
        texts.append(_BLANKED)
    if stamp.is_compressed:
        texts.append(_COMPRESSED)
    if stamp.former_key:
        texts.append((_FORMER_KEY, stamp.former_key))
    return texts
