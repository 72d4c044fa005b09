"""DICOM and video files, made up for tests."""

import subprocess
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate

from endorank.experiments import synthetic
from support.servers import program

NAME, PATIENT_ID, ACCESSION, STUDY_DATE = "Plantedname^Zed", "MRN-5550123", "ACC-7770001", "20240517"
STUDY_UID = "2.25.111222333444555666777888999"
H264 = ("-c:v", "libx264", "-preset", "ultrafast", "-pix_fmt", "yuv420p")


@cache
def mucosa(seed, severity=1.0):
    return synthetic.mucosa(severity, seed)


def written(pixels, text, place, colour, size=14):
    image = Image.fromarray(pixels)
    ImageDraw.Draw(image).text(place, text, colour, ImageFont.load_default(size))
    return np.asarray(image)


def paperwork(paper=(250, 250, 245), darkest=1.0):
    page = (np.full((700, 500, 3), paper) * np.linspace(darkest, 1, 700)[:, None, None]).astype(np.uint8)
    return written(page, f"Consent to colonoscopy\n{NAME}\nborn 1 January 1960", (40, 60), "black", 20)


def instance(pixels, sop_class=uid.VLEndoscopicImageStorage, **tags):
    """Uncompressed. `pixels` is one RGB picture, or a stack of them."""
    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    image.set_pixel_data(pixels, "RGB", 8 * pixels.itemsize)
    defaults = {
        "SOPClassUID": sop_class,
        "SOPInstanceUID": uid.generate_uid(),
        "StudyInstanceUID": STUDY_UID,
        "SeriesInstanceUID": tags.get("StudyInstanceUID", STUDY_UID) + ".1",
        "Modality": "ES",
        "PatientName": NAME,
        "PatientID": PATIENT_ID,
        "AccessionNumber": ACCESSION,
        "StudyDate": STUDY_DATE,
    }
    image.update(defaults | tags)
    return image


def compressed(image, syntax, frames, fragments=1):
    image.file_meta.TransferSyntaxUID = syntax
    image.PixelData = encapsulate(frames, fragments, has_bot=False)
    image["PixelData"].VR, image["PixelData"].is_undefined_length = "OB", True
    return image


def wrapped(video, count, syntax=uid.MPEG4HP41, fragments=1, **tags):
    """A video file inside DICOM."""
    tags = {"NumberOfFrames": count, "FrameTime": 40, "PhotometricInterpretation": "YBR_PARTIAL_420"} | tags
    image = instance(mucosa(0), uid.VideoEndoscopicImageStorage, **tags)
    return compressed(image, syntax, [video.read_bytes()], fragments)


def saved(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save_as(path, enforce_file_format=True)
    return path


def ffmpeg(*arguments, input=None):
    subprocess.run([program("ffmpeg"), "-v", "error", "-y", *map(str, arguments)], input=input, check=True)
    return arguments[-1]


def filmed(frames, path, *options, rate=25):
    """H.264, unless `options` say otherwise."""
    height, width, _ = frames[0].shape
    raw = ("-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}", "-r", rate, "-i", "-")
    return ffmpeg(*raw, *(options or H264), path, input=np.stack(frames).tobytes())
