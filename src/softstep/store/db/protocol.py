"""What does the store need from a database?

This is the seam: the rest of the store is written once, in SQL that SQLite and PostgreSQL both read. Rows go in and
come out a whole batch at a time, because each trip between a busy event loop's thread and ours is slow.
Write `least` and `greatest` for the scalar functions, and `?` or `?1` for parameters.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

Row = Any
"""A sequence of column values."""


class Rows(NamedTuple):
    """What a statement reads as the table `batch`. Many rows may be run in several parts, in order."""

    columns: str
    rows: Sequence[Row]

    @classmethod
    def of(cls, columns: str, records: Iterable[object]) -> "Rows":
        """Each record's fields of these names, of which there are two or more."""
        return cls(columns, list(map(attrgetter(*columns.split(", ")), records)))


def batch_of(column: str, values: "Sequence[Any] | set[Any]") -> Rows:
    return Rows(column, [(value,) for value in sorted(values)])


class Database(Protocol):
    """Every method raises StorageError if the database fails, and OutageError if another try may help."""

    shared: bool
    """Whether other machines can reach it."""
    concurrent: bool
    """Whether the transaction that is open runs beside others."""
    stall_s: float
    """How long a transaction may wait for its own process before the database ends it, where it can."""

    def now(self) -> float:
        """The one clock that all workers go by."""

    def transaction(self) -> AbstractContextManager[None]:
        """All or nothing, and durable when it ends. No other runs meanwhile, in the whole crawl."""

    def concurrent_transaction(self) -> AbstractContextManager[None]:
        """As `transaction`, but beside others of its kind, where the database allows that.

        Until `serialize`, it may write only rows that no other does. So none ever waits for a row.
        """

    def serialize(self) -> None:
        """From here to its end, this transaction is the only one that writes shared rows, or commits."""

    def defer(self, sql: str, *parameters: object, batch: Rows | None = None) -> None:
        """As `run`, for a write to shared rows. It waits for `serialize`."""

    def snapshot(self) -> AbstractContextManager[None]:
        """Reads inside it see one moment."""

    def run(self, sql: str, *parameters: object, batch: Rows | None = None) -> None: ...

    def all(self, sql: str, *parameters: object, batch: Rows | None = None) -> list[Row]:
        """A bounded result without blobs."""

    def one(self, sql: str, *parameters: object) -> Row | None: ...

    def stream(self, sql: str, *parameters: object) -> Iterator[Row]: ...

    def problems(self) -> list[str]:
        """What the database's own integrity check finds."""

    def size(self) -> int:
        """In bytes, beyond what an empty one takes."""

    def exclude_others(self) -> bool:
        """Try to keep other machines from opening the crawl or starting a worker, until `admit_others`."""

    def admit_others(self) -> None: ...

    def is_open_to_us(self) -> bool:
        """Inside a transaction: nobody else is excluding others, nor can until it ends."""

    def close(self) -> None: ...


def value(db: Database, sql: str, *parameters: object) -> Any:
    row = db.one(sql, *parameters)
    return row[0] if row else None
