import random
from collections import Counter

import pytest

from softstep.model.capture import Capture, pack
from softstep.model.frontier import Found, Outcome, Task
from softstep.model.states import Flag, Kind, State
from softstep.model.url import parse_url
from softstep.settings.table import Settings
from softstep.store.captures.write import CaptureWriter
from softstep.store.db import meta
from softstep.store.db.schema import ERRAND
from softstep.store.frontier import urls
from softstep.store.inbox.delivery import Delivery


def link(path, depth=1, state=State.QUEUED, kind=Kind.PAGE, flags=0):
    url, detail = parse_url(path, "http://a.test/"), "image/png" if state is State.TYPE else None
    return Found(url.host_id, url.fp, url.href, +kind, flags, +state, 4, depth, 0, None, detail, url.host)


def tasks(db, where="state = 0", *values):
    columns = "id, host, url, kind, flags, band, depth, hops, tries, NULL"
    return [Task(*row) for row in db.stream(f"SELECT {columns} FROM url WHERE {where}", *values)]


def fetch(db, task, *links):
    capture = Capture(task.id, task.host, task.url, Kind.PAGE, 0, inner_links=pack([each.fp for each in links]))
    urls.settle(db, [Outcome(task, State.FETCHED, 0, 0)])
    urls.point_to(db, CaptureWriter([capture]).record(db))
    urls.offer(db, links)


def standings(db):
    rows = db.stream("SELECT url, state, depth FROM url")
    return {url.removeprefix("http://a.test"): (state, depth) for url, state, depth in rows}


@pytest.mark.parametrize("state", [State.FETCHED, State.FAILED, State.ROBOTS])
def test_another_sighting_never_queues_a_url_that_had_its_turn(db, state):
    urls.offer(db, [link("/a", 3), link("/%61", 3)])
    urls.settle(db, [Outcome(task, state, 0, 0) for task in tasks(db)])
    urls.offer(db, [link("/a", 1), link("/a", 5)])
    assert standings(db) == {"/a": (state, 1)}


@pytest.mark.parametrize("in_flight", [False, True])
def test_a_shorter_path_is_passed_down_and_undoes_a_depth_skip(db, in_flight):
    urls.offer(db, [link("/a", 2)])
    (task,) = tasks(db)
    if in_flight:
        urls.offer(db, [link("/a", 1)])
    fetch(db, task, link("/b", 3))
    fetch(db, *tasks(db), link("/c", 4, State.DEPTH), link("/a", 4, State.DEPTH))
    urls.offer(db, [link("/a", 1)])
    while Delivery(db, Settings(max_depth=3)).pass_on_shorter_paths():
        pass
    assert standings(db) == {"/a": (State.FETCHED, 1), "/b": (State.FETCHED, 2), "/c": (State.QUEUED, 3)}


def test_the_cap_is_for_each_host_and_spares_seeds_and_known_urls(db):
    urls.offer(db, [link(path, 2) for path in ("/1", "/1", "/2", "/3", "//b.test/1")], 2)
    urls.offer(db, [link("/2", 1), link("/seed", 0, flags=Flag.SEED)], 2)
    assert {(task.url, task.depth) for task in tasks(db)} == {
        ("http://a.test/1", 2),
        ("http://a.test/2", 1),
        ("http://a.test/seed", 0),
        ("http://b.test/1", 2),
    }
    assert standings(db)["/3"] == (State.QUEUE_FULL, 2)


def test_skipped_urls_beyond_their_cap_are_only_counted(db, monkeypatch):
    monkeypatch.setattr(urls, "MAX_SKIPPED_PER_HOST", 2)
    urls.offer(db, [link(f"/{n}", 1) for n in range(6)], 1)
    assert meta.totals(db) == {State.QUEUED: 1, State.QUEUE_FULL: 2}
    assert meta.tally(db, "over_cap") == 3


def test_skipped_urls_have_a_cap_of_their_own(db, monkeypatch):
    monkeypatch.setattr(urls, "MAX_SKIPPED_PER_HOST", 3)
    urls.offer(db, [*(link(f"/{n}", state=State.SCOPE) for n in range(9)), link("/a")], 1)
    assert meta.totals(db) == {State.SCOPE: 3, State.QUEUED: 1}


@pytest.mark.parametrize("seed", range(3))
def test_the_kept_counts_equal_the_true_counts(db, seed):
    chance = random.Random(seed)
    offered = [State.QUEUED, State.SCOPE, State.TYPE, State.DEPTH]
    settled = [State.QUEUED, State.FETCHED, State.FAILED, State.DEFERRED, State.ROBOTS]
    for _ in range(30):
        paths = [f"//h{chance.randrange(4)}.test/{chance.randrange(200)}" for _ in range(chance.choice([1, 9, 300]))]
        links = [link(path, chance.randrange(5), chance.choice(offered), chance.choice(list(Kind))) for path in paths]
        urls.offer(db, links, 100)
        urls.settle(db, [Outcome(task, chance.choice(settled), 0, 0) for task in tasks(db)[::5]])
        urls.requeue(db, [links[0].host], chance.choice([State.DEFERRED, State.ROBOTS]))
        rows = list(db.stream("SELECT host, state, kind FROM url"))
        places = [(host, state + ERRAND * (not Kind(kind).is_page)) for host, state, kind in rows]
        census = {(host, state): n for host, state, n in db.stream("SELECT * FROM census WHERE n <> 0")}
        assert census == Counter(places)
        assert meta.totals(db) == Counter(state for _, state in places)
        assert db.one("SELECT coalesce(sum(n), 0) FROM skipped_type")[0] == sum(row[1] == State.TYPE for row in rows)
