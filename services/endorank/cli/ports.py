"""The services' ports are checked before Ray starts, which takes a while and buries the cause."""

import os
import socket
from typing import TYPE_CHECKING

from endorank.cli.console import note
from endorank.errors import NotReady

if TYPE_CHECKING:
    from endorank.settings import Settings


def with_usable_ports(settings: "Settings") -> "Settings":
    settings.check_exposure()
    web_port_chosen = "web_port" in settings.model_fields_set or settings.web_url
    reserve(settings.host, settings.port, "--port")
    try:
        if settings.web_port == settings.port:
            raise NotReady(f"gRPC has port {settings.port}; choose another for the pages with --web-port")
        reserve(settings.host, settings.web_port, "--web-port")
    except NotReady:
        if web_port_chosen:
            raise
        os.environ["ENDORANK_WEB_PORT"] = str(free := reserve(settings.host))
        note(
            f"Port {settings.web_port} is taken. To make links to these pages, set ENDORANK_WEB_PORT={free}."
        )
        return settings.model_copy(update={"web_port": free})
    return settings


def reserve(host: str, port: int = 0, option: str = "--port") -> int:
    """This port, or any free one, out of reach of the dozens that Ray opens at random as it starts.

    For a minute after a server has closed a connection, the system gives its port only to those who name it.
    """
    try:
        server = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise NotReady(
            f"cannot listen on port {port}: {os.strerror(error.errno or 0)}; choose another with {option}"
        ) from None
    with server, socket.create_connection(server.getsockname()[:2]):
        server.accept()[0].close()
        return server.getsockname()[1]
