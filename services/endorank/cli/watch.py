"""endorank watch."""

import signal
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from endorank.cli.console import note
from endorank.cli.curves import Out, show_curve
from endorank.cli.options import Fps, Json, Server

if TYPE_CHECKING:
    from endorank.studies.messages import FrameResult

app = Typer()


@app.command()
def watch(
    source: Annotated[
        str,
        Argument(
            envvar="ENDORANK_SOURCE",
            help="rtsp://HOST/PATH, a capture device such as 0 or /dev/video0, or - for standard input.",
        ),
    ],
    server: Server = None,
    fps: Fps = 5,
    as_json: Json = False,
    out: Out = None,
    study_id: Annotated[
        str | None, Option(help="A new id to store it under. [default: a random one]")
    ] = None,
    patient_id: Annotated[str | None, Option(help="A pseudonym to store with it.")] = None,
    day: Annotated[
        int | None, Option(help="Days from any fixed day of the patient's, to store with it.")
    ] = None,
    patience: Annotated[
        float, Option(min=0, metavar="SECONDS", help="How long to wait for a lost source or service.")
    ] = 120,
) -> None:
    """Score live video as one study, until Ctrl-C or the end of the input."""
    from endorank.client import Client
    from endorank.ingest.scoring import stored_result
    from endorank.ingest.watching import Watch
    from endorank.media.feeds import feed_of

    feed = feed_of(source)
    study_id = study_id or uuid.uuid4().hex
    with Client(server, patience_seconds=patience) as client:
        status = _Status(_page_address(client.server, study_id))
        watching = Watch(client, feed, fps, patience, status.show, note)
        with _stopped_by_signals(watching.stop):
            study = watching.run(study_id, patient_id, day)
        show_curve(stored_result(client, study_id, study.curve), {}, as_json, out, study_id=study_id)


class _Status:
    """Prints the page's address once the study exists, and then a line for each second of video."""

    def __init__(self, page: str) -> None:
        self._page = page
        self._shown_second: int | None = None
        self._dropped = 0

    def show(self, result: "FrameResult") -> None:
        if self._shown_second is None:
            note(f"Live at {self._page}\nCtrl-C ends the study.")
        self._dropped += result.dropped_before
        second = int(result.time_seconds or 0)
        if second == self._shown_second:
            return
        self._shown_second = second
        line = "not assessable" if result.smoothed is None else f"score {result.smoothed:.2f}"
        dropped = f"  ({self._dropped} dropped so far)" if self._dropped else ""
        note(f"{second // 60}:{second % 60:02}  {line}{dropped}")


def _page_address(server: str, study_id: str) -> str:
    """Unless ENDORANK_WEB_URL says otherwise, the pages are on the gateway's host."""
    from endorank.links import pages_url, study_path
    from endorank.settings import Settings, is_loopback
    from endorank.values import canonical_id

    settings = Settings()
    path = study_path(canonical_id(study_id))
    host = server.rpartition(":")[0]
    if settings.web_url or is_loopback(host):
        return pages_url(settings) + path
    return f"https://{host}:{settings.web_port}{path}"


@contextmanager
def _stopped_by_signals(stop: threading.Event) -> Iterator[None]:
    """Ctrl-C and SIGTERM set `stop`. A second Ctrl-C does not wait for the study's end."""

    def on_signal(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if not stop.is_set():  # setting takes a lock, which the interrupted code may hold
            stop.set()

    former = {number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in former.items():
            signal.signal(number, handler)
