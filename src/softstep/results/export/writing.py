"""Which format is meant, and what writes it? Wrong usage is refused before anything is written."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from softstep.model.errors import StorageError, UsageError, suggestion
from softstep.results.export import formats, markdown
from softstep.results.export.cdxj import write_cdxj
from softstep.results.export.choosing import Progress
from softstep.results.export.fields import Columns, Row, Selection, check
from softstep.results.export.output import check_place, writing_to
from softstep.results.export.tables import table_columns, table_rows
from softstep.results.export.wacz import write_wacz
from softstep.store.folder import Folder


class Order(NamedTuple):
    """What a format is to write."""

    folder: Folder
    chosen: Selection
    progress: Progress | None
    has_own_fields: bool
    clean: bool | None
    """None leaves it to the format."""
    sync: bool
    at: float = math.inf


class FileFormat(NamedTuple):
    endings: tuple[str, ...]
    """The usual one first."""
    write: Callable[[Order, IO[bytes]], int]
    is_text: bool = True
    of_whole_archive: bool = False
    require: Callable[[], None] | None = None
    """Raises UsageError if an extra is missing."""


class SplitFormat(NamedTuple):
    """One file, with others beside it if there is too much for one."""

    endings: tuple[str, ...]
    write: Callable[[Order, Path | IO[bytes]], int]


class FolderFormat(NamedTuple):
    """A file for each page."""

    write: Callable[[Order, Path], int]


def _jsonl(order: Order, file: IO[bytes]) -> int:
    with closing(table_rows(order.folder, order.chosen, order.progress)) as rows:
        return formats.write_jsonl(rows, file)


def _in_columns(write: Callable[[Iterable[Row], Columns, IO[bytes]], int], order: Order, file: IO[bytes]) -> int:
    with closing(table_rows(order.folder, order.chosen, order.progress)) as rows:
        return write(rows, table_columns(order.folder, order.chosen), file)


def _of_archive(write: Callable[[Folder, IO[bytes], Progress | None], int], order: Order, file: IO[bytes]) -> int:
    return write(order.folder, file, order.progress)


def _wacz(order: Order, file: IO[bytes]) -> int:
    count = _of_archive(write_wacz, order, file)
    _tell_of_terms(order)
    return count


def _tell_of_terms(order: Order) -> None:
    with closing(table_rows(order.folder, replace(order.chosen, fields=("usage",)))) as rows:
        deque(rows, 0)


def _mirror(order: Order, place: Path) -> int:
    from softstep.results.export.mirror import write_mirror

    if _is_narrowed(order):
        raise UsageError("mirror is of the whole site; leave out --fields and any flag that chooses pages but --at")
    count = write_mirror(order.folder, place, order.at, order.progress)
    _tell_of_terms(order)
    return count


def _sitemap(order: Order, place: Path | IO[bytes]) -> int:
    from softstep.results.export.sitemap_xml import write_sitemap

    if order.chosen.table != "pages" or order.has_own_fields or order.chosen.select or order.clean is False:
        raise UsageError("sitemap lists the clean pages; leave out the table, --fields, --select and --no-clean")
    return write_sitemap(order.folder, order.chosen, place, order.progress)


def _markdown(order: Order, place: Path) -> int:
    if order.sync and order.chosen.since:
        raise UsageError("--sync writes only what changed; leave out --since")
    own = [name for name in order.chosen.fields if name != "markdown"]
    front = own if order.has_own_fields else markdown.FRONT_MATTER
    fields = ("url", "markdown", *front)
    clean = order.clean is not False
    chosen = replace(order.chosen, fields=fields, clean=clean, content_only=True, new_content_only=True)
    files = markdown.MarkdownFolder(place, front, sync=order.sync)
    with closing(table_rows(order.folder, chosen, order.progress, files.remove if order.sync else None)) as rows:
        return files.write(rows)


FORMATS: dict[str, FileFormat | SplitFormat | FolderFormat] = {
    "jsonl": FileFormat((".jsonl", ".ndjson"), _jsonl),
    "csv": FileFormat((".csv",), partial(_in_columns, formats.write_csv)),
    "parquet": FileFormat(
        (".parquet",), partial(_in_columns, formats.write_parquet), is_text=False, require=formats.require_parquet
    ),
    "wacz": FileFormat((".wacz",), _wacz, is_text=False, of_whole_archive=True),
    "cdxj": FileFormat((".cdxj",), partial(_of_archive, write_cdxj), of_whole_archive=True),
    "markdown": FolderFormat(_markdown),
    "mirror": FolderFormat(_mirror),
    "sitemap": SplitFormat((".xml",), _sitemap),
}
_FILE_FORMATS = {name: each for name, each in FORMATS.items() if not isinstance(each, FolderFormat)}
_ENDINGS = {ending: name for name, each in _FILE_FORMATS.items() for ending in each.endings}


def export(order: Order, output: str | os.PathLike[str] | IO[bytes], format: str | None) -> int:
    place = Path(output).expanduser() if isinstance(output, str | os.PathLike) else output
    name = check("format", format, FORMATS) if format else _by_ending(place) if isinstance(place, Path) else "jsonl"
    kind = FORMATS[name]
    if order.sync and name != "markdown":
        raise UsageError("--sync is for a folder of Markdown; add --format markdown")
    if order.at != math.inf and name != "mirror":
        raise UsageError("--at is for a mirror; add --format mirror")
    try:
        if isinstance(kind, SplitFormat):
            return kind.write(order, place)
        if isinstance(kind, FolderFormat):
            return _write_folder(name, kind, order, place)
        return _write_file(name, kind, order, place)
    except OSError as error:
        if isinstance(error, BrokenPipeError) or not isinstance(place, Path):
            raise
        raise StorageError(
            f"cannot write {place}: {error.strerror or error}; make room, or choose another place"
        ) from error


def _by_ending(path: Path) -> str:
    if name := _ENDINGS.get(path.suffix.lower()):
        return name
    hint = suggestion(path.suffix.lower(), _ENDINGS) or "."
    *others, last = (each.endings[0] for each in _FILE_FORMATS.values())
    raise UsageError(
        f"cannot tell the format of {path}{hint} End its name with {', '.join(others)} or {last}, or give --format"
    )


def _write_folder(name: str, kind: FolderFormat, order: Order, place: Path | IO[bytes]) -> int:
    if order.chosen.table != "pages":
        raise UsageError(f"{name} is for pages, not for {order.chosen.table}")
    if not isinstance(place, Path):
        raise UsageError(f"{name} is a file for each page; name their folder with -o DIR")
    check_place(order.folder, place, _ENDINGS, is_folder=True)
    return kind.write(order, place)


def _is_narrowed(order: Order) -> bool:
    return bool(order.has_own_fields or order.clean or order.chosen.since or order.chosen.use or order.chosen.select)


def _write_file(name: str, kind: FileFormat, order: Order, place: Path | IO[bytes]) -> int:
    if kind.of_whole_archive and (_is_narrowed(order) or order.chosen.table not in ("pages", "captures")):
        raise UsageError(
            f"{name} is of the whole archive; leave out the table, --fields and any flag that chooses pages"
        )
    if kind.require:
        kind.require()
    if isinstance(place, Path):
        check_place(order.folder, place, _ENDINGS, is_folder=False)
    elif not kind.is_text and place.isatty():
        raise UsageError(f"{name} is not text; name a file with -o FILE{kind.endings[0]}")
    with writing_to(place) if isinstance(place, Path) else nullcontext(place) as file:
        return kind.write(order, file)
