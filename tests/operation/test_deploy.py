import importlib.util
import json
import re
import ssl
import subprocess
import urllib.request
from pathlib import Path

import pytest
import yaml

from endorank.cluster.start import ANY_CLUSTER, PRIVATE_CLUSTER
from endorank.experiments.sweep import Grid, read_grid_file
from endorank.settings import Settings
from support.pictures import real_data
from support.servers import Server, eventually, free_port, program
from support.tls import certificates

ROOT = Path(__file__).parents[2]
KUSTOMIZATIONS = ["base", "overlays/gpu", "overlays/evaluation", "sweep"]


class Etcd(Server):
    def command(self):
        self.url, peer = f"http://127.0.0.1:{self.port}", f"http://127.0.0.1:{free_port()}"
        return [
            program("etcd"),
            "--listen-client-urls",
            self.url,
            "--advertise-client-urls",
            self.url,
            "--listen-peer-urls",
            peer,
        ]

    def ready(self):
        return urllib.request.urlopen(f"{self.url}/health").status == 200


class ApiServer(Server):
    def __init__(self, etcd):
        super().__init__()
        self.etcd, self.url = etcd, f"https://127.0.0.1:{self.port}"
        self.authority, self.tls = certificates(self.folder, "server")
        (self.folder / "tokens").write_text("only-for-tests,tests,tests,system:masters\n")

    def command(self):
        options = {"etcd-servers": self.etcd.url, "secure-port": self.port, "bind-address": "127.0.0.1"}
        options |= {
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "token-auth-file": "tokens",
        }
        options |= {
            "tls-cert-file": self.tls["tls_cert"],
            "tls-private-key-file": self.tls["tls_key"],
            "cert-dir": self.folder,
        }
        options |= {f"service-account-{name}-file": self.tls["tls_key"] for name in ("key", "signing-key")}
        options |= {"service-account-issuer": self.url, "service-cluster-ip-range": "10.96.0.0/24"}
        return [program("kube-apiserver"), *(f"--{name}={value}" for name, value in options.items())]

    def ready(self):
        request = urllib.request.Request(
            f"{self.url}/readyz", headers={"Authorization": "Bearer only-for-tests"}
        )
        return (
            urllib.request.urlopen(request, context=ssl.create_default_context(cafile=self.authority)).status
            == 200
        )

    def kubectl(self, *arguments, objects=()):
        access = [
            "--server",
            self.url,
            "--certificate-authority",
            self.authority,
            "--token=only-for-tests",
            "--cache-dir",
            self.folder,
        ]
        command = [program("kubectl"), "--kubeconfig=/dev/null", *access, *arguments]
        return subprocess.run(command, input=yaml.safe_dump_all(objects), text=True, capture_output=True)

    def dry_run(self, objects):
        return self.kubectl(
            "apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f-", objects=objects
        )


@pytest.fixture(scope="module")
def kubernetes():
    with Etcd() as etcd, ApiServer(etcd) as server:
        server.kubectl("create", "namespace", "endorank").check_returncode()
        server.kubectl(
            "label", "namespace", "endorank", "pod-security.kubernetes.io/warn=restricted"
        ).check_returncode()
        yield server


def rendered(name):
    return list(
        yaml.safe_load_all(subprocess.check_output([program("kustomize"), "build", ROOT / "k8s" / name]))
    )


def is_ray(manifest):
    return manifest["apiVersion"].startswith("ray.io")


def ray_service(name="base"):
    return next(filter(is_ray, rendered(name)))


def as_ray_service(manifest):
    """A RayJob's cluster has the schema of a RayService's, which is the definition at hand."""
    return (
        manifest | {"kind": "RayService", "spec": {"rayClusterConfig": manifest["spec"]["rayClusterSpec"]}}
        if manifest["kind"] == "RayJob"
        else manifest
    )


@pytest.mark.parametrize("name", KUSTOMIZATIONS)
def test_kubernetes_accepts_the_manifests_and_rays_pods(kubernetes, name):
    manifests = rendered(name)
    cluster = as_ray_service(next(filter(is_ray, manifests)))["spec"]["rayClusterConfig"]
    pods = [
        {
            "apiVersion": "v1",
            "kind": "PodTemplate",
            "metadata": {"name": f"pod-{at}", "namespace": "endorank"},
            "template": group["template"],
        }
        for at, group in enumerate([cluster["headGroupSpec"], *cluster["workerGroupSpecs"]])
    ]
    result = kubernetes.dry_run([*(manifest for manifest in manifests if not is_ray(manifest)), *pods])
    assert result.returncode == 0, result.stderr


def test_kuberays_schema_accepts_the_clusters_but_not_a_misspelling(kubernetes):
    kubernetes.kubectl(
        "apply", "--server-side", "-f", real_data("kuberay/rayservice-crd.yaml")
    ).check_returncode()
    eventually(lambda: kubernetes.kubectl("get", "rayservices").returncode == 0)
    for name in KUSTOMIZATIONS:
        result = kubernetes.dry_run([as_ray_service(ray_service(name))])
        assert result.returncode == 0, result.stderr
    misspelt = json.loads(json.dumps(ray_service()).replace("minReplicas", "minReplica"))
    assert "minReplica" in kubernetes.dry_run([misspelt]).stderr


def test_ray_parses_the_serve_configuration_and_each_deployment_has_nodes():
    from ray.serve.schema import ServeDeploySchema

    spec = ray_service()["spec"]
    assert spec["serveConfigV2"] == (ROOT / "deploy" / "serve.yaml").read_text()
    (application,) = ServeDeploySchema.model_validate(yaml.safe_load(spec["serveConfigV2"])).applications
    groups = spec["rayClusterConfig"]["workerGroupSpecs"]
    offered = {
        name for group in groups for name in json.loads(json.loads(group["rayStartParams"]["resources"]))
    }
    assert {
        name for one in application.deployments for name in one.ray_actor_options.resources
    } == offered - {"training"}


def test_ray_still_reads_each_variable_that_we_set():
    """Most are undocumented, and Ray ignores a name that it does not know."""
    ray = Path(importlib.util.find_spec("ray").origin).parent
    code = b"".join(file.read_bytes() for file in [*ray.rglob("*.py"), ray / "_raylet.so"])
    for name in (name for name in ANY_CLUSTER | PRIVATE_CLUSTER if name.startswith("RAY_")):
        # The C++ core's settings are in lower case, and get their prefix as it runs.
        assert (f'"{name}"' if name.isupper() else name.removeprefix("RAY_")).encode() in code, name


def test_compose_accepts_its_file(monkeypatch):
    for secret in ("POSTGRES_PASSWORD", "MINIO_PASSWORD"):
        monkeypatch.setenv(secret, "only-for-tests")
    subprocess.run(
        [program("docker-compose"), "--file", ROOT / "deploy" / "compose.yaml", "config", "--quiet"],
        check=True,
    )


def test_the_files_name_only_real_settings():
    text = "".join(
        file.read_text()
        for folder in ("deploy", "k8s")
        for file in (ROOT / folder).rglob("*")
        if file.suffix == ".yaml"
    )
    dockerfile = (ROOT / "deploy" / "Dockerfile").read_text()
    assert {name.lower() for name in re.findall(r"ENDORANK_(?!PACS_)(\w+)", text + dockerfile)} <= set(
        Settings.model_fields
    )
    assert all(f"{name}={value}" in dockerfile for name, value in ANY_CLUSTER.items())
    assert (
        len(Grid.model_validate(read_grid_file(ROOT / "k8s" / "sweep" / "sweep.yaml")).trials({None: None}))
        == 24
    )
