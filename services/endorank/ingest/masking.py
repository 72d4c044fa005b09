"""Which masks a command applies to the files that it reads."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from endorank.frames.masks import Mask
from endorank.media.header import Device
from endorank.pacs.settings import PacsSettings
from endorank.settings import Settings


def masks_of_files(of_service: tuple[Mask, ...]) -> tuple[Mask, ...]:
    """The masks for a file that is not DICOM: the service's and this machine's."""
    return (*of_service, *Settings().masks)


def masks_by_device(
    of_service: tuple[Mask, ...], bridge_config: Path | None
) -> Callable[[Device | None], tuple[Mask, ...]]:
    """A function that gives a file's masks from its DICOM device, which adds the bridge's, or from None."""

    bridge_settings = cache(lambda: PacsSettings.load(bridge_config))  # only if there is DICOM

    @cache
    def masks(device: Device | None) -> tuple[Mask, ...]:
        if device is None:
            return masks_of_files(of_service)
        return bridge_settings().masks_for(device, of_service)

    return masks
