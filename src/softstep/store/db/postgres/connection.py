"""One connection to a crawl in PostgreSQL, made again when it breaks.

Every transaction holds the writing lock: workers' commits share it, and any other has it alone. A commit also takes
the serial lock for its last part, so ids rise in the order of their commits. A worker that freezes inside a transaction
is cut off, so that it cannot hold up the rest.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import count
from typing import Any

import psycopg
from psycopg import errors
from psycopg.adapt import Buffer, Dumper, Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import Format
from psycopg.types.numeric import Int8BinaryDumper

from softstep.model.errors import DamagedDatabaseError, NoCrawlError, OutageError, StorageError, UsageError
from softstep.settings.locations import without_password
from softstep.store.db import schema
from softstep.store.db.postgres import dialect
from softstep.store.db.postgres.schema import steps
from softstep.store.db.postgres.triggers import COUNT_LATER, UNCOUNTED
from softstep.store.db.protocol import Row, Rows, value

SCHEMA = "softstep"
LEAST_VERSION = 13
_WRITING, _OPENING, _SERIAL = 0x53535401, 0x53535402, 0x53535403
_STREAMED_ROWS = 2000
_CLIENT = {
    "application_name": "softstep",
    "connect_timeout": 10,
    "keepalives_idle": 5,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 20_000,
}
_SERVER = {
    "search_path": SCHEMA,
    "default_transaction_isolation": "'read committed'",
    "tcp_keepalives_idle": 10,
    "tcp_keepalives_interval": 5,
    "tcp_keepalives_count": 3,
    # The queries are written to go from a batch through indexes, in the order of their joins. A new crawl outgrows
    # its statistics within seconds, and a plan that trusted them would scan the frontier at each commit.
    "join_collapse_limit": 1,
    "enable_seqscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "enable_bitmapscan": "off",
    "enable_material": "off",
    "max_parallel_workers_per_gather": 0,
    "jit": "off",
}
_SERVER_FROM_14 = {**_SERVER, "enable_memoize": "off"}
_DURABLE = "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
_CUT_OFF_STALLED = f"""SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND objid = {_WRITING} AND granted AND datname = current_database()
    AND usename = current_user AND wait_event_type = 'Client' AND query NOT LIKE 'COPY %'
    AND state_change < clock_timestamp() - make_interval(secs => ?)"""
_ADVICE = {
    "password": "Give the password in PGPASSWORD or ~/.pgpass; softstep does not store it",
    "does not exist": "Create it first, with createdb or createuser",
    "pg_hba.conf": "Allow this machine in the server's pg_hba.conf",
    "invalid": "Check the URL",
}


class _Number(Loader):
    """What sum() gives."""

    def load(self, data: Buffer) -> int | float:
        return float(text) if b"." in (text := bytes(data)) else int(text)


class _Packed(Dumper):
    format = Format.BINARY

    def dump(self, obj: dialect.Array) -> bytes:
        return obj.packed


class Postgres:
    shared, concurrent = True, False
    stall_s = 10.0

    def __init__(self, url: str, *, writable: bool) -> None:
        self._url, self._shown = url, without_password(url)
        self._link: psycopg.Connection[Any] | None = None
        self._inside = self._excluding = False
        self._cursors = count()
        self._deferred: list[tuple[str, list[Any]]] | None = None
        """None unless a concurrent transaction has yet to be serialized."""
        try:
            self._prepare(writable)
        except BaseException:
            self.close()
            raise

    def _prepare(self, writable: bool) -> None:
        if value(self, "SELECT current_setting('server_encoding')") not in ("UTF8", "SQL_ASCII"):
            raise UsageError(f"{self._shown} cannot hold all text; make one with createdb -E UTF8 -T template0")
        if not (version := self._version()) and not writable:
            raise NoCrawlError(f"{self._shown} holds no crawl; start one with softstep crawl URL --db {self._shown}")
        if version < schema.VERSION:
            with self.transaction():
                if not self.one("SELECT 1 FROM pg_namespace WHERE nspname = ?", SCHEMA):
                    self.run(f"CREATE SCHEMA {SCHEMA}")
                schema.upgrade(self, self._version(), steps())

    def _version(self) -> int:
        return schema.version_of(self, self._shown) if "meta" in self.tables() else 0

    def tables(self) -> list[str]:
        sql = "SELECT tablename FROM pg_tables WHERE schemaname = ? AND tablename <> ?"
        return [name for (name,) in self.all(sql, SCHEMA, UNCOUNTED)]

    def _is_connected(self) -> bool:
        return self._link is not None and not self._link.closed

    def _connected(self) -> "psycopg.Connection[Any]":
        if self._link and not self._link.closed:
            return self._link
        if self._inside or self._excluding:  # what went with the connection cannot be had back
            raise OutageError(f"lost the connection to {self._shown}. Nothing is lost: try again when it is back")
        try:
            options: dict[str, Any] = {**_CLIENT, **conninfo_to_dict(self._url), "client_encoding": "UTF8"}
        except psycopg.Error:  # its message may quote the password
            raise UsageError(f"--db {self._shown}: PostgreSQL does not understand this URL") from None
        try:
            link = psycopg.connect(autocommit=True, prepare_threshold=None, cursor_factory=psycopg.RawCursor, **options)
        except psycopg.Error as error:
            reason = _reason(error)
            if advice := next((text for sign, text in _ADVICE.items() if sign in reason), None):
                raise StorageError(f"cannot use {self._shown}: {reason}. {advice}") from None
            raise OutageError(f"cannot reach {self._shown}: {reason}. Check that the server is running") from None
        if (version := link.info.server_version // 10_000) < LEAST_VERSION:
            link.close()
            raise StorageError(f"{self._shown} runs PostgreSQL {version}; softstep needs {LEAST_VERSION} or later")
        link.adapters.register_dumper(int, Int8BinaryDumper)
        link.adapters.register_dumper(dialect.Array, _Packed)
        link.adapters.register_loader("numeric", _Number)
        link.server_cursor_factory = psycopg.RawServerCursor
        settings = _SERVER_FROM_14 if version >= 14 else _SERVER
        with self._failures():
            link.execute("".join(f"SET {name} = {setting}; " for name, setting in settings.items()) + _DURABLE)
        self._link = link
        return link

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except errors.DiskFull:
            raise StorageError(f"the disk of {self._shown} is full. Nothing is lost: make room and go on") from None
        except (errors.UndefinedTable, errors.DuplicateTable, errors.DataCorrupted, errors.IndexCorrupted) as error:
            advice = "Rebuild it from the archive with softstep repair"
            raise DamagedDatabaseError(f"the crawl in {self._shown} is damaged: {_reason(error)}. {advice}") from error
        except errors.LockNotAvailable:
            raise _WaitedError(f"{self._shown} is locked by another session; try again") from None
        except psycopg.Error as error:
            passing = (error.sqlstate or "08")[:2] in ("08", "40", "57") and isinstance(error, psycopg.OperationalError)
            if passing or (self._link and self._link.closed):
                raise OutageError(f"lost the connection to {self._shown}: {_reason(error)}. Nothing is lost") from None
            raise StorageError(f"cannot use {self._shown}: {_reason(error)}") from error

    def _execute(self, sql: str, parameters: Sequence[object] = ()) -> "psycopg.Cursor[Any]":
        link = self._connected()
        with self._failures():
            return link.execute(sql, parameters or None)

    def _read(self, sql: str, parameters: Sequence[object] = ()) -> "psycopg.Cursor[Any]":
        """A connection that has lain idle may have died unnoticed, so what changes nothing is tried twice."""
        was_connected = self._is_connected()
        try:
            return self._execute(sql, parameters)
        except OutageError:
            if not was_connected or self._inside or self._is_connected():
                raise
            return self._execute(sql, parameters)

    def now(self) -> float:
        return float(value(self, "SELECT date_part('epoch', clock_timestamp())"))

    def transaction(self) -> AbstractContextManager[None]:
        return self._writing(f"SELECT pg_advisory_xact_lock({_WRITING})")

    @contextmanager
    def concurrent_transaction(self) -> Iterator[None]:
        with self._writing(f"SET LOCAL {COUNT_LATER} = on; SELECT pg_advisory_xact_lock_shared({_WRITING})"):
            self.concurrent, self._deferred = True, []
            yield
            self.serialize()

    def serialize(self) -> None:
        if (deferred := self._deferred) is not None:
            self._deferred = None
            self._execute(f"SET LOCAL {COUNT_LATER} = off; SELECT pg_advisory_xact_lock({_SERIAL}); SELECT count_up()")
            for statement in deferred:
                self._execute(*statement)

    @contextmanager
    def _writing(self, lock: str) -> Iterator[None]:
        stall_ms = round(self.stall_s * 1000)
        limits = f"SET LOCAL idle_in_transaction_session_timeout = {stall_ms}; SET LOCAL lock_timeout = {stall_ms}"
        try:
            while True:
                try:
                    self._read(f"BEGIN; {limits}; {lock}")
                    break
                except _WaitedError:
                    self._cut_off_stalled()
            self._inside = True
            yield
            if self._execute("COMMIT").statusmessage != "COMMIT":
                raise StorageError(f"{self._shown} rolled back a transaction; try again")
        except _WaitedError:
            self._cut_off_stalled()
            raise
        finally:
            self._leave()

    def _cut_off_stalled(self) -> None:
        """The server's own timeout misses a client that froze in the middle of a message."""
        self._leave()
        self.run(_CUT_OFF_STALLED, self.stall_s)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        self._read("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        self._inside = True
        try:
            yield
        finally:
            self._leave()

    def _leave(self) -> None:
        self._inside = self.concurrent = False
        self._deferred = None
        if (link := self._link) and not link.closed:
            try:
                link.rollback()
            except psycopg.Error:
                link.close()

    def _statements(
        self, sql: str, parameters: Sequence[object], batch: Rows | None
    ) -> Iterator[tuple[str, list[Any]]]:
        given = list(map(dialect.plain, parameters))
        if batch is None:
            yield dialect.translated(sql), given
        else:
            yield from ((statement, arrays + given) for statement, arrays in dialect.with_batch(sql, batch))

    def run(self, sql: str, *parameters: object, batch: Rows | None = None) -> None:
        for statement in self._statements(sql, parameters, batch):
            self._execute(*statement)

    def defer(self, sql: str, *parameters: object, batch: Rows | None = None) -> None:
        if self._deferred is None:
            self.run(sql, *parameters, batch=batch)
        else:
            self._deferred += self._statements(sql, parameters, batch)

    def all(self, sql: str, *parameters: object, batch: Rows | None = None) -> list[Row]:
        return [
            row for statement in self._statements(sql, parameters, batch) for row in self._read(*statement).fetchall()
        ]

    def one(self, sql: str, *parameters: object) -> Row | None:
        return next(iter(self.all(sql if dialect.is_bounded(sql) else f"{sql} LIMIT 1", *parameters)), None)

    def stream(self, sql: str, *parameters: object) -> Iterator[Row]:
        if dialect.is_bounded(sql):
            yield from self.all(sql, *parameters)
            return
        cursor = self._connected().cursor(f"rows_{next(self._cursors)}", withhold=not self._inside)
        try:
            with self._failures():
                cursor.execute(*next(self._statements(sql, parameters, None)))
                while rows := cursor.fetchmany(_STREAMED_ROWS):
                    yield from rows
        finally:
            with suppress(psycopg.Error):
                cursor.close()

    def copy_in(self, table: str, rows: Iterable[Row]) -> None:
        """Fill a table as it is, without its triggers. Call it inside a transaction."""
        self.run(f'ALTER TABLE "{table}" DISABLE TRIGGER USER')
        with self._failures(), self._connected().cursor().copy(f'COPY "{table}" FROM STDIN') as copy:
            for row in rows:
                copy.write_row(list(map(dialect.plain, row)))
        self.run(f'ALTER TABLE "{table}" ENABLE TRIGGER USER')

    def problems(self) -> list[str]:
        rows = self.all(
            "SELECT indexrelid::regclass::text FROM pg_index JOIN pg_class ON oid = indexrelid "
            "WHERE relnamespace = to_regnamespace(?) AND NOT indisvalid",
            SCHEMA,
        )
        return [f"the index {name} is not valid; rebuild it with REINDEX" for (name,) in rows]

    def size(self) -> int:
        # An empty table and its indexes take a few pages.
        sql = """SELECT sum(greatest(pg_total_relation_size(oid) - 65536, 0)) FROM pg_class
            WHERE relnamespace = to_regnamespace(?) AND relkind = 'r'"""
        return int(value(self, sql, SCHEMA))

    def exclude_others(self) -> bool:
        self._excluding = self._excluding or bool(value(self, f"SELECT pg_try_advisory_lock({_OPENING})"))
        return self._excluding

    def admit_others(self) -> None:
        if self._excluding:
            try:
                self.run(f"SELECT pg_advisory_unlock({_OPENING})")
            finally:
                self._excluding = False

    def is_open_to_us(self) -> bool:
        return bool(value(self, f"SELECT pg_try_advisory_xact_lock_shared({_OPENING})"))

    def close(self) -> None:
        if self._link:
            self._link.close()


class Schemas(Postgres):
    """For setting a crawl's tables aside, whatever state they are in."""

    def _prepare(self, writable: bool) -> None:
        pass

    def set_aside(self, name: str, *, keep: bool) -> None:
        """As the schema of this name. With `keep`, it is a copy of the rows, and the crawl stays."""
        with self.transaction():
            if not keep:
                self.run(f'ALTER SCHEMA {SCHEMA} RENAME TO "{name}"')
                return
            self.run(f'CREATE SCHEMA "{name}"')
            for table in self.tables():
                self.run(f'CREATE TABLE "{name}"."{table}" AS TABLE {SCHEMA}."{table}"')


class _WaitedError(OutageError):
    pass


def _reason(error: psycopg.Error) -> str:
    line = str(error).strip().partition("\n")[0]
    return re.sub(r"^.*(failed: |FATAL: +)(?=\S)", "", line).rstrip(". ") or type(error).__name__
