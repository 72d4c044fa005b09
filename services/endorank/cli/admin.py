"""endorank users, endorank audit and endorank delete-patient."""

import getpass
import shlex
import sys
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, BadParameter, Option, Typer, confirm

from endorank.cli.console import note, say, table
from endorank.cli.options import Server, connect

if TYPE_CHECKING:
    from endorank.access.events import Erased
    from endorank.access.users import Users

app = Typer()
users = Typer(
    name="users",
    help="Give and revoke tokens. Works on the database, so run it beside the service.",
    no_args_is_help=True,
)
app.add_typer(users)


@users.command()
def add(
    name: str,
    role: Annotated[Literal["system", "rater", "viewer", "admin"], Option()],
    days: Annotated[
        int | None, Option(min=1, max=36_500, help="Until the token expires. [default: never]")
    ] = None,
) -> None:
    """Print a new user's token. It cannot be shown again."""
    from endorank.access.roles import User

    lifetime = timedelta(days=days) if days else None
    say(_users().add(User(name=name, role=role), _operator(), lifetime))
    note(
        f"The token also signs in to the pages. For a link that does, run: endorank users link {shlex.quote(name)}"
    )


@users.command()
def link(
    name: str, hours: Annotated[int, Option(min=1, max=24 * 30, help="Until the link expires.")] = 24
) -> None:
    """Print a link that signs this user in to the pages, once."""
    from endorank.access.sessions import Sessions
    from endorank.links import sign_in_link
    from endorank.settings import Settings
    from endorank.store.database import Database

    settings = Settings()
    secret = Sessions(Database(settings)).link(name, timedelta(hours=hours), _operator())
    say(sign_in_link(settings, secret))


@users.command()
def revoke(name: str) -> None:
    """Refuse this user's token from now on, and end their sessions and links."""
    _users().revoke(name, _operator())
    note(f"Revoked {name}.")


@users.command("list")
def list_users() -> None:
    """Everyone who has a token."""
    rows = (
        [user.name, user.role, f"{end:%Y-%m-%d %H:%M} UTC" if end else "never"]
        for user, end in _users().active()
    )
    table(["name", "role", "expires"], rows)


@app.command()
def audit(
    after: Annotated[int, Option(min=0, metavar="ID", help="Only later events.")] = 0, server: Server = None
) -> None:
    """Print the audit log as CSV."""
    from endorank.tables import table_text

    events = connect(server).audit_events(after)
    rows = ([event.id, event.at.isoformat(), event.user, event.action, event.subject] for event in events)
    sys.stdout.write(table_text(["id", "at", "user", "action", "subject"], rows))


@app.command()
def delete_patient(
    patient_id: Annotated[str | None, Argument()] = None,
    study: Annotated[
        str | None, Option(metavar="ID", help="Instead, a study that has no patient id.")
    ] = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
    server: Server = None,
) -> None:
    """Remove a patient's studies, frames and comparisons, for good."""
    if bool(patient_id) == bool(study):
        raise BadParameter("name either a patient id or a --study")
    if not yes:
        confirm("This cannot be undone. Delete the patient?", abort=True, err=True)
    client = connect(server)
    erased = client.delete_patientless_study(study) if study else client.delete_patient(str(patient_id))
    say_erased(erased)


def say_erased(erased: "Erased") -> None:
    say(f"Deleted {erased.studies} studies, {erased.frames} frames and {erased.answers} answers.")
    if erased.flagged_model_ids:
        say(f"These models learnt from the patient, and are flagged: {', '.join(erased.flagged_model_ids)}")


def _users() -> "Users":
    from endorank.access.users import Users
    from endorank.settings import Settings
    from endorank.store.database import Database

    return Users(Database(Settings()))


def _operator() -> str:
    """The name under which the audit log records whoever runs this command."""
    try:
        return f"shell:{getpass.getuser()}"
    except (KeyError, OSError):  # a container's user may have no name
        return "shell"
