import pytest

from endorank.access.roles import Role
from support.dicom import (
    filmed,
    instance,
    mucosa,
    saved,
    wrapped,
)
from support.pacs import BridgeProcess


@pytest.fixture
def bridge(service, tmp_path):
    bridge = BridgeProcess(tmp_path, service.settings.port, service.token("bridge", Role.SYSTEM))
    yield bridge
    bridge.kill()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Three stills, then two seconds of H.264 that end in severe disease."""
    folder = tmp_path_factory.mktemp("study")
    video = filmed([mucosa(at // 5, 0 if at < 15 else 3) for at in range(50)], folder / "clip.mp4")
    images = [instance(mucosa(20 + at, 0), AcquisitionTime=f"10000{at}") for at in range(3)]
    images.append(wrapped(video, 50, AcquisitionTime="100500", IssuerOfPatientID="ONLY HERE"))
    return [saved(image, folder / str(at)) for at, image in enumerate(images)]
