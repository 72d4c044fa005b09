"""What MediaInfo reads in a video's headers, and OpenCV does not report."""

from typing import BinaryIO, NamedTuple

from pymediainfo import MediaInfo

# One template for all calls, since MediaInfo's options are shared by the threads of a process.
_TEMPLATE = r"Video;%matrix_coefficients%|%FrameCount%|%Source_FrameCount%\n"


class Trim(NamedTuple):
    """The numbers of frames in an MP4 whose edit list hides some."""

    stored: int
    shown: int


class Probe(NamedTuple):
    matrix: str | None = None  # such as "BT.709", if the video names one
    trim: Trim | None = None


def probe(stream: BinaryIO) -> Probe:
    """Read the headers of the first video track.

    MediaInfo is given a stream, so that it follows no reference to another file.
    """
    tracks = MediaInfo.parse(stream, output=_TEMPLATE, parse_speed=0).splitlines()
    if not tracks or not tracks[0]:
        return Probe()
    matrix, shown, stored = tracks[0].split("|")
    is_trimmed = stored.isdecimal() and shown.isdecimal() and int(shown) < int(stored)
    return Probe(
        matrix=matrix or None,
        trim=Trim(int(stored), int(shown)) if is_trimmed else None,
    )
