import os
import sqlite3
from contextlib import closing

import pytest
from web import page

from softstep.model.errors import StorageError, UsageError
from softstep.store.db import meta, schema
from softstep.store.db.sqlite import Sqlite

ADD_COLUMN = "ALTER TABLE tally ADD COLUMN unit TEXT DEFAULT 'each'"


@pytest.fixture
def stored(connect):
    with closing(connect()) as db:
        meta.add(db, {"pages": 7})


def release(monkeypatch, *step):
    """Be the next release, whose format has one more step."""
    monkeypatch.setattr(schema, "STEPS", [*schema.STEPS, list(step)])
    monkeypatch.setattr(schema, "VERSION", schema.VERSION + 1)


@pytest.mark.parametrize("writable", [True, False])
def test_an_older_crawl_is_upgraded_once_and_keeps_its_data(connect, stored, monkeypatch, writable):
    release(monkeypatch, ADD_COLUMN)
    for _ in range(2):
        with closing(connect(writable=writable)) as db:
            assert db.one("SELECT n, unit FROM tally") == (7, "each")
            assert schema.version_of(db, "it") == schema.VERSION


def test_an_upgrade_that_fails_changes_nothing(connect, stored, monkeypatch):
    release(monkeypatch, ADD_COLUMN, "DROP TABLE missing")
    with pytest.raises(StorageError):
        connect()
    monkeypatch.undo()
    assert connect().one("SELECT * FROM tally") == ("pages", 7)


@pytest.mark.parametrize("writable", [True, False])
def test_a_newer_crawl_is_refused_untouched(connect, stored, tmp_path, monkeypatch, writable):
    release(monkeypatch, ADD_COLUMN)
    connect().close()
    with monkeypatch.context() as older:
        older.setattr(schema, "VERSION", schema.VERSION - 1)
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        with pytest.raises(UsageError, match="newer softstep"):
            connect(writable=writable)
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert connect().one("SELECT * FROM tally") == ("pages", 7, "each")


def test_another_programs_database_is_refused_untouched(tmp_path):
    path = tmp_path / "crawl.db"
    with closing(sqlite3.connect(path)) as other:
        other.execute("CREATE TABLE meta (name, value)")
    before = path.read_bytes()
    with pytest.raises(UsageError, match="not written by softstep"):
        Sqlite(path, writable=True)
    assert path.read_bytes() == before


def back_to_format_1(path):
    """Its rows, in the tables and columns that the first step makes."""
    later = path.rename(path.with_name("later.db"))
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("ATTACH ? AS later", [str(later)])
        db.execute(f"PRAGMA application_id = {db.execute('PRAGMA later.application_id').fetchone()[0]}")
        db.execute("PRAGMA main.journal_mode = WAL")
        triggers = [statement for statement in schema.STEPS[0] if statement.startswith("CREATE TRIGGER")]
        db.executescript(";".join(statement for statement in schema.STEPS[0] if statement not in triggers))
        for (table,) in db.execute("SELECT name FROM main.sqlite_master WHERE type = 'table'").fetchall():
            columns = ", ".join(row[1] for row in db.execute(f"PRAGMA main.table_info({table})"))
            db.execute(f"INSERT INTO main.{table} SELECT {columns} FROM later.{table}")
        db.executescript(";".join(triggers))
        db.execute("UPDATE main.meta SET value = '1' WHERE name = 'format'")
        db.execute("DELETE FROM main.meta WHERE name = 'run'")
    later.unlink()


def test_a_crawl_of_format_1_is_read_on_a_read_only_disk_and_resumed_on_another(softstep, serve, monkeypatch):
    site = serve({"/": page("/a", "/b", "/c"), **{f"/{name}": page(text=name) for name in "abc"}})
    softstep.crawl(site.url(), "--max-pages", 2)

    def readings():
        why, status = softstep.json("why", site.url("/c")), softstep.json("status")
        tables = [softstep.export(table) for table in ("pages", "captures", "hosts", "links")]
        return why, status["fetched"], status["queued"], tables, softstep.json("verify"), softstep.json("traps")

    expected, path = readings(), softstep.folder / "crawl.db"
    back_to_format_1(path)
    before = path.read_bytes()
    with monkeypatch.context() as disk:  # permissions would not bind root
        disk.setattr(os, "access", lambda path, mode: not mode & os.W_OK)
        assert readings() == expected
    assert path.read_bytes() == before
    softstep.crawl("--max-pages", 9, "--workers", 2)
    assert sorted(site.targets()) == ["/", "/a", "/b", "/c"]
    assert len(softstep.pages()) == 4 and softstep.json("verify")["problems"] == []
