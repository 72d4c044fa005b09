"""Find level lines of writing on a frame, whatever their font and colour.

Along a row of writing the level swings fully, stroke after stroke. That stops all at once at the baseline, and
again above the letters. Glints, vessels and fibrin have strong edges too, but do not keep to a line.

Each row is cut into cells, and a *window* is several cells in a row: a short word. A cell's *swing* is the sum
of the differences between its neighbouring pixels. Arrays are [columns of cells, rows, channels]. Sums are of
integers, and the rest is arithmetic that IEEE 754 fixes to the last bit, so that every CPU finds the same lines.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from endorank.frames.boxes import Box
from endorank.frames.decoding import Pixels

SHRINKINGS = 1, 2, 4  # each suits small letters of about 5 to 12 rows

# In rows and cells of the shrunken copy
CELL = 8  # pixels
BODY = 5  # the rows, from the baseline up, that even small letters fill
BELOW = 2  # the row that must be quiet under a baseline; the one between is blurred
ABOVE = 6, 13  # a row between these heights must be quiet too
NEAR = 3  # the quietest row this near to a line is its ground
MAX_GAP = 2  # cells between two words

# Levels that are added to divisors, so that noise on an even ground is no evidence
NOISE_SWING = 8  # in each cell
NOISE_CONTRAST = 4

MIN_EVIDENCE = {6: 2.25, 4: 5.0}  # by a window's cells; a few glints line up more easily than many
COVERED = 0.8  # of a word's swing

# Shares of a line's ink: the swing that it adds to its ground's
QUIET = 0.3
FAINT = 0.2  # letters at the ends of a line may lie on a ground of nearly their colour

MIN_OVER_GROUND = 1.5  # a letter's swing, as a multiple of its ground's
OVERHANG = 0.4  # of a line's height, for ascenders, descenders and outlines


class _Word(NamedTuple):
    """A run of windows that look like writing."""

    cells: slice
    baseline: int

    @property
    def body(self) -> slice:
        return slice(max(self.baseline - BODY + 1, 0), self.baseline + 1)


def find_writing(pixels: Pixels) -> list[Box]:
    """Boxes that cover the lines of writing in a cropped frame. They may overlap."""
    columns = cv2.transpose(pixels)  # since NumPy sums whole rows much faster
    lines: list[Box] = []
    for shrinking in SHRINKINGS:
        width, height, _ = columns.shape
        if width <= max(MIN_EVIDENCE) * CELL or height <= BODY:
            break
        lines = _with_more_lines(lines, columns, shrinking)
        columns = _halved(columns)
    return lines


def _with_more_lines(known: list[Box], columns: np.ndarray, shrinking: int) -> list[Box]:
    """The known lines, and the others that a shrunken copy shows. The copy is [width, height, channels]."""
    steps = cv2.absdiff(columns[1:], columns[:-1])
    swing = _in_cells(steps).sum(axis=1, dtype=np.uint16)
    found = _windows_with_writing(swing, _in_cells(columns[:-1]))
    lines = list(known)
    for channel in range(3):  # ink may match the mucosa in any two
        for word in _words(found, channel):
            if not _is_covered(word, swing[..., channel], lines, shrinking):
                lines.append(_whole_line(word, swing[..., channel]).scaled(shrinking))
    return lines


def _windows_with_writing(swing: np.ndarray, cells: np.ndarray) -> dict[int, np.ndarray]:
    """For each size of window, which windows look like a word. `cells` is [cells, CELL, rows, channels]."""
    brightest = _upwards(cv2.dilate, cells.max(axis=1), BODY)
    darkest = _upwards(cv2.erode, cells.min(axis=1), BODY)
    pairs = _across(np.add, swing, 2)
    fall = cv2.subtract(pairs, _moved(pairs, BELOW))
    found = {}
    for window, min_evidence in MIN_EVIDENCE.items():
        contrast = _across(np.maximum, brightest, window) - _across(np.minimum, darkest, window)
        least_fall = _across(np.minimum, fall, window - 1)
        level = np.flatnonzero(least_fall > 0)  # few windows are, and the others have no evidence at all
        writing = level[_evidence(level, swing, least_fall, contrast, window) >= min_evidence]
        if writing.size:
            found[window] = np.zeros(contrast.shape, np.uint8)
            found[window].flat[writing] = 1
    return found


def _words(found: dict[int, np.ndarray], channel: int) -> Iterator[_Word]:
    """The words that these windows make up in one channel."""
    for window, is_writing in found.items():
        mask = is_writing[..., channel].copy()
        patches, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        for patch in patches:
            row, first, row_count, window_count = cv2.boundingRect(patch)
            yield _Word(slice(first, first + window_count + window - 1), baseline=row + row_count - 1)


def _evidence(
    places: np.ndarray, swing: np.ndarray, least_fall: np.ndarray, contrast: np.ndarray, window: int
) -> np.ndarray:
    """How much the windows at these flat indices look like words, if their row is taken for the baseline.

    `least_fall` is the swing that a window loses below that row, in the pair of cells where it loses least.
    """
    in_window = _across(np.add, swing, window)
    in_body = cv2.boxFilter(in_window, -1, (BODY, 1), anchor=(BODY - 1, 0), normalize=False)
    body = in_body.take(places) / np.float32(BODY)
    below = _moved(in_window, BELOW)
    lowest, highest = ABOVE
    above = _moved(_upwards(cv2.erode, in_window, highest - lowest + 1), -lowest)
    noise = np.float32(window * NOISE_SWING)

    # How much busier it is than its surroundings.
    isolation = body / ((above + below).take(places) + noise)
    # How often the level crosses its whole range in a cell.
    crossings = body / (window * (contrast.take(places) + np.float32(NOISE_CONTRAST)))
    # How sharply the swing ends at the baseline.
    levelness = least_fall.take(places) * np.float32(window) / (body + noise)
    return np.asarray(isolation * crossings * crossings * np.sqrt(levelness))


def _is_covered(word: _Word, swing: np.ndarray, lines: list[Box], shrinking: int) -> bool:
    """Whether these lines hold nearly all of a word. A coarser look at it would only blank more around it."""
    xs = (np.r_[word.cells] * CELL + CELL // 2) * shrinking
    ys = np.r_[word.body] * shrinking + shrinking // 2
    is_inside = np.zeros((len(xs), len(ys)), bool)
    for line in lines:
        is_inside |= np.outer((line.left <= xs) & (xs < line.right), (line.top <= ys) & (ys < line.bottom))
    body = swing[word.cells, word.body]
    return bool(body[is_inside].sum() >= COVERED * body.sum())


def _whole_line(word: _Word, swing: np.ndarray) -> Box:
    """The box of the line that a word is part of, in pixels of the shrunken copy."""
    by_row = swing[word.cells].mean(axis=0)
    highest = max(word.baseline - ABOVE[1], 0)
    ground = by_row[highest : word.baseline + BELOW + 1].min()
    ink = by_row[word.body].mean() - ground

    top = word.body.start
    while top > highest and by_row[top - 1] > ground + QUIET * ink:
        top -= 1

    # Each cell is held against its own ground, or a faint line would run on through any rough mucosa.
    in_body = swing[:, word.body].mean(axis=1)
    beside = swing[:, max(top - NEAR, 0) : word.baseline + NEAR + 1].min(axis=1)
    has_letters = in_body > MIN_OVER_GROUND * beside + FAINT * ink
    first = word.cells.start - _reach(has_letters[: word.cells.start][::-1])
    stop = word.cells.stop + _reach(has_letters[word.cells.stop :])
    line = Box(first * CELL, top, stop * CELL, word.baseline + 1)
    return line.grown(CELL // 2, round(OVERHANG * line.height))


def _reach(has_letters: np.ndarray) -> int:
    """For how many of these cells a line goes on."""
    reach = 0
    for cell in np.flatnonzero(has_letters).tolist():
        if cell - reach > MAX_GAP:
            break
        reach = cell + 1
    return reach


def _in_cells(columns: np.ndarray) -> np.ndarray:
    """A view as [cells, CELL, rows, channels], without the columns that are left over."""
    count = len(columns) // CELL
    return columns[: count * CELL].reshape(count, CELL, *columns.shape[1:])


def _across(combine: np.ufunc, values: np.ndarray, count: int) -> np.ndarray:
    """Each run of `count` cells in a row, combined into one value."""
    runs = len(values) - count + 1
    return reduce(combine, (values[start : start + runs] for start in range(count)))


def _upwards(extreme: Callable[..., np.ndarray], values: np.ndarray, count: int) -> np.ndarray:
    """The least (`cv2.erode`) or greatest (`cv2.dilate`) of each row and those above it, `count` in all."""
    return extreme(values, np.ones((1, count), np.uint8), anchor=(count - 1, 0))


def _moved(values: np.ndarray, down: int) -> np.ndarray:
    """For each row, the values of the row that is so far below it, or else of the frame's nearest row."""
    row_count = values.shape[1]
    margin = abs(down)
    padded = cv2.copyMakeBorder(values, 0, 0, margin, margin, cv2.BORDER_REPLICATE)
    return padded[:, margin + down : margin + down + row_count]


def _halved(image: np.ndarray) -> np.ndarray:
    height, width = image.shape[0] // 2, image.shape[1] // 2
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
