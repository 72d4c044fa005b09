"""Reading a still image from its file."""

import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from statistics import median_low

from endorank.errors import InvalidInput
from endorank.frames.cleaning import Frame, clean
from endorank.frames.decoding import MAX_BYTES, deep_samples
from endorank.frames.depth import Samples, peak_of, stated_white, white_above
from endorank.frames.files import may_be_picture
from endorank.frames.masks import Mask

_one_survey_at_a_time = threading.Lock()


def read_image(file: Path) -> bytes:
    """A file's bytes, or just enough of them for the decoder to refuse one that is too large."""
    try:
        with file.open("rb") as stream:
            return stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"cannot read the file: {error.strerror}") from None


def clean_file(file: Path, *, plain: bool, masks: tuple[Mask, ...]) -> Frame:
    """Clean a still. Deep ones that do not state their depth share one with all such in their folder.

    A folder is an examination, and by its own peak a dim picture would pass for one of less depth.
    """

    def guess_white(samples: Samples) -> float:
        folder = file.resolve().parent
        with _one_survey_at_a_time:
            peaks = _peaks_in(folder, samples.dtype.kind, folder.stat().st_mtime_ns) or [peak_of(samples)]
        usual_white = white_above(median_low(peaks))
        if max(peaks) > 2 * usual_white:
            raise InvalidInput(
                f"most deep pictures in its folder stay under {usual_white + 1:g}, and one reaches {max(peaks):g}, "
                "so their depth is unclear; keep each device's pictures in a folder of their own"
            )
        return white_above(max(*peaks, peak_of(samples)))

    return clean(read_image(file), plain=plain, masks=masks, guess_white=guess_white)


@lru_cache(maxsize=1024)
def _peaks_in(folder: Path, kind: str, changed_at: int) -> list[float]:
    """The highest sample of each of a folder's deep pictures that do not state their depth.

    Only those count whose samples are of this `kind`, integer or float. `changed_at` is there for the
    cache, so that a changed folder is read anew.
    """
    peaks = []
    for file in folder.iterdir():
        if not (file.is_file() and may_be_picture(file)):
            continue
        with suppress(InvalidInput):  # it is reported if it is ever asked for
            data = read_image(file)
            samples = deep_samples(data)
            if samples is not None and samples.dtype.kind == kind and stated_white(data, samples) is None:
                peaks.append(peak_of(samples))
    return peaks
