"""How is the store's SQL, and a batch, put to PostgreSQL? Values are always parameters, never text of a statement."""

import re
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count, repeat
from operator import itemgetter
from typing import Any, NamedTuple

from softstep.store.db.postgres.schema import nullable_types
from softstep.store.db.protocol import Row, Rows

_UPSERT = re.compile(r"ON CONFLICT \(([\w, ]+)\)\s+DO UPDATE")
_PROBE = re.compile(r"\b(IN|EXISTS) \(")
_SHORT_LIST = re.compile(r".*\sFROM (batch|fate)\b.*|.*\sLIMIT \S+", re.DOTALL)
_COLUMNS = re.compile(r"[a-z_.]+(, [a-z_.]+)+")
_ELEMENTS = {"bigint": (20, "q"), "float8": (701, "d"), "text": (25, None), "bytea": (17, None)}
"""Each type's number in PostgreSQL, and its code in `struct` if it has a fixed size."""
_length = struct.Struct(">i").pack
_NULL = _length(-1)
_BOUNDED = re.compile(r"LIMIT [?\d]+( OFFSET \?)?\s*$")


def _text(value: str) -> str:
    return str.replace(value, "\0", "\ufffd") if "\0" in value else str.__str__(value)  # PostgreSQL refuses NUL


def plain(value: object) -> object:
    """The driver would send an enum by its name."""
    if isinstance(value, str):
        return _text(value)
    return int(value) if isinstance(value, int) and not isinstance(value, bool) else value


@lru_cache(maxsize=1024)
def translated(sql: str, first: int = 1) -> str:
    numbers = count(first)
    return re.sub(r"\?(\d*)", lambda mark: f"${int(mark[1]) + first - 1 if mark[1] else next(numbers)}", _probing(sql))


def is_bounded(sql: str) -> bool:
    return _BOUNDED.search(sql) is not None


def _probing(sql: str) -> str:
    """Spell IN and EXISTS so that they probe an index, whatever the statistics say of the tables' sizes."""
    if not (found := _PROBE.search(sql)):
        return sql
    depth, end = 1, found.end()
    while depth:
        depth += (sql[end] == "(") - (sql[end] == ")")
        end += 1
    before, inner, after = sql[: found.start()], sql[found.end() : end - 1].strip(), _probing(sql[end:])
    if found[1] == "EXISTS":  # the offset keeps it from being worked out for the whole table at once
        return f"{before}EXISTS ({_probing(inner)} OFFSET 0){after}"
    if not before.endswith((") ", "NOT ")):
        if _SHORT_LIST.fullmatch(inner):
            return f"{before}= ANY(ARRAY({_probing(inner)})){after}"
        if _COLUMNS.fullmatch(inner):
            return f"{before}= ANY(ARRAY[{inner}]){after}"
    return f"{before}IN ({_probing(inner)}){after}"


def with_batch(sql: str, batch: Rows) -> Iterator[tuple[str, list[object]]]:
    """Statements and their first parameters: an array for each column."""
    names = batch.columns.split(", ")
    for rows in _rounds(sql, names, batch.rows):
        columns = list(zip(*rows, strict=True))
        types = tuple(map(_type_of, names, columns))
        yield _reading(sql, batch.columns, types), list(map(_array, types, columns))


@lru_cache(maxsize=1024)
def _reading(sql: str, columns: str, types: tuple[str, ...]) -> str:
    # Hidden arrays and a limit that is none make the planner expect one row. So it starts from the batch, and never
    # scans a table whose filters it has guessed, for want of statistics, to leave next to nothing.
    arrays = ", ".join(f"(SELECT ${number}::{kind}[])" for number, kind in enumerate(types, 1))
    rows = f"SELECT * FROM unnest({arrays}) LIMIT (SELECT NULL::bigint)"
    return f"WITH batch({columns}) AS ({rows}) {translated(sql, len(types) + 1)}"


def _rounds(sql: str, names: list[str], rows: Sequence[Row]) -> list[Sequence[Row]]:
    """One upsert may not meet a key twice, so a key's second row goes in a second statement."""
    if not rows or not (upsert := _UPSERT.search(sql)):
        return [rows] if rows else []
    keys = list(map(itemgetter(*map(names.index, upsert[1].split(", "))), rows))
    if len(set(keys)) == len(keys):
        return [rows]
    met, rounds = Counter[object](), dict[int, list[Row]]()
    for key, row in zip(keys, rows, strict=True):
        rounds.setdefault(met[key], []).append(row)
        met[key] += 1
    return list(rounds.values())


def _type_of(name: str, values: Sequence[object]) -> str:
    kinds = set(map(type, values))
    for kind, spelled in ((float, "float8"), (int, "bigint"), (str, "text"), (bytes, "bytea")):
        if any(issubclass(each, kind) for each in kinds):
            return spelled
    return nullable_types().get(name, "text")


class Array(NamedTuple):
    """A column in PostgreSQL's binary form. The driver would make it several times slower, a value at a time."""

    packed: bytes


def _array(kind: str, values: Sequence[Any]) -> Array:
    oid, code = _ELEMENTS[kind]
    head = struct.pack(">5i", 1, None in values, oid, len(values), 1)
    if not code:
        cells = [value.replace("\0", "\ufffd").encode() if isinstance(value, str) else value for value in values]
        return Array(head + b"".join([_NULL if cell is None else _length(len(cell)) + cell for cell in cells]))
    if None in values:
        pack = struct.Struct(f">i{code}").pack
        return Array(head + b"".join([_NULL if value is None else pack(8, value) for value in values]))
    return Array(head + b"".join(map(struct.Struct(f">i{code}").pack, repeat(8), values)))
