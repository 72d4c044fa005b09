"""How many names on the mucosa survive cleaning, how much else it blanks, and how long that takes.

benchmarks/run overlays CSV FOLD VIDEO [--as-video]

CSV has the columns path, grade and fold. Needs the Debian packages tesseract-ocr, fonts-dejavu,
fonts-liberation, fonts-freefont-ttf and fonts-noto-core.
"""

import csv
import io
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from endorank.frames.boxes import Box, blank_boxes
from endorank.frames.cleaning import clean, clean_pixels
from endorank.frames.cropping import MAX_SIDE, cropped
from endorank.frames.decoding import Pixels, decode
from endorank.frames.insets import find_insets
from endorank.frames.writing import find_writing
from timing import spread

NAME_COUNT = 1000  # for each list of fonts
AS_VIDEO = "--as-video" in sys.argv
TUNED_FONTS = [
    "DejaVuSans",
    "DejaVuSansMono-Bold",
    "DejaVuSerif",
    "LiberationSans-Bold",
    "LiberationSans-Italic",
    "LiberationMono-Regular",
]
OTHER_FONTS = [
    "FreeSans",
    "FreeMonoBold",
    "FreeSerif",
    "NotoSans-Regular",
    "NotoSans-BoldItalic",
    "NotoSerif-Bold",
]
COLOURS = {
    "white": (255, 255, 255),
    "grey": (200, 200, 200),
    "black": (0, 0, 0),
    "yellow": (255, 255, 0),
    "green": (0, 255, 0),
    "cyan": (0, 255, 255),
    "blue": (40, 80, 255),
    "orange": (255, 160, 0),
}
STYLES = ["bare", "among lines", "outline", "banner"]
LINE_SPACING = 1.2  # font sizes
FONT_SIZES = [10, 12, 14, 17, 20, 24, 32]  # in pixels of the cleaned frame
PICTURE_SIDES = [None, 512, 1080]  # None leaves a frame as large as it is
JPEG_QUALITIES = 60, 95
SYLLABLES = [
    start + vowel + end for start in "bdfghjklmnprstvwz" for vowel in "aeiou" for end in ["", *"lnrs"]
]
MIN_LIKENESS = 0.8  # of a word that counts as read; about one letter in five may be wrong
LINE_HEIGHT = 64  # at which Tesseract is shown a name
MIN_LIT = 30  # a grey level
MIN_LIT_SHARE = 0.98  # of the place of a name


class Named(NamedTuple):
    """A picture with a name on it."""

    jpeg: bytes
    words: list[str]
    place: tuple[float, ...]  # left, top, right and bottom, as fractions
    traits: dict[str, object]


