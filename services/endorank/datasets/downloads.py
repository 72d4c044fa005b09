"""The zip files in which HyperKvasir and LIMUC are published, unpacked for as long as they are read."""

import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from endorank.datasets import hyperkvasir, limuc
from endorank.errors import InvalidInput
from endorank.frames.files import picture_files

# Each download, and a folder that shows that its owner has unpacked it already.
_FOLDER_OF = {
    "hyper-kvasir-labeled-images.zip": "lower-gi-tract",
    "hyper-kvasir.zip": "lower-gi-tract",
    **{f"{folder}.zip": folder for folder in limuc.FOLDERS},
}
_LABELLED_IMAGES = {"hyper-kvasir-labeled-images", "labeled-images"}


@contextmanager
def unpacked(data: Sequence[Path], note: Callable[[str], object]) -> Iterator[list[Path]]:
    """DATA, with the published zip files that it names or holds replaced by one temporary folder.

    `note` is told of each file that is unpacked or passed over.
    """
    data = _without_hyperkvasirs_extras(data)
    downloads = {source: _downloads_in(source) for source in data}
    others = [source for source in data if not downloads[source] or _holds_pictures(source)]
    packed: dict[str, Path] = {}  # by folder, so that no image comes twice
    for download in chain.from_iterable(downloads.values()):
        folder = _FOLDER_OF[download.name]
        if folder in packed or any(_holds_folder(source, folder) for source in others):
            note(f"Passing over {download}: its folder {folder} is there already.")
        else:
            packed[folder] = download
    if not packed:
        yield others
        return

    with tempfile.TemporaryDirectory(prefix="endorank-") as scratch:
        for download in packed.values():
            note(f"Unpacking {download}")
            _unpack(download, Path(scratch, download.stem))
        yield [*others, Path(scratch)]


def _without_hyperkvasirs_extras(data: Sequence[Path]) -> list[Path]:
    """DATA without what `downloads/*` names beside HyperKvasir's labelled images.

    Its other parts are not wanted, and its folds are found beside the zip file.
    """
    if not any(source.stem in _LABELLED_IMAGES for source in data):
        return list(data)
    folds = {
        source.with_name(hyperkvasir.OFFICIAL_FOLDS_FILE) for source in data if source.name in _FOLDER_OF
    }
    return [
        source for source in data if source not in folds and not hyperkvasir.is_unlabelled(Path(source.stem))
    ]


def _downloads_in(source: Path) -> list[Path]:
    files = sorted(source.rglob("*.zip")) if source.is_dir() else [source]
    return [file for file in files if file.name in _FOLDER_OF]


def _holds_pictures(source: Path) -> bool:
    return source.is_dir() and bool(picture_files([source]))


def _holds_folder(source: Path, name: str) -> bool:
    """Whether DATA is, or has, a folder of this name with labelled pictures in it."""
    folders = [source] if source.name == name else source.rglob(name)
    return any(_holds_pictures(folder) and not hyperkvasir.is_unlabelled(folder) for folder in folders)


def _unpack(download: Path, folder: Path) -> None:
    """Unpack a download's labelled images, and bring along HyperKvasir's folds if they lie beside it."""
    try:
        with ZipFile(download) as archive:
            wanted = [name for name in archive.namelist() if not hyperkvasir.is_unlabelled(Path(name))]
            archive.extractall(folder, wanted)
    except (BadZipFile, EOFError, zlib.error) as error:
        raise InvalidInput(f"{download} is damaged or incomplete ({error}); download it again") from None
    except (OSError, RuntimeError) as error:  # a full disk; a password, or a rare kind of compression
        raise InvalidInput(f"cannot unpack {download} in {folder} ({error}); unpack it yourself") from None

    folds = download.with_name(hyperkvasir.OFFICIAL_FOLDS_FILE)
    if folds.is_file():
        shutil.copyfile(folds, folder.parent / folds.name)
