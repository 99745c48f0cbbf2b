"""Workers with a connection each, whose links cross to each other's hosts or wait for a sweep."""

import random
import threading

import pytest
from store.frontier.test_urls import link

from softstep.model.commit import Ask, Commit
from softstep.model.frontier import Label, Outcome, Raise
from softstep.model.lease import Release, RobotsFile
from softstep.model.states import Kind, State
from softstep.model.url import parse_url
from softstep.results.why import why
from softstep.settings.table import Settings
from softstep.store.db import meta
from softstep.store.db.protocol import value
from softstep.store.frontier import urls
from softstep.store.inbox import merging
from softstep.store.inbox import table as inbox
from softstep.store.session import Session

A, B = link("/").host, link("//b.test/").host
NOTHING = Ask({}, 0, 16, 0, 4, [], 0)
ON_POSTGRESQL = pytest.mark.parametrize("connect", ["postgresql"], indirect=True)


def worker_of(connect, folder, name, **settings):
    """One that holds this host, whose home page is queued."""
    worker, home = Session(connect(), folder, Settings(**settings)), link(f"//{name}/", 0)
    (lease,) = worker.sync(Commit(found=[home]), NOTHING._replace(unresolved=1)).hosts
    resolved = Commit(hosts=[lease.record._replace(addresses=name, server=name)], releases=[Release(home.host, 0)])
    assert [lease.record.name for lease in worker.sync(resolved, NOTHING._replace(hosts=1)).hosts] == [name]
    return worker


def rows(db):
    return sorted(map(tuple, db.all("SELECT url, state, band, depth, label FROM url")))


def assert_counted(db):
    assert meta.totals(db) == dict(db.all("SELECT state, count(*) FROM url GROUP BY state"))
    census = db.all("SELECT host, state, n FROM census WHERE n > 0")
    assert sorted(census) == sorted(db.all("SELECT host, state, count(*) FROM url GROUP BY host, state"))
    assert inbox.count(db) == value(db, "SELECT coalesce(sum(n), 0) FROM inbox")


@pytest.fixture
def large(monkeypatch):
    """Any frontier counts as large and any worker as busy, and the inbox may be as large as the frontier."""
    monkeypatch.setattr(merging, "SMALL_FRONTIER", 0)
    monkeypatch.setattr(merging, "BUSY_LINKS_PER_S", 0)
    monkeypatch.setattr(merging, "INBOX_SHARE", 1)


@ON_POSTGRESQL
def test_only_a_hosts_owner_writes_its_urls_and_the_crawl_waits_for_it(connect, tmp_path):
    one, other, db = worker_of(connect, tmp_path, "a.test"), worker_of(connect, tmp_path, "b.test"), connect()
    for worker, host in ((one, A), (other, B)):
        (task,) = worker.sync(Commit(), NOTHING._replace(refills={host: 4})).tasks
        grant = worker.sync(Commit(outcomes=[Outcome(task, State.FETCHED, 0, 0)]), NOTHING)
    assert not grant.pending
    new = link("//b.test/new")
    deep = link("//b.test/deep", state=State.DEPTH)
    commit = Commit(found=[new, deep], labels=[Label(B, new.fp, '"x"')], raises=[Raise(B, new.fp, 2)])
    assert one.sync(commit, NOTHING).pending
    assert meta.totals(db) == {State.FETCHED: 2}
    assert "waits in the inbox" in why(db, parse_url(new.url)).detail
    assert why(db, parse_url(deep.url)).detail == "deeper than --max-depth"
    (task,) = other.sync(Commit(), NOTHING._replace(refills={B: 4})).tasks
    assert (task.url, task.band, task.label) == (new.url, 2, '"x"')
    assert inbox.count(db) == 0


@ON_POSTGRESQL
def test_a_commit_goes_through_while_another_is_in_the_middle_of_its_own(connect, tmp_path, monkeypatch):
    one, other, db = worker_of(connect, tmp_path, "a.test"), worker_of(connect, tmp_path, "b.test"), connect()
    insert, inside, go_on, were_woken = urls.insert, threading.Event(), threading.Event(), []

    def insert_and_wait(*arguments):
        insert(*arguments)
        if not inside.is_set():
            inside.set()
            were_woken.append(go_on.wait(5))

    monkeypatch.setattr(urls, "insert", insert_and_wait)
    links = [link(f"//{name}.test/{n}", state=state) for name in "abc" for n, state in enumerate((0, State.TYPE))]
    (slow := threading.Thread(target=one.sync, args=(Commit(found=links, pages=1), NOTHING))).start()
    inside.wait(30)
    other.sync(Commit(found=links, pages=1), NOTHING._replace(unresolved=9))
    go_on.set()
    slow.join()
    assert were_woken == [True]
    for worker in (one, other):
        worker.sync(Commit(), NOTHING)
    assert (meta.totals(db), meta.tally(db, "pages"), inbox.count(db)) == ({State.QUEUED: 5, State.TYPE: 3}, 2, 0)
    assert db.all("SELECT type, n FROM skipped_type") == [("image/png", 3)]
    assert_counted(db)


