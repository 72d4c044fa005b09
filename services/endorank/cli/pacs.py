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

DONE_SHOWN = 20
_NO_SUCH_STUDY = "the bridge has no study with this accession number, patient id or UID"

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
    if names:
        by_file = zip(files, findings, strict=True)
        table(["file", *Finding._fields], ([file, *finding] for file, finding in by_file))
    else:
        counted = Counter(findings).items()
        table(["files", *Finding._fields], ([count, *finding] for finding, count in counted))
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
    everything: Annotated[
        bool, Option("--all", help=f"Every finished study, not only the last {DONE_SHOWN}.")
    ] = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """What is waiting, done and failed, and why."""
    import json
    from datetime import datetime

    _, ledger = _open(config)
    entries = ledger.entries()
    skipped = ledger.skipped()
    done = [entry for entry in entries if entry.state == "done"]
    not_done = [entry for entry in entries if entry.state != "done"]
    if not everything:
        done = done[:DONE_SHOWN]
    columns = ["study", "accession", "state", "time", "why"]
    rows = []
    for entry in not_done + done:
        time = f"{datetime.fromtimestamp(entry.due):%Y-%m-%d %H:%M:%S}"
        rows.append([entry.study, entry.accession, entry.state, time, entry.why])
    if as_json:
        studies = [dict(zip(columns, row, strict=True)) for row in rows]
        print(json.dumps({"studies": studies, "skipped": skipped}))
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

    settings, ledger = _open(config)
    for study, count in pull(settings, ledger, name).items():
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
    imported = ledger.imported(name)
    entries = ledger.find(name)
    if not imported and not entries:
        fail(_NO_SUCH_STUDY)
    rows = [[patient_id, pseudonym, "", "imported", ""] for patient_id, pseudonym in imported]
    for entry in entries:
        revisions = ledger.revisions(entry.study)
        link = settings.link(revisions[-1].study_id) if revisions else ""
        rows.append([entry.patient_id, entry.patient, entry.accession, entry.state, link])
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

    settings = PacsSettings.load(config)
    source = identify(file)
    if not source.header:
        fail(f"{file} is not a DICOM file")
    if source.header.skipped:
        fail(f"{file} is {source.header.skipped}")
    pictures = source.pictures(settings.fps)
    picture = next((one for one in pictures if one.seconds is None or one.seconds >= seconds), None)
    if picture is None:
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
    entries = ledger.find(name)
    if not entries:
        fail(_NO_SUCH_STUDY)
    return entries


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
