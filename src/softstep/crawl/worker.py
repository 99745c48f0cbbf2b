"""When does a worker talk to the store, and when is it done?

It keeps no state that matters: every few tenths of a second it commits what it did, gives back the hosts that it is
done with, and takes more. The store's calls run on a thread of their own, so that a slow disk delays no answer.
"""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from softstep.crawl.batch import COMMIT_EVERY_S, Batch
from softstep.crawl.context import Run
from softstep.crawl.deadline import steady_time
from softstep.crawl.hosts.host import LeasedHost
from softstep.crawl.progress import Meter
from softstep.crawl.ranker import Ranker
from softstep.crawl.recrawl import planner, read_gist
from softstep.crawl.scheduler import Scheduler
from softstep.model.commit import Ask, Commit, Grant
from softstep.model.errors import SoftstepError
from softstep.model.frontier import Task
from softstep.model.progress import Ending, Watcher
from softstep.model.states import Kind, State
from softstep.model.traps import OVERGROWN, Ruling
from softstep.model.url import stored_url
from softstep.store.db.meta import MAX_NOTICES
from softstep.store.grant import Revisiting
from softstep.store.leases.hosts import HORIZON_S
from softstep.store.session import Session

MAX_HOSTS = 4096
MAX_TASKS = 32_768
"""About as many queued URLs are in memory at most, whatever the frontier holds."""
TURN_S = 60.0
"""How long a host is held before others get their chance."""
LONG_WAIT_S = 5.0
SENDING_SHARE, AWAITING_SHARE = 2 / 3, 0.9
"""Of a lease: how long requests may start, and how long they may last where another worker could take over."""
IDLE_SYNC_S, SHARED_IDLE_SYNC_S = 2.0, 0.3
LINGER_S = 1.5 * COMMIT_EVERY_S
"""How long a worker waits before it leaves others, whose next commit may queue parked URLs again."""
GRACE_S = 0.6
"""How long a stop waits for the answers that are on their way."""

_Result = TypeVar("_Result")
_NOTHING = Ask({}, 0, 0, 0, 0, [], 0)


