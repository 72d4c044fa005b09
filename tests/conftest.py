import os

import pytest
from hypothesis import settings as hypothesis_settings

from endorank.datasets.dataset import load_dataset
from endorank.experiments import synthetic
from endorank.fitting.assessment import assess
from endorank.fitting.pairs import pairs_from_grades
from endorank.platform import Platform
from endorank.settings import Settings
from endorank.training.jobs import Job
from support.pictures import TINY
from support.servers import Minio, Postgres, free_port
from support.service import Service

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None
)
hypothesis_settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith("ENDORANK_") and name != "ENDORANK_WEIGHTS"]:
    del os.environ[name]  # a developer's own service must not be touched


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("ENDORANK_HOME", str(tmp_path / "home"))


@pytest.fixture(autouse=True)
def short_penalty(monkeypatch):
    """Many tests give wrong tokens on purpose."""
    monkeypatch.setattr("endorank.access.refusals.PENALTY_SECONDS", 0.01)


@pytest.fixture
def settings(own_home):
    return Settings(port=free_port(), web_port=free_port(), drain_seconds=0)


@pytest.fixture(scope="session")
def minio():
    with Minio() as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["folder+sqlite", "minio+postgres"])
def any_settings(request, settings):
    """Runs a test over both kinds of storage."""
    if request.param == "folder+sqlite":
        return settings
    servers = (
        request.getfixturevalue("minio").new_bucket() | request.getfixturevalue("postgres").new_database()
    )
    return Settings(**dict(settings) | servers)


@pytest.fixture(scope="session")
def drawn_data(tmp_path_factory):
    """The CSV of 120 synthetic frames of 30 patients."""
    return synthetic.write_dataset(tmp_path_factory.mktemp("drawn"), patients=30)


@pytest.fixture(scope="session")
def model(drawn_data, tmp_path_factory):
    """Tiny, but really trained and calibrated."""
    platform = Platform.in_process(Settings(home=tmp_path_factory.mktemp("training")))
    dataset = load_dataset(drawn_data, platform.settings)
    job = Job(pairs=pairs_from_grades(dataset, 100, seed=0), recipe=TINY, seed=0, plain_images=False)
    return assess(platform, platform.campaign.train(platform.campaign.jobs.submit(job)), dataset).model


@pytest.fixture(scope="session")
def model_folder(model, tmp_path_factory):
    model.write(folder := tmp_path_factory.mktemp("model"))
    return folder


@pytest.fixture
def service(settings, model):
    with Service(settings, model) as service:
        yield service


@pytest.fixture
def any_service(any_settings, model):
    with Service(any_settings, model) as service:
        yield service
