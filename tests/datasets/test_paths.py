import pytest

from endorank.datasets.paths import Paths
from endorank.errors import InvalidInput
from support.folders import with_files


def test_two_windows_paths_cannot_end_on_one_file(tmp_path):
    paths = Paths(with_files(tmp_path, "images/2.jpg") / "labels.csv")
    assert paths.find("C:\\a\\images\\2.jpg") == tmp_path / "images/2.jpg"
    with pytest.raises(InvalidInput, match="would both be"):
        paths.find("C:\\b\\images\\2.jpg")


def test_a_path_that_could_mean_two_files_is_refused(tmp_path):
    paths = Paths(with_files(tmp_path, "images/2.jpg", "images/2.JPG") / "labels.csv")
    with pytest.raises(InvalidInput, match="there is no file"):
        paths.find("images/2.Jpg")
