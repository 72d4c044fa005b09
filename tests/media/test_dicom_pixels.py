"""DICOM encodings and their known traps, each with the right pixels."""

import numpy as np
import pytest
from pydicom import dcmread, uid
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset, write_file_meta_info
from pydicom.pixels import convert_color_space

from support.dicom import compressed, filmed, instance, mucosa, paperwork, saved, wrapped
from support.media import (
    FLAT,
    RAMP,
    RED,
    RED_FROM_P3,
    SMALL,
    assert_red,
    display_p3_profile,
    read,
    recoded,
    unmarked_jpeg,
)
from support.pictures import encoded, real_data

pytestmark = pytest.mark.filterwarnings("ignore:::pydicom")  # as the product does; pytest resets filters

LOSSLESS = [
    "dcmconv +ti",
    "dcmconv +tb",
    "dcmconv -F +ti",
    "dcmconv -F +tb",
    "dcmconv -F +te",
    "dcmconv +td",
    "dcmcrle",
    "dcmcjpeg +e1",
    "dcmcjpeg +el",
    "dcmcjpls",
]


@pytest.mark.parametrize("tool", [*LOSSLESS, "dcmcjpeg +e1 +fs 1 -ot", "dcmcjpls +in"])
def test_lossless_encodings_give_the_same_pixels(tool, tmp_path):
    frames = np.stack([SMALL, SMALL[::-1]])
    file = recoded(instance(frames, uid.MultiFrameTrueColorSecondaryCaptureImageStorage), tool, tmp_path)
    assert np.array_equal([picture.pixels for picture in read(file)], frames)


def test_jpeg_2000(tmp_path):
    image = compressed(instance(SMALL), uid.JPEG2000Lossless, [encoded(SMALL, "JPEG2000", no_jp2=True)])
    assert np.array_equal(read(saved(image, tmp_path / "a"))[0].pixels, SMALL)


@pytest.mark.parametrize(
    "tags",
    [
        {"PhotometricInterpretation": "YBR_FULL_422"},
        {"PhotometricInterpretation": "RGB"},
        {"PlanarConfiguration": 1},
    ],
)
def test_a_jpeg_is_red_whatever_its_tags_say(tags, tmp_path):
    assert_red(
        saved(
            compressed(instance(FLAT, **tags), uid.JPEGBaseline8Bit, [encoded(FLAT, "JPEG")]), tmp_path / "a"
        )
    )


@pytest.mark.parametrize("tool", ["dcmconv", "dcmcrle", "dcmcjpeg +e1", "dcmcjpls"])
def test_ybr_is_converted_once(tool, tmp_path):
    image = instance(convert_color_space(FLAT, "RGB", "YBR_FULL"), PhotometricInterpretation="YBR_FULL")
    assert_red(recoded(image, tool, tmp_path))


def test_planes_depth_and_grey(tmp_path):
    planes = instance(FLAT, PlanarConfiguration=1, PixelData=FLAT.transpose(2, 0, 1).tobytes())
    assert_red(saved(planes, tmp_path / "planes"), 0)
    assert_red(saved(instance(FLAT.astype(np.uint16) * 16, BitsStored=12, HighBit=11), tmp_path / "deep"), 1)
    grey = instance(FLAT)
    grey.set_pixel_data(FLAT[..., 0], "MONOCHROME1", 8)
    assert (read(saved(grey, tmp_path / "grey"))[0].pixels == 255 - RED[0]).all()


@pytest.mark.parametrize(
    "name", ["SC_rgb_jpeg_dcmtk", "SC_ybr_full_422_uncompressed", "SC_ybr_full_uncompressed"]
)
def test_real_ybr_files_begin_with_a_red_bar(name):
    pixel = read(real_data(f"dicom/{name}.dcm"))[0].pixels[4, 50]
    assert np.abs(pixel.astype(int) - (255, 0, 0)).max() <= 3


def only_picture(image, tmp_path):
    (picture,) = read(saved(image, tmp_path / "only"))
    return picture.pixels


@pytest.mark.parametrize("tool", ["dcmcjpeg +e1", "dcmcjpeg +el", "dcmcjpls", "dcmcjpls +in", "dcmcrle"])
@pytest.mark.parametrize("planar", [0, 1])
def test_a_codec_overrides_planar_configuration(tool, planar, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (32, 40, 3), np.uint8)  # gives no hint of its order
    image = dcmread(recoded(instance(noise), tool, tmp_path))
    image.PlanarConfiguration = planar
    assert np.array_equal(only_picture(image, tmp_path), noise)


def test_jpeg_2000_overrides_planar_configuration(tmp_path):
    image = instance(FLAT, PlanarConfiguration=1)
    compressed(image, uid.JPEG2000Lossless, [encoded(FLAT, "JPEG2000", no_jp2=True)])
    assert np.array_equal(only_picture(image, tmp_path), FLAT)


