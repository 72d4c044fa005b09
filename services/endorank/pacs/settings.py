"""The bridge's settings: a YAML file, overridden by ENDORANK_PACS_* environment variables."""

import os
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, FilePath, StringConstraints, field_validator, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from endorank.errors import InvalidInput
from endorank.frames.masks import Mask
from endorank.links import pages_url, study_path
from endorank.media.header import Device
from endorank.settings import Settings
from endorank.values import Value
from endorank.yaml_files import read_yaml

_PREFIX = "ENDORANK_PACS_"
_FILE_VARIABLE = _PREFIX + "CONFIG"

# Up to 16 printable ASCII characters, with no backslash.
AeTitle = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[ -\[\]-~]{1,16}$")]
Port = Annotated[int, Field(ge=1, le=65535)]


class Peer(Value):
    """Another DICOM application entity, and how to reach it."""

    ae_title: AeTitle
    host: str
    port: Port
    tls: bool = False


class DeviceMasks(Device):
    """Masks for every device that has the values given. A value that is left out matches any."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    masks: tuple[Mask, ...]

    def matches(self, device: Device) -> bool:
        for name, actual in device:
            wanted = getattr(self, name).strip()
            if wanted and wanted.casefold() != actual.casefold():
                return False
        return True


class PacsSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=_PREFIX,
        env_nested_delimiter="__",
        env_ignore_empty=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
    )

    state: Path = Field(default_factory=lambda: Settings().home / "pacs")
    ae_title: AeTitle = "ENDORANK"
    host: str = "127.0.0.1"
    port: Port = 11112
    allowed_ae_titles: tuple[AeTitle, ...] = ()
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    tls_ca: FilePath | None = None  # peers' certificates must then come from it

    source: Peer | None = None  # to pull from
    destination: Peer | None = None  # of results
    server: str | None = None
    web_url: str | None = Field(None, pattern=r"^https?://[!-~]+$")

    fps: float = Field(5, gt=0)
    devices: tuple[DeviceMasks, ...] = ()
    quiet_seconds: float = Field(120, ge=0)
    retry_seconds: float = Field(10, gt=0)  # doubles with each attempt, up to an hour
    max_attempts: int = Field(30, ge=1)
    min_free_megabytes: int = Field(500, ge=0)

    @classmethod
    def settings_customise_sources(cls, *_: Any, **sources: Any) -> tuple[PydanticBaseSettingsSource, ...]:
        """Let the environment override the file, whose values come as arguments."""
        return sources["env_settings"], sources["init_settings"]

    @classmethod
    def load(cls, file: Path | None = None) -> Self:
        """Read the file and the environment, and refuse an unknown setting in either."""
        for name in map(str.upper, os.environ):
            if not name.startswith(_PREFIX) or name == _FILE_VARIABLE:
                continue
            field, _, _ = name.removeprefix(_PREFIX).lower().partition("__")
            if field not in cls.model_fields:
                raise InvalidInput(f"{name}: there is no such setting")
        named = file or os.environ.get(_FILE_VARIABLE)
        values = read_yaml(Path(named), example="port: 11112") if named else {}
        if unknown := [key for key in values if key not in cls.model_fields]:
            raise InvalidInput(f"{named}: there is no such setting: {', '.join(unknown)}")
        return cls(**values)

    @field_validator("state")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().resolve()

    @model_validator(mode="after")
    def _tls_is_complete(self) -> Self:
        if bool(self.tls_cert) != bool(self.tls_key):
            raise ValueError("tls_cert and tls_key go together")
        return self

    @property
    def callers(self) -> list[str]:
        """The AE titles that may send to the bridge."""
        peers = [peer for peer in (self.source, self.destination) if peer]
        return [*self.allowed_ae_titles, *(peer.ae_title for peer in peers)]

    def masks_for(self, device: Device, of_service: tuple[Mask, ...] = ()) -> tuple[Mask, ...]:
        """Every mask for a device's pictures: the service's, those of ENDORANK_MASKS, and the device's own.

        The bridge must apply them all, since no server can place a mask on a frame that is already cropped.
        """
        own = (mask for entry in self.devices if entry.matches(device) for mask in entry.masks)
        return tuple(dict.fromkeys([*of_service, *Settings().masks, *own]))

    def link(self, study_id: str) -> str:
        """The address of a study's page."""
        service = Settings(web_url=self.web_url) if self.web_url else Settings()
        return pages_url(service) + study_path(study_id)
