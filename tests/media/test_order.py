"""The order of a study's objects."""

import pytest

from endorank.media.order import capture_order
from endorank.media.sources import identify
from support.dicom import instance, saved
from support.media import FLAT


@pytest.mark.parametrize(
    ("first", "second", "key"),
    [
        (
            {"AcquisitionDateTime": "20240517235959"},
            {"AcquisitionDateTime": "20240518000001+0100"},
            "acquisition time",
        ),
        ({"ContentTime": "0900", "AcquisitionTime": "1100"}, {"ContentTime": "090000.5"}, "content time"),
        (
            {"InstanceNumber": 2, "ContentTime": "0900"},
            {"InstanceNumber": 10, "ContentTime": "0900"},
            "series and",
        ),
        ({"SeriesNumber": 1, "InstanceNumber": 9}, {"SeriesNumber": 2, "InstanceNumber": 1}, "series and"),
    ],
)
def test_capture_order_is_not_arrival_order(first, second, key, tmp_path):
    files = [
        saved(instance(FLAT, SOPInstanceUID=f"2.25.{at}", **tags), tmp_path / str(at))
        for at, tags in enumerate([second, first])
    ]
    headers = [identify(file).header for file in files]
    ordered, ordered_by = capture_order(headers)
    assert ordered == headers[::-1]
    assert ordered_by.startswith(key)
