"""What only PostgreSQL does."""

from contextlib import closing

import pytest
from store.frontier.test_urls import link

from softstep.model.commit import Ask
from softstep.model.errors import OutageError, StorageError
from softstep.model.frontier import Raise
from softstep.model.lease import RobotsFile
from softstep.store import folder
from softstep.store.db import meta
from softstep.store.db.protocol import value
from softstep.store.db.sqlite import Sqlite
from softstep.store.frontier import depths, priority, urls
from softstep.store.frontier.holding import Holding
from softstep.store.frontier.robots import save_robots
from softstep.store.inbox import table as inbox
from softstep.store.inbox.messages import Kind
from softstep.store.leases.hosts import Leases, schedule
from softstep.store.retention import expiry


@pytest.fixture
def pair(postgres):
    url = postgres.new_database()
    with closing(folder.connect(url, writable=True)) as one, closing(folder.connect(url, writable=True)) as other:
        yield one, other


def test_a_writer_that_freezes_is_cut_off_by_one_that_waits(pair):
    frozen, waiting = pair
    frozen.stall_s, waiting.stall_s = 600, 0.2
    with pytest.raises(OutageError), frozen.transaction():
        meta.add(frozen, {"pages": 1})
        with waiting.transaction():
            meta.add(waiting, {"pages": 2})
    assert meta.tally(frozen, "pages") == 2


def test_a_commit_goes_to_its_rows_by_their_keys_whatever_the_statistics_say(pair):
    db, host = pair[0], link("/").host
    urls.offer(db, [link("/0")])
    db.run("ANALYZE")
    urls.offer(db, [link(f"/{n}") for n in range(3000)] + [link(f"//h{n}.test/") for n in range(1000)])
    robots = [RobotsFile(f"http://h{n}.test/robots.txt", n, "", None, None, 0, 60) for n in range(1000)]
    save_robots(db, robots, 0)
    db.run("INSERT INTO content SELECT n, n FROM generate_series(1, 1000) AS n")
    db.run("INSERT INTO fate (capture, body_key) VALUES (1, 1)")
    read = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
        WHERE relnamespace = 'softstep'::regnamespace"""
    with db.transaction():
        before = value(db, read)
        priority.move_up(db, [Raise(host, link("/7").fp, 1)])
        save_robots(db, robots[:1], 0)
        schedule(db, [host], 0)
        expiry.settle(db, expiry.Cutoff(0))
        assert 0 < value(db, read) - before < 200


def test_a_workers_look_at_the_inbox_and_at_the_hosts_reads_only_what_it_takes(pair):
    db, links = pair[0], [link(f"//h{n % 3000}.test/{n}") for n in range(9000)]
    urls.add_hosts(db, {each.host: each.host_name for each in links})
    with db.transaction():
        inbox.add(db, Kind.LINK, enumerate(links))
        leases = Leases(db)
    read = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
        WHERE relnamespace = 'softstep'::regnamespace"""
    with db.concurrent_transaction():
        holding, before = Holding(db, leases.worker), value(db, read)
        assert not leases.survey(Ask({}, 9, 9, 9, 9, [], 0), holding, 0, []).any_host
        assert inbox.pressed_hosts(db, holding) == depths.take_pages(db, holding) == []
        assert len(inbox.below(db, inbox.fronts(db, {links[0].host: 4}))) == 3
        assert value(db, read) - before < 50
        next(inbox.round_from(db, 0, holding))
        assert value(db, read) - before < 2100  # a step of 1,000 rows, and each one's host


def test_a_long_batch_leads_its_join_in_a_table_without_statistics(pair):
    db, links = pair[0], [link(f"/{n}") for n in range(2000)]
    urls.offer(db, links)
    scans = "SELECT pg_stat_get_xact_numscans('url_host_fp_key'::regclass)"
    with db.transaction():
        before = value(db, scans)
        priority.move_up(db, [Raise(each.host, each.fp, 1) for each in links])
        assert value(db, scans) - before >= len(links)  # one probe for each, not one pass against the whole batch


def test_it_has_the_columns_indexes_and_triggers_that_sqlite_has(pair, tmp_path):
    postgres = pair[0]
    types = {"INTEGER": "bigint", "BIGINT": "bigint", "REAL": "double precision", "BLOB": "bytea", "TEXT": "text C"}
    with closing(Sqlite(tmp_path / "crawl.db", writable=True)) as sqlite:
        columns = sqlite.stream(
            """SELECT m.name, c.name, c.type FROM sqlite_master AS m, pragma_table_info(m.name) AS c
            WHERE m.type = 'table' ORDER BY m.name, c.cid"""
        )
        columns = [(table, column, types[kind]) for table, column, kind in columns]
        named = dict(sqlite.stream("SELECT name, type FROM sqlite_master WHERE sql IS NOT NULL AND type <> 'table'"))
    assert columns == postgres.all(
        """SELECT table_name, column_name, concat_ws(' ', data_type, collation_name) FROM information_schema.columns
        WHERE table_schema = 'softstep' AND table_name <> 'uncounted' ORDER BY table_name, ordinal_position"""
    )
    # Three triggers do the counting that six do in SQLite.
    counting = {"url_added", "url_removed", "url_moved", "type_skipped", "type_judged", "stored_moved"}
    there = postgres.all("SELECT indexname FROM pg_indexes UNION SELECT tgname FROM pg_trigger")
    assert named.keys() - counting <= {name for (name,) in there}


def test_a_server_that_is_too_old_is_told_the_least_version(postgres, monkeypatch):
    monkeypatch.setattr("softstep.store.db.postgres.connection.LEAST_VERSION", 99)
    with pytest.raises(StorageError, match=r"runs PostgreSQL \d\d; softstep needs 99 or later"):
        folder.connect(postgres.new_database(), writable=True)
