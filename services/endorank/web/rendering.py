"""Fills in templates, in which all text is escaped."""

from contextvars import ContextVar

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from endorank.access.roles import Permission, User
from endorank.access.sessions import Visitor
from endorank.errors import Unauthenticated
from endorank.links import study_path, with_query
from endorank.studies.wording import NOTICE, chance, mark_in_words, own_cautions, where, why_left_out

visitor: ContextVar[Visitor | None] = ContextVar("visitor", default=None)

_SECTIONS = {
    "studies": Permission.READ,
    "compare": Permission.LABEL,
    "grade": Permission.LABEL,
    "campaign": Permission.MANAGE,
}


def current_user() -> User:
    if found := visitor.get():
        return found.user
    raise Unauthenticated("you are signed out")


def sections(user: User) -> list[str]:
    """The pages in a user's menu. The first is their home."""
    return [name for name, permission in _SECTIONS.items() if user.may(permission)]


def sentence(message: str) -> str:
    """An error's message with a capital and a full stop."""
    return f"{message[:1].upper()}{message[1:].rstrip('.')}."


def fragment(template: str, **values: object) -> str:
    return _templates.get_template(f"{template}.html").render(visitor=visitor.get(), **values)


def page(template: str, status: int = 200, **values: object) -> HTMLResponse:
    return HTMLResponse(fragment(template, status=status, **values), status)


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {
    "NOTICE": NOTICE,
    "Permission": Permission,
    "own_cautions": own_cautions,
    "sections": sections,
    "study_path": study_path,
    "with_query": with_query,
}
_templates.filters |= {
    "sentence": sentence,
    "chance": chance,
    "mark_in_words": mark_in_words,
    "where": where,
    "why_left_out": why_left_out,
    "number": "{:,}".format,
    "percent": "{:.0%}".format,
    "score": lambda score: "none" if score is None else f"{score:z.2f}",
    "moment": "{:%Y-%m-%d %H:%M} UTC".format,
}
