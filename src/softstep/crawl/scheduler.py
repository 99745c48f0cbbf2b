"""The life of a request: gate, fetch, parse, settle.

This is the only caller of the fetcher, and it calls it only with a ticket from the gate.
"""

import asyncio
import math
import time
from collections.abc import Callable
from functools import partial

from softstep.crawl.batch import Batch
from softstep.crawl.context import Run
from softstep.crawl.deadline import Deadline
from softstep.crawl.hosts.cookies import Cookies
from softstep.crawl.hosts.dns import Addresses
from softstep.crawl.hosts.host import LeasedHost
from softstep.crawl.pipeline import Pipeline
from softstep.crawl.steps.aliases import AliasDetector
from softstep.crawl.steps.capture import bare_capture
from softstep.crawl.steps.extract import Extractor
from softstep.crawl.steps.links import LinkFilter
from softstep.crawl.steps.outcome import Exchange, OutcomeRecorder
from softstep.crawl.steps.request import RequestBuilder
from softstep.crawl.steps.select import Selection, Selector
from softstep.crawl.steps.traps import TrapDetector
from softstep.model.commit import Grant
from softstep.model.domains import registered_domain
from softstep.model.http import Fault, Reply
from softstep.model.lease import HostLease, Release, SlotChooser
from softstep.model.states import Kind, Wait, explain_wait
from softstep.net.fetch import Fetcher, fit_concurrency
from softstep.net.proxy import Proxies
from softstep.parse import headers
from softstep.policy import pace, slots
from softstep.policy.gate import Gate, Ticket
from softstep.policy.pace import Blame, Gap, Signs


