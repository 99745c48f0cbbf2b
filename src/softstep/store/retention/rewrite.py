"""How does one WARC file lose its expired records?

What stays is written to a file with a new name. One transaction then puts that in the old one's place. Until then the
new file is litter, and afterwards the old one is, so a kill leaves either whole.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from typing import IO, NamedTuple

from softstep.model.errors import StorageError, storage_failure
from softstep.model.http import CHUNK_BYTES
from softstep.model.states import Kind
from softstep.store.archive import warc
from softstep.store.archive.storage import OpenFile, Storage
from softstep.store.archive.writer import WarcFile, sweep
from softstep.store.db import meta
from softstep.store.db.protocol import Database, Rows, value
from softstep.store.queries import lookup
from softstep.store.retention import expiry
from softstep.store.retention.expiry import Cutoff

_STEP_ROWS = 1000
_SYNC_BYTES = 1 << 25
_FATE = "capture, warc_offset, warc_length, original, heir_of, body_key, payload_key"


class _Held(NamedTuple):
    offset: int
    length: int
    id: int
    url: str
    at: float
    goes: int
    original: int | None
    orphaned: int | None
    digest: str | None
    payload_digest: str | None
    is_content: int

    def key(self, digest: str | None) -> int | None:
        """As the content table files it."""
        return (1 if self.is_content else -1) * int(digest[:15], 16) if digest else None


class _Heir(NamedTuple):
    id: int
    url: str
    at: float


class Rewrite:
    def __init__(self, db: Database, storage: Storage, file: WarcFile, cutoff: Cutoff) -> None:
        self._db, self._storage, self._file, self._cutoff = db, storage, file, cutoff
        self._name = ""
        self._unstaged_heirs: dict[int, _Heir] = {}
        self._length = self._synced = 0
        self._gaps = lookup.gaps(db, file.id)

    def steps(self) -> Iterator[None]:
        """Yields often, and never inside a transaction."""
        db, storage, path = self._db, self._storage, f"{self._storage}/{self._file.name}"
        with db.transaction():
            # No name is used twice, so that what was once litter never comes to count.
            stem = re.sub(r"(-p\d+)?\.warc\.gz$", "", self._file.name)
            self._name = f"{stem}-p{meta.next_id(db, 'rewrites')}.warc.gz"
            db.run("DELETE FROM fate")
            db.run("INSERT INTO litter VALUES (?)", self._name)
        try:
            with storage.open(self._file.name) as old, closing(storage.create(self._name)) as new:
                yield from self._write(new, [self._warcinfo(old)])
                yield from self._carry_all(old, new)
                self._sync(new)
            with ThreadPoolExecutor(1) as thread:
                finishing = thread.submit(storage.finish, self._name, self._length)
                while not wait([finishing], 0.05).done:
                    yield
                finishing.result()
            self._replace(self._length)
        except warc.DamagedRecordError as error:
            raise StorageError(
                f"cannot prune {path}: a record that it needs is damaged ({error}); softstep verify lists all damage, "
                "and softstep repair writes it off"
            ) from error
        except OSError as error:
            raise storage_failure(error.filename or path, error) from error
        finally:
            sweep(db, storage)

    def _replace(self, length: int) -> None:
        db = self._db
        with db.transaction():
            if expiry.is_overtaken(db, self._cutoff):
                return
            if db.one("SELECT 1 FROM fate WHERE warc_offset IS NOT NULL"):
                db.run("UPDATE warc SET name = ?, length = ? WHERE id = ?", self._name, length, self._file.id)
                db.run("DELETE FROM litter WHERE name = ?", self._name)
            else:
                db.run("DELETE FROM warc WHERE id = ?", self._file.id)
            db.run("INSERT INTO litter VALUES (?)", self._file.name)
            db.run("DELETE FROM gap WHERE warc = ?", self._file.id)
            expiry.settle(db, self._cutoff)
            meta.add(db, {"rewrites": 1})

    def _carry_all(self, old: IO[bytes], new: OpenFile) -> Iterator[None]:
        start = 0
        while start < self._file.length and (page := self._held_from(start)):
            ends = [*(held.offset for held in page[1:]), self._file.length]
            fates: list[tuple[int | None, ...]] = []
            for held, start in zip(page[:_STEP_ROWS], ends, strict=False):
                keys = held.key(held.digest), held.key(held.payload_digest)
                if held.goes:
                    fates.append((held.id, None, None, None, None, *keys))
                    continue
                offset, original, heir_of = self._length, held.original, None
                if original is None or not held.orphaned:
                    record = _bytes_of(old, held.offset, held.offset + held.length)
                elif heir := self._heir(held, original):
                    record, original = self._naming(old, held, original, heir), heir.id
                else:
                    self._unstaged_heirs[original] = _Heir(held.id, held.url, held.at)
                    record, original, heir_of = self._promoted(old, held, original), None, original
                yield from self._write(new, record)
                fates.append((held.id, offset, self._length - offset, original, heir_of, *keys))
                yield from self._write(new, self._after(old, held, start))
            with self._db.transaction():
                self._db.run("INSERT INTO fate SELECT * FROM batch", batch=Rows(_FATE, fates))
            self._unstaged_heirs.clear()
            yield

    def _warcinfo(self, old: IO[bytes]) -> bytes:
        if self._gaps and self._gaps[0][0] == 0:
            return warc.warcinfo(self._name, self._db.now(), ())
        return warc.renamed_warcinfo(warc.read_record(old), self._name)

    def _after(self, old: IO[bytes], held: _Held, next_start: int) -> Iterator[bytes]:
        """Its request, unless a repair has written that off."""
        start = held.offset + held.length
        at = bisect_left(self._gaps, (start, 0))
        return _bytes_of(old, start, min(next_start, self._gaps[at][0]) if at < len(self._gaps) else next_start)

    def _held_from(self, offset: int) -> list[_Held]:
        """A step's worth, and one more, whose offset is where the last one's request ends."""
        rows = self._db.stream(
            f"""SELECT c.warc_offset, c.warc_length, c.id, c.url, c.at, c.at < ?1 AND NOT {self._cutoff.needed},
                c.original, o.at < ?1, c.digest, coalesce(c.payload_digest, c.digest),
                c.status = 200 AND (c.kind < {Kind.SITEMAP} OR c.kind = {Kind.SHELL})
            FROM capture AS c LEFT JOIN capture AS o ON o.id = c.original
            WHERE c.warc = ?2 AND c.warc_offset >= ?3 ORDER BY c.warc_offset LIMIT ?4""",
            *(self._cutoff.before, self._file.id, offset, _STEP_ROWS + 1),
        )
        return list(map(_Held._make, rows))

    def _heir(self, held: _Held, original: int) -> _Heir | None:
        """The revisit that has taken over this original's payload: in this file, or in one that was done before."""
        if original in self._unstaged_heirs:
            return self._unstaged_heirs[original]
        row = self._db.one(
            "SELECT c.id, c.url, c.at FROM fate CROSS JOIN capture AS c WHERE heir_of = ? AND c.id = fate.capture",
            original,
        ) or self._db.one(
            """SELECT c.id, c.url, c.at FROM content CROSS JOIN capture AS c WHERE key = ? AND c.id = content.capture
            AND c.at >= ? AND c.original IS NULL AND c.served IS NULL AND coalesce(c.payload_digest, c.digest) = ?""",
            *(held.key(held.payload_digest), self._cutoff.before, held.payload_digest),
        )
        return _Heir(*row) if row else None

    def _promoted(self, old: IO[bytes], held: _Held, original: int) -> Iterator[bytes]:
        old.seek(held.offset)
        with self._record(original) as record:
            yield from warc.as_response(warc.read_record(old), record)

    def _naming(self, old: IO[bytes], held: _Held, original: int, heir: _Heir) -> Iterator[bytes]:
        old.seek(held.offset)
        if heir.url == value(self._db, "SELECT url FROM capture WHERE id = ?", original):
            yield warc.naming(warc.read_record(old), heir.url, heir.at, None)
        else:  # a 304 would be replayed with the head of another page
            with self._record(original) as record:
                yield warc.naming(warc.read_record(old), heir.url, heir.at, record)

    @contextmanager
    def _record(self, capture: int) -> Iterator[warc.Record]:
        if (stored := lookup.stored(self._db, capture)) is None:
            raise warc.DamagedRecordError("it is missing")
        with self._storage.open(stored.file) as file:
            file.seek(stored.offset)
            yield warc.read_record(file)

    def _write(self, new: OpenFile, chunks: Iterable[bytes]) -> Iterator[None]:
        for chunk in chunks:
            new.write(chunk)
            self._length += len(chunk)
            if self._length - self._synced >= _SYNC_BYTES:  # so that no one step waits for the whole file
                self._sync(new)
            yield

    def _sync(self, new: OpenFile) -> None:
        new.sync()
        self._synced = self._length


def _bytes_of(file: IO[bytes], start: int, end: int) -> Iterator[bytes]:
    file.seek(start)
    while start < end:
        if not (chunk := file.read(min(end - start, CHUNK_BYTES))):
            raise warc.DamagedRecordError("the file ends inside it")
        start += len(chunk)
        yield chunk
