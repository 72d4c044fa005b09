"""Objects in a folder, in MinIO and in SeaweedFS."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from endorank import errors
from endorank.settings import Settings
from endorank.store.database import Database
from endorank.store.objects import Content, Folder, open_objects, s3_client
from support.servers import Seaweed, free_port


@pytest.fixture(scope="module")
def seaweed():
    with Seaweed() as server:
        yield server


@pytest.fixture(params=["folder", "minio", "seaweed"])
def objects(request):
    return open_objects(
        Settings(**{} if request.param == "folder" else request.getfixturevalue(request.param).new_bucket())
    )


def test_objects_come_back_as_they_were_put(objects):
    large = bytes(range(256)) * 30_000  # more than one part of an S3 upload
    for name, data in {"a/é +%.bin": b"", "a/b/large": large}.items():
        assert not objects.exists(name)
        objects.put(name, b"replaced")
        objects.put(name, data)
        assert (objects.get(name), objects.get(name, 10), objects.exists(name)) == (data, data[:10], True)
    objects.delete("a/b/large")
    objects.delete("a/b/large")
    assert list(objects.names("a/")) == ["a/é +%.bin"]
    assert list(objects.names("none/")) == []
    with pytest.raises(errors.NotFound):
        objects.get("a/b/large")


def test_only_absent_or_damaged_objects_are_made(objects):
    objects.put("there", b"first")
    objects.put("cut", b"secon")
    objects.ensure(
        [
            Content("there", pytest.fail, b"first".__eq__),
            Content("cut", lambda: b"second", b"second".__eq__),
            Content("new/one", lambda: b"third", pytest.fail),
        ]
    )
    assert [objects.get(name) for name in ("there", "cut", "new/one")] == [b"first", b"second", b"third"]


def test_a_listing_goes_past_one_page(objects):
    names = {f"many/{number}" for number in range(1010)}
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda name: objects.put(name, b"x"), names))
    assert set(objects.names("many/")) == names


@pytest.mark.parametrize(
    "name", ["", "/etc/hostname", "../up", "a//b", " ", "a/ ../b", "a\\b", "a\0", "x" * 300]
)
def test_a_name_cannot_leave_the_store(objects, name):
    with pytest.raises(errors.InvalidInput):
        objects.get(name)


def test_a_wrong_key_or_an_absent_server_is_named(minio):
    with pytest.raises(errors.Unavailable, match="refused"):
        open_objects(Settings(**minio.new_bucket() | {"s3_secret_key": "wrong"}))
    with pytest.raises(errors.InvalidInput, match="bucket name"):
        open_objects(Settings(**minio.new_bucket() | {"s3_bucket": "Not a name"}))
    with pytest.raises(errors.Unavailable, match="object store cannot be reached"):
        open_objects(Settings(s3_url=f"http://127.0.0.1:{free_port()}"))
    with pytest.raises(errors.Unavailable, match="database cannot be reached"):
        Database(Settings(database_url=f"postgresql://x@127.0.0.1:{free_port()}/x"))


def test_deleting_an_object_removes_what_a_killed_writer_left(tmp_path):
    killed = f"""
import os, pathlib
from endorank.store.objects import Content, Folder
os.fsync = lambda _: os._exit(9)
Folder(pathlib.Path({str(tmp_path)!r})).ensure(Content(f"a/{{name}}", name.encode, None) for name in ("gone", "kept"))
"""
    assert subprocess.run([sys.executable, "-c", killed]).returncode == 9
    assert not Folder(tmp_path).exists("a/gone")
    Folder(tmp_path).delete("a/gone")
    assert [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()] == [b"kept"]


@pytest.mark.parametrize(
    ("host", "region"),
    [
        ("s3.eu-central-1.amazonaws.com", None),
        ("s3-eu-central-1.amazonaws.com", None),
        ("s3.dualstack.eu-central-1.amazonaws.com", None),
        ("s3.amazonaws.com", "eu-central-1"),
    ],
)
def test_frames_go_to_the_region_that_is_named(host, region):
    settings = Settings(s3_url=f"https://{host}", s3_region=region, s3_access_key="a", s3_secret_key="b")
    address = s3_client(settings).presigned_put_object("endorank", "frame")  # made without any request
    assert urlsplit(address).netloc.endswith(".eu-central-1.amazonaws.com")
    assert "us-east-1" not in address


@pytest.mark.parametrize(
    ("host", "region", "cause"),
    [
        ("s3.amazonaws.com", None, "names no region"),
        ("s3.eu-west-1.amazonaws.com", "us-east-1", "is in eu-west-1"),
    ],
)
def test_a_region_is_never_guessed(host, region, cause):
    with pytest.raises(errors.InvalidInput, match=cause):
        s3_client(Settings(s3_url=f"https://{host}", s3_region=region))