class Scheduler:
    def __init__(
        self, run: Run, batch: Batch, *, hungry: Callable[[], None], failed: Callable[[BaseException], None]
    ) -> None:
        self._settings = settings = run.settings
        self._spool = str(run.folder.path)
        self._batch, self._hungry, self._failed = batch, hungry, failed
        self._loop = asyncio.get_running_loop()
        self.link_filter = link_filter = LinkFilter(settings, run.scope)
        self.trap_detector = trap_detector = TrapDetector(settings, batch)
        alias_detector = AliasDetector(settings, batch, link_filter, trap_detector)
        proxies = Proxies(settings.proxy)
        self._requests = RequestBuilder(settings, run.identity, proxies)
        extractor = Extractor(settings, link_filter, trap_detector, recrawling=run.recrawl is not None)
        self._outcomes = OutcomeRecorder(settings, batch, extractor, alias_detector, self._spool, run.hooks)
        hooks = None
        if run.hooks.page or run.hooks.link:
            from softstep.crawl.steps.run_hooks import HookRunner

            hooks = HookRunner(run.hooks, link_filter)
        self._pipeline = Pipeline(
            self._outcomes, batch, hooks, self._spool, landed=self._take, freed=self.pump, failed=failed
        )
        self._cookies = Cookies()
        self.selector = Selector(settings, batch, link_filter, proxies, trap_detector, alias_detector)
        self.hosts: dict[int, LeasedHost] = {}
        self.send_until = Deadline()
        """The end of our leases, less a margin."""
        concurrency, connections = fit_concurrency(settings.concurrency)
        self.gate = Gate(
            ip_gap_s=settings.ip_gap_s,
            per_host=settings.per_host,
            concurrency=concurrency,
            rate=settings.rate,
            now=time.monotonic(),
            max_pages=settings.max_pages,
            delay_s=settings.delay,
            shares_rate=run.membership.shared,
        )
        self._fetcher = Fetcher(
            timeout_s=settings.timeout,
            ca_file=settings.ca_file,
            connections=connections,
            spool=self._spool,
            freed=self.pump,
            failed=failed,
        )
        self.addresses = Addresses(
            settings,
            proxies,
            resolved=self._resolved,
            trust=lambda found: batch.commit.trusted.extend(found),
            failed=failed,
        )
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = math.inf

    def hold(self, grant: Grant, now: float) -> list[LeasedHost]:
        restored = self._cookies.restore(grant.cookies)
        hosts = [self._hold(lease, now) for lease in grant.hosts]
        restored.clear()  # from here on, the hosts keep their jars alive
        for alias in grant.aliases:
            self.hosts[alias.host].aliases[alias.origin] = alias
        return hosts

    def _hold(self, lease: HostLease, now: float) -> LeasedHost:
        record = lease.record
        self.hosts[record.id] = host = LeasedHost(
            lease, self._settings.token, now, by_priority=self._settings.order == "priority"
        )
        if record.server:
            host.jars = self._cookies.jars_of(host.name)
            gap = Gap(self._settings.delay, Wait.DELAY)
            if record.waiting != Wait.DELAY and record.gap_s > gap.seconds:
                gap = Gap(record.gap_s, Wait(record.waiting))
            host.lane = self.gate.join(
                host.id,
                record.server,
                gap,
                ready_at=now + record.wait_s,
                server_ready_at=now + lease.server_wait_s,
                domain=registered_domain(host.name, platforms=False),
            )
        return host

    def let_go(self, host: LeasedHost, now: float) -> Release:
        del self.hosts[host.id]
        self.trap_detector.let_go(host.id)
        return Release(host.id, self.gate.leave(host.lane) - now if host.lane else 0.0)

    def review(self, host: LeasedHost, now: float) -> None:
        """The host has new URLs, new rules or a new address."""
        self.addresses.keep_fresh(host, now)
        if not (host.awaits_address or host.leaving):
            self.selector.screen(host, now)
            if host.lane and host.robots.crawl_delay_s > host.lane.gap.seconds:
                self._keep_crawl_delay(host, now)
        self.line_up(host)

    def line_up(self, host: LeasedHost) -> None:
        if host.queue and host.lane:
            self.gate.line_up(host.lane, host.turn_cost)
        if host.is_starving or (host.leaving and not host.looking_up and not (host.lane and host.lane.in_flight)):
            self._hungry()

    def pump(self) -> None:
        """Send whatever the gate lets through."""
        gate, now = self.gate, time.monotonic()
        if self.send_until.passed:
            return
        if self._batch.is_full(now):
            self._hungry()
            return
        while lane := gate.next_lane(now):
            host = self.hosts[lane.host]
            self.addresses.keep_fresh(host, now)
            if host.leaving or host.awaits_address or host.robots_in_flight or not self._is_open(host, now):
                continue
            awaited = host.awaits_robots
            if selection := self.selector.select(host, now):
                self._send(host, selection, gate.admit(lane, now, page=selection.charged))
                self.line_up(host)
            elif not host.queue or host.awaits_robots != awaited or (host.poison_check.careful and host.changed):
                self._hungry()
        self._wake_at(gate.next_at(), now)

    def slot_chooser(self, now: float) -> SlotChooser:
        demands = [
            self.gate.demand(host.lane, requests, now)
            for host in self.hosts.values()
            if host.lane and not host.leaving and (requests := len(host.queue) + bool(host.busy))
        ]
        return partial(slots.usable, demands, self.gate.server_period_s)

    def break_off(self) -> None:
        """Our leases are ending, and a host's next owner must not find a request of ours still under way."""
        try:
            self._fetcher.withdraw()
        except Exception as error:
            self._failed(error)

    def _wake_at(self, at: float, now: float) -> None:
        if at < self._timer_at:
            if self._timer:
                self._timer.cancel()
            self._timer_at, self._timer = at, self._loop.call_later(max(at - now, 0.001), self._time_up)

    def _is_open(self, host: LeasedHost, now: float) -> bool:
        return not host.dns_error and host.rest_until <= now and bool(self.selector.may_connect(host))

    def _time_up(self) -> None:
        self._timer, self._timer_at = None, math.inf
        try:
            self.pump()
        except Exception as error:
            self._failed(error)

    def _resolved(self, host: LeasedHost) -> None:
        self.review(host, time.monotonic())
        self.pump()

    def _send(self, host: LeasedHost, selection: Selection, ticket: Ticket) -> None:
        host.robots_in_flight = selection.kind is Kind.ROBOTS
        if selection.task:
            host.busy.add(selection.task.id)
        self._batch.charge(selection.charged)
        host.pages_in_flight += selection.charged
        request = self._requests.request_for(host, selection)
        self._fetcher.start(request, partial(self._may_send, ticket), partial(self._replied, host, selection, ticket))

    def _may_send(self, ticket: Ticket) -> bool:
        now = time.monotonic()
        self.gate.sent(ticket, now)
        self._wake_at(self.gate.next_at(), now)
        return not self.send_until.passed

    def _replied(self, host: LeasedHost, selection: Selection, ticket: Ticket, reply: Reply) -> None:
        if reply.fault is Fault.WITHDRAWN:
            self._landed(host, selection)
            self._batch.charge(-selection.charged)
            if selection.task:
                host.busy.remove(selection.task.id)
                host.queue.appendleft(selection.task)
            self.gate.ended(ticket, ticket.lane.gap, time.monotonic())
            return
        reply.at += self._batch.clock_offset_s
        capture = bare_capture(reply, None, selection.kind)
        self._pipeline.land(Exchange(host, selection, ticket, reply, pace.blame(reply), capture))

    def _landed(self, host: LeasedHost, selection: Selection) -> None:
        host.pages_in_flight -= selection.charged
        host.changed = True
        if selection.kind is Kind.ROBOTS:
            host.robots_in_flight = False

    def _take(self, exchange: Exchange) -> None:
        host, selection, reply = exchange.host, exchange.selection, exchange.reply
        now = time.monotonic()
        self._landed(host, selection)
        if reply.fault is Fault.CONNECT:
            self.addresses.try_next(host)
        self._outcomes.take(exchange, now)
        if selection.task and host.poison_check.careful:
            host.poison_check.passed(selection.task.id)

        pause_s = 0.0
        if reply.head and "retry-after" in reply.head.headers and reply.head.status >= 300:
            pause_s = headers.retry_after_s(reply.head, now=self._batch.wall_time())
        # An address that is passed over for another has not shown the host to be unwell.
        failures = 0 if reply.fault is Fault.CONNECT and host.failures < len(host.addresses) else host.failures
        elapsed_s = reply.elapsed_s if reply.sent else 0.0
        signs = Signs(host.robots.crawl_delay_s, pause_s, failures, exchange.blamed is Blame.PAGE, elapsed_s)
        gap = pace.host_gap(self._settings.delay, signs)
        self.gate.ended(exchange.ticket, gap, now)
        self._rest_if_long(host, gap, now)
        if pause_s:
            self._hungry()  # a kill must not make us forget it
        if selection.kind is Kind.ROBOTS or host.rest_until > now:
            self.review(host, now)
        else:
            self.line_up(host)

    def _keep_crawl_delay(self, host: LeasedHost, now: float) -> None:
        assert host.lane is not None
        gap = Gap(host.robots.crawl_delay_s, Wait.CRAWL_DELAY)
        self.gate.lengthen(host.lane, gap)
        host.changed = True
        self._batch.touch(now)
        self._rest_if_long(host, gap, now)
        self.selector.screen(host, now)

    def _rest_if_long(self, host: LeasedHost, gap: Gap, now: float) -> None:
        assert host.lane is not None
        if gap.reason in (Wait.RETRY_AFTER, Wait.CRAWL_DELAY) and (left_s := host.lane.ready_at - now) > pace.REST_S:
            host.rest(left_s, explain_wait(gap.reason, host.name, gap.seconds), now)

    async def close(self) -> None:
        self.send_until.expire()
        if self._timer:
            self._timer.cancel()
        self._pipeline.close()
        self._fetcher.close()
        await self.addresses.close()
