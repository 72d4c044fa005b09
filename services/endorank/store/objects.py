"""Named bytes, in a folder or in any S3 bucket. A put is durable, and whole or absent."""

import errno
import hashlib
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

import minio
import minio.error
import minio.helpers
import urllib3

from endorank.errors import Damaged, Full, InvalidInput, NotFound, Unavailable
from endorank.settings import Settings
from endorank.store.durable import delete_with_partials, write_durably

LAYOUT = "v1"  # every name that endorank writes begins with the layout's version

_AMAZON_HOST = re.compile(r".*\.amazonaws\.com(\.cn)?")
_AMAZON_REGION = re.compile(r"[.-]([a-z]{2}(?:-gov)?-[a-z]+-\d+)\.")
_FULL_CODES = {"XMinioStorageFull", "XMinioAdminBucketQuotaExceeded", "QuotaExceeded"}


class Content(NamedTuple):
    """An object whose name stands for what it holds, so that a stored copy can be checked."""

    name: str
    make: Callable[[], bytes]
    is_intact: Callable[[bytes], bool]


class Objects(Protocol):
    """An object store: a `Folder` or a `Bucket`."""

    def put(self, name: str, data: bytes) -> None: ...

    def ensure(self, contents: Iterable[Content]) -> None:
        """Make and put those that are absent or damaged, all at once."""

    def get(self, name: str, limit: int | None = None) -> bytes:
        """The object, or its first `limit` bytes. Raises NotFound."""

    def exists(self, name: str) -> bool: ...

    def delete(self, name: str) -> None:
        """Does nothing if the object is absent."""

    def names(self, folder: str) -> Iterator[str]:
        """The names of all objects under `folder`, which ends with a slash."""


def open_objects(settings: Settings) -> Objects:
    if settings.s3_url:
        return Bucket(settings)
    return Folder(settings.objects_folder or settings.private_home() / "objects")


def get_by_hash(objects: Objects, name: str, sha256: str) -> bytes:
    """An object whose hash is known, in whole or by its first digits."""
    data = objects.get(name)
    if not hashlib.sha256(data).hexdigest().startswith(sha256):
        raise Damaged(f"the object {name} is damaged")
    return data


def sealed(data: bytes) -> bytes:
    """Data with its hash behind it, for an object that can be made again and whose name is no hash."""
    return data + hashlib.sha256(data).digest()


def unsealed(stored: bytes) -> bytes | None:
    """The data of a sealed object, or None if it is damaged."""
    data = stored[: -hashlib.sha256().digest_size]
    return data if stored.endswith(hashlib.sha256(data).digest()) else None


def _is_stored(objects: Objects, content: Content) -> bool:
    try:
        return content.is_intact(objects.get(content.name))
    except NotFound:
        return False


def _checked(name: str) -> str:
    """The name, if it is safe both as a path under a folder and as an S3 key."""
    parts = name.split("/")
    odd_part = any(part.strip() in ("", ".", "..") or len(part.encode()) > 255 for part in parts)
    if odd_part or len(name.encode()) > 1024 or re.search(r"[\x00-\x1f\\]", name):
        raise InvalidInput("not a valid object name; a valid one is incoming/frame-1.jpg")
    return name


class Folder:
    """Objects as files."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._staging = root / ".partial"

    def put(self, name: str, data: bytes) -> None:
        self._write({self._root / _checked(name): data})

    def ensure(self, contents: Iterable[Content]) -> None:
        wanted = [content for content in contents if not _is_stored(self, content)]
        self._write({self._root / content.name: content.make() for content in wanted})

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
            self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_durably(files, self._staging)
        except OSError as error:
            kind = Full if error.errno in (errno.ENOSPC, errno.EDQUOT) else Unavailable
            raise kind(f"the object store cannot be written: {error.strerror}") from error


def s3_client(settings: Settings) -> minio.Minio:
    """A client that keeps to the address in the settings. Making one calls nobody."""
    url = urllib3.util.parse_url(str(settings.s3_url))
    host = str(url.netloc)
    region = settings.s3_region or "us-east-1"
    if _AMAZON_HOST.fullmatch(str(url.host)):
        region = _amazon_region(str(url.host), settings.s3_region)
        host = host.replace(f"s3-{region}.", f"s3.{region}.")  # an old spelling, which the client misreads
    try:
        minio.helpers.check_bucket_name(settings.s3_bucket)
        return minio.Minio(
            endpoint=host,
            secure=url.scheme == "https",
            access_key=settings.s3_access_key,
            secret_key=settings.s3_secret_key.get_secret_value(),
            region=region,
            # The client's own pool waits five minutes for a server that is gone.
            http_client=urllib3.PoolManager(
                maxsize=32,
                timeout=urllib3.Timeout(connect=5, read=60),
                retries=urllib3.Retry(
                    total=3, backoff_factor=0.2, status_forcelist=[429, 500, 502, 503, 504]
                ),
            ),
        )
    except ValueError as error:
        raise InvalidInput(f"the object store's settings are wrong: {error}") from None


def _amazon_region(host: str, configured: str | None) -> str:
    """The region of an Amazon address. The client sends to the one it is given, whatever the address says."""
    found = _AMAZON_REGION.search(host)
    in_address = found[1] if found else None
    if in_address and configured and in_address != configured:
        raise InvalidInput(f"ENDORANK_S3_URL is in {in_address}, but ENDORANK_S3_REGION is {configured}")
    if region := in_address or configured:
        return region
    raise InvalidInput("ENDORANK_S3_URL names no region; say where frames are kept with ENDORANK_S3_REGION")


class Bucket:
    """Objects in S3. Uses plain calls only, so that MinIO can be swapped for another server."""

    def __init__(self, settings: Settings) -> None:
        self._bucket = settings.s3_bucket
        self._client = s3_client(settings)
        self._requests = ThreadPoolExecutor(32)
        with self._explained(self._bucket):
            if not self._client.bucket_exists(self._bucket):
                self._client.make_bucket(self._bucket)

    def put(self, name: str, data: bytes) -> None:
        with self._explained(name):
            self._client.put_object(self._bucket, _checked(name), io.BytesIO(data), len(data))

    def ensure(self, contents: Iterable[Content]) -> None:
        def ensure_one(content: Content) -> None:
            if not _is_stored(self, content):
                self.put(content.name, content.make())

        requests = [self._requests.submit(ensure_one, content) for content in contents]
        wait(requests)  # for all, so that none is stored after its caller has given up and tidied away
        for request in requests:
            request.result()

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
            if error.code in _FULL_CODES:
                raise Full("the object store is full; delete studies, or give it more room") from error
            if error.code != "BucketAlreadyOwnedByYou":  # another replica made it first
                raise Unavailable(f"the object store refused the request: {error.code}") from error
        except (minio.error.MinioException, urllib3.exceptions.HTTPError) as error:
            raise Unavailable("the object store cannot be reached") from error
