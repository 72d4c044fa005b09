"""Named bytes, in a folder or in any S3 bucket. A put is durable, and whole or absent."""

import io
import re
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import minio
import minio.error
import urllib3

from endorank.errors import InvalidInput, NotFound, Unavailable
from endorank.settings import Settings
from endorank.store.durable import delete_with_partials, write_durably

LAYOUT = "v1"  # every name that endorank writes begins with the layout's version


class Objects(Protocol):
    def put(self, name: str, data: bytes) -> None: ...

    def put_absent(self, makers: Mapping[str, Callable[[], bytes]]) -> None:
        """For names that stand for their content: make and put those that are not there, all at once."""

    def get(self, name: str, limit: int | None = None) -> bytes:
        """The object, or its first `limit` bytes. Raises NotFound."""

    def exists(self, name: str) -> bool: ...

    def delete(self, name: str) -> None:
        """Does nothing if the object is absent."""

    def names(self, folder: str) -> Iterator[str]:
        """Of all objects under `folder`, which ends with a slash."""


def open_objects(settings: Settings) -> Objects:
    if settings.s3_url:
        return Bucket(settings)
    return Folder(settings.objects_folder or settings.private_home() / "objects")


def _checked(name: str) -> str:
    parts = name.split("/")
    odd_part = any(part.strip() in ("", ".", "..") or len(part.encode()) > 255 for part in parts)
    if odd_part or len(name.encode()) > 1024 or re.search(r"[\x00-\x1f\\]", name):
        raise InvalidInput("not a valid object name; a valid one is incoming/frame-1.jpg")
    return name


class Folder:
    def __init__(self, root: Path) -> None:
        self._root, self._staging = root, root / ".partial"

    def put(self, name: str, data: bytes) -> None:
        self._write({self._root / _checked(name): data})

    def put_absent(self, makers: Mapping[str, Callable[[], bytes]]) -> None:
        paths = {self._root / _checked(name): make for name, make in makers.items()}
        self._write({path: make() for path, make in paths.items() if not path.is_file()})

    def get(self, name: str, limit: int | None = None) -> bytes:
        if not self.exists(name):
            raise NotFound(f"there is no object {name}")
        with (self._root / name).open("rb") as file:
            return file.read(limit)

    def exists(self, name: str) -> bool:
        return (self._root / _checked(name)).is_file()

    def delete(self, name: str) -> None:
        delete_with_partials(self._root / _checked(name), self._staging)

    def names(self, folder: str) -> Iterator[str]:
        files = (self._root / _checked(folder.rstrip("/"))).rglob("[!.]*")
        return (file.relative_to(self._root).as_posix() for file in files if file.is_file())

    def _write(self, files: Mapping[Path, bytes]) -> None:
        try:
            write_durably(files, self._staging)
        except OSError as error:
            raise Unavailable(f"the object store cannot be written: {error.strerror}") from error


class Bucket:
    """Uses plain S3 calls only, so that MinIO can be swapped for another server."""

    def __init__(self, settings: Settings) -> None:
        url = urllib3.util.parse_url(str(settings.s3_url))
        self._bucket = settings.s3_bucket
        with self._explained(self._bucket):
            self._client = minio.Minio(
                endpoint=str(url.netloc),
                secure=url.scheme == "https",
                access_key=settings.s3_access_key,
                secret_key=settings.s3_secret_key.get_secret_value(),
                region=settings.s3_region,
                # The client's own pool waits five minutes for a server that is gone.
                http_client=urllib3.PoolManager(
                    maxsize=32,
                    timeout=urllib3.Timeout(connect=5, read=60),
                    retries=urllib3.Retry(
                        total=3, backoff_factor=0.2, status_forcelist=[429, 500, 502, 503, 504]
                    ),
                ),
            )
            if not self._client.bucket_exists(self._bucket):
                self._client.make_bucket(self._bucket)

    def put(self, name: str, data: bytes) -> None:
        with self._explained(name):
            self._client.put_object(self._bucket, _checked(name), io.BytesIO(data), len(data))

    def put_absent(self, makers: Mapping[str, Callable[[], bytes]]) -> None:
        def put(name: str) -> None:
            if not self.exists(name):
                self.put(name, makers[name]())

        with ThreadPoolExecutor(8) as requests:
            list(requests.map(put, makers))

    def get(self, name: str, limit: int | None = None) -> bytes:
        with self._explained(name), self._client.get_object(self._bucket, _checked(name)) as response:
            return response.read(limit)

    def exists(self, name: str) -> bool:
        try:
            with self._explained(name):
                self._client.stat_object(self._bucket, _checked(name))
        except NotFound:
            return False
        return True

    def delete(self, name: str) -> None:
        with self._explained(name):
            self._client.remove_object(self._bucket, _checked(name))

    def names(self, folder: str) -> Iterator[str]:
        with self._explained(folder):
            for entry in self._client.list_objects(self._bucket, folder, recursive=True):
                yield str(entry.object_name)

    @contextmanager
    def _explained(self, name: str) -> Iterator[None]:
        try:
            yield
        except minio.error.S3Error as error:
            if error.code == "NoSuchKey":
                raise NotFound(f"there is no object {name}") from None
            if error.code != "BucketAlreadyOwnedByYou":  # another replica made it first
                raise Unavailable(f"the object store refused the request: {error.code}") from error
        except (minio.error.MinioException, urllib3.exceptions.HTTPError) as error:
            raise Unavailable("the object store cannot be reached") from error
        except ValueError as error:  # the client's own check of a bucket's name or region
            raise InvalidInput(f"the object store's settings are wrong: {error}") from None
