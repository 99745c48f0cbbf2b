"""Crawls that meet a fault. Each must end by itself, with every page stored once and no gap broken.

The seed picks the web, the moment and the victim, and with an odd one links wait in the inbox.
`FAULT_SEEDS=1-50` runs each fault fifty times.
"""

import os
import random
import signal
import sqlite3
import threading
import time
from contextlib import ExitStack, closing, suppress
from datetime import datetime

import damage
import pytest
import servers
from crosslinked import LARGE_FRONTIER, Crosslinked, fault_seeds, workers_of
from evidence import wait_until, warc_files
from relay import Relay

LEASE_S = 3
STORES = pytest.mark.parametrize("store", ["sqlite", "postgresql"])
PLACES = pytest.mark.parametrize("where", ["anywhere", "in a transaction", "in its serial part"])

# No signal from outside can be aimed at a moment so short.
FREEZER = """
import os, signal
from softstep.store.grant import Granter
from softstep.store.leases.hosts import Leases

def freezing(method, where):
    def freeze_and_go_on(*arguments):
        if os.path.exists(order := f"freeze-{os.getpid()} {where}"):
            os.remove(order)
            os.kill(os.getpid(), signal.SIGSTOP)
        return method(*arguments)

    return freeze_and_go_on

Leases.release = freezing(Leases.release, "in a transaction")
Granter.claim = freezing(Granter.claim, "in its serial part")
"""


class Drill:
    def __init__(self, softstep, serve, seed, cleanup):
        self.softstep, self.chance, self._cleanup = softstep, random.Random(seed), cleanup
        self.web = web = Crosslinked(serve, pages=12, seed=seed)
        self.postgres = self.db = None
        self.machines = []
        (softstep.cwd / "freezer.py").write_text(FREEZER + (LARGE_FRONTIER if seed % 2 else "def setup(crawler): pass"))
        # The first page waits for the last worker, or a quick one could finish the crawl alone.
        self._all_there, home = threading.Event(), web.site.routes["h0.test/0"]
        web.site.routes["h0.test/0"] = lambda _: self._all_there.wait(60) and home

    def use(self, postgres):
        self.postgres, self.db = postgres, postgres.new_database()

    def relay(self, port):
        return self._cleanup.enter_context(closing(Relay(port)))

    def start(self, *words, **options):
        """The first machine."""
        words = [*self.web.flags(), *words, *(["--db", self.db] if self.db else []), "--lease", LEASE_S]
        self._run(self.softstep.folder, *words, "--plugin", "freezer.py", **options)
        wait_until(lambda: self.web.site.log, self.machines[0])
        return self.machines[0]

    def join(self, db=None, **options):
        return self._run("second.crawl", "--db", db or self.db, **options)

    def resume(self):
        return self._run(self.softstep.folder, "--workers", 3, "--plugin", "freezer.py")

    def _run(self, folder, *words, **options):
        self.machines.append(self.softstep.start("crawl", "-o", folder, *words, **options))
        return self.machines[-1]

    def ask(self, sql):
        if self.db:
            return {found for (found,) in self.postgres.sql(sql, self.db)}
        with closing(sqlite3.connect(self.softstep.folder / "crawl.db")) as db:
            return {found for (found,) in db.execute(sql)}

    def leases(self):
        return self.ask("SELECT id FROM worker WHERE id > 0")

    def await_moment(self, workers):
        """One at which all are at work, and most of the work is still to do."""
        wait_until(lambda: len(self.leases()) >= workers, self.machines[-1])
        self._all_there.set()
        requests = self.chance.randrange(20, 70)
        wait_until(lambda: len(self.web.site.log) >= requests, self.machines[-1])
        time.sleep(self.chance.uniform(0, 0.1))
        self._leases = self.leases()

    def await_eviction(self):
        """And a little longer, so that the next owner is busy with the same hosts."""
        wait_until(lambda: self._leases - self.leases())
        time.sleep(self.chance.uniform(0, 0.4))

    def freeze(self, pid, where):
        if where == "anywhere":
            os.kill(pid, signal.SIGSTOP)
        else:
            (order := self.softstep.cwd / f"freeze-{pid} {where}").touch()
            wait_until(lambda: not order.exists())

    def judge(self):
        """Gives what the machines said."""
        said = [machine.communicate(timeout=120)[1] for machine in self.machines]
        assert [machine.returncode for machine in self.machines] == [0] * len(said), said
        assert not any("Traceback" in each for each in said), said
        self.web.assert_polite()
        self.web.assert_whole(self.softstep)
        return " ".join(" ".join(said).split())


@pytest.fixture(params=fault_seeds(), ids="seed{}".format)
def drill(request, softstep, serve):
    with ExitStack() as cleanup:
        drill = Drill(softstep, serve, request.param, cleanup)
        if request.node.callspec.params.get("store") == "postgresql":
            drill.use(request.getfixturevalue("postgres"))
        yield drill


@STORES
def test_a_worker_is_killed(drill, store):
    machine = drill.start("--workers", 3)
    drill.await_moment(3)
    os.kill(drill.chance.choice(workers_of(machine)), signal.SIGKILL)
    assert "a worker was ended by signal 9, and is being replaced" in drill.judge()


@pytest.mark.parametrize("harm", damage.ALL, ids=lambda harm: harm.__name__)
@pytest.mark.slow
def test_a_machine_is_killed_and_its_disk_damaged(drill, harm):
    machine, folder = drill.start("--workers", 3, "--warc-size", "3kB"), drill.softstep.folder
    drill.await_moment(3)
    wait_until(lambda: len(warc_files(folder)) > 8, machine)
    for pid in [*workers_of(machine), machine.pid]:
        os.kill(pid, signal.SIGKILL)
    drill.machines.pop().communicate()
    harm(folder, drill.chance)
    drill.softstep("repair", folder)
    drill.resume()
    drill.judge()


