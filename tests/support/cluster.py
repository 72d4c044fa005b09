"""A Ray cluster of two nodes on this machine, which runs deploy/serve.yaml as KubeRay would."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.request import Request, urlopen

import psutil

from endorank.client import Client
from endorank.cluster.start import ANY_CLUSTER
from support.servers import eventually, free_port
from support.service import environment, kill_all, titled

CONFIG = Path(__file__).parents[2] / "deploy" / "serve.yaml"
BIN = Path(sys.executable).parent


class TwoNodes:
    def __init__(self, folder, settings):
        self.folder, self.nodes = folder, {}
        self.ports = [{name: free_port() for name in ("port", "web_port", "metrics")} for _ in range(2)]
        self.gcs, self.dashboard = f"127.0.0.1:{free_port()}", free_port()
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        self.environment = environment(**settings, scoring_threads=1) | ANY_CLUSTER
        self.environment |= {
            "HOME": str(folder),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": "only-for-tests",
        }
        self.environment |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1"}

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for number in list(self.nodes):
            self.kill_node(number)

    def start(self):
        for number in range(2):
            self.start_node(number)
        command = [BIN / "serve", "deploy", CONFIG, "--address", f"http://127.0.0.1:{self.dashboard}"]
        subprocess.run(command, env=self.environment, check=True, capture_output=True)

    def start_node(self, number):
        ports, log = self.ports[number], self.folder / f"node-{number}.log"
        head = [
            "--head",
            "--port",
            self.gcs.split(":")[1],
            f"--dashboard-port={self.dashboard}",
            f"--temp-dir={self.folder}",
        ]
        resources = json.dumps({"gateway": 1, "web": 1, "scoring": 1, "training": 1})
        command = [
            BIN / "ray",
            "start",
            "--block",
            *(["--address", self.gcs] if number else head),
            f"--resources={resources}",
        ]
        command += [
            f"--node-ip-address=127.0.0.{number + 1}",
            "--num-cpus=2",
            "--object-store-memory=100000000",
        ]
        command += [f"--metrics-export-port={ports['metrics']}", "--dashboard-agent-listen-port=0"]
        command += ["--min-worker-port=0", "--max-worker-port=0"]
        own = {
            "ENDORANK_PORT": str(ports["port"]),
            "ENDORANK_WEB_PORT": str(ports["web_port"]),
            "PYTHONUNBUFFERED": "1",
        }
        with log.open("w") as output:
            node = self.nodes[number] = psutil.Popen(
                command, env=self.environment | own, stdout=output, stderr=output
            )
        eventually(lambda: "Ray runtime started" in log.read_text() or node.poll() is not None, 180)
        assert node.poll() is None, log.read_text()

    def kill_node(self, number):
        kill_all(self.nodes.pop(number))

    def processes(self, title):
        return [process for node in self.nodes.values() for process in titled(node, title)]

    def metrics(self):
        token = {"Authorization": f"Bearer {self.environment['RAY_AUTH_TOKEN']}"}
        requests = (Request(f"http://127.0.0.1:{ports['metrics']}", headers=token) for ports in self.ports)
        return "".join(urlopen(request).read().decode() for request in requests)

    def client(self, number, token):
        return Client(f"127.0.0.1:{self.ports[number]['port']}", token, patience_seconds=300)
