"""When is the link graph ranked, and what comes of it?

The work runs on a thread and a connection of its own, and only reads. A stop does not wait for it. Its result goes
into the worker's next commit.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import closing
from importlib import import_module

from softstep.model.errors import OutageError
from softstep.model.frontier import USUAL_BAND, Raise, Ranking
from softstep.model.states import State
from softstep.policy import priority
from softstep.settings.table import Settings
from softstep.store.db.protocol import Database
from softstep.store.frontier.priority import gaining, large_hosts
from softstep.store.queries import link_graph

MAX_PAGE_EDGES = 1_000_000
MAX_HOST_EDGES = 300_000
_CANDIDATES = 30_000
_MAX_MOVES = 5000
_CPU_SHARE = 0.03


class Ranker:
    def __init__(self, settings: Settings, connect: Callable[[], Database]) -> None:
        self._settings, self._connect = settings, connect
        self._job: Future[Ranking] | None = None
        self._stopped = threading.Event()
        self._began, self._done_at_start = time.monotonic(), -1
        self._ranked_at = 0
        self._cpu_ready_at = 0.0
        self._by_host = False

    def consider(self, totals: Mapping[int, int], now: float) -> None:
        settings, done = self._settings, totals.get(State.FETCHED, 0) + totals.get(State.FAILED, 0)
        if self._done_at_start < 0:
            self._done_at_start = done
        if self._job or settings.order != "priority" or time.process_time() < self._cpu_ready_at:
            return
        pace = priority.Pace(done, totals.get(State.QUEUED, 0), done - self._done_at_start, now - self._began)
        if priority.ranking_is_due(pace, self._ranked_at, settings.max_pages):
            self._ranked_at, self._job = done, Future()
            threading.Thread(target=self._work, args=[self._job], name="softstep-rank", daemon=True).start()

    def collect(self) -> Ranking | None:
        if not (self._job and self._job.done()):
            return None
        job, self._job = self._job, None
        return job.result()

    def close(self) -> None:
        self._stopped.set()

    def _work(self, job: Future[Ranking]) -> None:
        try:
            import_module("softstep.model.pagerank")  # paid once, so it does not space the rankings
            began = time.thread_time()
            with closing(self._connect()) as db:
                ranking = self._rank(db)
            self._cpu_ready_at = time.process_time() + (time.thread_time() - began) / _CPU_SHARE
            job.set_result(ranking)
        except OutageError:  # the next ranking makes up for it
            job.set_result(Ranking([], {}, {}))
        except Exception as error:
            job.set_exception(error)

    def _rank(self, db: Database) -> Ranking:
        from softstep.model.pagerank import leaders, pagerank

        ranking, stopped = Ranking([], {}, {}), self._stopped.is_set
        if not self._by_host:
            if pages := link_graph.page_edges(db, MAX_PAGE_EDGES, stopped):
                best = leaders(pagerank(pages.sources, pages.targets), _CANDIDATES, unvisited=True)
                lifts = {fp: lift for fp, ratio in best if (lift := priority.rank_lift(ratio))}
                host_of = {fp: host for fp, host in zip(pages.targets, pages.target_hosts, strict=True) if fp in lifts}
                raises = [Raise(host_of[fp], fp, USUAL_BAND - lift) for fp, lift in lifts.items()]
                moving = gaining(db, raises, demoted_from=USUAL_BAND + priority.FROM_NOISE)
                ranking.raises.extend(sorted(moving, key=lambda each: each.band)[:_MAX_MOVES])
            self._by_host = pages is None
        large = large_hosts(db, priority.URLS_PER_LINKING_HOST) if self._settings.traps != "off" else {}
        if self._by_host or large:
            hosts = link_graph.host_edges(db, MAX_HOST_EDGES, stopped, large)
            linking = Counter(host for host in hosts.targets if host in large)
            ranking.overgrown.update((host, priority.overgrowth(urls, linking[host])) for host, urls in large.items())
            if self._by_host:
                best = leaders(pagerank(hosts.sources, hosts.targets), _MAX_MOVES, unvisited=False)
                ranking.lifts.update((host, priority.rank_lift(ratio) // 2) for host, ratio in best)
        return ranking
