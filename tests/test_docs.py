"""The docs' examples run, and what they name exists."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import typer.main
import yaml

from endorank.campaign.plan import Plan
from endorank.cli import app
from endorank.client import Client
from endorank.experiments import synthetic
from endorank.experiments.own_strategy import strategy_named
from endorank.experiments.sweep import Grid
from endorank.pacs.settings import PacsSettings
from endorank.selection import Beliefs, Offer
from endorank.selection.settings import Selection
from endorank.settings import Settings
from endorank.studies.curve import build_curve
from endorank.studies.export import curve_csv
from support.dicom import filmed, instance, mucosa, saved
from support.pacs import BridgeProcess, Orthanc
from support.pictures import TINY_OPTIONS, picture
from support.servers import eventually, program
from support.service import endorank, environment

ROOT = Path(__file__).parents[1]
PAGES = {file.name: file.read_text() for file in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)


@pytest.fixture
def run(service, tmp_path):
    """As a user of the service's machine, in a folder that has some frames."""
    (tmp_path / "frames").mkdir()
    for number in range(3):
        (tmp_path / "frames" / f"{number}.jpg").write_bytes(picture(number))
    shutil.copytree(
        service.settings.home, tmp_path / ".endorank", ignore=shutil.ignore_patterns("objects", "*.db*")
    )
    settings = environment(port=service.settings.port) | {"HOME": str(tmp_path)}
    return lambda *command: subprocess.check_output(command, cwd=tmp_path, env=settings, text=True)


def test_the_readmes_grpcurl_example(run, service):
    program("grpcurl")
    (example,) = [block for block in blocks("README.md", "sh") if "grpcurl" in block]
    assert '"worst_score"' in run("bash", "-ec", example.replace("127.0.0.1:50051", service.address))
    assert [info.complete for info in service.admin.studies()] == [True]


def test_the_python_examples(run, service):
    pages = PAGES.keys() - {"notebook.md"}
    printed = {page: run(sys.executable, "-c", block) for page in pages for block in blocks(page, "python")}
    assert float(printed["api.md"].splitlines()[-1]) == service.admin.study("study-1").info.worst_score
    assert printed["campaign.md"] == "[0 2]\n"


