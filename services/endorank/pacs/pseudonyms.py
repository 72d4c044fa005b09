"""Names for patients and studies that only the holder of the key can trace back."""

import hmac
import json
import secrets
from pathlib import Path

from endorank.errors import InvalidInput
from endorank.media.header import Header
from endorank.store.durable import locked, write_durably

KEY_FILE = "pseudonym.key"
LEDGER_FILE = "ledger.sqlite"
_KEY_BYTES = 32


class Pseudonyms:
    """Keyed hashes of identifiers. The key lies in the bridge's state folder, and is made at first use."""

    def __init__(self, state: Path) -> None:
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = state / KEY_FILE
        with locked(state / "key.lock"):
            if not file.exists():
                if (state / LEDGER_FILE).exists():  # a new key would make every patient a new one
                    raise InvalidInput(f"{file} is missing; restore it from a backup")
                write_durably({file: secrets.token_bytes(_KEY_BYTES)})
        self._key = file.read_bytes()
        if len(self._key) != _KEY_BYTES:
            raise InvalidInput(f"{file} is damaged; restore it from a backup")

    def patient(self, header: Header) -> str:
        return "p" + self.of("patient", *header.patient)

    def study(self, study_uid: str) -> str:
        return "s" + self.of("study", study_uid)

    def of(self, *parts: object) -> str:
        """The keyed hash of any values that JSON can hold."""
        return hmac.digest(self._key, json.dumps(parts).encode(), "sha256").hex()[:20]
