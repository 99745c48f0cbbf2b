"""The life of a request: gate, fetch, parse, settle.

This is the only caller of the fetcher, and it calls it only with a ticket from the gate.
"""

import asyncio
import math
import sys
import time
from collections.abc import Callable
from functools import partial

from softstep.crawl import capturing
from softstep.crawl.addresses import Addresses
from softstep.crawl.held import HeldHost
from softstep.crawl.ledger import Ledger
from softstep.crawl.links import Linker
from softstep.crawl.opening import Run
from softstep.crawl.robots import FRESH_S
from softstep.crawl.turns import Turn, Turns
from softstep.crawl.visit import Visitor
from softstep.model.errors import storage_failure
from softstep.model.reasons import Flag, Kind, State, Wait, explain_wait
from softstep.model.reply import Cut, Fault, Reply, Request
from softstep.model.url import parse_url
from softstep.model.work import Capture, HostLease, Release, RobotsFile
from softstep.net.fetch import Fetcher, fit_concurrency
from softstep.parse import headers, robots
from softstep.policy import pace
from softstep.policy.gate import Gate, Ticket
from softstep.policy.pace import Blame, Gap, Signs


class Dispatcher:
    def __init__(
        self, run: Run, ledger: Ledger, *, hungry: Callable[[], None], failed: Callable[[BaseException], None]
    ) -> None:
        self._settings = settings = run.settings
        self._identity, self._spool = run.identity, str(run.folder.path)
        self._ledger, self._hungry, self._failed = ledger, hungry, failed
        self._loop = asyncio.get_running_loop()
        linker = Linker(run.scope)
        self._visitor = Visitor(settings, linker)
        self.turns = Turns(settings, ledger, linker)
        self.hosts: dict[int, HeldHost] = {}
        self.send_until = -math.inf
        """The end of our leases by this process's own clock, less a margin."""
        concurrency, connections = fit_concurrency(settings.concurrency)
        self.gate = Gate(
            ip_gap_s=settings.ip_gap_s,
            per_host=settings.per_host,
            concurrency=concurrency,
            rate=settings.rate,
            now=time.monotonic(),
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
            settings, resolved=self._resolved, trust=lambda found: ledger.commit.trusted.extend(found), failed=failed
        )
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = math.inf

    def hold(self, lease: HostLease, now: float) -> HeldHost:
        record = lease.record
        self.hosts[record.id] = host = HeldHost(lease, self._settings.token, now)
        if record.server:
            gap = Gap(self._settings.delay, Wait.DELAY)
            if record.waiting != Wait.DELAY and record.gap_s > gap.seconds:
                gap = Gap(record.gap_s, Wait(record.waiting))
            host.lane = self.gate.join(
                host.id, record.server, gap, ready_at=now + record.wait_s, server_ready_at=now + lease.server_wait_s
            )
        return host

    def let_go(self, host: HeldHost, now: float) -> Release:
        del self.hosts[host.id]
        return Release(host.id, self.gate.leave(host.lane) - now if host.lane else 0.0)

    def review(self, host: HeldHost, now: float) -> None:
        """The host has new URLs, new rules or a new address."""
        self.addresses.keep_fresh(host, now)
        if not (host.awaits_address or host.leaving):
            self.turns.screen(host, now)
            if host.lane and host.robots.crawl_delay_s > host.lane.gap.seconds:
                self._keep_crawl_delay(host, now)
        self.line_up(host)

    def line_up(self, host: HeldHost) -> None:
        if host.queue and host.lane:
            self.gate.line_up(host.lane)
        if host.is_starving or (host.leaving and not host.looking_up and not (host.lane and host.lane.in_flight)):
            self._hungry()

    def pump(self) -> None:
        """Send whatever the gate lets through."""
        gate, now = self.gate, time.monotonic()
        if now >= self.send_until:
            return
        if self._ledger.is_full(now):
            self._hungry()
            return
        while lane := gate.next_lane(now):
            host = self.hosts[lane.host]
            self.addresses.keep_fresh(host, now)
            if host.leaving or host.awaits_address or host.robots_in_flight or not self._is_open(host, now):
                continue
            awaited = host.awaits_robots
            if turn := self.turns.next_turn(host, now):
                self._send(host, turn, gate.admit(lane, now))
                self.line_up(host)
            elif not host.queue or host.awaits_robots != awaited:
                self._hungry()
        self._wake_at(gate.next_at(), now)

    def _wake_at(self, at: float, now: float) -> None:
        if at < self._timer_at:
            if self._timer:
                self._timer.cancel()
            self._timer_at, self._timer = at, self._loop.call_later(max(at - now, 0.001), self._time_up)

    def _is_open(self, host: HeldHost, now: float) -> bool:
        return not host.dns_error and host.rest_until <= now and bool(self.turns.may_connect(host))

    def _time_up(self) -> None:
        self._timer, self._timer_at = None, math.inf
        try:
            self.pump()
        except Exception as error:
            self._failed(error)

    def _resolved(self, host: HeldHost) -> None:
        self.review(host, time.monotonic())
        self.pump()

    def _send(self, host: HeldHost, turn: Turn, ticket: Ticket) -> None:
        url, kind, task, charged = turn
        shown, secret = self._identity.headers(url, kind, task.found_on if task else None, host.seed_scheme)
        request = Request(url, host.address, shown, self._settings.max_size or sys.maxsize, secret)
        if kind is Kind.ROBOTS:
            request.max_bytes, host.robots_in_flight = robots.MAX_BYTES, True
        else:
            request.wanted = self._visitor.wanted
        if task:
            host.busy.add(task.id)
        self._ledger.charge(charged)
        host.pages_in_flight += charged
        self._fetcher.start(request, partial(self._may_send, ticket), partial(self._replied, host, turn, ticket))

    def _may_send(self, ticket: Ticket) -> bool:
        now = time.monotonic()
        self.gate.sent(ticket, now)
        self._wake_at(self.gate.next_at(), now)
        return now < self.send_until

    def _replied(self, host: HeldHost, turn: Turn, ticket: Ticket, reply: Reply) -> None:
        now = time.monotonic()
        host.pages_in_flight -= turn.charged
        host.changed = True
        if turn.kind is Kind.ROBOTS:
            host.robots_in_flight = False
        if reply.fault is Fault.WITHDRAWN:
            self._ledger.charge(-turn.charged)
            if turn.task:
                host.busy.remove(turn.task.id)
                host.queue.appendleft(turn.task)
            self.gate.ended(ticket, ticket.lane.gap, now)
        else:
            try:
                self._take(host, turn, ticket, reply, now)
                reply.payload.close()
            except OSError as error:
                raise storage_failure(self._spool, error) from error

    def _take(self, host: HeldHost, turn: Turn, ticket: Ticket, reply: Reply, now: float) -> None:
        blamed = pace.blame(reply)
        if reply.fault is Fault.CONNECT:
            self.addresses.try_next(host)
        if turn.kind is Kind.ROBOTS:
            capture = self._take_robots(host, turn, reply, blamed, now)
        else:
            capture = self._take_page(host, turn, reply, blamed, now)
        self._ledger.add_capture(capture, now)

        pause_s = 0.0
        if reply.head and "retry-after" in reply.head.headers and reply.head.status >= 300:
            pause_s = headers.retry_after_s(reply.head, now=time.time())
        # An address that is passed over for another has not shown the host to be unwell.
        failures = 0 if reply.fault is Fault.CONNECT and host.failures < len(host.addresses) else host.failures
        elapsed_s = reply.elapsed_s if reply.sent else 0.0
        signs = Signs(host.robots.crawl_delay_s, pause_s, failures, blamed is Blame.PAGE, elapsed_s)
        gap = pace.host_gap(self._settings.delay, signs)
        self.gate.ended(ticket, gap, now)
        self._rest_if_long(host, gap, now)
        if pause_s:
            self._hungry()  # a kill must not make us forget it
        if turn.kind is Kind.ROBOTS or host.rest_until > now:
            self.review(host, now)
        else:
            self.line_up(host)

    def _take_page(self, host: HeldHost, turn: Turn, reply: Reply, blamed: Blame, now: float) -> Capture:
        task, ledger = turn.task, self._ledger
        assert task is not None
        capture = capturing.bare_capture(reply, task.id, turn.kind)
        if now - reply.elapsed_s >= host.failed_at:  # requests that were in flight together fail as one
            host.failures = pace.count_failures(host.failures, blamed, task.tries)
            if host.failures:
                host.failed_at = now
        host.answered += blamed is Blame.NOTHING
        host.pages += turn.charged
        ledger.commit.pages += turn.charged
        if blamed is Blame.NOTHING or (blamed is not Blame.HOST and task.tries >= self._settings.retries):
            if reply.head:
                body = capturing.read_body(reply, capture, self._spool)
                self._visitor.visit(task, turn.url, reply.head, body, capture, ledger.commit)
            ledger.settle(host, task, State.FETCHED if reply.head else State.FAILED, now, flags=Flag.COUNTED)
        else:
            capture.retried = True
            ledger.settle(host, task, State.QUEUED, now, _problem(capture), flags=Flag.COUNTED, tries=task.tries + 1)
        if pace.is_hopeless(host.failures, host.answered):
            host.rest(pace.REST_S, f"gave up after {host.failures} failures in a row: {_problem(capture)}", now)
        return capture

    def _take_robots(self, host: HeldHost, turn: Turn, reply: Reply, blamed: Blame, now: float) -> Capture:
        href, head = turn.url.href, reply.head
        capture = capturing.bare_capture(reply, None, Kind.ROBOTS)
        file = RobotsFile(href, host.id, "", None, None, 0, FRESH_S)
        if head and blamed is Blame.NOTHING and reply.cut is not Cut.TIME:
            body = capturing.read_body(reply, capture, self._spool, keep=True)
            if (location := headers.location(head)) and (target := parse_url(location, href)):
                capture.redirect_to = target.href
                file = file._replace(redirect_to=target.href)
            elif head.status < 300:
                text = robots.robots_text(body.data, cut=bool(capture.truncated))
                file = file._replace(text=text, error=capture.error)
        else:
            file = file._replace(error="timed out" if reply.cut is Cut.TIME else _problem(capture))
        host.failures = 0
        if file.error:
            tries = host.robots.tries(href) + 1
            capture.retried = tries <= self._robots_retries(host, reply)
            if capture.retried:
                host.failures = tries
            file = file._replace(tries=host.failures, fresh_s=0 if capture.retried else pace.REST_S)
        host.robots.add(file, now)
        self._ledger.commit.robots.append(file)
        if turn.task:
            self._ledger.settle(host, turn.task, State.QUEUED if capture.retried else State.FETCHED, now)
        return capture

    def _robots_retries(self, host: HeldHost, reply: Reply) -> int:
        other_addresses = len(host.addresses) - 1 if reply.fault is Fault.CONNECT else 0
        guessing = bool(host.queue and host.queue[0].flags & Flag.GUESSED_SCHEME)
        if reply.fault is Fault.CERTIFICATE or (guessing and not reply.head):
            return other_addresses
        return self._settings.retries + other_addresses

    def _keep_crawl_delay(self, host: HeldHost, now: float) -> None:
        assert host.lane is not None
        gap = Gap(host.robots.crawl_delay_s, Wait.CRAWL_DELAY)
        self.gate.lengthen(host.lane, gap)
        host.changed = True
        self._ledger.touch(now)
        self._rest_if_long(host, gap, now)
        self.turns.screen(host, now)

    def _rest_if_long(self, host: HeldHost, gap: Gap, now: float) -> None:
        assert host.lane is not None
        if gap.reason in (Wait.RETRY_AFTER, Wait.CRAWL_DELAY) and (left_s := host.lane.ready_at - now) > pace.REST_S:
            host.rest(left_s, explain_wait(gap.reason, host.name, gap.seconds), now)

    async def close(self) -> None:
        self.send_until = -math.inf
        if self._timer:
            self._timer.cancel()
        self._fetcher.close()
        await self.addresses.close()


def _problem(capture: Capture) -> str:
    return capture.error or f"answered {capture.status}"
