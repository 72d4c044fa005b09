"""A model as bytes: a JSON card and safetensors weights, in a folder or in the object store."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from endorank.errors import Damaged, InvalidInput, NotFound
from endorank.ranker.card import FORMAT_VERSION, Card, model_id
from endorank.ranker.readme import readme, readme_file
from endorank.store.durable import write_durably
from endorank.store.objects import LAYOUT, Content, Objects, get_by_hash

CARD_FILE = "model.json"
WEIGHTS_FILE = "model.safetensors"


@dataclass(frozen=True)
class Model:
    """A trained ranker as bytes: its card, whose hash is its id, and its weights."""

    encoded_card: bytes
    weights: bytes

    def __post_init__(self) -> None:
        if hashlib.sha256(self.weights).hexdigest() != self.card.weights_sha256:
            raise InvalidInput(f"{WEIGHTS_FILE} is damaged, or belongs to another {CARD_FILE}")

    def __repr__(self) -> str:
        return f"Model(id={self.id!r})"

    @cached_property
    def card(self) -> Card:
        return _decode_card(self.encoded_card)

    @property
    def id(self) -> str:
        return model_id(self.encoded_card)

    def amended(self, **fields: object) -> "Model":
        """The same weights under a changed card, which makes it another model."""
        return Model(self.card.model_copy(update=fields).encode(), self.weights)

    @classmethod
    def read(cls, folder: Path | str) -> "Model":
        folder = Path(folder)
        for name in (CARD_FILE, WEIGHTS_FILE):
            if not (folder / name).is_file():
                raise NotFound(f"{folder} is not a model folder: it has no {name}")
        return cls((folder / CARD_FILE).read_bytes(), (folder / WEIGHTS_FILE).read_bytes())

    def write(self, folder: Path | str) -> None:
        """Write the model's folder, with a text for people that is no part of the model."""
        folder = Path(folder)
        files = {folder / WEIGHTS_FILE: self.weights, folder / CARD_FILE: self.encoded_card}
        text_file = readme_file(folder)
        if text_file:
            files[text_file] = readme(self.card, self.id)
        write_durably(files)


class ModelStore:
    """Models in the object store, by id. Those that differ only in their cards share their weights."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._cards: dict[str, Card] = {}

    def put(self, model: Model) -> str:
        """Store a model, or mend its stored copy. Returns its id."""
        weights = Content(_weights_name(model.card), lambda: model.weights, model.weights.__eq__)
        card = Content(_card_name(model.id), lambda: model.encoded_card, model.encoded_card.__eq__)
        self._objects.ensure([weights])  # first, so that no card is without its weights
        self._objects.ensure([card])
        return model.id

    def get(self, model_id: str) -> Model:
        card = self.card(model_id)
        weights = self._get(model_id, _weights_name(card), card.weights_sha256)
        return Model(self._encoded_card(model_id), weights)

    def card(self, model_id: str) -> Card:
        if model_id not in self._cards:
            self._cards[model_id] = _decode_card(self._encoded_card(model_id))
        return self._cards[model_id]

    def _encoded_card(self, model_id: str) -> bytes:
        return self._get(model_id, _card_name(model_id), sha256=model_id)

    def _get(self, model_id: str, name: str, sha256: str) -> bytes:
        try:
            return get_by_hash(self._objects, name, sha256)
        except Damaged:
            raise Damaged(
                f"the stored model {model_id} is damaged; mend it with `endorank models add FOLDER`, "
                f"or restore {name} from a backup"
            ) from None


def _card_name(model_id: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{16}", model_id):
        raise InvalidInput("a model's id is 16 hexadecimal digits")
    return f"{LAYOUT}/models/{model_id}.json"


def _weights_name(card: Card) -> str:
    return f"{LAYOUT}/weights/{card.weights_sha256}.safetensors"


def _decode_card(encoded: bytes) -> Card:
    try:
        fields = json.loads(encoded)
        version = fields["format_version"]
        if version not in range(1, FORMAT_VERSION + 1):
            raise InvalidInput(
                f"the model has format version {version}; this release reads up to {FORMAT_VERSION}"
            )
        return Card.model_validate(fields)
    except (ValueError, KeyError, TypeError) as error:
        raise InvalidInput(f"{CARD_FILE} is not a model's card: {error}") from None
