"""Peak memory of reading and cleaning a long 1080p video, as a file and inside DICOM. Needs ffmpeg.

Usage: python benchmarks/video_memory.py [MINUTES]
"""

import os
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

CLIP_SECONDS, RATE = 10, 25
# Filler makes the file as large as a recorder's, and larger than the memory allowed, yet quick to decode.
ENCODE = f"""-f lavfi -i testsrc=size=1920x1080:rate={RATE}:duration={CLIP_SECONDS} -pix_fmt yuv420p
-c:v libx264 -preset ultrafast -b:v 8M -maxrate 8M -bufsize 8M -x264-params filler=1""".split()


def read(file):
    from endorank.media.reader import Reader
    from endorank.media.sources import identify

    print(sum(1 for reading in Reader(5, masks=lambda _: ()).read([identify(file)]) if reading.frame))


def wrap(video, frames, file):
    """In one fragment, the hardest case for a reader."""
    from pydicom import Dataset, uid
    from pydicom.dataset import FileMetaDataset

    tags = Dataset()
    tags.file_meta = FileMetaDataset()
    tags.file_meta.TransferSyntaxUID, tags.SOPClassUID = uid.MPEG4HP41, uid.VideoEndoscopicImageStorage
    tags.SOPInstanceUID, tags.SeriesInstanceUID, tags.StudyInstanceUID = (
        uid.generate_uid() for _ in range(3)
    )
    tags.Rows, tags.Columns, tags.NumberOfFrames, tags.FrameTime = 1080, 1920, frames, 1000 / RATE
    tags.save_as(file, enforce_file_format=True)
    size = video.stat().st_size
    with file.open("ab") as out, video.open("rb") as stream:
        out.write(struct.pack("<HH4sI", 0x7FE0, 0x0010, b"OB", 0xFFFFFFFF))
        out.write(struct.pack("<HHIHHI", 0xFFFE, 0xE000, 0, 0xFFFE, 0xE000, size + size % 2))
        shutil.copyfileobj(stream, out)
        out.write(bytes(size % 2) + struct.pack("<HHI", 0xFFFE, 0xE0DD, 0))


def main(minutes):
    with tempfile.TemporaryDirectory() as folder:
        clip, video, dicom = (Path(folder, name) for name in ("clip.mp4", "long.mp4", "long.dcm"))
        loops, ffmpeg = round(minutes * 60 / CLIP_SECONDS), ["ffmpeg", "-v", "error"]
        subprocess.run([*ffmpeg, *ENCODE, clip], check=True)
        subprocess.run([*ffmpeg, "-stream_loop", str(loops - 1), "-i", clip, "-c", "copy", video], check=True)
        wrap(video, loops * CLIP_SECONDS * RATE, dicom)
        readers = {
            file: subprocess.Popen([sys.executable, __file__, "--read", file], stdout=subprocess.PIPE)
            for file in (video, dicom)
        }
        for file, reader in readers.items():
            frames, usage = int(reader.stdout.read()), os.wait4(reader.pid, 0)[2]
            print(
                f"{file.name}: {file.stat().st_size / 1e9:.2f} GB, {frames} frames sampled, "
                f"peak {usage.ru_maxrss * 1024 / 1e6:.0f} MB, {usage.ru_utime + usage.ru_stime:.0f} CPU seconds"
            )


if __name__ == "__main__":
    read(Path(sys.argv[2])) if "--read" in sys.argv else main(float(sys.argv[1]) if sys.argv[1:] else 30)
