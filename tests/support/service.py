"""The product as users run it: as a command, and as a gateway in this process."""

import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from endorank.access.roles import User
from endorank.client import Client
from endorank.gateway.server import Gateway
from endorank.platform import Platform
from endorank.platform.conductor import Conductor
from endorank.registry import promotions
from support.servers import eventually

ENDORANK = str(Path(sys.executable).with_name("endorank"))


def environment(**settings):
    return os.environ | {f"ENDORANK_{name.upper()}": str(value) for name, value in settings.items()}


def endorank(*arguments, status=0, cwd=None, **settings):
    result = subprocess.run(
        [ENDORANK, *map(str, arguments)], env=environment(**settings), cwd=cwd, capture_output=True, text=True
    )
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result


class Service:
    """The whole service but for Ray: a real gateway, over the same parts."""

    def __init__(self, settings, model=None):
        self.settings, self.platform = settings, Platform.in_process(settings)
        self.platform.users.add_first_admin(settings.admin_token_file)
        if model:
            promotions.push(self.platform.database, self.platform.models.put(model), "admin")
        self.start()
        self.admin = Client(settings=settings)
        self.address = self.admin.server

    def start(self):
        self.gateway, self.conductor = Gateway(self.platform), Conductor(self.platform)

    def stop(self):
        self.conductor.stop()
        self.gateway.stop()

    def token(self, name, role):
        return self.platform.users.add(User(name=name, role=role), "admin")

    def client(self, name, role):
        return Client(token=self.token(name, role), settings=self.settings)

    def run(self, *arguments, **options):
        """The command, aimed at this service."""
        return endorank(*arguments, home=self.settings.home, port=self.settings.port, **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.admin.close()
        self.stop()
        self.platform.database.close()


@contextmanager
def serving(log, *arguments, prefix=(), **settings):
    """`endorank serve` on Ray, with its output in the file `log`."""
    with log.open("w") as output:
        command = [*prefix, ENDORANK, "serve", *map(str, arguments)]
        process = psutil.Popen(command, env=environment(**settings), stdout=output, stderr=output)
    try:
        eventually(lambda: "gRPC is served" in log.read_text() or process.poll() is not None, 240)
        assert process.poll() is None, log.read_text()
        yield process
    finally:
        if process.poll() is None:
            kill_all(process)


def kill_all(process):
    """A process that a test started, and its descendants."""
    with suppress(psutil.NoSuchProcess):
        for started in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                started.kill()
    process.wait()


def titled(root, title):
    """The descendants of a process that Ray has given this title."""
    found = []
    for process in root.children(recursive=True):
        with suppress(psutil.Error):
            if title in " ".join(process.cmdline()[:1]):
                found.append(process)
    return found
