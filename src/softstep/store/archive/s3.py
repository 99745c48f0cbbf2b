"""The archive in S3, where nothing can be appended to.

What a commit adds to a file is uploaded first, as `parts/NAME/OFFSET`. So the database never names a byte that only
one machine has. When a file is done it is uploaded whole, and its parts go. Readers take whichever is there.
"""

import errno
import io
import os
import re
import tempfile
import threading
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, NamedTuple, cast
from urllib.parse import parse_qsl, urlencode, urlsplit

from obstore import exceptions
from obstore.store import S3Store

from softstep.model.errors import OutageError, UsageError
from softstep.store.archive.storage import OpenFile, Size, first_bytes

_PARTS = "parts"
_MAX_PARTS = 1000
"""A reader lists them in one request."""
_PART_BYTES = 1 << 25
_BLOCK_BYTES = 1 << 19
_BLOCKS_KEPT = 32
_SPOOLS_KEPT = 3
_ENDPOINT = r"https?://([\w.-]+|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?(/[\w./~%-]*)?"
_REFUSALS = {
    "RequestTimeTooSkewed": "the server says that this machine's clock is wrong; set it",
    "ExpiredToken": "the keys have expired; renew AWS_SESSION_TOKEN",
}
_VARIABLES = {
    "endpoint": ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"),
    "region": ("AWS_REGION", "AWS_DEFAULT_REGION"),
}


def with_server(place: str) -> str:
    """With the endpoint and the region that the environment gives, so that other machines need not be told."""
    given = {
        name: os.environ[each] for name, names in _VARIABLES.items() for each in names[::-1] if os.environ.get(each)
    }
    parameters = {**given, **dict(parse_qsl(urlsplit(place).query))}
    if "endpoint" in parameters and not re.fullmatch(_ENDPOINT, parameters["endpoint"], re.ASCII):
        raise UsageError("AWS_ENDPOINT_URL or endpoint=: expected a URL such as https://s3.example:9000, with no keys")
    return place.partition("?")[0] + (f"?{urlencode(parameters, safe=':/')}" if parameters else "")


class _Piece(NamedTuple):
    start: int
    size: int
    key: str


