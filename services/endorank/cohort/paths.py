"""Find the examinations that a manifest names."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from endorank.cohort.visit import Visit
from endorank.datasets.paths import Paths
from endorank.errors import InvalidInput


class ExaminationPaths:
    """Finds the file or folder for each path in one manifest."""

    def __init__(self, manifest: Path, visits: Sequence[Visit]) -> None:
        self._paths = Paths(manifest, folders=True)
        self._cell_inside: dict[Path, str] = {}  # for each folder that holds a row's examination
        for cell in (visit.path for visit in visits if visit.path):
            with suppress(InvalidInput):  # `find` reports it
                self._cell_inside |= dict.fromkeys(self._paths.find(cell).parents, cell)

    def find(self, cell: str) -> Path:
        """What a cell names. A folder must not hold another row's pictures, or they would set its grade too."""
        path = self._paths.find(cell)
        if path in self._cell_inside:
            raise InvalidInput(
                f"{cell} holds another row's examination, {self._cell_inside[path]}; give each a folder of its own"
            )
        return path
