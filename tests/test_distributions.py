"""endorank-client is the same source with fewer dependencies."""

import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from endorank import __version__
from support.dicom import instance, mucosa, saved
from support.service import environment


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import endorank.cli", {"torch", "ray", "numpy", "grpc", "sqlalchemy"}),
        ("import endorank.client", {"torch", "ray", "sqlalchemy"}),
        ("import endorank.platform, endorank.gateway.server", {"torch", "ray"}),
        ("import endorank.scoring.loaded, endorank.training.worker, endorank.selection", {"ray"}),
    ],
)
def test_light_parts_stay_light(code, absent):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert absent & set(loaded.split()) == set()


ROOT = Path(__file__).parents[1]
WITHOUT = """
import sys
from importlib.abc import MetaPathFinder

class Absent(MetaPathFinder):
    def find_spec(self, name, *_):
        if name in {absent!r}:
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, Absent())
from endorank.cli import main
main()
"""


def requirements(folder):
    return set(tomllib.loads((folder / "pyproject.toml").read_text())["project"]["dependencies"])


def installed_with(requirements):
    """The distributions that these need, however indirectly."""
    waiting, found = [Requirement(text) for text in requirements], set()
    while waiting:
        requirement = waiting.pop()
        name = canonicalize_name(requirement.name)
        if name not in found and (not requirement.marker or requirement.marker.evaluate({"extra": ""})):
            found.add(name)
            waiting += map(Requirement, metadata.requires(name) or ())
    return found


@pytest.fixture
def as_client(service):
    """Runs a command as if only endorank-client were installed."""
    present = installed_with(requirements(ROOT / "client")) | {"endorank"}
    absent = {
        module
        for module, owners in metadata.packages_distributions().items()
        if present.isdisjoint(map(canonicalize_name, owners))
    }
    assert {"torch", "ray", "sqlalchemy", "minio"} <= absent

    def run(*arguments):
        command = [sys.executable, "-c", WITHOUT.format(absent=absent), *map(str, arguments)]
        return subprocess.run(
            command, env=environment(port=service.settings.port), capture_output=True, text=True
        )

    return run


def test_the_client_asks_for_the_same_versions_as_the_service():
    assert requirements(ROOT / "client") < requirements(ROOT)


def test_the_clients_commands_need_nothing_of_the_services(as_client, drawn_data, tmp_path):
    file = saved(instance(mucosa(1)), tmp_path / "a.dcm")
    (manifest := tmp_path / "trial.csv").write_text("path,patient_id,grade\na.dcm,p,1\n")
    for command in [
        ("score", manifest, "--out", tmp_path / "results"),
        ("score", file, "--study-id", "s", "--out", tmp_path / "out"),
        ("studies", "compare", "s", "s"),
        ("inspect", file),
        ("import", drawn_data, file),
        ("campaign", "start"),
        ("answers", "import", "--grades", drawn_data),
        ("models", "list"),
        ("pacs", "preview", file, "--out", tmp_path / "preview.png"),
        ("audit",),
    ]:
        result = as_client(*command)
        assert result.returncode == 0, result.stderr
    assert "no one may send" in as_client("pacs", "serve").stderr  # by then, all of the bridge is loaded
    assert as_client("--version").stdout == f"endorank {__version__}\n"


def test_a_command_that_needs_more_says_what_to_install(as_client, model_folder, drawn_data):
    for command in [("serve",), ("doctor",), ("score", drawn_data.parent, "--model", model_folder)]:
        result = as_client(*command)
        assert (result.returncode, "pip install ." in result.stderr, "Traceback" in result.stderr) == (
            1,
            True,
            False,
        )
