"""What are a table's rows?"""

import json
from collections.abc import Generator, Iterator
from contextlib import closing

from softstep.model.units import show_time
from softstep.results.export.fields import Columns, Row, Selection, check, columns_of, known_columns
from softstep.results.export.pages import Progress, link_rows, page_rows
from softstep.store.captures import hook_rows
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import export as export_queries


def table_rows(folder: Folder, chosen: Selection, progress: Progress | None = None) -> Generator[Row]:
    with closing(folder.open_to_read()) as db:
        if chosen.table in ("pages", "captures"):
            yield from page_rows(folder, db, chosen, progress)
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
        case "hosts":
            return (host._asdict() for host in export_queries.hosts(db))
        case "broken":
            return (link._asdict() for link in export_queries.broken(db, chosen.since))
        case "skipped":
            return (url._asdict() for url in export_queries.skipped(db))
        case "changes":
            changes = export_queries.changes(db, chosen.since)
            return ({"url": url, "change": change, "at": show_time(at)} for url, change, at in changes)
        case _:
            return map(json.loads, hook_rows.stored(db, chosen.plugin, chosen.since))
