"""The hosts that a worker holds: which it gives back with a commit, what it asks for, and what it is granted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from softstep.crawl.hosts.cookies import Cookies
from softstep.crawl.hosts.host import HostState, LeasedHost
from softstep.model.commit import Ask, Commit, Grant
from softstep.model.domains import registered_domain
from softstep.model.frontier import Task
from softstep.model.lease import HostLease, Release
from softstep.model.states import Kind, State, Wait
from softstep.model.traps import OVERGROWN, Ruling
from softstep.model.url import stored_url
from softstep.policy.gate import Gate
from softstep.policy.pace import Gap
from softstep.policy.scope import Scope
from softstep.settings.table import Settings

if TYPE_CHECKING:
    from softstep.crawl.steps.session.keeper import SessionKeeper
MAX_HOSTS = 4096
MAX_TASKS = 32_768
"""About as many queued URLs are in memory at most, whatever the frontier holds."""
HOLD_S = 60.0
"""How long a host is held before others get their chance."""
LONG_WAIT_S = 5.0
"""A host that may not be asked for longer than this waits in the store."""


class HostTable:
    def __init__(self, settings: Settings, scope: Scope, gate: Gate, session: "SessionKeeper | None" = None) -> None:
        self._settings, self._scope, self._gate, self._session = settings, scope, gate, session
        self._hosts: dict[int, LeasedHost] = {}
        self._cookies = Cookies()
        self._limit_reached = False
        self._owed: set[int] = set()

    def __len__(self) -> int:
        return len(self._hosts)

    def __iter__(self) -> Iterator[LeasedHost]:
        return iter(self._hosts.values())

    def __getitem__(self, host: int) -> LeasedHost:
        return self._hosts[host]

    @property
    def login_host(self) -> LeasedHost | None:
        """The one that a login must ask next, if we hold it."""
        step = self._session and self._session.step
        return self._hosts.get(step.url.host_id) if step else None

    def report(self, commit: Commit, now: float, *, last: bool) -> None:
        """Add the hosts' records to the commit, and give back those that we are done with."""
        for host in list(self):
            leaves = self._should_leave(host, now)
            if leaves or last:
                host.withdraw_careful_try()
            if host.has_changed(now) or leaves:
                commit.hosts.append(host.take_record(now))
            if leaves:
                del self._hosts[host.id]
                commit.releases.append(Release(host.id, self._gate.leave(host.lane) - now if host.lane else 0.0))

    def _should_leave(self, host: LeasedHost, now: float) -> bool:
        if self._is_spent(host) if self._limit_reached else now - host.leased_at > HOLD_S:
            host.leave()
        if not host.is_idle:
            return False
        if host.leaving or (host.queue.is_exhausted and host is not self.login_host):
            return True
        if not host.lane or (state := host.state(now)).is_closed:
            return False
        return state is HostState.UNVETTED or (host.lane.ready_at - now > LONG_WAIT_S and not self._limit_reached)

    def _is_spent(self, host: LeasedHost) -> bool:
        """Once the page limit is reached: it has no retry to make, and no robots.txt to fetch for another host."""
        if host.id in self._owed or host.queue.uncommitted or not host.lane:
            return False
        return not any(task.kind == Kind.ROBOTS for task in host.queue)

    def ask(self, commit: Commit, now: float, *, slice_size: int, lookups: int, awaited: Sequence[int]) -> Ask:
        """More URLs for the hosts that need them, and as many new hosts as there is room for.

        Renderings wait for the `awaited` hosts.
        """
        settings, refills = self._settings, {}
        # A retry, or a redirect that leads back, is queued again by this commit.
        requeued = {outcome.task.host for outcome in commit.outcomes if outcome.state is State.QUEUED}
        requeued.update(capture.host for capture in commit.captures if capture.redirect_to)
        requeued.update(awaited, (host.id for host in self if host.renderings))
        requeued.update(probe.host for probe in commit.judgements.probes)
        requeued.update(family.host for family in commit.judgements.releases)
        for host in self:
            is_owed = self._limit_reached and host.id in self._owed
            if host.queue.is_low(slice_size // 4) or is_owed or host.awaited_robots or host.id in requeued:
                closed = host.state(now).is_closed  # its URLs need no request, so it can take many
                if host.lane or closed:
                    # Those in flight are still queued in the store, and so take up room in the answer.
                    busy = (host.in_flight and settings.per_host) + host.renderings
                    refills[host.id] = slice_size * (16 if closed else 1) + busy
        room = 0 if self._limit_reached else MAX_HOSTS - len(self)
        # Enough of a server's hosts to keep it busy, and few enough to leave room for other servers.
        per_server = max(16, int(2 * settings.delay / settings.ip_gap_s)) if settings.ip_gap_s else MAX_HOSTS
        robots = [host.awaited_robots for host in self if host.awaited_robots]
        step = self._session and self._session.step
        return Ask(
            refills=refills,
            hosts=min(room, MAX_TASKS // slice_size // 2),
            hosts_per_server=per_server,
            unresolved=min(room, lookups),
            tasks_per_host=slice_size,
            robots=robots,
            pages=MAX_TASKS,
            needed=(
                *(stored_url(href).host_id for href in robots),
                *(each for each in awaited if each not in self._hosts),
            ),
            login_host=step.url.host if step and not self.login_host else None,
        )

    def slice_size(self) -> int:
        """How many of a host's URLs to copy from the store at a time: a power of two, smaller with more hosts."""
        most = 256 if min(self._settings.delays_s) < 0.05 else 16
        return min(most, 1 << (MAX_TASKS // (len(self) + 64)).bit_length() - 1)

    def accept(self, grant: Grant, commit: Commit, ask: Ask, now: float) -> set[int]:
        """Take in the store's answer to `commit` and `ask`. Gives the hosts that are new or have a fresh queue."""
        hosts, asked = self._hosts, dict(ask.refills)
        self._limit_reached, self._owed = grant.limit_reached, set(grant.owed)
        for outcome in commit.outcomes:
            if host := hosts.get(outcome.task.host):
                host.queue.committed(outcome.task)
        new = self._add_all(grant, now)
        asked.update((host.id, ask.tasks_per_host) for host in new if host.lane)
        if grant.surplus:
            self._shed(grant.surplus)
        for family in (*grant.families, *grant.family_news):
            if family.number == OVERGROWN and family.host in hosts:
                hosts[family.host].judge_size(overgrown=bool(family.reason) and family.ruling != Ruling.ALLOW)
        if ask.robots:
            fetched = {file.url: file for file in grant.robots if file.fresh_s > 0}
            for host in self:
                host.robots_fetched_elsewhere(fetched, now)
        tasks = defaultdict[int, list[Task]](list)
        for task in (*grant.tasks, *grant.raised):
            tasks[task.host].append(task)
        for host in self:
            if host.id in asked:
                host.queue.refill(tasks[host.id], asked[host.id], host.pages_begun)
            elif host.lane and host.id in tasks:
                host.queue.move_up(tasks[host.id], host.pages_begun)
        return {*asked, *(host.id for host in new)}

    def _add_all(self, grant: Grant, now: float) -> list[LeasedHost]:
        restored = self._cookies.restore(grant.cookies)
        new = {lease.record.id: self._leased(lease, now) for lease in grant.hosts}
        restored.clear()  # from here on, the hosts keep their jars alive
        self._hosts.update(new)
        for alias in grant.aliases:
            new[alias.host].learn_alias(alias)
        for file in grant.robots:
            if file.host in new:
                new[file.host].robots.add(file, now)
        for host in new.values():
            host.robots.recall_own(now)
        return list(new.values())

    def _leased(self, lease: HostLease, now: float) -> LeasedHost:
        record = lease.record
        if not record.server:
            return LeasedHost(lease, self._settings, None, {}, now)
        gap = Gap(delay_s := self._scope.delay_for(record.name), Wait.DELAY)
        if record.waiting != Wait.DELAY and record.gap_s > gap.seconds:
            gap = Gap(record.gap_s, Wait.SLOW if record.waiting == Wait.SILENCE else Wait(record.waiting))
        lane = self._gate.join(
            record.id,
            record.server,
            gap,
            ready_at=now + record.wait_s,
            server_ready_at=now + lease.server_wait_s,
            domain=registered_domain(record.name, platforms=False),
            ip_gap_s=self._settings.ip_gap_for(delay_s),
        )
        cookies = self._session if self._session and self._session.covers(record.name) else self._cookies
        return LeasedHost(lease, self._settings, lane, cookies.jars_of(record.name), now)

    def _shed(self, surplus: int) -> None:
        """Give servers back for other workers to take, starting with those that are on their way already."""
        servers = defaultdict[str, list[LeasedHost]](list)
        for host in self:
            if host.lane:
                servers[host.lane.server.name].append(host)
        for hosts in sorted(servers.values(), key=lambda hosts: not all(host.leaving for host in hosts))[:surplus]:
            for host in hosts:
                host.leave()
