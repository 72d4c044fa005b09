"""Pretrained weights and shared models, from Hugging Face: the only outward connection that endorank makes."""

import os
import re
from pathlib import Path

import huggingface_hub

from endorank.errors import InvalidInput, NotFound
from endorank.ranker.card import Network
from endorank.ranker.model import CARD_FILE, WEIGHTS_FILE, Model

# A `Path` keeps only one of the two slashes.
_HUB_PREFIX = re.compile(r"hf://?")
_HUB_NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>\w[\w.-]*))?/?", re.ASCII)


def read_model(name: str | os.PathLike[str]) -> Model:
    """The model that a user names: a folder, or `hf://OWNER/NAME`, which may end in `@REVISION`."""
    name = os.fspath(name)
    if prefix := _HUB_PREFIX.match(name):
        return _download_model(name[prefix.end() :])
    folder = Path(name).expanduser()
    if not folder.exists():
        raise NotFound(f"there is no folder {name}; a model is a folder, or hf://OWNER/NAME")
    return Model.read(folder)


def _download_model(name: str) -> Model:
    """Fetch a repository's card and weights into the hub's cache. Nothing else in it is fetched, or run."""
    parts = _HUB_NAME.fullmatch(name)
    if parts is None:
        raise InvalidInput(f"hf://{name} is neither hf://OWNER/NAME nor hf://OWNER/NAME@REVISION")

    def content(file: str) -> bytes:
        try:
            cached = huggingface_hub.hf_hub_download(parts["repository"], file, revision=parts["revision"])
        except Exception as error:  # the hub's client lets its HTTP library's errors through
            raise NotFound(
                f"cannot download {file} from hf://{name} ({type(error).__name__}); "
                "check the name and the network, and set HF_TOKEN if it is private"
            ) from error
        return Path(cached).read_bytes()

    return Model(content(CARD_FILE), content(WEIGHTS_FILE))


def pretrained_file(network: Network, folder: Path | None = None) -> Path:
    """The file of a backbone's weights: in the folder if one is named, else downloaded once from the hub."""
    file = local_file(network, folder)
    if file is not None:
        return file
    try:
        return Path(huggingface_hub.hf_hub_download(_repository(network), WEIGHTS_FILE))
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        raise NotFound(
            f"cannot download {WEIGHTS_FILE} from huggingface.co/{_repository(network)}; "
            "put it in a folder and name that with --weights or ENDORANK_WEIGHTS"
        ) from error


def local_file(network: Network, folder: Path | None = None) -> Path | None:
    """The file of a backbone's weights in the named folder or in the hub's cache; None if not cached."""
    if folder is None:
        cached = huggingface_hub.try_to_load_from_cache(_repository(network), WEIGHTS_FILE)
        return Path(cached) if isinstance(cached, str) else None
    if not (folder / WEIGHTS_FILE).is_file():
        raise NotFound(
            f"{folder} has no {WEIGHTS_FILE}; copy it there from huggingface.co/{_repository(network)}"
        )
    return folder / WEIGHTS_FILE


def _repository(network: Network) -> str:
    return f"timm/{network.timm_name}"
