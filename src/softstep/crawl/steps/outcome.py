"""What does a reply mean for its URL and its host? The URL is done or tried again, and the host gets its rest."""

from softstep.crawl.batch import Batch
from softstep.crawl.hosts import cookies
from softstep.crawl.hosts.host import LeasedHost
from softstep.crawl.hosts.robots import FRESH_S
from softstep.crawl.steps.exchange import Exchange, jars_for
from softstep.crawl.steps.triage import problem_of
from softstep.model.capture import Capture
from softstep.model.commit import Commit
from softstep.model.frontier import BANDS, RENDER_AHEAD, Task
from softstep.model.http import Cut, Fault, Reply
from softstep.model.lease import REFUSED, RobotsFile
from softstep.model.states import REST_S, Flag, Kind, State
from softstep.model.url import parse_url
from softstep.net.issuers import issuers_in
from softstep.parse import headers, robots
from softstep.policy import pace
from softstep.policy.blame import Blame
from softstep.policy.pace import Gap, Signs
from softstep.policy.scope import Scope
from softstep.settings.table import Settings


class OutcomeRecorder:
    def __init__(self, settings: Settings, scope: Scope, batch: Batch) -> None:
        self._retries, self._scope, self._batch = settings.retries, scope, batch

    def record(self, exchange: Exchange, draft: Commit, now: float) -> None:
        """Put the capture, the URL's new state and the draft in the batch, all at once, and tell the host."""
        host, selection, reply, commit = exchange.host, exchange.selection, exchange.reply, self._batch.commit
        commit.absorb(draft)
        host.request_ended(alone=selection.goes_alone, new_page=selection.new_page)
        if reply.fault is Fault.CONNECT:
            host.address_failed()
        if reply.cookies is not None:
            commit.cookies += cookies.update(jars_for(host, selection), reply.request.cookies, reply.cookies)
        if task := exchange.task:
            self._record_page(exchange, task, now)
        elif selection.kind is Kind.ROBOTS:
            self._record_robots(exchange, now)
        if exchange.pause_note:
            commit.pause_notes.append(exchange.pause_note)
        self._batch.add_request(exchange.capture, now)
        if selection.task and host.poison_check.careful:
            host.end_careful_try(selection.task)

    def record_stored(
        self, host: LeasedHost, task: Task, draft: Commit, state: State, capture: Capture | None, now: float
    ) -> None:
        """As `record`, for a page that needed no request. `capture` is its rendering, or its failure."""
        batch = self._batch
        batch.commit.absorb(draft)
        if not task.flags & Flag.COUNTED:
            self._count_page(host)
            batch.charge(1)
        if capture:
            batch.add_capture(capture, now)
        is_seen = bool(task.label and (capture or draft.rereads))
        batch.settle(host, task, state, now, flags=Flag.COUNTED | Flag.LABELLED * is_seen, tries=0)

    def _count_page(self, host: LeasedHost) -> None:
        host.count_page()
        self._batch.commit.pages += 1

    def host_gap(self, exchange: Exchange) -> Gap:
        """How long the host is to be left alone after this reply."""
        host, reply = exchange.host, exchange.reply
        # An address that is passed over for another has not shown the host to be unwell.
        passed_over = reply.fault is Fault.CONNECT and host.health.failures < len(host.resolution.addresses)
        signs = Signs(
            crawl_delay_s=host.robots.crawl_delay_s,
            retry_after_s=exchange.retry_after_s,
            quota_gap_s=exchange.quota_gap_s,
            failures=0 if passed_over else host.health.doublings(exchange.blamed),
            elapsed_s=max(reply.elapsed_s - exchange.stalled_s, 0.0) if reply.sent else 0.0,
        )
        return pace.host_gap(self._scope.delay_for(host.name), signs)

    def _record_page(self, exchange: Exchange, task: Task, now: float) -> None:
        host, capture, batch = exchange.host, exchange.capture, self._batch
        # A seed may turn out to be a sitemap, which is no page, and a sitemap to be a page.
        counts = capture.kind.is_page and not task.flags & Flag.COUNTED
        batch.charge(counts - exchange.selection.new_page)
        if counts:
            self._count_page(host)
        if capture.retried:
            tries = task.tries + (exchange.blamed is not Blame.OURS)
            batch.settle(host, task, State.QUEUED, now, problem_of(capture), flags=Flag.COUNTED, tries=tries)
        elif capture.awaits_rendering:
            flags = Flag.COUNTED | Flag.RENDER | Flag.UNREAD | Flag.LOGGED_IN * exchange.offers_logout
            batch.settle(host, task, State.QUEUED, now, flags=flags, tries=0, band=task.band % BANDS - RENDER_AHEAD)
        else:
            state = State.FAILED if capture.status is None else State.FETCHED
            flags = Flag.COUNTED | Flag.LABELLED * bool(task.label) | Flag.LOGGED_IN * exchange.offers_logout
            batch.settle(host, task, state, now, flags=flags, kind=capture.kind)

    def _record_robots(self, exchange: Exchange, now: float) -> None:
        host, reply, capture, body = exchange.host, exchange.reply, exchange.capture, exchange.body
        href, head = exchange.selection.url.href, reply.head
        earlier = host.robots.earlier_text(href).removeprefix(REFUSED)
        file = RobotsFile(href, host.id, text="", redirect_to=None, error=None, tries=0, fresh_s=FRESH_S)
        if not (head and body):
            file = file._replace(text=earlier, error="timed out" if reply.cut is Cut.TIME else problem_of(capture))
        elif (location := headers.location(head)) and (target := parse_url(location, href)):
            capture.redirect_to = target.href
            file = file._replace(redirect_to=target.href)
        elif head.status < 300:
            issuers = issuers_in(body.data) if body.data[:1] == b"0" else ""  # DER, which text would garble
            text = issuers or robots.robots_text(body.data, cut=bool(capture.truncated))
            file = file._replace(text=text, error=capture.error)
        elif exchange.blamed is Blame.FORBIDDEN:  # a site that blocks us has not lifted its rules
            file = file._replace(text=REFUSED + earlier)
        if file.error:
            ours = exchange.blamed is Blame.OURS
            tries = host.robots.tries(href) + (not ours)
            capture.retried = ours or tries <= self._robots_retries(host, reply)
            file = file._replace(tries=tries, fresh_s=0) if capture.retried else file._replace(fresh_s=REST_S)
        host.robots.add(file, now)
        host.health.robots_answered(file.tries, challenged=exchange.blamed is Blame.CHALLENGE)
        self._batch.commit.robots.append(file)
        if hop := exchange.selection.task:
            self._batch.settle(host, hop, State.QUEUED if capture.retried else State.FETCHED, now)

    def _robots_retries(self, host: LeasedHost, reply: Reply) -> int:
        other_addresses = len(host.resolution.addresses) - 1 if reply.fault is Fault.CONNECT else 0
        guessing = bool(host.queue and host.queue.first.flags & Flag.GUESSED_SCHEME)
        if reply.fault is Fault.CERTIFICATE or (guessing and not reply.head):
            return other_addresses
        return self._retries + other_addresses
