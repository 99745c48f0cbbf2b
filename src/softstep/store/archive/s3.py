"""The archive in S3, where nothing can be appended to.

A byte is first in the database (`pending.py`), then in an object `parts/NAME/OFFSET`, and at last in the whole file.
It leaves each place only when it is in a later one. So the database never names a byte that only one machine has, and
a reader that looks in that order finds every byte.
"""

import errno
import io
import os
import re
import tempfile
import threading
from bisect import bisect_right
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from obstore.store import S3Store

from softstep.model.errors import OutageError
from softstep.store.archive import s3_client
from softstep.store.archive.pending import Pending, PendingRow
from softstep.store.archive.s3_upload import Upload
from softstep.store.archive.storage import OpenFile, Size, first_bytes
from softstep.store.archive.writer import FileName

_PARTS = "parts"
_CHUNK_BYTES = 1 << 26
"""A finished file costs a request for each of these, and one is in memory at a time."""
_BLOCK_BYTES = 1 << 19
_BLOCKS_KEPT = 32
_SPOOLS_KEPT = 3
_MOVES = 2
"""How often a byte can change its place."""


class _Piece(NamedTuple):
    start: int
    size: int
    key: str | PendingRow


class S3Storage:
    """Threads may share it."""

    def __init__(self, place: str, spool: Path, pending: Pending | None = None) -> None:
        """Without `pending`, it shows only what is in the bucket."""
        self._place, self._shown, self._spool, self._pending = place, place.partition("?")[0], spool, pending
        self._failures = partial(s3_client.failures, self._shown)
        self._pieces = lru_cache(64)(self._list_pieces)
        self._block = lru_cache(_BLOCKS_KEPT)(self._get_block)
        self._spools: dict[str, IO[bytes]] = {}
        self._lock = threading.Lock()

    def __str__(self) -> str:
        return self._shown

    @cached_property
    def _store(self) -> S3Store:
        """Made when it is needed, so that a command that reads only the database needs no keys."""
        return s3_client.connect(self._place)

    def open(self, name: str) -> IO[bytes]:
        self._pieces(name)
        return cast(IO[bytes], _Reader(self, name))  # unbuffered: a read gives what one block has

    def read(self, name: str, at: int, size: int) -> bytes:
        """Some of the bytes from `at` on, or none at the end."""
        with suppress(FileNotFoundError):
            if found := self._read(self._pieces(name), at, size):
                return found
        for _ in range(_MOVES):
            with suppress(FileNotFoundError):
                return self._read_afresh(name, at, size)
        return self._read_afresh(name, at, size)

    def _read_afresh(self, name: str, at: int, size: int) -> bytes:
        self._pieces.cache_clear()  # it has grown, or its bytes have moved
        pieces = self._pieces(name)
        if found := self._read(pieces, at, size):
            return found
        # A part that has been lost reads as zeros, which is damage like any other, and hides no later part.
        return bytes(min(size, next((piece.start - at for piece in pieces if piece.start > at), 0)))

    def _read(self, pieces: list[_Piece], at: int, size: int) -> bytes:
        piece = pieces[bisect_right(pieces, at, key=lambda each: each.start) - 1]
        if not 0 <= at - piece.start < piece.size:
            return b""
        number, within = divmod(at - piece.start, piece.size if isinstance(piece.key, PendingRow) else _BLOCK_BYTES)
        return self._block(piece, number)[within : within + size]

    def _get_block(self, piece: _Piece, number: int) -> bytes:
        if isinstance(piece.key, PendingRow):
            assert self._pending is not None
            return self._pending.read(piece.key)
        start = number * _BLOCK_BYTES
        with self._failures():
            return bytes(self._store.get_range(piece.key, start=start, end=min(start + _BLOCK_BYTES, piece.size)))

    def _list_pieces(self, name: str) -> list[_Piece]:
        if (size := self._size(name)) is None:
            rows, pieces = self._rows(name), self._parts(name)
            for row in rows:
                if _extends(pieces[-1].start + pieces[-1].size if pieces else 0, row):
                    pieces.append(_Piece(row.start, row.size, row))
            if (size := self._size(name)) is None:
                if not pieces:
                    raise FileNotFoundError(errno.ENOENT, "there is no such object")
                return pieces
        return [_Piece(0, size, name)]

    def _rows(self, name: str | None = None) -> list[PendingRow]:
        return self._pending.rows(name) if self._pending and (name is None or FileName.read(name)) else []

    def _size(self, name: str) -> int | None:
        with suppress(FileNotFoundError), self._failures():
            return self._store.head(name)["size"]
        return None

    def _parts(self, name: str) -> list[_Piece]:
        with self._failures():
            listed = self._store.list(f"{_PARTS}/{name}").collect()
        return sorted(_Piece(int(each["path"].rpartition("/")[2]), each["size"], each["path"]) for each in listed)

    def create(self, name: str) -> OpenFile:
        spool = tempfile.TemporaryFile(dir=self._spool)  # noqa: SIM115
        return Upload(name, spool, partial(self._add_part, name), partial(self._keep_spool, name))

    def _add_part(self, name: str, offset: int, data: bytes) -> None:
        with self._failures():  # obstore would copy bytes that are not in an iterator
            self._store.put(f"{_PARTS}/{name}/{offset:013}", iter([data]), use_multipart=False)

    def _keep_spool(self, name: str, spool: IO[bytes]) -> None:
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
        rows = self._rows()
        with self._failures():
            listed = self._store.list().collect()
        whole, in_parts = dict[str, Size](), dict[str, Size]()
        for each in listed:
            if part := re.fullmatch(rf"{_PARTS}/([^/]+)/(\d+)", each["path"]):
                in_parts[part[1]] = max(in_parts.get(part[1], Size(0)), Size(int(part[2]) + each["size"]))
            else:
                whole[each["path"]] = Size(each["size"], is_final=True)
        for row in rows:
            if _extends(in_parts.get(row.name, Size(0)).length, row):
                in_parts[row.name] = Size(row.start + row.size)
        return in_parts | whole

    def unfinished(self) -> list[str]:
        names = {row.name for row in self._rows()}
        with self._failures():
            return sorted(names | {each["path"].split("/")[1] for each in self._store.list(_PARTS).collect()})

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
            source = first_bytes(file, length)
            try:
                with ThreadPoolExecutor(1) as thread:  # `file` may be in S3, and obstore cannot be called from itself
                    while chunk := thread.submit(lambda: next(source, b"")).result():
                        yield chunk
            except Exception as error:  # obstore would hide it in one of its own
                failure.append(error)
                raise

        try:
            with self._failures():
                chunk_bytes = max(_CHUNK_BYTES, length // 9000)  # S3 takes 10,000 at most
                self._store.put(
                    name, chunks(), use_multipart=length > chunk_bytes, chunk_size=chunk_bytes, max_concurrency=1
                )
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
                self._store.delete([str(part.key) for part in parts])
        self._pieces.cache_clear()


def _extends(length: int, row: PendingRow) -> bool:
    """Rows in an old copy of the database do not bring back a file that has left the bucket since."""
    return row.start + row.size > length and (length > 0 or row.start == 0)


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
