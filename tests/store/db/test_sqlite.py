"""What only SQLite does."""

import errno
import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from pathlib import Path

import pytest

from softstep.model.errors import SoftstepError, StorageError, storage_failure
from softstep.store.db import meta, sqlite
from softstep.store.db.protocol import value
from softstep.store.db.sqlite import Sqlite
from softstep.store.derived.database import open_derived

STORED = Path(__file__).parents[2] / "crawls" / "format-2"
LIMIT = 200_000


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "MAX_LOG_BYTES", LIMIT)
    Sqlite(tmp_path / "crawl.db", writable=True).close()
    return tmp_path / "crawl.db"


def log_bytes(path):
    return os.path.getsize(f"{path}-wal")


def write(db, name):
    meta.remember(db, str(name), "x" * 20_000)


@pytest.mark.parametrize("writable", [True, False], ids=["writer", "reader"])
@pytest.mark.parametrize("in_transaction", [True, False], ids=["transactions", "lone statements"])
def test_the_log_stays_short_and_nobody_can_write_during_a_checkpoint(path, monkeypatch, writable, in_transaction):
    connect, rival_got = sqlite3.connect, []

    def try_to_write(sql):
        if "wal_checkpoint" in sql:
            with closing(connect(path, timeout=0)) as rival:
                try:
                    rival.execute("BEGIN IMMEDIATE")
                    rival_got.append("the lock")
                except sqlite3.OperationalError as error:
                    rival_got.append(error.sqlite_errorname)

    def traced(*words, **options):
        (connection := connect(*words, **options)).set_trace_callback(try_to_write)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    with closing(Sqlite(path, writable=writable)) as db:
        assert value(db, "PRAGMA wal_autocheckpoint") == 0
        for number in range(40):
            with db.transaction() if in_transaction else nullcontext():
                write(db, number)
            assert log_bytes(path) < 1.5 * LIMIT
    assert set(rival_got) == {"SQLITE_BUSY"} and len(rival_got) < 10


def test_a_long_read_holds_up_no_writer_and_the_log_shrinks_after_it(path):
    with closing(Sqlite(path, writable=True)) as writer, closing(Sqlite(path, writable=False)) as reader:
        with reader.snapshot():
            assert meta.recall(reader, "0") is None
            for number in range(20):
                write(writer, number)
            assert meta.recall(reader, "0") is None
            assert log_bytes(path) > 2 * LIMIT
        write(writer, "last")
        assert log_bytes(path) <= LIMIT


def test_writers_side_by_side_lose_nothing_to_checkpoints(path):
    def work(worker):
        with closing(Sqlite(path, writable=True)) as db:
            for number in range(30):
                with db.transaction():
                    write(db, (worker, number))
                    meta.add(db, {"pages": 1})

    with closing(Sqlite(path, writable=False)) as db, ThreadPoolExecutor(3) as threads:
        list(threads.map(work, range(3)))
        assert (meta.tally(db, "pages"), db.problems()) == (90, [])


def test_syncs_reach_the_drive_on_macos_and_derived_data_has_no_log(path):
    with closing(Sqlite(path, writable=False)) as db, open_derived(path.parent, db) as derived:
        assert [value(db, f"PRAGMA {name}") for name in ("fullfsync", "checkpoint_fullfsync")] == [1, 1]
        assert [value(derived, f"PRAGMA {name}") for name in ("fullfsync", "journal_mode")] == [1, "delete"]


def test_an_sqlite_that_is_too_old_is_told_the_least_version_and_makes_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(StorageError, match=r"needs SQLite 3\.34 or later"):
        Sqlite(tmp_path / "crawl.db", writable=True)
    assert list(tmp_path.iterdir()) == []


DAMAGE = {
    "its head is overwritten": lambda data: b"x" * 100 + data[100:],
    "its pages are overwritten": lambda data: data[:4096] + b"x" * (len(data) - 4096),
    "it is cut short": lambda data: data[:6000],
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=list(DAMAGE))
@pytest.mark.parametrize("archive", ["here", "elsewhere"])
def test_a_damaged_database_points_to_repair(tmp_path, damage, archive):
    path = shutil.copytree(STORED, tmp_path / "my site") / "crawl.db"
    path.write_bytes(damage(path.read_bytes()))
    if archive == "elsewhere":
        shutil.rmtree(path.parent / "warc")
    with pytest.raises(StorageError if archive == "here" else SoftstepError) as raised:
        Sqlite(path, writable=False)
    assert str(raised.value).endswith(f"softstep repair '{path.parent}'")


def test_only_what_a_full_disk_can_cause_is_blamed_on_it(path):
    def said(*statements):
        with closing(Sqlite(path, writable=True)) as db, pytest.raises(StorageError) as raised:
            for statement in statements:
                db.run(statement)
        return str(raised.value)

    grow = "INSERT INTO meta VALUES ('big', zeroblob(1000000))"
    assert said("SELEKT").endswith("syntax error")
    assert "UNIQUE" in (twice := said(grow, grow)) and "free space" not in twice
    assert said("PRAGMA query_only = ON", "DELETE FROM meta").endswith("Check its permissions, then try again")
    assert "the disk is full" in said("PRAGMA max_page_count = 1", grow.replace("big", "bigger"))
    numbers = (errno.EIO, errno.EFBIG, errno.EACCES, errno.ENOENT, errno.EMFILE)
    blamed = [n for n in numbers if "free space" in str(storage_failure("x", OSError(n, os.strerror(n))))]
    assert blamed == [errno.EIO, errno.EFBIG]