class S3Storage:
    """Threads may share it."""

    def __init__(self, place: str, spool: Path) -> None:
        parts = urlsplit(with_server(place))
        self._shown, self._spool = place.partition("?")[0], spool
        config: dict[str, Any] = dict(parse_qsl(parts.query))
        with self._failures():
            self._store = S3Store(
                parts.netloc,
                prefix=parts.path.strip("/") or None,
                client_options={"allow_http": config.get("endpoint", "").startswith("http:"), "timeout": "120s"},
                retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=5)},
                **config,
            )
        self._pieces = lru_cache(64)(self._list_pieces)
        self._block = lru_cache(_BLOCKS_KEPT)(self._get_block)
        self._spools: dict[str, IO[bytes]] = {}
        self._lock = threading.Lock()

    def __str__(self) -> str:
        return self._shown

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, exceptions.NotFoundError) as error:
            missing = "there is no such bucket" if "NoSuchBucket" in str(error) else "there is no such object"
            raise FileNotFoundError(errno.ENOENT, missing) from None
        except exceptions.BaseError as error:
            text = str(error)
            code, status = re.search(r"<Code>(\w+)", text), re.search(r"status code: (4\d\d)", text)
            denied = isinstance(error, exceptions.PermissionDeniedError | exceptions.UnauthenticatedError)
            if code and code[1] in _REFUSALS:
                raise PermissionError(errno.EACCES, _REFUSALS[code[1]]) from None
            if denied or (status and status[1] == "403"):
                raise PermissionError(errno.EACCES, "access denied; check AWS_ACCESS_KEY_ID and its secret") from None
            if code and code[1] == "NoSuchBucket":
                raise FileNotFoundError(errno.ENOENT, "there is no such bucket") from None
            reason = code[1] if code else text.partition("\n")[0].rpartition(" - ")[2][:200]
            if status and status[1] not in ("408", "429") and reason not in ("RequestTimeout", "NoSuchUpload"):
                raise OSError(errno.EPROTO, reason) from None
            raise OutageError(
                f"cannot reach {self._shown}: {reason}. Check the server and the AWS_ variables"
            ) from None

    def open(self, name: str) -> IO[bytes]:
        self._pieces(name)
        return cast(IO[bytes], _Reader(self, name))  # unbuffered: a read gives what one block has

    def read(self, name: str, at: int, size: int) -> bytes:
        """Some of the bytes from `at` on, or none at the end."""
        with suppress(FileNotFoundError):
            if found := self._read(name, at, size):
                return found
        self._pieces.cache_clear()  # it has grown, or was finished
        if found := self._read(name, at, size):
            return found
        # A part that has been lost reads as zeros, which is damage like any other, and hides no later part.
        return bytes(min(size, next((piece.start - at for piece in self._pieces(name) if piece.start > at), 0)))

    def _read(self, name: str, at: int, size: int) -> bytes:
        pieces = self._pieces(name)
        piece = pieces[bisect_right(pieces, at, key=lambda each: each.start) - 1]
        if not 0 <= at - piece.start < piece.size:
            return b""
        number, within = divmod(at - piece.start, _BLOCK_BYTES)
        return self._block(piece, number)[within : within + size]

    def _get_block(self, piece: _Piece, number: int) -> bytes:
        start = number * _BLOCK_BYTES
        with self._failures():
            return bytes(self._store.get_range(piece.key, start=start, end=min(start + _BLOCK_BYTES, piece.size)))

    def _list_pieces(self, name: str) -> list[_Piece]:
        # In this order, because parts go only after the whole is there.
        parts = [] if (size := self._size(name)) is not None else self._parts(name)
        if size is None and (size := self._size(name)) is None and not parts:
            raise FileNotFoundError(errno.ENOENT, "there is no such object")
        return parts if size is None else [_Piece(0, size, name)]

    def _size(self, name: str) -> int | None:
        with suppress(FileNotFoundError), self._failures():
            return self._store.head(name)["size"]
        return None

    def _parts(self, name: str) -> list[_Piece]:
        with self._failures():
            listed = self._store.list(f"{_PARTS}/{name}").collect()
        return sorted(_Piece(int(each["path"].rpartition("/")[2]), each["size"], each["path"]) for each in listed)

    def create(self, name: str) -> OpenFile:
        return _Upload(self, name, tempfile.TemporaryFile(dir=self._spool))

    def add_part(self, name: str, offset: int, data: bytes) -> None:
        with self._failures():
            self._store.put(f"{_PARTS}/{name}/{offset:013}", data, use_multipart=False)

    def keep_spool(self, name: str, spool: IO[bytes]) -> None:
        """It saves `finish` a download, unless too many are waiting."""
        with self._lock:
            if len(self._spools) < _SPOOLS_KEPT:
                self._spools[name] = spool
                return
        spool.close()

    def _take_spool(self, name: str) -> IO[bytes] | None:
        with self._lock:
            return self._spools.pop(name, None)

    def sizes(self) -> dict[str, Size]:
        with self._failures():
            listed = self._store.list().collect()
        whole, in_parts = dict[str, Size](), dict[str, Size]()
        for each in listed:
            if part := re.fullmatch(rf"{_PARTS}/([^/]+)/(\d+)", each["path"]):
                in_parts[part[1]] = max(in_parts.get(part[1], Size(0)), Size(int(part[2]) + each["size"]))
            else:
                whole[each["path"]] = Size(each["size"], is_final=True)
        return in_parts | whole

    def unfinished(self) -> list[str]:
        with self._failures():
            return sorted({each["path"].split("/")[1] for each in self._store.list(_PARTS).collect()})

    def finish(self, name: str, length: int) -> None:
        self._pieces.cache_clear()
        with self._take_spool(name) or self.open(name) as file:
            if (self._size(name) or 0) < length:  # a finished file holds only what was committed, and is never cut
                file.seek(0)
                self.put(name, file, length)
        self._delete_parts(name)

    def put(self, name: str, file: IO[bytes], length: int) -> None:
        failure: list[Exception] = []

        def chunks() -> Iterator[bytes]:
            try:
                yield from first_bytes(file, length)
            except Exception as error:  # obstore would hide it in one of its own
                failure.append(error)
                raise

        try:
            with self._failures():
                if length <= _PART_BYTES:
                    self._store.put(name, b"".join(chunks()), use_multipart=False)
                else:
                    self._store.put(name, chunks(), chunk_size=max(1 << 23, length // 9000), max_concurrency=4)
        except Exception as error:
            raise (failure[0] if failure else error) from None
        if self._size(name) != length:
            raise OutageError(f"{self._shown} did not keep all of {name}; try again")

    def delete(self, name: str) -> None:
        if spool := self._take_spool(name):
            spool.close()
        with suppress(FileNotFoundError), self._failures():
            self._store.delete(name)
        self._delete_parts(name)

    def _delete_parts(self, name: str) -> None:
        if parts := self._parts(name):
            with suppress(FileNotFoundError), self._failures():
                self._store.delete([part.key for part in parts])
        self._pieces.cache_clear()


class _Upload:
    def __init__(self, storage: S3Storage, name: str, spool: IO[bytes]) -> None:
        self._storage, self._name, self._spool = storage, name, spool
        self._uploaded = self._parts = 0
        self._closed = False

    @property
    def is_full(self) -> bool:
        return self._parts >= _MAX_PARTS

    def write(self, data: bytes) -> None:
        self._spool.write(data)

    def sync(self) -> None:
        self._spool.flush()
        while data := os.pread(self._spool.fileno(), _PART_BYTES, self._uploaded):
            self._storage.add_part(self._name, self._uploaded, data)
            self._uploaded += len(data)
            self._parts += 1

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._storage.keep_spool(self._name, self._spool)


class _Reader(io.RawIOBase):
    def __init__(self, storage: S3Storage, name: str) -> None:
        self._storage, self._name, self._at = storage, name, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._at}[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        data = self._storage.read(self._name, self._at, len(buffer))
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)
