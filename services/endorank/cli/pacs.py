"""endorank pacs, and endorank inspect."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer, confirm

from endorank.cli.admin import say_erased
from endorank.cli.console import fail, note, say, table
from endorank.cli.options import Config, Json, connect
from endorank.errors import EndorankError, Forbidden

if TYPE_CHECKING:
    from endorank.pacs.ledger import Ledger
    from endorank.pacs.records import PacsStudy
    from endorank.pacs.settings import PacsSettings

app = Typer()
pacs = Typer(name="pacs", help="Take studies from a PACS, and send curves back.", no_args_is_help=True)
app.add_typer(pacs)

Name = Annotated[str, Argument(help="An accession number, a patient id, a study UID or a pseudonym.")]


@app.command()
def inspect(
    paths: Annotated[list[Path], Argument(exists=True, help="Files, and folders of them.")],
    names: Annotated[bool, Option("--names", help="List each file; its name may be a patient's.")] = False,
) -> None:
    """Say what files are, and whether they can be read to the end. Prints no patient data."""
    from endorank.frames.files import picture_files
    from endorank.media.inspection import Finding, inspect_file

    files = picture_files(paths)
    if not files:
        fail("there are no files to inspect")
    findings = [inspect_file(file) for file in files]
    rows = zip(files, findings, strict=True) if names else ((n, one) for one, n in Counter(findings).items())
    table(["file" if names else "files", *Finding._fields], ([first, *finding] for first, finding in rows))
    raise Exit(1 if any(finding.verdict.startswith("error") for finding in findings) else 0)


@pacs.command()
def serve(config: Config = None) -> None:
    """Run the bridge: receive, score and send back."""
    import signal

    from endorank.pacs.bridge import Bridge
    from endorank.pacs.settings import PacsSettings
    from endorank.settings import Settings, address
    from endorank.telemetry import log_as_json

    def stop(*_: object) -> None:
        raise SystemExit  # at once: whatever was acknowledged is on disk, and work resumes

    settings = PacsSettings.load(config)
    log_as_json(Settings().log_level)
    signal.signal(signal.SIGTERM, stop)
    where = address(settings.host, settings.port) + (" with TLS" if settings.tls_cert else "")
    ready = f"{settings.ae_title} is listening on {where}. Results link to {settings.link('')}"
    Bridge(settings).run(lambda: note(ready))


@pacs.command()
def status(
    everything: Annotated[bool, Option("--all", help="Every finished study, not only the last 20.")] = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """What is waiting, done and failed, and why."""
    import json
    from datetime import datetime

    _, ledger = _open(config)
    entries, skipped = ledger.entries(), ledger.skipped()
    done = [entry for entry in entries if entry.state == "done"]
    shown = [entry for entry in entries if entry.state != "done"] + (done if everything else done[:20])
    columns = ["study", "accession", "state", "time", "why"]
    rows = [
        [e.study, e.accession, e.state, f"{datetime.fromtimestamp(e.due):%Y-%m-%d %H:%M:%S}", e.why]
        for e in shown
    ]
    if as_json:
        print(
            json.dumps(
                {"studies": [dict(zip(columns, row, strict=True)) for row in rows], "skipped": skipped}
            )
        )
        return
    table(columns, rows)
    counts = Counter(entry.state.value for entry in entries)
    say(", ".join(f"{counts[state]} {state}" for state in ("waiting", "done", "failed")))
    for why, count in skipped.items():
        say(f"Skipped {count}: {why}")


@pacs.command()
def pull(
    name: Annotated[str, Argument(help="An accession number or a study UID.")], config: Config = None
) -> None:
    """Have the PACS send a study to the running bridge, and check that all of it came."""
    from endorank.pacs.pull import pull

    for study, count in pull(*_open(config), name).items():
        say(f"All {count} instances of {study} arrived.")


@pacs.command("score")
def score_now(name: Name, config: Config = None) -> None:
    """Do not wait for the quiet period. Also tries a failed study again."""
    _, ledger = _open(config)
    for entry in _find(ledger, name):
        ledger.request(entry.study_uid)
        say(f"{entry.study} is due now.")


@pacs.command()
def discard(
    name: Name,
    forget: Annotated[
        bool, Option("--forget", help="Also its earlier images, so that it can be sent anew.")
    ] = False,
    config: Config = None,
) -> None:
    """Delete the spooled files of a failed study."""
    from endorank.pacs import removal

    settings, ledger = _open(config)
    failed = [entry for entry in _find(ledger, name) if entry.state == "failed"]
    if not failed:
        fail("only a failed study can be discarded")
    for entry in failed:
        removal.discard(ledger, settings.state, entry, forget=forget)
        say(f"Discarded {entry.study}.")


@pacs.command()
def lookup(name: Name, config: Config = None) -> None:
    """A patient's pseudonym, and the link to each study."""
    settings, ledger = _open(config)
    rows = [[*patient, "", "imported", ""] for patient in ledger.imported(name)]
    for entry in ledger.find(name) if rows else _find(ledger, name):
        links = [settings.link(revision.study_id) for revision in ledger.revisions(entry.study)]
        rows.append(
            [entry.patient_id, entry.patient, entry.accession, entry.state, links[-1] if links else ""]
        )
    table(["patient id", "pseudonym", "accession", "state", "link"], rows)


