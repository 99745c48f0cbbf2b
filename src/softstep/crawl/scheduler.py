"""Decides which request goes next, sends it, and takes its reply through the pipeline.

This is the only caller of the fetcher, and it calls it only with a ticket from the gate. A host keeps its ticket until
its reply has been through the pipeline, so slow hooks slow the crawl and do not pile up pages.
"""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable, Coroutine
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from softstep.crawl.batch import Batch
from softstep.crawl.context import Aside, Run
from softstep.crawl.deadline import Deadline, steady_time
from softstep.crawl.host_table import HostTable
from softstep.crawl.hosts.dns import AddressChooser
from softstep.crawl.hosts.host import HostState, LeasedHost
from softstep.crawl.pipeline import Pipeline, at_once
from softstep.crawl.stalls import StallClock
from softstep.crawl.steps.capture import bare_capture
from softstep.crawl.steps.exchange import Exchange, Fetched, Selection
from softstep.crawl.steps.parts import Parts
from softstep.crawl.steps.request import RequestBuilder
from softstep.crawl.steps.select import Selector, fate_of_all
from softstep.model.commit import Ask, Commit, Grant
from softstep.model.frontier import URGENT_BAND
from softstep.model.http import Fault, Reply
from softstep.model.lease import SlotChooser
from softstep.model.states import REST_S, Kind, State, Wait, explain_wait
from softstep.net.dns import Answer, Resolver
from softstep.net.fetch import Fetcher, fit_concurrency
from softstep.net.name_service import NameService
from softstep.net.proxy import Proxies
from softstep.policy import slots
from softstep.policy.gate import Gate, Ticket
from softstep.policy.guard import is_public
from softstep.policy.pace import Gap

if TYPE_CHECKING:
    from softstep.crawl.rendering.renderer import Renderer

MAX_LOOKUPS = 512
SENDING_SHARE, AWAITING_SHARE = 2 / 3, 0.9
"""Of a lease: how long requests may start, and how long they may last where another worker could take over."""
_SAMPLED_HOSTS = 200
_NOTHING = Ask(refills={}, hosts=0, hosts_per_server=0, unresolved=0, tasks_per_host=0, robots=[], pages=0)


