"""Storage that lasts as long as one command."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from endorank.settings import Settings


@contextmanager
def scratch_settings(weights: Path | None = None) -> Iterator[Settings]:
    """A store of its own that is removed afterwards, so that nothing reaches a configured service."""
    with tempfile.TemporaryDirectory(prefix="endorank-") as home:
        yield Settings(
            home=Path(home),
            s3_url=None,
            objects_folder=None,
            database_url=None,
            weights=weights or Settings().weights,
        )