@pacs.command()
def delete_patient(
    name: Name,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
    bridge_only: Annotated[bool, Option("--bridge-only", help="Leave the service to its admin.")] = False,
    config: Config = None,
) -> None:
    """Remove a patient from the service, and then from the bridge's ledger and spool, for good."""
    from endorank.pacs import removal

    settings, ledger = _open(config)
    patient = removal.find_patient(ledger, name)
    if not yes:
        confirm(f"This cannot be undone. Delete patient {patient}?", abort=True, err=True)

    def clear_service(studies: list[str]) -> None:
        if bridge_only:
            _leave_to_admin(patient, studies)
        else:
            _delete_on_service(settings.server, patient, studies)

    count = removal.delete_patient(ledger, settings.state, patient, first=clear_service)
    say(f"The bridge has forgotten the patient and their {count} studies.")


@pacs.command()
def preview(
    file: Annotated[Path, Argument(exists=True, dir_okay=False, help="A DICOM file from the device.")],
    out: Annotated[Path, Option(dir_okay=False)] = Path("preview.png"),
    seconds: Annotated[float, Option(min=0, help="Of a video, the moment to show.")] = 0,
    config: Config = None,
) -> None:
    """Draw a picture with its masks, beside what the platform would get."""
    from endorank.client import Client
    from endorank.media.sources import identify
    from endorank.pacs.preview import preview_png
    from endorank.pacs.settings import PacsSettings
    from endorank.store.durable import write_durably

    settings, source = PacsSettings.load(config), identify(file)
    if not source.header or source.header.skipped:
        fail(f"{file} is {source.header.skipped if source.header else 'not a DICOM file'}")
    pictures = source.pictures(settings.fps)
    if not (
        picture := next((one for one in pictures if one.seconds is None or one.seconds >= seconds), None)
    ):
        fail(f"the video is shorter than {seconds:g} seconds")
    try:
        with Client(settings.server) as client:
            masks = settings.masks_for(source.header.device, client.masks())
    except EndorankError as error:
        masks = settings.masks_for(source.header.device)
        note(f"Any masks of the service are not shown, though the bridge applies them too: {error}")
    write_durably({out: preview_png(picture.pixels, masks)})
    note(f"Wrote {out}. Its left half may show the patient's name.")


def _open(config: Path | None) -> tuple["PacsSettings", "Ledger"]:
    from endorank.pacs.ledger import Ledger
    from endorank.pacs.pseudonyms import LEDGER_FILE
    from endorank.pacs.settings import PacsSettings

    settings = PacsSettings.load(config)
    if not (settings.state / LEDGER_FILE).exists():
        fail(f"no bridge has run in {settings.state}; start `endorank pacs serve` with the same settings")
    return settings, Ledger(settings.state)


def _find(ledger: "Ledger", name: str) -> list["PacsStudy"]:
    return ledger.find(name) or fail("the bridge has no study with this accession number, patient id or UID")


def _leave_to_admin(patient: str, studies: list[str]) -> None:
    note(f"To finish, an admin of the service must run: endorank delete-patient {patient}")
    for study in studies:
        note(f"and then delete whatever this still shows: endorank studies list {study}")


def _delete_on_service(server: str | None, patient: str, studies: list[str]) -> None:
    from endorank.pacs.removal import delete_on_service

    try:
        erased, strays = delete_on_service(connect(server), patient, studies)
    except Forbidden:
        fail("nothing is deleted: set ENDORANK_TOKEN to an admin's, or add --bridge-only")
    if erased:
        say_erased(erased)
    else:
        say("The service has nothing under this patient's pseudonym.")
    for study_id in strays:
        say(f"Deleted study {study_id}, which was stored under an earlier id of the patient.")
