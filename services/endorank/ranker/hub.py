"""Where a backbone's pretrained weights come from: the only outward connection that endorank makes."""

from pathlib import Path

import huggingface_hub

from endorank.errors import NotFound
from endorank.ranker.card import Network
from endorank.ranker.model import WEIGHTS_FILE


def pretrained_file(network: Network, folder: Path | None = None) -> Path:
    """From the folder if one is named; else from the hub, which is asked only the first time."""
    repository = f"timm/{network.timm_name}"
    if folder:
        if not (folder / WEIGHTS_FILE).is_file():
            raise NotFound(f"{folder} has no {WEIGHTS_FILE}; copy it there from huggingface.co/{repository}")
        return folder / WEIGHTS_FILE
    if isinstance(cached := huggingface_hub.try_to_load_from_cache(repository, WEIGHTS_FILE), str):
        return Path(cached)
    try:
        return Path(huggingface_hub.hf_hub_download(repository, WEIGHTS_FILE))
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        raise NotFound(
            f"cannot download {WEIGHTS_FILE} from huggingface.co/{repository}; "
            "put it in a folder and name that with --weights or ENDORANK_WEIGHTS"
        ) from error
