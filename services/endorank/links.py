"""The addresses of pages."""

import socket
from urllib.parse import quote, urlencode

from endorank.settings import Settings, address


def pages_url(settings: Settings) -> str:
    """The address at which browsers reach the pages."""
    if settings.web_url:
        return settings.web_url.rstrip("/")
    scheme = "https" if settings.tls_cert else "http"
    host = socket.gethostname() if settings.host in ("0.0.0.0", "::") else settings.host
    return f"{scheme}://{address(host, settings.web_port)}"


def sign_in_link(settings: Settings, secret: str, path: str = "/") -> str:
    """A link that signs its user in, and then leads to `path`.

    The secret is its fragment. Browsers do not send that, so no proxy logs it and no preview uses it up.
    """
    page = "/sign-in" if path == "/" else with_query("/sign-in", next=path)
    return f"{pages_url(settings)}{page}#{secret}"


def study_path(study_id: str) -> str:
    if study_id in (".", ".."):  # browsers take these for folders, however they are quoted
        return with_query("/studies/", id=study_id)
    return f"/studies/{quote(study_id, safe='')}"


def with_query(path: str, **parameters: object) -> str:
    return f"{path}?{urlencode(parameters)}"
