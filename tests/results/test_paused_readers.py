"""A reader that is paused between two rows holds no snapshot, so a crawl beside it can reuse SQLite's log."""

import io
import shutil
import sqlite3
from contextlib import closing

import pytest
from web import Site, page

from softstep import Crawler, open_crawl
from softstep.results.export import cdxj, formats
from softstep.results.report import figures, findings
from softstep.store.db.sqlite import Sqlite

TABLES = ("pages", "captures", "links", "broken", "hosts", "skipped", "rows")
READERS = {
    **{table: lambda crawl, table=table: crawl.export(io.BytesIO(), table) for table in TABLES},
    **{name: lambda crawl, name=name: crawl.export(io.BytesIO(), format=name) for name in ("wacz", "cdxj")},
    "ranks": lambda crawl: list(crawl.pages(fields="rank")),
    "search": lambda crawl: crawl.search("page"),
    "report": lambda crawl: crawl.report(),
}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    crawler = Crawler(folder := tmp_path_factory.mktemp("paused") / "c", delay=0)

    @crawler.on_page()
    def one_row(page):
        yield {"url": page.url}

    routes = {path: page("/a", "/b", "/gone", "/a.pdf", text=f"page {path}") for path in ("/", "/a", "/b")}
    with closing(Site(routes)) as site:
        crawler.run(site.url())
    return folder


@pytest.mark.parametrize("read", READERS.values(), ids=list(READERS))
def test_no_statement_stays_open_while_the_reader_works(stored, tmp_path, monkeypatch, read):
    folder, execute, pauses = shutil.copytree(stored, tmp_path / "c"), Sqlite._execute, []

    def pause():
        """A commit beside the reader. Notes whether the log could then be emptied."""
        writer.execute(f"PRAGMA user_version = {len(pauses)}")
        pauses.append(writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0)

    def pause_before_a_statement(db, sql, parameters):
        if not db._connection.in_transaction:
            pause()
        return execute(db, sql, parameters)

    def pausing(work):
        return lambda *arguments: pause() or work(*arguments)

    monkeypatch.setattr(Sqlite, "_execute", pause_before_a_statement)
    # Each of these is called for every row of some reader.
    for module, name in (formats, "as_json"), (cdxj, "search_key"), (findings, "stored_url"), (figures, "product_of"):
        monkeypatch.setattr(module, name, pausing(getattr(module, name)))
    with closing(sqlite3.connect(folder / "crawl.db", timeout=0, isolation_level=None)) as writer:
        writer.execute("PRAGMA synchronous = OFF")
        assert read(open_crawl(folder))
    assert pauses and all(pauses)
