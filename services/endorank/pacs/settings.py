"""The bridge's settings: a YAML file, overridden by ENDORANK_PACS_* environment variables."""

import os
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import ConfigDict, Field, FilePath, StringConstraints, field_validator, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from endorank.errors import InvalidInput
from endorank.frames.masks import Mask
from endorank.media.header import Device
from endorank.settings import Settings
from endorank.values import Value

_PREFIX = "ENDORANK_PACS_"
_FILE_VARIABLE = _PREFIX + "CONFIG"

AeTitle = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[ -\[\]-~]{1,16}$")]
Port = Annotated[int, Field(ge=1, le=65535)]


class Peer(Value):
    ae_title: AeTitle
    host: str
    port: Port
    tls: bool = False


class DeviceMasks(Device):
    """For every device that has the values given."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    masks: tuple[Mask, ...]

    def matches(self, device: Device) -> bool:
        return all(getattr(self, name).strip().casefold() in ("", value.casefold()) for name, value in device)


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
        return sources["env_settings"], sources["init_settings"]

    @classmethod
    def load(cls, file: Path | None = None) -> Self:
        for name in map(str.upper, os.environ):
            field = name.removeprefix(_PREFIX).partition("__")[0].lower()
            if name.startswith(_PREFIX) and name != _FILE_VARIABLE and field not in cls.model_fields:
                raise InvalidInput(f"{name}: there is no such setting")
        named = file or os.environ.get(_FILE_VARIABLE)
        values = _read(Path(named)) if named else {}
        if unknown := [str(key) for key in values if key not in cls.model_fields]:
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
        return [*self.allowed_ae_titles, *(peer.ae_title for peer in (self.source, self.destination) if peer)]

    def masks_for(self, device: Device) -> tuple[Mask, ...]:
        """With ENDORANK_MASKS, since a server cannot apply those to a frame that is already cropped."""
        own = (mask for entry in self.devices if entry.matches(device) for mask in entry.masks)
        return *Settings().masks, *own

    def link(self, study_id: str) -> str:
        """A study id of the bridge needs no quoting."""
        shared = Settings()
        base = self.web_url or shared.web_url or f"http://127.0.0.1:{shared.web_port}"
        return f"{base.rstrip('/')}/studies/{study_id}"


class _Loader(yaml.SafeLoader):
    """A second `devices` or `masks` would silently replace the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        for position, (key, _) in enumerate(node.value):
            if key.value in names[:position]:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def _read(file: Path) -> dict[str, Any]:
    try:
        values = yaml.load(file.read_bytes(), _Loader) or {}
    except (yaml.YAMLError, ValueError) as error:
        raise InvalidInput(f"{file} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise InvalidInput(f"{file} must hold settings, such as `port: 11112`")
    return values
