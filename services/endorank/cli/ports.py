"""Checks the services' ports before Ray starts, which takes a while and would bury the cause."""

import os
import socket
from typing import TYPE_CHECKING

from endorank.cli.console import note
from endorank.errors import NotReady

if TYPE_CHECKING:
    from endorank.settings import Settings


def with_usable_ports(settings: "Settings") -> "Settings":
    """Reserve both ports, and return the settings. The pages move if their default port is taken."""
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
        free = reserve(settings.host)
        os.environ["ENDORANK_WEB_PORT"] = str(free)
        note(
            f"Port {settings.web_port} is taken. To make links to these pages, set ENDORANK_WEB_PORT={free}."
        )
        return settings.model_copy(update={"web_port": free})
    return settings


def reserve(host: str, port: int = 0, option: str = "--port") -> int:
    """Keep this port, or any free one, from the dozens that Ray opens at random as it starts. Returns it.

    For a minute after a server has closed a connection, the system gives its port only to those who name it.
    So this connects to the port once, and hangs up from the server's end.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        server = socket.create_server((host, port), family=family)
    except OSError as error:
        raise NotReady(
            f"cannot listen on port {port}: {os.strerror(error.errno or 0)}; choose another with {option}"
        ) from None
    with server:
        bound_host, bound_port, *_ = server.getsockname()
        with socket.create_connection((bound_host, bound_port)):
            connection, _ = server.accept()
            connection.close()
    return bound_port