@pytest.fixture
def notebook_folder(model, drawn_data, tmp_path, monkeypatch):
    """The current folder, with the files that the notebook guide names."""
    shutil.copytree(drawn_data.parent, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    model.write(tmp_path / "model")
    (tmp_path / "frames").mkdir()
    (tmp_path / "frames" / "1.jpg").write_bytes(picture(1))
    filmed([synthetic.mucosa(3, seed) for seed in range(15)], tmp_path / "exam.mp4", rate=5)
    (tmp_path / "closest.py").write_text(blocks("notebook.md", "python")[-1])
    yield tmp_path
    sys.modules.pop("closest", None)


def test_the_notebook_guide(notebook_folder):
    names = {}
    exec("\n".join(blocks("notebook.md", "python")), names)
    assert names["curve"].summary.worst_grade == 3
    assert (notebook_folder / "curve.png").read_bytes().startswith(b"\x89PNG")
    assert all(f"`{field}`" in PAGES["notebook.md"] for field in vars(names["result"]))

    fingerprints = np.random.default_rng(0).integers(2**64, size=(4, 4), dtype=np.uint64)
    offer = Offer(fingerprints, np.arange(4))
    beliefs = Beliefs(np.array([0, 5, 5.1, 9]), np.zeros(4), np.zeros((4, 2)), offer.asked)
    assert strategy_named("closest:choose")(Selection(), offer, beliefs, 1, [0]).tolist() == [[1, 2]]


@pytest.mark.long
def test_the_notebook_guides_commands(notebook_folder):
    small = {"train": ["--set=epochs=1"], "simulate": ["--K=1", *TINY_OPTIONS]}
    small["sweep"] = [*small["simulate"], "--seeds=1"]
    for line in "".join(blocks("notebook.md", "sh")).splitlines():
        if "backbone=" in line:  # it would download weights
            continue
        _, command, *arguments = shlex.split(line)
        endorank(command, *arguments, *small.get(command, []), cwd=notebook_folder)
    assert "closest:choose" in (notebook_folder / "sweep" / "report.html").read_text()
    assert all((notebook_folder / name / "model.json").exists() for name in ("calibrated", "tuned"))


def test_the_sweep_example():
    fields = yaml.safe_load(blocks("experiments.md", "yaml")[0].lower())
    assert {plan.recipe.epochs for plan in Grid.model_validate(fields).plans()} == {12}


@pytest.mark.parametrize("page", PAGES)
def test_commands_options_and_links_exist(page):
    for line in re.findall(
        r"(?:^|`|bin/)endorank ([a-z][^`#\n]*)(?:`|#|$)",
        "\n".join([*blocks(page, "sh"), *re.findall(r"`[^`\n]+`", PAGES[page])]),
        re.MULTILINE,
    ):
        command, words = typer.main.get_command(app), shlex.split(line.rstrip("\\"))
        while words and hasattr(command, "commands") and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        known = {
            "--help",
            *(name for parameter in command.params for name in parameter.opts + parameter.secondary_opts),
        }
        assert {word for word in words if word.startswith("--")} <= known, line
    for link in re.findall(r"\]\((?!http)([^)#]+)", PAGES[page]):
        assert (ROOT / ("" if page == "README.md" else "docs") / link).exists(), link


def test_every_setting_is_documented():
    assert set(re.findall(r"ENDORANK_(\w+)", PAGES["settings.md"])) == {
        name.upper() for name in Settings.model_fields
    }
    tunable = Plan().field_names() - {"k", "seed"}
    assert tunable <= set(re.findall(r"`(\w+)`", PAGES["training.md"] + PAGES["campaign.md"]))


def test_the_papers_map_names_real_code():
    for file, name in re.findall(r"`(\w+/\w+\.py)`, `(\w+)`", PAGES["papers.md"]):
        assert re.search(
            rf"^ *(def |class )?{name}\b", (ROOT / "services" / "endorank" / file).read_text(), re.MULTILINE
        )


def test_every_file_that_the_architecture_names_exists():
    for file in re.findall(r"`(\w+/[\w/]+\.(?:py|js))`", PAGES["architecture.md"]):
        assert (ROOT / "services" / "endorank" / file).exists() or (ROOT / file).exists(), file


def test_every_method_of_the_client_and_every_column_of_a_curve_is_documented():
    methods = {name for name in vars(Client) if not name.startswith("_")} - {"close"}
    assert methods == set(re.findall(r"`([a-z]\w*)\(", PAGES["api.md"]))
    columns = curve_csv(build_curve("model", [], None), {}).split()[0].split(",")
    assert set(columns) <= set(re.findall(r"`(\w+)`", PAGES["curves.md"].partition("## curve.csv")[2]))


def test_the_bridges_examples(service, tmp_path):
    """The settings load, and Orthanc routes by the script."""
    examples = {
        language: [
            textwrap.dedent(block)
            for block in re.findall(rf"```{language}\n(.*?)```", PAGES["pacs.md"], re.S)
        ]
        for language in ("yaml", "json", "lua")
    }
    assert PacsSettings(**yaml.safe_load("".join(examples["yaml"]))).devices
    bridge = BridgeProcess(tmp_path, service.settings.port, service.token("bridge", "system"))
    routing = examples["json"][0].replace("bridge.example", "127.0.0.1").replace("11112", str(bridge.port))
    modalities = json.loads(routing)["DicomModalities"]
    try:
        with Orthanc(bridge.port, examples["lua"][0], DicomModalities=modalities) as orthanc:
            bridge.start(destination=orthanc.peer, quiet_seconds=0)
            orthanc.store(saved(instance(mucosa(1)), tmp_path / "image"))
            eventually(lambda: len(orthanc.results()) == 2)
    finally:
        bridge.kill()
