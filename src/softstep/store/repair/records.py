"""What does the archive hold? Every sound record, in a temporary database, so that memory stays bounded.

A record is *owned* if a capture of the crawl's database stands for it. One that is not is a *stray*, to be taken in.
A stray is of no use if it repeats another record, or if it is a revisit or a rendering of a record that is gone.
"""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from softstep.model.errors import storage_failure
from softstep.model.http import read_head
from softstep.store import manifest
from softstep.store.archive import warc
from softstep.store.archive.scan import Sound, sound_records
from softstep.store.archive.storage import Storage

_OWNED, _STRAY, _USELESS = 0, 1, 2
_TABLES = f"""
CREATE TABLE record (
    file TEXT, offset INTEGER, length INTEGER, url TEXT, at REAL, digest TEXT, record_id TEXT, address TEXT,
    refers_url TEXT, refers_at REAL, served_id TEXT, referer TEXT, for_page INTEGER,
    use INTEGER DEFAULT {_STRAY}, payload_file TEXT, payload_offset INTEGER, turn REAL, PRIMARY KEY (file, offset)
) WITHOUT ROWID;
CREATE TABLE damage (file TEXT, start INTEGER, until INTEGER);
CREATE TABLE seed (line TEXT PRIMARY KEY) WITHOUT ROWID;
-- Answers that were stored and cannot be read. file is NULL for one that only the crawl's database remembers.
CREATE TABLE loss (file TEXT, url TEXT, at REAL, referer TEXT, for_page INTEGER);
CREATE TABLE lost_capture (id INTEGER PRIMARY KEY)
"""
_INDEXES = (
    "CREATE INDEX record_url ON record (url, at)",
    "CREATE INDEX record_id ON record (record_id)",
    "CREATE INDEX damage_file ON damage (file)",
)


class Asked(NamedTuple):
    """What a request record says. Both are None where it is lost."""

    referer: str | None
    for_page: int | None
    """It asked for HTML."""


class Stray(NamedTuple):
    file: str
    offset: int
    length: int
    url: str
    at: float
    payload_file: str
    payload_offset: int
    asked: Asked
    served_file: str | None
    """With `served_offset`, the record that a rendering was drawn from."""
    served_offset: int | None

    @property
    def is_revisit(self) -> bool:
        return (self.file, self.offset) != (self.payload_file, self.payload_offset)


class Loss(NamedTuple):
    url: str
    at: float
    asked: Asked


