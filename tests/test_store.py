import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from endorank import errors
from endorank.access.audit import record
from endorank.settings import Settings
from endorank.store import schema
from endorank.store.database import Database
from endorank.store.objects import Folder, open_objects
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


def test_only_absent_objects_are_made(objects):
    objects.put("there", b"first")
    objects.put_absent({"there": pytest.fail, "new/one": lambda: b"1", "new/two": lambda: b"2"})
    assert [objects.get(name) for name in ("there", "new/one", "new/two")] == [b"first", b"1", b"2"]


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


def test_migrations_make_the_schema_once_however_many_start(any_settings):
    with ThreadPoolExecutor(3) as threads:
        database, *_ = threads.map(Database, [any_settings] * 3)
    with database.read() as sql:
        assert compare_metadata(MigrationContext.configure(sql), schema.metadata) == []


def test_many_can_create_one_sqlite_database_at_once(tmp_path):
    for attempt in range(20):
        with ThreadPoolExecutor(6) as threads:
            databases = list(threads.map(Database, [Settings(home=tmp_path / str(attempt))] * 6))
        with databases[-1].read() as sql:
            assert sql.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
        for database in databases:
            database.close()


def test_a_database_from_a_later_release_is_left_alone(any_settings):
    with Database(any_settings).write() as sql:
        sql.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(errors.NotReady, match="later release"):
        Database(any_settings)


@pytest.mark.parametrize("change", [schema.audit.delete(), schema.audit.update().values(user="another")])
def test_the_audit_log_is_append_only(any_settings, change):
    database = Database(any_settings)
    with database.write() as sql:
        record(sql, "admin", "tested", "")
    with pytest.raises(sa.exc.DBAPIError, match="append-only"), database.write() as sql:
        sql.execute(change)


def test_deleting_an_object_removes_what_a_killed_writer_left(tmp_path):
    killed = f"""
import os, pathlib
from endorank.store.objects import Folder
os.fsync = lambda _: os._exit(9)
Folder(pathlib.Path({str(tmp_path)!r})).put_absent({{"a/gone": lambda: b"gone", "a/kept": lambda: b"kept"}})
"""
    assert subprocess.run([sys.executable, "-c", killed]).returncode == 9
    assert not Folder(tmp_path).exists("a/gone")
    Folder(tmp_path).delete("a/gone")
    assert [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()] == [b"kept"]
