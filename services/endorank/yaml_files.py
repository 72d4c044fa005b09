"""Files of settings that people write."""

from pathlib import Path
from typing import Any

import yaml

from endorank.errors import InvalidInput


class _Loader(yaml.SafeLoader):
    """Refuses a key that is given twice, where PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        for position, (key, _) in enumerate(node.value):
            if key.value in names[:position]:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def read_yaml(file: Path, example: str) -> dict[str, Any]:
    """Read a YAML file of names and values. `example` is a valid line, to show in an error."""
    try:
        values = yaml.load(file.read_bytes(), _Loader) or {}
    except (yaml.YAMLError, ValueError) as error:
        raise InvalidInput(f"{file} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise InvalidInput(f"{file} must hold lines such as `{example}`")
    return {str(name): value for name, value in values.items()}