class Records:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # on disk once it is large, and gone however the process ends
        self._db.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {_TABLES}")

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise storage_failure("the folder for temporary files, which SQLITE_TMPDIR sets", error) from error

    def _run(self, sql: str, *parameters: object) -> sqlite3.Cursor:
        with self._failures():
            return self._db.execute(sql, parameters)

    # Reading the archive

    def scan(self, storage: Storage, name: str, length: int, read: Callable[[int], None]) -> None:
        """`read` is told how far into the file it has come."""
        end, answer = 0, None
        with storage.open(name) as file:
            for record in sound_records(file, length):
                if record.offset > end:
                    self._run("INSERT INTO damage VALUES (?, ?, ?)", name, end, record.offset)
                kind, end = record.fields.first("warc-type"), record.end
                if kind == "warcinfo":
                    for line in manifest.seed_lines(manifest.read_fields(record.block)):
                        self._run("INSERT OR IGNORE INTO seed VALUES (?)", line)
                elif kind == "request":
                    self._add_request(name, record, answer)
                else:
                    self._add_answer(name, answer := record)
                read(end)
        if end < length:
            self._run("INSERT INTO damage VALUES (?, ?, ?)", name, end, length)

    def _add_answer(self, name: str, record: Sound) -> None:
        field = record.fields.first
        refers_at = field("warc-refers-to-date")
        self._run(
            """INSERT INTO record (file, offset, length, url, at, digest, record_id, address, refers_url, refers_at,
                served_id) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            *(name, record.offset, record.end - record.offset, _url(record), warc.read_date(field("warc-date"))),
            *((field("warc-payload-digest") or "").removeprefix("sha256:"), field("warc-record-id")),
            *(field("warc-ip-address"), field("warc-refers-to-target-uri"), refers_at and warc.read_date(refers_at)),
            field("warc-refers-to"),
        )

    def _add_request(self, name: str, record: Sound, answer: Sound | None) -> None:
        head = read_head(record.block)
        asked = Asked(head.first("referer"), +head.joined("accept").startswith("text/html"))
        if answer and answer.fields.first("warc-record-id") == record.fields.first("warc-concurrent-to"):
            sql = "UPDATE record SET referer = ?, for_page = ? WHERE file = ? AND offset = ?"
            self._run(sql, *asked, name, answer.offset)
        else:
            at = warc.read_date(record.fields.first("warc-date"))
            self._run("INSERT INTO loss VALUES (?, ?, ?, ?, ?)", name, _url(record), at, *asked)

    # Comparing it with the database

    def has(self, file: str, offset: int, url: str, digest: str, *, is_revisit: bool) -> bool:
        sql = "SELECT url, digest, refers_url IS NOT NULL FROM record WHERE file = ? AND offset = ?"
        return bool(self._run(sql, file, offset).fetchone() == (url, digest, is_revisit))

    def own(self, file: str, offset: int) -> None:
        self._run(f"UPDATE record SET use = {_OWNED} WHERE file = ? AND offset = ?", file, offset)

    def is_lost(self, capture: int) -> bool:
        return self._run("SELECT 1 FROM lost_capture WHERE id = ?", capture).fetchone() is not None

    def lose(self, capture: int, page: tuple[str, float] | None) -> None:
        """`page` is its URL and its time, if it stands for a page."""
        self._run("INSERT INTO lost_capture VALUES (?)", capture)
        if page:
            self._run("INSERT INTO loss VALUES (NULL, ?, ?, NULL, 1)", *page)

    def sort_strays(self) -> None:
        """Call it once every capture has been compared."""
        for statement in _INDEXES:
            self._run(statement)
        # A prune keeps a record's id. Of two copies, the owned one counts, and else the one with the payload.
        self._run(
            f"""UPDATE record SET use = {_USELESS} WHERE use = {_STRAY} AND EXISTS (SELECT 1 FROM record AS other
                WHERE other.record_id = record.record_id AND (other.use = {_OWNED}
                    OR (other.refers_url IS NOT NULL, other.file, other.offset)
                        < (record.refers_url IS NOT NULL, record.file, record.offset)))"""
        )
        self._run("UPDATE record SET payload_file = file, payload_offset = offset, turn = at WHERE refers_url IS NULL")
        for _ in range(2):  # a revisit may name a record of which we keep an earlier copy, itself a revisit
            self._run(
                f"""UPDATE record SET (payload_file, payload_offset, turn) = (
                    SELECT payload_file, payload_offset, max(record.at, named.turn) FROM record AS named
                    WHERE named.url = record.refers_url AND named.at = record.refers_at AND named.digest = record.digest
                    AND named.use <> {_USELESS} AND named.payload_file IS NOT NULL
                ) WHERE payload_file IS NULL"""
            )
        orphaned = f"use = {_STRAY} AND payload_file IS NULL"
        self._run(f"INSERT INTO loss SELECT file, url, at, referer, for_page FROM record WHERE {orphaned}")
        self._run(f"UPDATE record SET use = {_USELESS} WHERE {orphaned}")
        self._run(
            f"""UPDATE record SET use = {_USELESS} WHERE use = {_STRAY} AND served_id IS NOT NULL AND NOT EXISTS (
                SELECT 1 FROM record AS served WHERE served.record_id = record.served_id AND use <> {_USELESS})"""
        )
        self._run(
            f"""DELETE FROM loss WHERE url LIKE '%/robots.txt'
            OR EXISTS (SELECT 1 FROM record WHERE url = loss.url AND at >= loss.at AND use <> {_USELESS})"""
        )

    def already_known(self, file: str) -> None:
        """An earlier repair has dealt with this file's losses."""
        self._run("DELETE FROM loss WHERE file = ?", file)

    # What was found

    def count(self) -> int:
        return int(self._run(f"SELECT count(*) FROM record WHERE use <> {_USELESS}").fetchone()[0])

    def count_strays(self) -> int:
        return int(self._run(f"SELECT count(*) FROM record WHERE use = {_STRAY}").fetchone()[0])

    def count_lost_captures(self) -> int:
        return int(self._run("SELECT count(*) FROM lost_capture").fetchone()[0])

    def count_losses(self) -> int:
        return int(self._run("SELECT count(DISTINCT url) FROM loss").fetchone()[0])

    def is_damaged(self, file: str) -> bool:
        return self._run("SELECT 1 FROM damage WHERE file = ?", file).fetchone() is not None

    def gaps(self, file: str) -> list[tuple[int, int]]:
        """Where it holds nothing of use."""
        rows = self._run(
            f"""SELECT start, until FROM damage WHERE file = ?1
            UNION ALL SELECT offset, offset + length FROM record WHERE file = ?1 AND use = {_USELESS} ORDER BY 1""",
            file,
        )
        return [(start, until) for start, until in rows]

    def strays(self) -> Iterator[Stray]:
        """In the order of their requests, but a revisit after its payload, and a rendering after its shell."""
        rows = self._run(
            f"""SELECT r.file, r.offset, r.length, r.url, r.at, r.payload_file, r.payload_offset, r.referer, r.for_page,
                served.file, served.offset
            FROM record AS r LEFT JOIN record AS served ON served.record_id = r.served_id AND served.use <> {_USELESS}
            WHERE r.use = {_STRAY} ORDER BY max(r.turn, coalesce(served.turn, 0)), r.served_id IS NOT NULL,
                r.refers_url IS NOT NULL, r.at, r.file, r.offset"""
        )
        return (Stray._make((*row[:7], Asked(*row[7:9]), *row[9:])) for row in rows)

    def lost_captures(self) -> Iterator[int]:
        """The latest first, so that a revisit goes before its original."""
        return (capture for (capture,) in self._run("SELECT id FROM lost_capture ORDER BY id DESC"))

    def losses(self) -> Iterator[Loss]:
        rows = self._run("SELECT url, max(at), referer, for_page FROM loss GROUP BY url ORDER BY 2")
        return (Loss(url, at, Asked(*asked)) for url, at, *asked in rows)

    def seed_lines(self) -> Iterable[str]:
        return (line for (line,) in self._run("SELECT line FROM seed"))

    def addresses(self) -> Iterator[str]:
        return (address for (address,) in self._run("SELECT DISTINCT address FROM record WHERE address IS NOT NULL"))

    def likely_seeds(self) -> Iterator[str]:
        """For files that name none: the pages that nothing referred to, or else each site's first."""
        names_parents = self._run("SELECT 1 FROM record AS r JOIN record AS parent ON parent.url = r.referer LIMIT 1")
        site = "url" if names_parents.fetchone() else "substr(url, 1, 8 + instr(substr(url, 9), '/'))"
        unreferred = "AND referer IS NULL" if site == "url" else ""
        found = False
        for url, _ in self._run(
            f"SELECT url, min(at) FROM record WHERE for_page {unreferred} GROUP BY {site} ORDER BY 2"
        ):
            found = True
            yield url
        if not found:  # the seed's own record is lost
            first = "SELECT coalesce(referer, url) FROM record WHERE url NOT LIKE '%/robots.txt' ORDER BY at LIMIT 1"
            yield from (url for (url,) in self._run(first))


def _url(record: Sound) -> str:
    return record.fields.first("warc-target-uri") or ""
