import sqlite3
from contextlib import closing

import pytest

from softstep.model.errors import StorageError, UsageError
from softstep.store import facts, schema
from softstep.store.sqlite import Sqlite

ADD_COLUMN = "ALTER TABLE tally ADD COLUMN unit TEXT DEFAULT 'each'"


@pytest.fixture
def path(tmp_path):
    with closing(Sqlite(tmp_path / "crawl.db", writable=True)) as db:
        facts.add(db, {"pages": 7})
    return tmp_path / "crawl.db"


def release(monkeypatch, *step):
    """Be the next release, whose format has one more step."""
    monkeypatch.setattr(schema, "STEPS", [*schema.STEPS, list(step)])
    monkeypatch.setattr(schema, "VERSION", schema.VERSION + 1)


@pytest.mark.parametrize("writable", [True, False])
def test_an_older_crawl_is_upgraded_once_and_keeps_its_data(path, monkeypatch, writable):
    release(monkeypatch, ADD_COLUMN)
    for _ in range(2):
        with closing(Sqlite(path, writable=writable)) as db:
            assert db.one("SELECT n, unit FROM tally") == (7, "each")
            assert schema.version_of(db, path) == schema.VERSION


def test_an_upgrade_that_fails_changes_nothing(path, monkeypatch):
    release(monkeypatch, ADD_COLUMN, "DROP TABLE missing")
    with pytest.raises(StorageError):
        Sqlite(path, writable=True)
    monkeypatch.undo()
    with closing(Sqlite(path, writable=True)) as db:
        assert db.one("SELECT * FROM tally") == ("pages", 7)


@pytest.mark.parametrize("writable", [True, False])
def test_a_newer_crawl_is_refused_untouched(path, monkeypatch, writable):
    release(monkeypatch, ADD_COLUMN)
    Sqlite(path, writable=True).close()
    monkeypatch.undo()
    before = path.read_bytes()
    with pytest.raises(UsageError, match="newer softstep"):
        Sqlite(path, writable=writable)
    assert path.read_bytes() == before


def test_another_programs_database_is_refused_untouched(tmp_path):
    path = tmp_path / "crawl.db"
    with closing(sqlite3.connect(path)) as other:
        other.execute("CREATE TABLE meta (name, value)")
    before = path.read_bytes()
    with pytest.raises(UsageError, match="not written by softstep"):
        Sqlite(path, writable=True)
    assert path.read_bytes() == before
