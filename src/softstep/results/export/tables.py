"""What are a table's rows?"""

import json
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice

from softstep.model.errors import UsageError
from softstep.model.units import show_time
from softstep.results.check.broken import broken
from softstep.results.export.choosing import Dropped, Progress
from softstep.results.export.fields import (
    OF_CONTENT,
    OF_VERSIONS,
    Columns,
    Row,
    Selection,
    check,
    columns_of,
    known_columns,
)
from softstep.results.export.pages import chunk_rows, link_rows, page_rows
from softstep.results.versions import open_versions
from softstep.store.captures import hook_rows
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import export as export_queries

_CHANGES_AT_ONCE = 50


def table_rows(
    folder: Folder, chosen: Selection, progress: Progress | None = None, dropped: Dropped | None = None
) -> Generator[Row]:
    has_content = chosen.table not in ("links", "rows") and not {*OF_CONTENT, *OF_VERSIONS}.isdisjoint(chosen.fields)
    if chosen.select and not has_content:
        raise UsageError("--select says what a page's content is, but this export has none; add --fields +markdown")
    with closing(folder.open_to_read()) as db:
        if chosen.table in ("pages", "captures"):
            yield from page_rows(folder, db, chosen, progress, dropped)
            return
        if chosen.table == "rows" and chosen.fields:
            _own_columns(db, chosen)
        for row in _whole_rows(folder, db, chosen, progress):
            yield {name: row.get(name) for name in chosen.fields} if chosen.fields else row


def table_columns(folder: Folder, chosen: Selection) -> Columns:
    if chosen.table != "rows":
        return {name: known_columns(chosen.table)[name] for name in chosen.fields}
    with closing(folder.open_to_read()) as db:
        return _own_columns(db, chosen)


def _own_columns(db: Database, chosen: Selection) -> Columns:
    known = columns_of(map(json.loads, hook_rows.stored(db, chosen.plugin)))
    if not known:
        return dict.fromkeys(chosen.fields, "text")
    return {check("field", name, known): known[name] for name in chosen.fields or known}


def _whole_rows(folder: Folder, db: Database, chosen: Selection, progress: Progress | None) -> Iterator[Row]:
    match chosen.table:
        case "links":
            return link_rows(folder, db, chosen, progress)
        case "chunks":
            return chunk_rows(folder, db, chosen, progress)
        case "hosts":
            return (host._asdict() for host in export_queries.hosts(db))
        case "broken":
            return (link._asdict() for link in broken(folder, db, chosen.since))
        case "skipped":
            return (url._asdict() for url in export_queries.skipped(db))
        case "changes":
            return _change_rows(folder, db, chosen)
        case _:
            return map(json.loads, hook_rows.stored(db, chosen.plugin, chosen.since))


def _change_rows(folder: Folder, db: Database, chosen: Selection) -> Iterator[Row]:
    changes = export_queries.changes(db, chosen.since)
    if OF_VERSIONS.keys().isdisjoint(chosen.fields):
        yield from map(_change_row, changes)
        return
    with open_versions(folder, db, chosen.select) as versions:
        while batch := list(islice(changes, _CHANGES_AT_ONCE)):
            found = versions.differences([change.id for change in batch], with_diff="diff" in chosen.fields)
            for change, difference in zip(batch, found, strict=True):
                yield _change_row(change) | difference._asdict()


def _change_row(change: export_queries.Changed) -> Row:
    return {"url": change.url, "change": change.change, "at": show_time(change.at)}
