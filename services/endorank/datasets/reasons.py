"""DATA's column `unusable`: why a frame should not be scored, in its owner's words."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from endorank.datasets.entry import Entry
from endorank.errors import InvalidInput
from endorank.tables import read_table

UNSPECIFIED = "unusable"  # the reason of a row that is only ticked
MAX_REASON_LENGTH = 60

# Spreadsheets save true and false in their own language.
_NO = re.compile(
    r"no?|f|false|0([.,]0+)?|none|nil|null|nan|n[./]?a\.?|ok|usable|[-\u2013\u2014.\u2610]*"
    r"|nein|non|nee|nei|nej|falsch|faux|falso|onwaar"
)
_YES = re.compile(
    r"y|yes|t|true|1([.,]0+)?|x|[\u00d7\u2611\u2612\u2713\u2714]\ufe0f?"
    r"|ja|oui|s[iíì]|sim|wahr|vrai|vero|verdadero|verdadeiro|waar"
)
_SEPARATORS = re.compile(r"[\s_\u2013-]")


def reason_in(cells: dict[str, str]) -> str | None:
    """The reason that a table's row gives, in lower case with single spaces. None if the row is usable."""
    cell = cells.get("unusable", "")
    visible = "".join(char for char in cell if unicodedata.category(char) != "Cf")  # such as a soft hyphen
    words = unicodedata.normalize("NFC", visible).lower().split()
    reason = " ".join(words)
    if _NO.fullmatch(reason):
        return None
    if _YES.fullmatch(reason):
        return UNSPECIFIED
    if len(reason) > MAX_REASON_LENGTH:
        raise InvalidInput(
            f"unusable has over {MAX_REASON_LENGTH} characters; name the reason in a few words"
        )
    if not reason.isprintable():
        raise InvalidInput(f"unusable {cell!r} holds a control character; type it again")
    if reason.startswith("#") or not any(map(str.isalnum, reason)):  # a formula's error, or a question mark
        raise InvalidInput(f"unusable {cell!r} is not yes, no or a reason such as 'poor preparation'")
    return reason


def with_one_spelling(entries: Sequence[Entry]) -> list[Entry]:
    """The entries, with `red-out`, `red out` and `redout` all spelt as whichever comes first."""
    spellings: dict[str, str] = {}

    def respelt(entry: Entry) -> Entry:
        if entry.unusable is None:
            return entry
        letters = _SEPARATORS.sub("", entry.unusable)
        return replace(entry, unusable=spellings.setdefault(letters, entry.unusable))

    return [respelt(entry) for entry in entries]


def count_unusable(table: Path) -> int:
    """The number of a table's rows that give a reason."""
    return sum(reason is not None for reason in read_table(table, ["path"], reason_in))