@STORES
@PLACES
@pytest.mark.slow
def test_a_worker_is_frozen_and_woken(drill, store, where):
    machine = drill.start("--workers", 3)
    drill.await_moment(3)
    drill.freeze(victim := drill.chance.choice(workers_of(machine)), where)
    time.sleep(LEASE_S + drill.chance.uniform(0.3, 1.2))  # its parent would end it at five seconds
    with suppress(ProcessLookupError):
        os.kill(victim, signal.SIGCONT)
    drill.judge()


@pytest.mark.slow
def test_a_worker_that_stays_frozen_with_the_database_locked_is_ended(drill):
    machine = drill.start("--workers", 3)
    drill.await_moment(3)
    drill.freeze(drill.chance.choice(workers_of(machine)), "in a transaction")
    assert "a worker froze, and is being replaced" in drill.judge()


@PLACES
@pytest.mark.slow
def test_a_machine_is_frozen_and_woken(drill, postgres, tmp_path, where):
    drill.use(postgres)
    drill.start("--archive", tmp_path / "shared")
    drill.join()
    drill.await_moment(2)
    drill.freeze((victim := drill.chance.choice(drill.machines)).pid, where)
    drill.await_eviction()
    victim.send_signal(signal.SIGCONT)
    assert "away for longer than its lease" in drill.judge()


@pytest.mark.slow
def test_a_machine_is_killed_before_its_upload(drill, postgres, s3):
    drill.use(postgres)
    drill.start("--archive", place := s3.new_place())
    drill.join()
    drill.await_moment(2)
    # It had also taken on the files of a worker that died earlier.
    s3.store(place).put("parts/softstep-20200101000000-00999-00001.warc.gz/0000000000000", b"torn")
    postgres.sql(f"INSERT INTO gone VALUES (999, {time.time() + 600})", drill.db)
    drill.machines.pop(drill.chance.randrange(2)).kill()
    drill.judge()
    assert not [name for name in s3.names(place) if name.startswith("parts/")]


@pytest.mark.slow
def test_postgresql_is_restarted(drill, postgres):
    with closing(servers.Postgres()) as own:
        drill.use(own)
        drill.start("--workers", workers := drill.chance.choice([2, 1, 3]))
        drill.await_moment(workers)
        own.stop(crash=drill.chance.random() < 0.7)
        time.sleep(drill.chance.uniform(1, 1.5 * LEASE_S))
        own.start()
        assert "waiting for it" in drill.judge()


@pytest.mark.slow
def test_the_object_store_is_away_for_ten_seconds(drill, postgres, s3, monkeypatch):
    if drill.chance.random() < 0.9:
        drill.use(postgres)
    relay = drill.relay(s3.port)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{relay.port}")
    drill.start("--workers", 2, "--archive", place := s3.new_place())
    drill.await_moment(2)
    with drill.chance.choice([relay.refusing, relay.stalling])():
        time.sleep(10)
    drill.judge()
    assert not [name for name in s3.names(place) if name.startswith("parts/")]


def _join_through_a_relay(drill, postgres):
    drill.use(postgres)
    drill.start("--archive", drill.softstep.cwd / "shared")
    relay = drill.relay(postgres.port)
    drill.join(drill.db.replace(f":{postgres.port}/", f":{relay.port}/"))
    drill.await_moment(2)
    return relay


@pytest.mark.parametrize("how", ["refusing", "stalling"])
@pytest.mark.slow
def test_a_machine_is_cut_off_from_the_database(drill, postgres, how):
    with getattr(_join_through_a_relay(drill, postgres), how)():
        drill.await_eviction()
    assert "away for longer than its lease" in drill.judge()


@pytest.mark.slow
def test_the_answers_to_commits_are_lost(drill, postgres):
    relay, cut_off = _join_through_a_relay(drill, postgres), drill.machines[1]
    while cut_off.poll() is None and (lost := relay.lost_answers) < 30:  # to the end, with its last commits
        relay.lose_answer_to(b"COMMIT")
        wait_until(lambda: relay.lost_answers > lost or cut_off.poll() is not None)
        time.sleep(drill.chance.uniform(0, 0.3))
    drill.judge()
    assert relay.lost_answers


@pytest.mark.slow
def test_clocks_are_hours_ahead_and_behind(drill, postgres, tmp_path):
    def wrong_by(hours):
        (folder := tmp_path / f"clock{hours}").mkdir()
        shift = f"import time\ntime.time = lambda right=time.time: right() + {hours * 3600}\n"
        (folder / "sitecustomize.py").write_text(shift)
        return {**os.environ, "PYTHONPATH": str(folder)}

    hours = drill.chance.choice([-1, 1]) * drill.chance.randrange(2, 50)
    drill.use(postgres)
    drill.start("--archive", tmp_path / "shared", env=wrong_by(hours))
    drill.join(env=wrong_by(-hours))
    drill.await_moment(2)
    drill.judge()
    site = drill.web.site
    asked_at = {site.url(hit.target, hit.host): hit.began for hit in site.log}
    for row in drill.softstep.export("captures"):
        assert datetime.fromisoformat(row["fetched_at"]).timestamp() == pytest.approx(asked_at[row["url"]], abs=60)
    files = [path.name.split("-") for path in (tmp_path / "shared").glob("*.warc.gz")]
    assert len({worker for _, _, worker, _ in files}) > 1
    for _, stamp, _, _ in files:
        assert datetime.strptime(f"{stamp}Z", "%Y%m%d%H%M%S%z").timestamp() == pytest.approx(time.time(), abs=600)
