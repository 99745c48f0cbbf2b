"""Which format is meant, and what writes it? Wrong usage is refused before anything is written."""

import os
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import IO

from softstep.model.errors import StorageError, UsageError, suggestion
from softstep.results.export import formats, markdown
from softstep.results.export.cdxj import write_cdxj
from softstep.results.export.fields import ENDINGS, FORMATS, Fields, Selection, Since, check, select
from softstep.results.export.output import check_place, writing_to
from softstep.results.export.pages import Progress
from softstep.results.export.tables import table_columns, table_rows
from softstep.results.export.wacz import write_wacz
from softstep.store.folder import Folder


def export(
    folder: Folder,
    output: str | os.PathLike[str] | IO[bytes],
    table: str,
    format: str | None,
    fields: Fields,
    since: Since,
    clean: bool | None,
    progress: Progress | None,
) -> int:
    place = Path(output).expanduser() if isinstance(output, str | os.PathLike) else output
    chosen = select(table, fields, since, bool(clean))
    format = check("format", format, FORMATS) if format else _by_ending(place) if isinstance(place, Path) else "jsonl"
    if format in ("wacz", "cdxj") and (table not in ("pages", "captures") or fields or since or clean):
        raise UsageError(f"{format} is of the whole archive; leave out the table, --fields, --since and --clean")
    if format == "parquet":
        formats.require_parquet()
    if format == "markdown" and table != "pages":
        raise UsageError(f"markdown is for pages, not for {table}")
    if not isinstance(place, Path):
        if format == "markdown":
            raise UsageError("markdown is a file for each page; name their folder with -o DIR")
        if format in ("parquet", "wacz") and place.isatty():
            raise UsageError(f"{format} is not text; name a file with -o FILE.{format}")
    try:
        if isinstance(place, Path):
            check_place(folder, place, is_folder=format == "markdown")
            if format == "markdown":
                front = [name for name in chosen.fields if name != "markdown"] if fields else markdown.FRONT_MATTER
                chosen = replace(chosen, fields=("url", "markdown", *front), clean=clean is not False)
                with closing(table_rows(folder, chosen, progress)) as rows:
                    return markdown.write_markdown(rows, front, place)
        with writing_to(place) if isinstance(place, Path) else nullcontext(place) as file:
            return _write(folder, chosen, format, file, progress)
    except OSError as error:
        if isinstance(error, BrokenPipeError) or not isinstance(place, Path):
            raise
        raise StorageError(
            f"cannot write {place}: {error.strerror or error}; make room, or choose another place"
        ) from error


def _by_ending(path: Path) -> str:
    if format := ENDINGS.get(path.suffix.lower()):
        return format
    hint = suggestion(path.suffix.lower(), ENDINGS) or "."
    raise UsageError(
        f"cannot tell the format of {path}{hint} End its name with .jsonl, .csv, .parquet, .wacz or .cdxj, "
        "or give --format"
    )


def _write(folder: Folder, chosen: Selection, format: str, file: IO[bytes], progress: Progress | None) -> int:
    if format in ("wacz", "cdxj"):
        with closing(folder.open_to_read()) as db:
            return write_wacz(db, folder.storage, file, progress) if format == "wacz" else write_cdxj(db, file)
    with closing(table_rows(folder, chosen, progress)) as rows:
        if format == "jsonl":
            return formats.write_jsonl(rows, file)
        write = formats.write_csv if format == "csv" else formats.write_parquet
        return write(rows, table_columns(folder, chosen), file)
