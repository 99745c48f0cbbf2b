"""Both databases take the same values and give them back."""

import random
from urllib.parse import quote

import pytest

from softstep.model.capture import Capture
from softstep.model.errors import StorageError
from softstep.model.http import Cookie
from softstep.model.lease import RobotsFile
from softstep.model.states import Kind, State
from softstep.store.captures.write import CaptureWriter
from softstep.store.db import meta
from softstep.store.db.protocol import Rows, batch_of, value
from softstep.store.frontier import cookies
from softstep.store.frontier.robots import save_robots
from softstep.store.queries import lookup

TEXTS = {
    "syntax": '\'); DROP TABLE url; -- ? ?1 $1 %s {a,"b"} \\ IN (',
    "null": "NULL",
    "nul": "a\0b",
    "unicode": " é\u202e𝐀\n\t ",
    "long": random.Random(0).randbytes(30_000).hex(),  # too long for a B-tree's key, even when compressed
}


def test_any_text_from_the_web_is_stored_and_found_again(db):
    for text in TEXTS.values():
        kept, href = text.replace("\0", "\ufffd") if db.shared else text, f"http://a.test/{quote(text)}"
        CaptureWriter([Capture(None, 1, href, Kind.PAGE, 0, title=text, server=text)]).record(db)
        row = lookup.capture_row(db, lookup.last_capture(db))
        assert (row.title, row.server) == (kept, kept)
        for version in ("first", "second"):
            save_robots(db, [RobotsFile(href, 1, version + text, text, None, 0, 60)], 0)
            cookies.save(db, [Cookie("a.test", text, version + text)])
            meta.add_notices(db, [text, text])
        assert lookup.robots_file(db, href)[2:4] == (f"second{kept}", kept)
        assert cookies.load(db, ["a.test"]) == [Cookie("a.test", kept, f"second{kept}")]
        assert meta.notices(db).count(kept) == 1
        cookies.save(db, [Cookie("a.test", text, None)])
    assert value(db, "SELECT count(*) FROM robots") == len(TEXTS)


def test_numbers_keep_their_values_and_types(db):
    rows = [[-(2**63), float("-inf")], [1, 1e-300], [2, 1798200000.1234567], [2**63 - 1, float("inf")]]
    db.run("INSERT INTO gone SELECT * FROM batch", batch=Rows("worker, claimed_until", rows))
    assert list(map(list, db.stream("SELECT * FROM gone ORDER BY worker"))) == rows
    total = value(db, "SELECT sum(worker) FROM gone WHERE worker IN (?, ?)", State(1), 2)
    assert (total, type(total)) == (3, int)
    assert db.all("SELECT 1 FROM gone WHERE worker IN (SELECT id FROM batch)", batch=batch_of("id", [])) == []


def test_a_column_may_hold_nothing_but_null(db):
    CaptureWriter([Capture(None, 1, f"http://a.test/{n}", Kind.PAGE, 0) for n in range(2)]).record(db)
    rows = db.stream("SELECT page, status, warc, title, outer_links FROM capture")
    assert [set(row) <= {None, b""} for row in rows] == [True, True]


def test_an_upsert_meets_a_key_as_often_as_it_comes_and_in_order(db):
    rows = [(f"k{n % 7}", n % 10) for n in range(70)]
    sql = "INSERT INTO tally SELECT * FROM batch WHERE true ON CONFLICT (name) DO UPDATE"
    db.run(f"{sql} SET n = tally.n * ? + excluded.n", 10, batch=Rows("name, n", rows))
    digits = {key: int("".join(str(n) for name, n in rows if name == key)) for key, _ in rows}
    assert dict(db.all("SELECT name, n FROM tally")) == digits


def test_a_transaction_is_all_or_nothing_and_a_snapshot_stands_still(connect):
    writer, reader = connect(), connect(writable=False)
    with pytest.raises(StorageError), writer.transaction():
        meta.add(writer, {"pages": 1})
        writer.run("INSERT INTO tally VALUES ('pages', 1)")
    with reader.snapshot():
        assert meta.tally(reader, "pages") == 0
        with writer.transaction():
            meta.add(writer, {"pages": 2})
        assert meta.tally(reader, "pages") == 0
    assert meta.tally(reader, "pages") == 2


def test_a_stream_outlasts_the_transactions_of_its_reader(connect):
    db, seen = connect(), []
    db.run("INSERT INTO shallower SELECT * FROM batch", batch=batch_of("url", range(5000)))
    for (number,) in db.stream("SELECT url FROM shallower ORDER BY url"):
        seen.append(number)
        if number % 1000 == 0:
            with db.transaction():
                meta.add(db, {"steps": 1})
    assert (seen, meta.tally(db, "steps")) == (list(range(5000)), 5)
