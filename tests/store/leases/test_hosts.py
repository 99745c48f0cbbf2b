"""Two workers, each with its own connection to one database, on a clock that the test moves."""

import pytest

from softstep.model.commit import Ask, Commit
from softstep.model.errors import LeaseLostError
from softstep.model.frontier import Found, Outcome
from softstep.model.lease import Release
from softstep.model.states import Kind, State
from softstep.model.url import parse_url
from softstep.settings.table import Settings
from softstep.store.db import meta
from softstep.store.leases.hosts import LEASE_S
from softstep.store.session import Session

SERVERS = {"a.test": "127.0.0.1", "b.test": "127.0.0.1", "c.test": "127.0.0.2"}


def ask(hosts=0, *, unresolved=0, pages=0):
    return Ask({}, hosts, 16, unresolved, 16, [], pages)


def names(grant):
    return sorted(lease.record.name for lease in grant.hosts)


class World:
    def __init__(self, folder, connect):
        self.folder, self.now, self._connect = folder, 1000.0, connect

    def connect(self):
        db = self._connect()
        db.now = lambda: self.now
        return db

    def workers(self, **settings):
        return [Session(self.connect(), self.folder, Settings(**settings)) for _ in range(2)]


@pytest.fixture
def world(tmp_path, connect):
    """Three resolved hosts with one URL each. They come due in the order of their names."""
    world = World(tmp_path, connect)
    first, second = world.workers()
    for name, server in SERVERS.items():
        url = parse_url(f"http://{name}/")
        found = Found(url.host_id, url.fp, url.href, +Kind.PAGE, 0, 0, 0, 0, 0, None, None, name)
        (lease,) = first.sync(Commit(found=[found]), ask(unresolved=9)).hosts
        record = lease.record._replace(addresses=server, server=server)
        first.sync(Commit(hosts=[record], releases=[Release(record.id, 0)]), ask())
        world.now += 1
    first.close()
    second.close()
    return world


def test_a_server_has_one_owner_whatever_the_host_name(world):
    one, other = world.workers()
    assert names(one.sync(Commit(), ask(1))) == ["a.test"]
    assert names(other.sync(Commit(), ask(9))) == ["c.test"]
    assert names(one.sync(Commit(), ask(9))) == ["b.test"]


def test_a_server_changes_hands_after_its_last_host_and_keeps_its_gaps(world):
    one, other = world.workers()
    a, b = sorted((lease.record for lease in one.sync(Commit(), ask(2)).hosts), key=lambda record: record.name)
    one.sync(Commit(hosts=[a._replace(wait_s=1)], releases=[Release(a.id, 0.25)]), ask())
    assert names(other.sync(Commit(), ask(9))) == ["c.test"]
    one.sync(Commit(hosts=[b._replace(wait_s=20)], releases=[Release(b.id, 0)]), ask())
    (lease,) = other.sync(Commit(), ask(9)).hosts
    assert (lease.record.name, lease.record.wait_s, lease.server_wait_s) == ("a.test", 1, 0.25)
    world.now += 20
    assert names(other.sync(Commit(), ask(9))) == ["b.test"]


def test_each_sync_renews_the_lease(world):
    one, other = world.workers()
    one.sync(Commit(), ask(9))
    for _ in range(3):
        world.now += LEASE_S - 1
        assert names(other.sync(Commit(), ask(9))) == []
        one.sync(Commit(), ask())


def test_a_silent_worker_loses_its_hosts_and_cannot_commit(world):
    one, other = world.workers()
    tasks = one.sync(Commit(), ask(9)).tasks
    world.now += LEASE_S + 0.125
    grant = other.sync(Commit(), ask(9))
    assert len(tasks) == 3 and sorted(grant.tasks) == sorted(tasks)
    assert {(lease.record.wait_s, lease.server_wait_s) for lease in grant.hosts} == {(0.875, 0.125)}
    with pytest.raises(LeaseLostError):
        one.sync(Commit(outcomes=[Outcome(tasks[0], State.FETCHED, 0, 0)], pages=1), ask(9))
    one.close()
    assert meta.totals(world.connect()) == {State.QUEUED: 3}
    assert names(world.workers()[0].sync(Commit(), ask(9))) == []


def test_workers_share_the_page_limit_exactly(world):
    one, other = world.workers(max_pages=10)
    assert one.sync(Commit(), ask(pages=7)).pages == 7
    assert other.sync(Commit(), ask(pages=7)).pages == 3
    assert one.sync(Commit(pages=5), ask(pages=7)).pages == 2
    grant = other.sync(Commit(pages=3), ask(pages=7))
    assert (grant.pages, grant.limit_reached) == (0, False)
    world.now += LEASE_S + 1
    assert other.sync(Commit(), ask(pages=7)).pages == 2
    assert other.sync(Commit(pages=2), ask(pages=7)).limit_reached