@ON_POSTGRESQL
def test_a_hosts_cap_is_exact_whoever_finds_its_links(connect, tmp_path):
    workers = [worker_of(connect, tmp_path, f"{name}.test", max_queue_per_host=25) for name in "abc"]

    def find(number):
        for turn in range(8):
            found = [link(f"//{name}.test/{number}-{turn}-{n}") for name in "abcde" for n in range(3)]
            workers[number].sync(Commit(found=found), NOTHING)

    threads = [threading.Thread(target=find, args=[number]) for number in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for worker in workers:
        worker.sync(Commit(), NOTHING)
    db = connect()
    assert db.all("SELECT count(*) FROM url WHERE state = 0 GROUP BY host") == [(25,)] * 5
    assert value(db, "SELECT count(*) FROM url") == 3 + 5 * 3 * 8 * 3
    assert_counted(db)


@ON_POSTGRESQL
def test_a_late_request_for_a_robots_file_does_not_fetch_it_again(connect, tmp_path):
    one, other = worker_of(connect, tmp_path, "a.test"), worker_of(connect, tmp_path, "b.test")
    waiting, refill = NOTHING._replace(robots=[href := "http://b.test/robots.txt"]), NOTHING._replace(refills={B: 4})
    one.sync(Commit(), waiting)
    (hop,) = [task for task in other.sync(Commit(), refill).tasks if task.kind == Kind.ROBOTS]
    one.sync(Commit(), waiting)
    done = Commit(outcomes=[Outcome(hop, State.FETCHED, 0, 0)], robots=[RobotsFile(href, B, "", None, None, 0, 60)])
    assert [task.url for task in other.sync(done, refill).tasks] == ["http://b.test/"]
    assert [file.url for file in one.sync(Commit(), waiting).robots] == [href]


@pytest.mark.usefixtures("large")
def test_links_wait_in_a_large_frontier_unless_they_would_be_fetched_next(connect, tmp_path):
    worker, db, refill = worker_of(connect, tmp_path, "a.test"), connect(), NOTHING._replace(refills={A: 4})
    first = worker.sync(Commit(found=[link(f"/{n}", 2) for n in range(20)]), refill).tasks
    worker.sync(Commit(found=[link("/deep", 3), link("/near", 1), link("//new.test/", 3)]), NOTHING)
    assert (inbox.count(db), meta.totals(db)) == (2, {State.QUEUED: 22})  # a host without work gets it at once
    tasks = worker.sync(Commit(outcomes=[Outcome(first[0], State.FETCHED, 0, 0)]), refill).tasks
    assert min(tasks, key=lambda task: task.depth).url == "http://a.test/near"
    assert inbox.count(db) == 1
    depths = []
    while tasks:
        depths += sorted(task.depth for task in tasks)
        tasks = worker.sync(Commit(outcomes=[Outcome(task, State.FETCHED, 0, 0) for task in tasks]), refill).tasks
    assert depths == [1, *[2] * 20, 3]


@pytest.mark.usefixtures("large")
def test_the_inbox_stays_within_its_share_and_ends_in_the_frontier_that_merging_at_once_gives(connect, tmp_path):
    worker, db, chance = worker_of(connect, tmp_path, "a.test"), connect(), random.Random(0)
    expected, largest = {"http://a.test/": (0, 4, 0)}, 0
    for _ in range(30):
        found = [
            link(f"//{chance.choice('abcd')}.test/{chance.randrange(60)}", chance.randrange(1, 6)) for _ in range(40)
        ]
        raised = chance.choice(found)
        worker.sync(Commit(found=found, raises=[Raise(raised.host, raised.fp, 1)]), NOTHING)
        for each in found:
            _, band, depth = expected.get(each.url, (0, 4, 9))
            expected[each.url] = (0, 1 if each is raised else band, min(depth, each.depth))
        largest = max(largest, inbox.count(db))
        assert inbox.count(db) <= sum(meta.totals(db).values()) + len(found) + 1
    assert largest > 100
    worker.close()
    merging.merge_all(db, Settings())
    assert rows(db) == sorted((url, *fields, None) for url, fields in expected.items())
    assert_counted(db)
