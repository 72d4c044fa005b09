"""Telling files apart, and what a source remembers of its file."""

import pickle
import shutil

import numpy as np
import pytest

from endorank.errors import InvalidInput
from endorank.media.sources import identify
from support.dicom import instance, mucosa, saved
from support.media import FLAT, SMALL
from support.pictures import encoded

pytestmark = pytest.mark.filterwarnings("ignore:::pydicom")  # as the product does; pytest resets filters


@pytest.mark.parametrize("format", ["zip", "tar", "gztar", "bztar", "xztar"])
@pytest.mark.parametrize("name", ["export", "export.dcm"])
def test_an_archive_must_be_unpacked_first(format, name, tmp_path):
    saved(instance(FLAT), tmp_path / "study" / "IM1")
    archive = shutil.make_archive(tmp_path / "a", format, tmp_path / "study")
    with pytest.raises(InvalidInput, match="unpack it first"):
        identify(shutil.move(archive, tmp_path / name))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "BMP", "TIFF", "WEBP", "ICO", "JPEG2000"])
def test_a_still_is_left_for_the_still_decoder(format, tmp_path):
    (tmp_path / "a").write_bytes(encoded(SMALL, format))
    assert identify(tmp_path / "a").is_still_file


def test_a_dicom_file_is_parsed_once(tmp_path, monkeypatch):
    file = saved(instance(FLAT), tmp_path / "a")
    source = identify(file)
    monkeypatch.delattr("endorank.media.header.dcmread")
    assert not source.is_video()
    assert source.expected_count(5) == 1
    assert np.array_equal(next(source.pictures(5)).pixels, FLAT)


def test_a_source_stays_small_whatever_its_file_holds(tmp_path):
    bulk = {"ICCProfile": bytes(500_000), "ImageComments": "x" * 10_000}
    source = identify(saved(instance(mucosa(1), **bulk), tmp_path / "a"))
    assert np.array_equal(next(source.pictures(5)).pixels, mucosa(1))
    assert len(pickle.dumps(source)) < 3000


def test_a_file_that_is_replaced_is_not_read_by_its_old_tags(tmp_path):
    source = identify(saved(instance(FLAT), tmp_path / "a"))
    saved(instance(SMALL), tmp_path / "a")
    with pytest.raises(InvalidInput, match="changed"):
        source.expected_count(5)