class Worker:
    def __init__(self, run: Run, watcher: Watcher) -> None:
        self._run, self._settings, self._watcher = run, run.settings, watcher
        self._loop = asyncio.get_running_loop()
        self._due = asyncio.Event()
        self._due_at = math.inf
        self._due_timer: asyncio.TimerHandle | None = None
        self._synced_at = self._counted_at = time.monotonic()
        self._idle = False
        self._done_since = math.inf
        self._ending: Ending | None = None
        self._failure: BaseException | None = None
        self._limit_reached = False
        self._owed: set[int] = set()
        self._labelled = False
        self._notices = 0
        self._company = 1
        self._lapse_timer: asyncio.TimerHandle | None = None
        self._winding_down = False
        self._session: Session | None = None
        self.batch = Batch(run.log, self._sync_by)
        self._scheduler = Scheduler(run, self.batch, hungry=self._sync_soon, failed=self._fail)
        self._ranker = Ranker(run.settings, run.folder.open_to_read)
        self._meter = Meter(self._settings, self._scheduler, self.batch, watcher, self._fail)

    def stop(self, ending: Ending = Ending.STOPPED) -> None:
        self._ending = self._ending or ending
        self._scheduler.send_until.expire()
        self._due.set()

    @property
    def stuck_s(self) -> float:
        """How long it has been since its last commit, while it ought to make them."""
        return 0.0 if self._winding_down else time.monotonic() - self._synced_at

    async def work(self, enlisted: Callable[[int], None]) -> Ending:
        run = self._run
        self._thread = ThreadPoolExecutor(1, "softstep-store")
        revisiting = Revisiting(read_gist, planner(self._settings), run.recrawl)
        try:
            self._session = await self._aside(
                Session, run.db, run.folder.storage, self._settings, revisiting, run.membership
            )
            enlisted(self._session.worker)
            while not self._ending:
                await self._sync()
                await self._due.wait()
        except SoftstepError as error:
            self._failure = error
        finally:
            await self._wind_down()
        if self._failure:
            raise self._failure
        assert self._ending is not None
        return self._ending

    async def _wind_down(self) -> None:
        self.stop()
        self._ranker.close()
        try:
            give_up_at = time.monotonic() + GRACE_S
            while self._scheduler.gate.in_flight and not self._failure and time.monotonic() < give_up_at:
                await asyncio.sleep(0.01)
            await self._scheduler.close()
            if self._session and not self._failure:
                await self._sync(last=True)
        finally:
            self._winding_down = True
            self._meter.close()
            if self._lapse_timer:
                self._lapse_timer.cancel()
            try:
                if self._session:
                    await self._aside(self._session.close)
            finally:
                self._thread.shutdown()

    async def _aside(self, call: Callable[..., _Result], *arguments: object) -> _Result:
        return await asyncio.shield(self._loop.run_in_executor(self._thread, call, *arguments))

    def _fail(self, error: BaseException) -> None:
        self._failure = self._failure or error
        self.stop()

    def _sync_by(self, at: float) -> None:
        if at >= self._due_at:
            return
        if self._due_timer:
            self._due_timer.cancel()
        self._due_at = at
        self._due_timer = self._loop.call_later(max(at - time.monotonic(), 0), self._due.set)

    def _sync_soon(self) -> None:
        """Some host is out of work. The more there are that are not, the less it is worth a transaction."""
        scheduler = self._scheduler
        spacing_s = min(0.002 * (len(scheduler.hosts) - 1), 0.25) + (0.02 if scheduler.gate.in_flight else 0)
        self._sync_by(self._synced_at + spacing_s)

    async def _sync(self, *, last: bool = False) -> None:
        assert self._session is not None
        began, renewed_at = time.monotonic(), steady_time()
        commit = self.batch.hand_over()
        commit.elapsed_s, self._counted_at = 0.0 if self._idle else began - self._counted_at, began
        commit.raises = self._scheduler.link_filter.take_raises()
        if not last and (ranking := self._ranker.collect()):
            commit.ranking = ranking
            commit.raises += ranking.raises
        ask = self._plan(commit, began, last)
        self._due_at = -math.inf  # what is due is worked out afresh from the answer
        if self._due_timer:
            self._due_timer.cancel()
        grant = await self._aside(self._session.sync, commit, ask)
        self._synced_at = now = time.monotonic()
        self.batch.committed(commit, grant.pages)
        self.batch.clock_offset_s, self._company = grant.clock_offset_s, grant.workers
        self._labelled |= bool(commit.labels)
        self._meter.note(grant, now)
        if self._run.hooks.event:
            from softstep.crawl.steps.run_hooks import tell

            await tell(self._run.hooks, commit, commit.notices, self.batch.wall_time())
        for message in commit.notices[: max(MAX_NOTICES - self._notices, 0)]:
            self._watcher.noticed(message)
        self._notices += len(commit.notices)
        if self._ending:
            return
        self._due.clear()
        self._due_at = math.inf
        self._renew(renewed_at)
        self._take(grant, commit, ask, now)
        self._scheduler.pump()
        self._decide(grant, began, now)
        if grant.leads and not self._ending:
            self._ranker.consider(grant.totals, now)

    def _renew(self, since: float) -> None:
        lease_s = self._settings.lease
        self._scheduler.send_until.move_to(since + SENDING_SHARE * lease_s)
        if self._lapse_timer:
            self._lapse_timer.cancel()
        if self._run.membership.shared:
            left_s = since + AWAITING_SHARE * lease_s - steady_time()
            self._lapse_timer = self._loop.call_later(max(left_s, 0), self._scheduler.break_off)

    def _plan(self, commit: Commit, now: float, last: bool) -> Ask:
        """Finish the commit with the hosts' records, and say what we want next."""
        scheduler, settings = self._scheduler, self._settings
        most = 256 if settings.delay < 0.05 else 16
        slice_size = min(most, 1 << (MAX_TASKS // (len(scheduler.hosts) + 64)).bit_length() - 1)
        refills, robots = {}, []
        # A retry, or a redirect that leads back, is queued again by this commit.
        retried = {outcome.task.host for outcome in commit.outcomes if outcome.state is State.QUEUED}
        requeued = retried | {capture.host for capture in commit.captures if capture.redirect_to}
        requeued.update(host for host, *_ in (*commit.judgements.probes, *commit.judgements.releases))
        for host in list(scheduler.hosts.values()):
            closed = not host.awaits_address and scheduler.selector.closure(host, now) is not None
            leaves = self._should_leave(host, closed, now)
            if (leaves or last) and host.poison_check.withdraw():
                host.changed = True
            if host.changed or leaves:
                commit.hosts.append(host.record(now))
                host.changed = False
            if leaves:
                commit.releases.append(scheduler.let_go(host, now))
                continue
            if host.awaits_robots:
                robots.append(host.awaits_robots)
            wants_more = host.more_queued and len(host.queue) <= max(host.low_water, slice_size // 4)
            wants_more |= self._limit_reached and host.id in self._owed
            if (wants_more or host.awaits_robots or host.id in requeued) and (host.lane or closed):
                in_flight = host.lane.in_flight if host.lane else 0
                refills[host.id] = (16 * slice_size if closed else slice_size) + (in_flight and settings.per_host)
        commit.judgements.families = scheduler.trap_detector.changes(everything=last)
        if last:
            return _NOTHING
        room = 0 if self._limit_reached else MAX_HOSTS - len(scheduler.hosts)
        # Enough of a server's hosts to keep it busy, and few enough to leave room for other servers.
        per_server = max(16, int(2 * settings.delay / settings.ip_gap_s)) if settings.ip_gap_s else MAX_HOSTS
        newcomers = min(room, MAX_TASKS // slice_size // 2)
        unresolved = min(room, scheduler.addresses.room)
        needed = tuple(stored_url(href).host_id for href in robots)
        ask = Ask(refills, newcomers, per_server, unresolved, slice_size, robots, MAX_TASKS, needed)
        if self._run.membership.shared and settings.max_pages is not None:
            queued = sum(len(host.queue) for host in scheduler.hosts.values())
            ask = ask._replace(pages_kept=self.batch.keep_allowance(queued, commit))
        if self._run.membership.shared and settings.rate:
            ask = ask._replace(slots=scheduler.slot_chooser(now))
        return ask

    def _should_leave(self, host: LeasedHost, closed: bool, now: float) -> bool:
        lane = host.lane
        spent = self._limit_reached and host.id not in self._owed and not host.busy and not self._serves_robots(host)
        if spent or (now - host.leased_at > TURN_S and not self._limit_reached):
            host.leaving = True
        if host.looking_up or (lane and lane.in_flight):
            return False
        if host.leaving or not (host.queue or host.more_queued):
            return True
        if closed or not lane:
            return False
        undecided = self._scheduler.selector.may_connect(host) is None
        return undecided or (lane.ready_at - now > LONG_WAIT_S and not self._limit_reached)

    def _serves_robots(self, host: LeasedHost) -> bool:
        return any(task.kind == Kind.ROBOTS for task in host.queue) or not host.lane

    def _take(self, grant: Grant, commit: Commit, ask: Ask, now: float) -> None:
        scheduler = self._scheduler
        hosts, asked = scheduler.hosts, dict(ask.refills)
        for outcome in commit.outcomes:
            if host := hosts.get(outcome.task.host):
                host.busy.discard(outcome.task.id)
        new = {host.id: host for host in scheduler.hold(grant, now)}
        rejudged = scheduler.trap_detector.take(grant)
        if grant.slots:
            scheduler.gate.add_slots(grant.slots)
        for move in grant.moved_roots if self._settings.scope == "prefix" else ():
            scheduler.link_filter.move_root(*move)
        if grant.surplus:
            self._shed(grant.surplus)
        asked.update((host.id, ask.tasks_per_host) for host in new.values() if host.lane)
        for file in grant.robots:
            if file.host in new:
                new[file.host].robots.add(file, now)
        for host in new.values():
            host.robots.recall_own(now)
        moved = {file.url: file for file in grant.robots if file.fresh_s > 0} if ask.robots else {}
        tasks = defaultdict[int, list[Task]](list)
        for family in (*grant.families, *grant.family_news):
            if family.number == OVERGROWN and family.host in hosts:
                hosts[family.host].overgrown = bool(family.reason) and family.ruling != Ruling.ALLOW
        for task in (*grant.tasks, *grant.raised):
            tasks[task.host].append(task)
        for host in hosts.values():
            if host.awaits_robots in moved:
                host.robots.add(moved[host.awaits_robots], now)
                host.awaits_robots = None
            if host.id in asked:
                host.refill(tasks[host.id], asked[host.id])
            elif host.lane and host.id in tasks:
                host.move_up(tasks[host.id])
            if host.id in asked or host.id in new or host.id in rejudged:
                scheduler.review(host, now)
            elif host.id in tasks or host.leaving or host.is_starving or not (host.lane and host.lane.in_line):
                scheduler.line_up(host)

    def _shed(self, surplus: int) -> None:
        """Give servers back for other workers to take, starting with those that are on their way already."""
        servers = defaultdict[str, list[LeasedHost]](list)
        for host in self._scheduler.hosts.values():
            if host.lane:
                servers[host.lane.server.name].append(host)
        for hosts in sorted(servers.values(), key=lambda hosts: not all(host.leaving for host in hosts))[:surplus]:
            for host in hosts:
                host.leaving = True

    def _decide(self, grant: Grant, began: float, now: float) -> None:
        """End the run, or set the time of the next commit."""
        scheduler, hosts = self._scheduler, self._scheduler.hosts.values()
        self._limit_reached, self._owed = grant.limit_reached, set(grant.owed)
        quiet = self.batch.clean and not scheduler.gate.in_flight
        self._idle = quiet and not grant.pending  # a watch's wait for the next visit is no time spent crawling
        # A watch goes on for ever, but for a pause in which hooks see the labels that came late.
        quiet &= self._labelled or not (self._run.recrawl and self._run.recrawl.watch)
        self._done_since = min(self._done_since, now) if quiet and not grant.pending else math.inf
        if quiet and not grant.pending and self._company > 1 and now < self._done_since + LINGER_S:
            self._sync_by(now + LINGER_S / 3)
        elif quiet and not grant.pending:
            self.stop(Ending.DEFERRED if State.DEFERRED in grant.totals else Ending.FINISHED)
        elif quiet and grant.limit_reached and not (grant.owed or grant.more_to_do):
            self.stop(Ending.MAX_PAGES)
        elif grant.more_to_do:
            self._sync_soon()
        elif hosts or not self.batch.clean:
            self._sync_by(began + COMMIT_EVERY_S)
        else:
            wait_s = grant.next_due.wait_s - HORIZON_S if grant.next_due and not grant.limit_reached else math.inf
            if grant.next_visit_s is not None:
                wait_s = min(wait_s, grant.next_visit_s)
            elif wait_s == math.inf and not self._run.recrawl:
                wait_s = 0.0
            if self._company > 1:  # hosts that others hold are due too, and may be given back
                wait_s = SHARED_IDLE_SYNC_S if grant.pending else max(wait_s, SHARED_IDLE_SYNC_S)
            self._sync_by(now + min(max(wait_s, 0.05), IDLE_SYNC_S, self._settings.lease / 6))
