"""Settings from ENDORANK_* environment variables. With none set, everything lives under one folder."""

import ipaddress
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, FilePath, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from endorank.errors import InvalidInput
from endorank.frames.masks import Mask


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="ENDORANK_", env_ignore_empty=True, hide_input_in_errors=True
    )

    home: Path = Path("~/.endorank")
    database_url: SecretStr | None = None
    objects_folder: Path | None = None  # if not in the home
    s3_url: str | None = Field(None, pattern=r"^https?://[^/@]+/?$")
    s3_bucket: str = "endorank"
    s3_access_key: str = ""
    s3_secret_key: SecretStr = SecretStr("")
    s3_region: str | None = None  # if the address names none
    min_free_megabytes: int = Field(500, ge=0)  # with less room on a local disk, new frames are refused
    retention_days: float | None = Field(None, gt=0, le=36_500)  # then a study keeps only its worst frames

    host: str = "127.0.0.1"
    port: int = Field(50051, ge=1, le=65535)
    health_port: int | None = Field(None, ge=1, le=65535)  # health alone, for probes that know no TLS
    web_port: int = Field(8050, ge=1, le=65535)
    web_url: str | None = None  # at which browsers reach the pages, if not at host and web_port
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    tls_ca: FilePath | None = None  # a server then demands clients' certificates; a client trusts it

    server: str | None = None  # that clients call
    token: SecretStr | None = None
    masks: tuple[Mask, ...] = ()
    weights: Path | None = None

    training_workers: int = Field(1, ge=1)
    training_resources: dict[str, float] = Field(default_factory=dict)  # of each worker
    training_placement_retries: int = Field(1, ge=0)  # each waits a minute for the resources
    checkpoint_seconds: float = Field(60, ge=0)

    log_level: Literal["debug", "info", "warning", "error"] = "warning"
    metrics_port: int | None = Field(None, ge=1, le=65535)
    scoring_threads: int | None = Field(None, ge=1)
    max_streams: int = Field(32, ge=1)
    drain_seconds: float = Field(20, ge=0)
    idle_seconds: float = Field(600, gt=0)

    @field_validator("home", "objects_folder", "weights", "tls_cert", "tls_key", "tls_ca")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        """Resolve a path now, since Ray's workers have another working folder and another home."""
        return path.expanduser().resolve() if path else None

    @property
    def admin_token_file(self) -> Path:
        return self.home / "admin.token"

    def check_exposure(self) -> None:
        """Refuse to listen beyond this machine in the clear."""
        if bool(self.tls_cert) != bool(self.tls_key) or (self.tls_ca and not self.tls_cert):
            raise InvalidInput("a server's TLS needs both ENDORANK_TLS_CERT and ENDORANK_TLS_KEY")
        if not self.tls_cert and not is_loopback(self.host):
            raise InvalidInput(
                f"listening on {self.host} needs TLS: set ENDORANK_TLS_CERT and ENDORANK_TLS_KEY"
            )

    def without_secrets(self) -> dict[str, Any]:
        """The settings that may travel through Ray.

        `Settings(**these)` on another node takes the rest from its environment.
        """
        secrets = {"database_url", "s3_secret_key", "token", "tls_cert", "tls_key", "tls_ca"}
        return self.model_dump(exclude=secrets, exclude_unset=True)

    def private_home(self) -> Path:
        """The home folder, which is made for its owner alone if it does not exist."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.home
