"""Which masks a command applies to the files that it reads."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from endorank.frames.masks import Mask
from endorank.media.header import Device
from endorank.pacs.settings import PacsSettings
from endorank.settings import Settings


def masks_by_device(
    of_service: tuple[Mask, ...], bridge_config: Path | None
) -> Callable[[Device | None], tuple[Mask, ...]]:
    """The service's masks and this machine's for every file, and the bridge's too for a DICOM device."""

    bridge_settings = cache(lambda: PacsSettings.load(bridge_config))  # only if there is DICOM

    @cache
    def masks(device: Device | None) -> tuple[Mask, ...]:
        if device is None:
            return (*of_service, *Settings().masks)
        return bridge_settings().masks_for(device, of_service)

    return masks