def draw_name(frame: Pixels, fonts: list[str], rng: random.Random) -> Named | None:
    """The frame with a made-up name at a random place, unless the name does not fit on the mucosa there."""
    side = rng.choice(PICTURE_SIDES) or max(frame.shape)
    zoom = side / max(frame.shape)
    pixels = cv2.resize(frame, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    height, width, _ = pixels.shape

    family, given = ("".join(rng.choices(SYLLABLES, k=rng.randint(2, 3))).title() for _ in range(2))
    text = rng.choice(
        [f"{given} {family}", f"{family.upper()}, {given}", f"{family} {given}".upper(), family]
    )
    font_name, size = rng.choice(fonts), rng.choice(FONT_SIZES)
    colour, style = rng.choice(list(COLOURS)), rng.choice(STYLES)
    font = ImageFont.truetype(f"{font_name}.ttf", round(size * max(side / MAX_SIDE, 1)))

    x, y = rng.randrange(width), rng.randrange(height)
    left, top, right, bottom = font.getbbox(text)
    box = Box(x + left, y + top, x + right, y + bottom).grown(font.size // 3, font.size // 3)
    is_inside = box.left >= 0 and box.top >= 0 and box.right <= width and box.bottom <= height
    if not is_inside or (pixels[box.slices].max(axis=2) > MIN_LIT).mean() < MIN_LIT_SHARE:
        return None

    image = Image.fromarray(pixels)
    pen = ImageDraw.Draw(image)
    is_dark = colour in ("black", "blue")
    if style == "banner":
        pen.rectangle(box, "white" if is_dark else rng.choice(["black", "navy", "dimgrey", "maroon"]))
    outline = max(font.size // 14, 1) if style == "outline" else 0
    look = {"font": font, "stroke_width": outline, "stroke_fill": "white" if is_dark else "black"}
    pen.text((x, y), text, COLOURS[colour], **look)
    if style == "among lines":
        spacing = round(LINE_SPACING * font.size)
        pen.text((x, y - spacing), f"ID: {rng.randrange(10**7)}", COLOURS[colour], **look)
        pen.text(
            (x, y + spacing), f"{rng.randint(1, 28):02}/03/19{rng.randint(30, 99)}", COLOURS[colour], **look
        )
    image.save(jpeg := io.BytesIO(), "JPEG", quality=rng.randint(*JPEG_QUALITIES))
    place = box.left / width, box.top / height, box.right / width, box.bottom / height
    traits = {"font": font_name, "size": size, "colour": colour, "style": style}
    return Named(jpeg.getvalue(), re.findall(r"\w+", text), place, traits)


def draw_names(frames: list[Pixels], fonts: list[str], count: int, seed: int) -> list[Named]:
    rng = random.Random(seed)
    names = []
    while len(names) < count:
        if name := draw_name(rng.choice(frames), fonts, rng):
            names.append(name)
    return names


def views(name: Named, frame: Pixels) -> list[np.ndarray]:
    """What somebody who knew where the name is would give Tesseract: that place, enlarged, in three ways."""
    height, width, _ = frame.shape
    box = Box(*np.rint(np.multiply(name.place, [width, height, width, height])).astype(int))
    line = frame[box.slices]
    zoom = LINE_HEIGHT / len(line)
    line = cv2.resize(line, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    return [line, line[..., 1], 255 - line[..., 1]]


def tesseract(lines: list[np.ndarray]) -> list[str]:
    """What Tesseract reads in each picture of one line."""
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/{index}.bmp" for index in range(len(lines))]
        for line, file in zip(lines, files, strict=True):
            Image.fromarray(line).save(file)
        listing = Path(folder, "list.txt")
        listing.write_text("\n".join(files))
        command = ["tesseract", listing, "stdout", "--psm", "7"]
        one_thread = os.environ | {"OMP_THREAD_LIMIT": "1"}
        output = subprocess.run(command, env=one_thread, capture_output=True, text=True, check=True).stdout
    return output.split("\f")[: len(lines)]


def are_read(names: list[Named], frames: list[Pixels]) -> list[bool]:
    """For each name, whether Tesseract reads either of its words in any view of its frame."""
    all_views = [views(name, frame) for name, frame in zip(names, frames, strict=True)]
    read = [False] * len(names)
    for way in zip(*all_views, strict=True):
        unread = [index for index, is_read in enumerate(read) if not is_read]
        texts = tesseract([way[index] for index in unread]) if unread else []
        for index, text in zip(unread, texts, strict=True):
            read[index] = any(is_in(word, text) for word in names[index].words)
    return read


def is_in(word: str, text: str) -> bool:
    found = re.findall("[a-z]+", text.lower())
    return any(SequenceMatcher(None, word.lower(), one).ratio() >= MIN_LIKENESS for one in found)


def report_names(title: str, names: list[Named]) -> None:
    """Print how many of the names that Tesseract reads in a cropped frame it still reads in a cleaned one."""
    before = are_read(names, [cropped(decode(name.jpeg, MAX_SIDE)) for name in names])
    legible = list(compress(names, before))
    frames = [clean(name.jpeg, is_video=AS_VIDEO) for name in legible]
    # A frame that is withheld as not endoscopy is not blanked, and counts against us.
    left = list(compress(legible, are_read(legible, [frame.pixels for frame in frames])))
    withheld = sum(not frame.is_endoscopy for frame in frames)
    print(f"{title}: {len(names)} drawn, {len(legible)} read before cleaning, {len(left)} after")
    print(f"  that is {len(left) / len(legible):.2%}; {withheld} frames were withheld")
    for trait in names[0].traits:
        print(f"  read after, by {trait}: {dict(Counter(name.traits[trait] for name in left))}")


def report_area(title: str, frames: list[Pixels], left: float = 0, top: float = 0) -> None:
    """Print how much is blanked of these frames, without the shares `left` of their width and `top` of their height."""
    for find in (find_writing, find_insets):
        shares = []
        for frame in frames:
            is_kept = blank_boxes(np.ones_like(frame), find(frame))
            height, width, _ = frame.shape
            shares.append(1 - is_kept[round(top * height) :, round(left * width) :].mean())
        touched = f"{np.count_nonzero(shares)} of {len(frames)} frames"
        print(
            f"{title}, {find.__name__}: {touched}, {np.mean(shares):.3%} of the area, at most {max(shares):.1%}"
        )


def report_time(frames: list[Pixels]) -> None:
    squares = [cv2.resize(frame, (MAX_SIDE, MAX_SIDE), interpolation=cv2.INTER_CUBIC) for frame in frames]
    for work in (find_insets, find_writing, clean_pixels):
        times = []
        for square in squares:
            began = time.thread_time()
            work(square)
            times.append(1000 * (time.thread_time() - began))
        print(f"{work.__name__}, ms of a core for a frame of {MAX_SIDE} x {MAX_SIDE}: {spread(times)}")


def video_frames(file: str) -> Iterator[Pixels]:
    video = cv2.VideoCapture(file)
    while (frame := video.read()[1]) is not None:
        yield cropped(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))


def main(table: str, fold: str, video: str) -> None:
    cv2.setNumThreads(1)
    rows = [row for row in csv.DictReader(Path(table).read_text().splitlines()) if row["fold"] == fold]
    files = [Path(table).parent / row["path"] for row in rows]
    frames = [cropped(decode(file.read_bytes(), MAX_SIDE)) for file in files]
    severe = [frame for frame, row in zip(frames, rows, strict=True) if row["grade"] == "3"]

    report_names("fonts that guided the limits", draw_names(frames, TUNED_FONTS, NAME_COUNT, seed=100))
    report_names("other fonts", draw_names(frames, OTHER_FONTS, NAME_COUNT, seed=101))
    report_area("whole stills, with their own writing", frames)
    # These endoscopes write on the left, so nearly all that is found on the right is a mistake.
    report_area("right halves", frames, left=0.5)
    report_area("right halves of grade 3", severe, left=0.5)
    filmed = list(video_frames(video))
    report_area("video, which has a watermark at the top", filmed)
    report_area("video, below the watermark", filmed, top=0.125)
    report_time(frames)


if __name__ == "__main__":
    main(*sys.argv[1:4])
