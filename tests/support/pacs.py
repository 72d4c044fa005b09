"""A real Orthanc, and the bridge as a process of its own."""

import json
import subprocess
import urllib.request
from pathlib import Path

import yaml
from pydicom.filereader import read_file_meta_info

from endorank.pacs.ledger import Ledger
from endorank.pacs.settings import PacsSettings
from support.servers import Server, eventually, free_port, program
from support.service import ENDORANK, endorank, environment

FORWARD_EVERYTHING = "function OnStoredInstance(id) SendToModality(id, 'bridge') end\n"


class Orthanc(Server):
    def __init__(self, bridge_port, script="", **changes):
        super().__init__()
        self.dicom_port = free_port()
        self.peer = {"ae_title": "ORTHANC", "host": "127.0.0.1", "port": self.dicom_port}
        (self.folder / "script.lua").write_text(script)
        settings = {
            "HttpPort": self.port,
            "DicomPort": self.dicom_port,
            "DicomModalities": {"bridge": ["ENDORANK", "127.0.0.1", bridge_port]},
            "LuaScripts": ["script.lua"],
        }
        (self.folder / "orthanc.json").write_text(json.dumps(settings | changes))

    def command(self):
        return [program("Orthanc"), "orthanc.json"]

    def ready(self):
        return self.get("system")

    def get(self, path):
        return urllib.request.urlopen(f"http://127.0.0.1:{self.port}/{path}").read()

    def store(self, *files):
        assert storescu(self.dicom_port, *files, called="ORTHANC").returncode == 0

    def results(self):
        """The files that endorank made, oldest first."""
        series = json.loads(self.get("series?expand"))
        ours = [one for one in series if one["MainDicomTags"].get("Manufacturer") == "endorank"]
        ours.sort(key=lambda one: one["MainDicomTags"]["SeriesNumber"])
        return [self.get(f"instances/{name}/file") for one in ours for name in one["Instances"]]


def dcmtk(name):
    """An active virtual environment has pynetdicom's programs of the same names."""
    return Path(program("dcmdump")).with_name(name)


def storescu(port, *files, called="ENDORANK", calling="SCOPE", options=()):
    """Proposes for each file what its transfer syntax needs."""
    proposals = {"1.2.840.10008.1.2.4.102": "-xn", "1.2.840.10008.1.2.4.50": "-xy"}
    for file in files:
        proposal = proposals.get(read_file_meta_info(file).TransferSyntaxUID, "-x=")
        command = [dcmtk("storescu"), "-v", "-R", proposal, "-aet", calling, "-aec", called, *options]
        result = subprocess.run(
            [*map(str, [*command, "127.0.0.1", port, file])], capture_output=True, text=True
        )
        if result.returncode:
            break
    return result


class BridgeProcess:
    """Keeps its port and its state when stopped and started again."""

    def __init__(self, folder, gateway_port, token):
        self.port, self.process = free_port(), None
        self.state, self.log, self._file = folder / "state", folder / "bridge.log", folder / "pacs.yaml"
        self._variables = {
            "port": gateway_port,
            "token": token,
            "log_level": "debug",
            "pacs_config": self._file,
        }
        self._settings = {"state": str(self.state), "port": self.port, "allowed_ae_titles": ["SCOPE"]}
        self._settings |= {"quiet_seconds": 3600, "retry_seconds": 0.2, "min_free_megabytes": 0}

    def start(self, **changes):
        self.kill()
        self._settings |= changes
        self._file.write_text(yaml.safe_dump(self._settings))
        with self.log.open("a") as log:
            starts = self.log.read_text().count("is listening")
            command = [ENDORANK, "pacs", "serve"]
            self.process = subprocess.Popen(
                command, env=environment(**self._variables), stdout=log, stderr=log
            )
        eventually(
            lambda: self.log.read_text().count("is listening") > starts or self.process.poll() is not None
        )
        assert self.process.poll() is None, self.log.read_text()
        self.settings, self.ledger = PacsSettings.load(self._file), Ledger(self.state)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def run(self, *arguments, **options):
        return endorank("pacs", *arguments, **self._variables, **options)

    def send(self, *files):
        result = storescu(self.port, *files)
        assert result.returncode == 0, result.stderr

    def score(self, state="done"):
        """Ends the quiet period of every waiting study."""
        for entry in self.ledger.entries():
            if entry.state == "waiting":
                self.ledger.request(entry.study_uid)
        return self.settled(state)

    def settled(self, state="done"):
        """The latest study, once none is waiting."""
        eventually(lambda: {entry.state for entry in self.ledger.entries()} <= {"done", "failed"})
        entry = self.ledger.entries()[0]
        assert entry.state == state, entry.why
        return entry

    def spooled(self):
        return [file for file in (self.state / "spool").rglob("*") if file.is_file()]


def items(dataset):
    for item in dataset.get("ContentSequence", ()):
        yield item
        yield from items(item)


def named(report, code):
    return [item for item in items(report) if item.ConceptNameCodeSequence[0].CodeValue == code]


def number(report, code):
    return float(named(report, code)[0].MeasuredValueSequence[0].NumericValue)


def assert_valid(data, tmp_path):
    (file := tmp_path / "result.dcm").write_bytes(data)
    said = subprocess.run(
        [program("dciodvfy"), file], capture_output=True, text=True, errors="replace"
    ).stderr
    assert "ComprehensiveSR" in said or "SCImage" in said
    assert "Error" not in said, said
