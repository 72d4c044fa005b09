"""Real servers, each on a port of its own."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from endorank.cli.ports import reserve


def program(name):
    """Absent, it skips the test; but CI must have it."""
    if found := shutil.which(name):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


def free_port():
    return reserve("127.0.0.1")


def eventually(check, seconds=90, ignoring=()):
    """The first true result of `check`."""
    began = time.monotonic()
    while (waited := time.monotonic() - began) < seconds:
        with suppress(*ignoring):
            if result := check():
                return result
        time.sleep(min(0.05 + waited / 5, 1))
    raise AssertionError(f"still not so after {seconds} s: {check()!r}")


class Server:
    """Keeps its port and its data when stopped and started again."""

    user = None
    stop_signal = signal.SIGKILL

    def __init__(self):
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp(prefix="endorank-test-"))
        self.environment = dict(os.environ)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        with (log := self.folder / "log").open("w") as output:
            self.process = subprocess.Popen(
                self.command(),
                env=self.environment,
                user=self.user,
                cwd=self.folder,
                stdout=output,
                stderr=output,
            )
        eventually(
            lambda: self.process.poll() is not None or self.ready(),
            ignoring=[OSError, psycopg.OperationalError],
        )
        assert self.process.poll() is None, log.read_text()[-2000:]

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()


class S3Server(Server):
    ACCESS_KEY, SECRET_KEY = "tests", "only-for-tests"

    def new_bucket(self):
        """As settings."""
        return {
            "s3_url": f"http://127.0.0.1:{self.port}",
            "s3_bucket": uuid.uuid4().hex,
            "s3_access_key": self.ACCESS_KEY,
            "s3_secret_key": self.SECRET_KEY,
        }


class Minio(S3Server):
    def command(self):
        self.environment |= {"MINIO_ROOT_USER": self.ACCESS_KEY, "MINIO_ROOT_PASSWORD": self.SECRET_KEY}
        self.environment |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "HOME": str(self.folder)}
        return [program("minio"), "server", self.folder / "data", "--address", f"127.0.0.1:{self.port}"]

    def ready(self):
        return urllib.request.urlopen(f"http://127.0.0.1:{self.port}/minio/health/cluster").status == 200


class Postgres(Server):
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    stop_signal = signal.SIGQUIT  # as a crash

    def command(self):
        initdb, data = Path(program("initdb")).resolve(), self.folder / "data"
        if not data.exists():
            if self.user:
                shutil.chown(self.folder, self.user)
            arguments = [initdb, data, "--username=tests", "--auth=trust", "--encoding=UTF8", "--no-sync"]
            subprocess.run(arguments, user=self.user, cwd=self.folder, check=True, capture_output=True)
        return [initdb.with_name("postgres"), "-D", data, "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]

    def ready(self):
        psycopg.connect(self.url("postgres")).close()
        return True

    def url(self, database):
        return f"postgresql://tests@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """As settings."""
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {(name := f'test_{uuid.uuid4().hex}')}")
        return {"database_url": self.url(name)}


class Seaweed(S3Server):
    def command(self):
        self.environment |= {"AWS_ACCESS_KEY_ID": self.ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": self.SECRET_KEY}
        ports = [
            f"-{part}.port{kind}={free_port()}"
            for part in ("master", "volume", "filer")
            for kind in ("", ".grpc")
        ]
        ports += [f"-s3.port={self.port}", f"-s3.port.grpc={free_port()}"]
        local = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", f"-dir={self.folder}"]
        return [
            program("weed"),
            "server",
            "-s3",
            "-volume.max=500",
            "-master.volumeSizeLimitMB=16",
            *local,
            *ports,
        ]

    def ready(self):
        return urllib.request.urlopen(f"http://127.0.0.1:{self.port}/status").status == 200


class Nginx(Server):
    """A proxy before a port. Its `rules` can be changed between a stop and a start."""

    def __init__(self, upstream_port):
        super().__init__()
        self.upstream_port, self.rules = upstream_port, ""

    def command(self):
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (self.folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid nginx.pid; events {{}}
            http {{
                access_log off; {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
                server {{
                    listen 127.0.0.1:{self.port};
                    proxy_set_header Host $http_host;
                    location / {{ proxy_pass http://127.0.0.1:{self.upstream_port}; }}
                    {self.rules}
                }}
            }}""")
        return [program("nginx"), "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]

    def ready(self):
        return urllib.request.urlopen(f"http://127.0.0.1:{self.port}/healthz").status == 200

    def restart(self, rules):
        self.stop()
        self.rules = rules
        self.start()


class Rtsp(Server):
    """MediaMTX, with RTSP over TCP and nothing else. Reading needs a password."""

    PASSWORD = "only-for-tests"

    def command(self):
        (self.folder / "mediamtx.yml").write_text(f"""{{
            rtspAddress: "127.0.0.1:{self.port}", rtspTransports: [tcp],
            rtmp: false, hls: false, webrtc: false, srt: false,
            authInternalUsers: [
                {{user: any, permissions: [{{action: publish}}]}},
                {{user: nurse, pass: {self.PASSWORD}, permissions: [{{action: read}}]}}
            ],
            paths: {{room: {{}}}}
        }}""")
        return [program("mediamtx"), "mediamtx.yml"]

    def ready(self):
        socket.create_connection(("127.0.0.1", self.port)).close()
        return True

    def address(self, password=PASSWORD):
        return f"rtsp://nurse:{password}@127.0.0.1:{self.port}/room"

    @contextmanager
    def playing(self, video):
        """Sends a video in real time, over and over."""
        before = self._publications()
        command = [program("ffmpeg"), "-v", "error", "-nostdin", "-re", "-stream_loop", "-1", "-i", video]
        command += [
            "-c",
            "copy",
            "-rtsp_transport",
            "tcp",
            "-f",
            "rtsp",
            f"rtsp://127.0.0.1:{self.port}/room",
        ]
        with subprocess.Popen(command) as encoder:
            try:
                eventually(lambda: self._publications() > before)
                yield encoder
            finally:
                encoder.kill()

    def _publications(self):
        return (self.folder / "log").read_text().count("is publishing to path")
