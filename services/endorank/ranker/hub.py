"""Where a backbone's pretrained weights come from: the only outward connection that endorank makes."""

from pathlib import Path

import huggingface_hub

from endorank.errors import NotFound
from endorank.ranker.card import Network
from endorank.ranker.model import WEIGHTS_FILE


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
