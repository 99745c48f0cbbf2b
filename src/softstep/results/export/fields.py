"""Which tables and fields are there, and which did the user ask for?"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from softstep.model.errors import UsageError, suggestion
from softstep.model.units import parse_time
from softstep.parse.usage import USES

Row = dict[str, Any]
Fields = str | Sequence[str] | None
Since = str | datetime | None
Columns = dict[str, str]
"""Each field's type: text, int, float, bool, time, words, list, or json for anything else."""


def _columns(spec: str) -> Columns:
    return {name: kind or "text" for name, _, kind in (each.partition(":") for each in spec.split())}


_PAGE = _columns(
    "url status:int error content_type title depth:int found_on fetched_at:time elapsed_ms:float bytes:int server ip "
    "digest redirect_to truncated:bool duplicate_of near_duplicate_of noise"
)
ON_REQUEST = _columns(
    "text markdown content_stemmed:words language description h1 canonical robots inlinks:int rank:float "
    "last_good_at:time usage:json rendered:bool"
)
OF_CONTENT = frozenset({"text", "markdown", "content_stemmed", "language"})
OF_VERSIONS = _columns("part diff")
CHUNK_CHARS, _LEAST_CHUNK_CHARS = 2000, 50
TABLES = {
    "pages": _PAGE,
    "captures": _PAGE,
    "chunks": _columns("url title headings:list markdown n:int"),
    "hosts": _columns("host domain ip server fetched:int queued:int mean_ms:float delay_s:float alias_of"),
    "links": _columns("source target text rel"),
    "broken": _columns("source target status:int error"),
    "skipped": _columns("url reason found_on"),
    "changes": _columns("url change at:time"),
    "rows": {},
}


@dataclass(frozen=True)
class Selection:
    table: str
    fields: tuple[str, ...]
    """Empty for all of a plug-in's own."""
    since: float = 0.0
    clean: bool = False
    plugin: str | None = None
    select: str | None = None
    """The user's CSS selector for the content."""
    use: str | None = None
    chunk_size: int = CHUNK_CHARS
    new_content_only: bool = False
    """`since` leaves out a page that was fetched again, if its content is what it was."""
    content_only: bool = False
    """The pages are wanted for what they say: each one's last good capture, and none whose body is lost."""


def choose(
    table: str,
    fields: Fields = None,
    since: Since = None,
    clean: bool | None = None,
    *,
    plugin: str | None = None,
    select: str | None = None,
    use: str | None = None,
    chunk_size: int | None = None,
) -> Selection:
    """`+name` among the fields stands for the usual ones and that one. Raises UsageError."""
    check("table", table, TABLES)
    if since is not None and table in ("hosts", "skipped"):
        raise UsageError(f"--since does not apply to {table}, whose rows have no time")
    for flag, given in (("--clean", clean), ("--use", use)):
        if given and table not in ("pages", "captures", "chunks", "links"):
            raise UsageError(f"{flag} applies to pages, captures, chunks and links, not to {table}")
    if chunk_size is not None and (table != "chunks" or chunk_size < _LEAST_CHUNK_CHARS):
        raise UsageError(f"--chunk-size is for the table chunks, and is at least {_LEAST_CHUNK_CHARS} characters")
    try:
        start = 0.0 if since is None else parse_time(since) - 0.0005  # times are shown rounded
    except ValueError as error:
        raise UsageError(f"--since {since!r}: {error}") from None
    is_corpus = table == "chunks"
    clean = is_corpus if clean is None else clean
    return Selection(
        table,
        _names(table, fields),
        start,
        clean,
        plugin,
        select if select is None else checked_selector(select),
        use if use is None else check("use", use, USES),
        chunk_size or CHUNK_CHARS,
        new_content_only=is_corpus,
        content_only=clean or is_corpus or table == "links",
    )


def checked_selector(css: str) -> str:
    from turbohtml import Element

    try:
        Element("div").select(css)
    except ValueError as error:
        raise UsageError(f"--select {css!r} is no CSS selector: {error}") from None
    return css


def _names(table: str, fields: Fields) -> tuple[str, ...]:
    names = list(TABLES[table])
    if fields is not None:
        given = [name.strip() for name in (fields.split(",") if isinstance(fields, str) else fields) if name.strip()]
        if not given:
            raise UsageError("--fields names no field; give some, such as url,title")
        if table == "rows":
            names = given
        else:
            names = names if any(name.startswith("+") for name in given) else []
            names += [check("field", name.removeprefix("+"), known_columns(table)) for name in given]
    return tuple(dict.fromkeys(names))


def known_columns(table: str) -> Columns:
    if table == "chunks":
        whole = ("text", "content_stemmed")
        return {name: kind for name, kind in (TABLES[table] | _PAGE | ON_REQUEST).items() if name not in whole}
    more = {"pages": ON_REQUEST, "captures": ON_REQUEST, "changes": OF_VERSIONS, "broken": _columns("kind")}
    return TABLES[table] | more.get(table, {})


def check(what: str, name: str, known: Iterable[str]) -> str:
    if name not in (names := list(known)):
        hint = suggestion(name, names) or (f"; choose from {', '.join(names)}" if names else "")
        raise UsageError(f"unknown {what} {name!r}{hint}")
    return name


def columns_of(rows: Iterable[Row]) -> Columns:
    """For a plug-in's rows: each key, with the one type that holds all its values."""
    seen: dict[str, set[str]] = {}
    for row in rows:
        for name, value in row.items():
            kinds = seen.setdefault(name, set())
            if type(value) is int:
                kinds.add("int" if abs(value) < 1 << 53 else "long" if abs(value) < 1 << 63 else "json")
            elif value is not None:
                kinds.add({str: "text", float: "float", bool: "bool"}.get(type(value), "json"))
    wider = {"text": {"text"}, "bool": {"bool"}, "int": {"int", "long"}, "float": {"int", "float"}}
    return {name: next((kind for kind in wider if kinds <= wider[kind]), "json") for name, kinds in seen.items()}
