"""Keeps room free on this machine's disks. On a full one, even deleting fails, since it needs a journal."""

import shutil
from pathlib import Path

from endorank.errors import Full
from endorank.settings import Settings

MEGABYTE = 10**6


def free_megabytes(settings: Settings) -> int | None:
    """The room on the fuller of the disks with the database and the objects. None if both are on servers."""
    folders = []
    if not settings.database_url:
        folders.append(settings.home)
    if not settings.s3_url:
        folders.append(settings.objects_folder or settings.home / "objects")
    return min((_free_bytes(folder) // MEGABYTE for folder in folders), default=None)


def check_room(settings: Settings) -> None:
    """Raises Full if new frames must be refused."""
    free = free_megabytes(settings)
    if free is not None and free < settings.min_free_megabytes:
        raise Full(
            f"new frames are refused: the service's disk has {free} MB free, and it keeps "
            f"{settings.min_free_megabytes} MB to work in; delete studies, or give it more room"
        )


def _free_bytes(folder: Path) -> int:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    return shutil.disk_usage(nearest).free