class Scheduler:
    def __init__(
        self,
        run: Run,
        batch: Batch,
        aside: Aside,
        *,
        commit_soon: Callable[[], None],
        failed: Callable[[BaseException], None],
    ) -> None:
        """`commit_soon` is called when a host needs the store, and `failed` with any exception from the event loop."""
        self._settings = settings = run.settings
        self._shared, self._batch = run.membership.shared, batch
        self._commit_soon, self._failed = commit_soon, failed
        self._loop = asyncio.get_running_loop()
        proxies = Proxies(settings.proxy)
        parts = Parts.of(run.settings, run.identity, run.scope, batch)
        self._links, self._traps, self._session = parts.links, parts.traps, parts.session
        self._selector = Selector(settings, batch, parts, proxies)
        self._requests = RequestBuilder(settings, run.identity, proxies, parts.session)
        self._pipeline = Pipeline(run, batch, parts)
        concurrency, connections = fit_concurrency(settings.concurrency)
        self._gate = Gate(
            ip_gap_s=settings.ip_gap_s,
            per_host=settings.per_host,
            concurrency=concurrency,
            rate=settings.rate,
            now=time.monotonic(),
            max_pages=settings.max_pages,
            delay_s=settings.delay,
            shares_rate=self._shared,
        )
        self._hosts = HostTable(settings, run.scope, self._gate, parts.session)
        self._fetcher = Fetcher(
            timeout_s=settings.timeout,
            ca_file=settings.ca_file,
            connections=connections,
            spool=str(run.folder.path),
            sent=self._sent,
            freed=self._pump,
            failed=failed,
        )
        self._resolver = Resolver(settings.dns, settings.resolve)
        self._name_service = NameService(self._resolver, settings.delay, noticed=self._notice)
        self._addresses = AddressChooser(proxies, allow_private=settings.allow_private)
        self._send_until, self._stalls = Deadline(), StallClock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._departing: list[Ticket] = []
        self._renderer: Renderer | None = None
        self._new_renderer = partial(self._make_renderer, run, parts, aside)
        self._lookups = 0
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = math.inf
        self._lapse_timer: asyncio.TimerHandle | None = None

    # What the worker calls

    @property
    def host_count(self) -> int:
        return len(self._hosts)

    @property
    def in_flight(self) -> int:
        """Requests and renderings."""
        return self._gate.in_flight + (self._renderer.jobs if self._renderer else 0)

    def forgotten(self, grant: Grant) -> list[int]:
        """The tasks that are to be compared with the stored page that links to them. Give those pages to `recall`."""
        return self._traps.forgotten(grant)

    def recall(self, pages: list[Fetched]) -> None:
        for page in pages:
            self._pipeline.recall(page)

    def request(self, commit: Commit, now: float, *, last: bool) -> Ask:
        """Finish the commit with what has been learned of the hosts, and say what we want from the store."""
        settings, slice_size = self._settings, self._hosts.slice_size()
        commit.raises, commit.login_refusal = self._links.take_raises(), self._login_refusal(now)
        self._hosts.report(commit, now, last=last)
        for release in commit.releases:
            self._traps.let_go(release.host)
        commit.judgements.families = self._traps.changes(everything=last)
        if last:
            return _NOTHING
        awaited = self._renderer.awaited_hosts if self._renderer else []
        ask = self._hosts.ask(commit, now, slice_size=slice_size, lookups=MAX_LOOKUPS - self._lookups, awaited=awaited)
        if self._shared and settings.max_pages is not None:
            queued = sum(len(host.queue) + len(host.queue.stored) for host in self._hosts)
            ask = ask._replace(pages_kept=self._batch.keep_allowance(queued, commit))
        if self._shared and settings.rate:
            ask = ask._replace(slots=self._slot_chooser(now))
        return ask

    def accept(self, grant: Grant, commit: Commit, ask: Ask, now: float, *, renewed_at: float) -> None:
        """Take in the store's answer, and go on sending. `renewed_at` is the steady time at which the commit began."""
        self._renew(renewed_at)
        self._name_service.remember(grant.resolved_names)
        refilled = self._hosts.accept(grant, commit, ask, now)
        to_review = refilled | self._traps.take(grant, refilled)
        if grant.slots:
            self._gate.add_slots(grant.slots)
        for move in grant.moved_roots:
            self._links.move_root(*move)
        if self._renderer:
            self._renderer.committed(limit_reached=grant.limit_reached)
        raised = {task.host for task in grant.raised}
        for host in self._hosts:
            if host.id in to_review:
                self._review(host, now)
            elif (
                host.id in raised
                or host.leaving
                or host.queue.stored
                or host.is_starving
                or not (host.lane and host.lane.in_line)
            ):
                self._line_up(host)
        self._pump()

    def _login_refusal(self, now: float) -> str | None:
        if (host := self._hosts.login_host) and self._session and (fate := fate_of_all(host, now)):
            self._session.refuse(
                host, f"{fate[1]}{'; --allow-private permits that' * (fate[0] is State.PRIVATE_ADDRESS)}"
            )
        return self._session.refusal if self._session else None

    def waiting_for(self, now: float) -> str | None:
        """In words, what most of the hosts with work are waiting for."""
        busy = (host for host in self._hosts if host.queue or host.queue.uncommitted or not host.is_idle)
        waits = [(host.name, self._wait_of(host, now)) for host in islice(busy, _SAMPLED_HOSTS)]
        if not waits:
            return None
        ((commonest, _),) = Counter(gap.reason for _, gap in waits).most_common(1)
        return next(explain_wait(gap.reason, name, gap.seconds) for name, gap in waits if gap.reason is commonest)

    def stop_sending(self) -> None:
        self._send_until.expire()

    async def close(self) -> None:
        """Drop what is under way. Those URLs are still queued in the store."""
        self.stop_sending()
        for pending in (self._timer, self._lapse_timer, *self._tasks):
            if pending:
                pending.cancel()
        self._stalls.close()
        self._fetcher.close()
        await self._name_service.close()
        if self._renderer:
            await self._renderer.close()

    # Sending

    def _pump(self) -> None:
        """Send whatever the gate lets through."""
        gate, now = self._gate, time.monotonic()
        if self._send_until.passed:
            return
        if self._batch.is_full(now):
            self._commit_soon()
            return
        if self._renderer:
            self._renderer.start_jobs()
        while lane := gate.next_lane(now):
            host = self._hosts[lane.host]
            self._keep_address_fresh(host, now)
            if not host.may_send(now):
                continue
            if (href := host.wanted_issuer) and isinstance(issuers := host.robots.issuer(href, now), str):
                self._fetcher.supply(href, issuers)
                host.want_issuer(None)
            awaited = host.awaited_robots
            if selection := self._selector.select(host, now):
                self._send(host, selection, gate.admit(lane, now, page=selection.new_page))
                self._line_up(host)
            elif (
                not host.queue
                or host.awaited_robots != awaited
                or (host.poison_check.careful and host.has_changed(now))
            ):
                self._commit_soon()
        self._wake_at(gate.next_at(), now)

    def _send(self, host: LeasedHost, selection: Selection, ticket: Ticket) -> None:
        host.request_sent(selection.task, alone=selection.goes_alone, new_page=selection.new_page)
        self._batch.charge(selection.new_page)
        request = self._requests.build(host, selection)
        replied = partial(self._replied, host, selection, ticket, self._stalls.total_s())
        self._fetcher.start(request, partial(self._may_send, ticket), replied)

    def _may_send(self, ticket: Ticket) -> bool:
        """The connection is made, and the request is about to go on the wire."""
        self._departing.append(ticket)
        return not self._send_until.passed

    def _sent(self) -> None:
        """Gaps count from now, since a busy machine may have held us up after `_may_send`."""
        if self._departing:
            now = time.monotonic()
            while self._departing:
                self._gate.sent(self._departing.pop(), now)
            self._wake_at(self._gate.next_at(), now)

    def _replied(self, host: LeasedHost, selection: Selection, ticket: Ticket, stalled_s: float, reply: Reply) -> None:
        if reply.fault is Fault.WITHDRAWN:
            host.request_ended(alone=selection.goes_alone, new_page=selection.new_page)
            self._batch.charge(-selection.new_page)
            if selection.task:
                host.queue.withdrawn(selection.task)
            self._gate.ended(ticket, ticket.lane.gap, time.monotonic())
            return
        reply.at += self._batch.clock_offset_s
        exchange = Exchange(host, selection, reply, bare_capture(reply, selection), self._stalls.total_s() - stalled_s)
        run = self._in_background if self._pipeline.may_wait(exchange) else at_once
        run(self._finish(exchange, ticket))

    async def _finish(self, exchange: Exchange, ticket: Ticket) -> None:
        gap = await self._pipeline.process(exchange)
        host, now = exchange.host, time.monotonic()
        self._gate.ended(ticket, gap, now)
        self._rest_if_long(host, gap, now)
        # A pause's note outlasts a kill, but not a power cut. A login may need another host next.
        is_awaited = exchange.task and exchange.task.band < URGENT_BAND  # by a rendering
        if exchange.pause_note or exchange.selection.login or is_awaited:
            self._commit_soon()
        if exchange.selection.kind is Kind.ROBOTS or host.state(now) is HostState.RESTING:
            self._review(host, now)
        else:
            self._line_up(host)

    # Keeping hosts in line

    def _review(self, host: LeasedHost, now: float) -> None:
        """The host has new URLs, new rules or a new address."""
        self._keep_address_fresh(host, now)
        if not host.leaving and host.state(now) is not HostState.RESOLVING:
            self._selector.screen(host, now)
            if host.lane and host.robots.crawl_delay_s > host.lane.gap.seconds:
                gap = Gap(host.robots.crawl_delay_s, Wait.CRAWL_DELAY)
                self._gate.lengthen(host.lane, gap)
                host.gap_lengthened()
                self._batch.touch(now)
                self._rest_if_long(host, gap, now)
                self._selector.screen(host, now)
        self._line_up(host)

    def _line_up(self, host: LeasedHost) -> None:
        if host.lane and (host.queue or host is self._hosts.login_host):
            self._gate.line_up(host.lane, host.turn_cost)
        if host.queue.stored:
            self._renderer = self._renderer or self._new_renderer()
            self._renderer.line_up(host)
        if host.is_starving or (host.leaving and host.is_idle):
            self._commit_soon()

    def _make_renderer(self, run: Run, parts: Parts, aside: Aside) -> "Renderer":
        from softstep.crawl.rendering.browsers import Browsers
        from softstep.crawl.rendering.job import Means
        from softstep.crawl.rendering.renderer import Renderer
        from softstep.crawl.rendering.resources import Resources

        resources = Resources(run, self._batch, aside, self._commit_soon)
        means = Means(run, self._batch, parts, self._selector, self._pipeline, resources, Browsers(run.settings))
        return Renderer(means, self._in_background, self._line_up)

    def _rest_if_long(self, host: LeasedHost, gap: Gap, now: float) -> None:
        assert host.lane is not None
        if gap.reason.is_sites_wish and (left_s := host.lane.ready_at - now) > REST_S:
            host.rest(left_s, explain_wait(gap.reason, host.name, gap.seconds), now)

    def _wait_of(self, host: LeasedHost, now: float) -> Gap:
        if not host.lane or host.state(now) is HostState.RESOLVING:
            return Gap(0, Wait.DNS)
        if host.renderings and not host.queue:
            return Gap(0, Wait.BROWSER)
        return Gap(0, Wait.ROBOTS) if host.awaited_robots else self._gate.holding_up(host.lane, now)

    def _slot_chooser(self, now: float) -> SlotChooser:
        demands = [
            self._gate.demand(host.lane, requests, now)
            for host in self._hosts
            if host.lane and not host.leaving and (requests := len(host.queue) + bool(host.queue.uncommitted))
        ]
        return partial(slots.usable, demands, self._gate.server_period_s)

    # Addresses

    def _keep_address_fresh(self, host: LeasedHost, now: float) -> None:
        if not host.begin_lookup(now):
            return
        if answer := self._resolver.known(host.name):
            self._pin(host, answer, now)
        else:
            self._lookups += 1
            self._in_background(self._look_up(host, awaited=host.state(now) is HostState.RESOLVING))

    async def _look_up(self, host: LeasedHost, *, awaited: bool) -> None:
        answer = await self._name_service.look_up(host.name, awaited=awaited)
        self._lookups, now = self._lookups - 1, time.monotonic()
        self._pin(host, answer, now)
        self._review(host, now)

    def _pin(self, host: LeasedHost, answer: Answer, now: float) -> None:
        if host.resolution.typed:
            self._batch.commit.trusted += [address for address in answer.addresses if not is_public(address)]
        in_use = host.state(now) is not HostState.RESOLVING
        host.resolved(self._addresses.after(answer, host.name, host.resolution, now, in_use=in_use))

    def _notice(self, message: str) -> None:
        self._batch.commit.notices.append(message)
        self._batch.touch(time.monotonic())

    # Timers and tasks

    def _renew(self, since: float) -> None:
        lease_s = self._settings.lease
        self._send_until.move_to(since + SENDING_SHARE * lease_s)
        if self._lapse_timer:
            self._lapse_timer.cancel()
        if self._shared:  # a host's next owner must not find a request of ours still under way
            left_s = max(since + AWAITING_SHARE * lease_s - steady_time(), 0)
            self._lapse_timer = self._loop.call_later(left_s, self._guarded, self._fetcher.withdraw)

    def _wake_at(self, at: float, now: float) -> None:
        if at < self._timer_at:
            if self._timer:
                self._timer.cancel()
            self._timer_at, self._timer = at, self._loop.call_later(max(at - now, 0.001), self._time_up)

    def _time_up(self) -> None:
        self._timer, self._timer_at = None, math.inf
        self._guarded(self._pump)

    def _guarded(self, call: Callable[[], None]) -> None:
        try:
            call()
        except Exception as error:
            self._failed(error)

    def _in_background(self, work: Coroutine[None, None, None]) -> None:
        async def then_pump() -> None:
            try:
                await work
                self._pump()
            except Exception as error:
                self._failed(error)

        self._tasks.add(task := asyncio.create_task(then_pump()))
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: work.close())  # it may have been cancelled before it began