@pytest.mark.parametrize("tool", ["dcmconv", "dcmconv +tb", "dcmcrle", "dcmcjpeg +e1"])
@pytest.mark.parametrize("pixels", [mucosa(1), mucosa(1)[:311, :403]], ids=["whole", "odd size"])
def test_samples_that_are_not_in_the_tagged_order(tool, pixels, tmp_path):
    planes = instance(pixels, PlanarConfiguration=0, PixelData=pixels.transpose(2, 0, 1).tobytes())
    interleaved = instance(pixels, PlanarConfiguration=1)
    for image in (planes, interleaved):
        assert np.array_equal(read(recoded(image, tool, tmp_path))[0].pixels, pixels)


def test_grey_pictures_and_pages_keep_their_tagged_order(tmp_path):
    grey = np.repeat(mucosa(1)[..., :1], 3, axis=2)
    for pixels in (grey, paperwork((250, 250, 250), 0.6), np.concatenate(RAMP), FLAT[:1, :1]):
        assert np.array_equal(only_picture(instance(pixels), tmp_path), pixels)


@pytest.mark.parametrize(
    "marker", [b"", b"\xff\xee\x00\x0cAdobe\x00\x64\x00\x00\x00"], ids=["none", "cut short"]
)
@pytest.mark.parametrize(("coded_as", "tag"), [("RGB", "RGB"), ("YBR_FULL", "RGB"), ("YBR_FULL", "YBR_FULL")])
def test_a_jpeg_with_no_colour_marker(marker, coded_as, tag, tmp_path):
    jpeg = unmarked_jpeg(convert_color_space(SMALL, "RGB", coded_as))
    image = instance(SMALL, PhotometricInterpretation=tag)
    compressed(image, uid.JPEGBaseline8Bit, [jpeg[:2] + marker + jpeg[2:]])
    assert np.abs(only_picture(image, tmp_path).astype(int) - SMALL).mean() < 2


def test_a_jpeg_that_is_marked_as_rgb(tmp_path):
    assert_red(recoded(instance(FLAT), "dcmcjpeg +eb +cr", tmp_path))


@pytest.mark.parametrize("tool", ["dcmconv", "dcmconv +tb", "dcmcrle", "dcmcjpeg +e1", "dcmcjpls"])
@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_samples_are_scaled_by_bits_stored_however_dark(tool, bits, tmp_path):
    dark = SMALL // 20
    deep = np.rint(dark * ((2**bits - 1) / 255)).astype(np.uint16)
    image = instance(deep, BitsStored=bits, HighBit=bits - 1)
    assert np.array_equal(read(recoded(image, tool, tmp_path))[0].pixels, dark)


@pytest.mark.parametrize("tool", ["dcmconv", "dcmconv +ti", "dcmconv +td"])
def test_a_palette(tool, tmp_path):
    image = instance(FLAT)
    image.set_pixel_data(np.full((48, 64), 7, np.uint8), "PALETTE COLOR", 8)
    for name, level in zip(("Red", "Green", "Blue"), RED, strict=True):
        table = np.zeros(256, "<u2")
        table[7] = 257 * level
        image.add_new(f"{name}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        image.add_new(f"{name}PaletteColorLookupTableData", "OW", table.tobytes())
    assert_red(recoded(image, tool, tmp_path), 0)


@pytest.mark.parametrize(
    ("syntax", "implicit_body"),
    [(uid.JPEGBaseline8Bit, True), (uid.ExplicitVRLittleEndian, True), (uid.ImplicitVRLittleEndian, False)],
)
def test_a_body_whose_vr_is_not_that_of_its_syntax(syntax, implicit_body, tmp_path):
    image = instance(FLAT)
    if syntax.is_compressed:
        compressed(image, syntax, [encoded(FLAT, "JPEG")])
    image = dcmread(saved(image, tmp_path / "a"))
    image.file_meta.TransferSyntaxUID = syntax
    file = DicomBytesIO()
    file.write(bytes(128) + b"DICM")
    write_file_meta_info(file, image.file_meta)
    file.is_implicit_VR = implicit_body
    write_dataset(file, image)
    (tmp_path / "a").write_bytes(file.getvalue())
    assert_red(tmp_path / "a")


def test_a_profile_in_the_tags_or_in_the_jpeg_is_applied(tmp_path):
    profile = display_p3_profile()
    images = [
        instance(FLAT, ICCProfile=profile),
        compressed(instance(FLAT), uid.JPEGBaseline8Bit, [encoded(FLAT, "JPEG", icc_profile=profile)]),
        wrapped(filmed([FLAT], tmp_path / "a.mp4"), 1, ICCProfile=profile),
    ]
    for image in images:
        assert only_picture(image, tmp_path)[20, 20].tolist() == pytest.approx(RED_FROM_P3, abs=3)
