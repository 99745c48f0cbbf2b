"""What does a reply mean for its URL and its host? Done, another try, or a host to give up on."""

from dataclasses import dataclass

from softstep.crawl.batch import Batch
from softstep.crawl.hosts import cookies
from softstep.crawl.hosts.host import LeasedHost
from softstep.crawl.hosts.robots import FRESH_S
from softstep.crawl.steps.aliases import AliasDetector
from softstep.crawl.steps.capture import Body, read_body
from softstep.crawl.steps.extract import Extractor
from softstep.crawl.steps.select import Selection
from softstep.hooks.registry import Hooks
from softstep.model.capture import Capture
from softstep.model.commit import Commit
from softstep.model.http import Cut, Fault, Reply
from softstep.model.lease import RobotsFile
from softstep.model.recrawl import Earlier
from softstep.model.states import Flag, Kind, State
from softstep.model.url import parse_url
from softstep.parse import headers, robots
from softstep.policy import pace
from softstep.policy.gate import Ticket
from softstep.policy.pace import Blame
from softstep.settings.table import Settings

_HEAD_REFUSED = (405, 501)


@dataclass(slots=True)
class Exchange:
    """One request, from its reply until it is settled."""

    host: LeasedHost
    selection: Selection
    ticket: Ticket
    reply: Reply
    blamed: Blame
    capture: Capture
    body: Body | None = None


class OutcomeRecorder:
    def __init__(
        self,
        settings: Settings,
        batch: Batch,
        extractor: Extractor,
        alias_detector: AliasDetector,
        spool: str,
        hooks: Hooks,
    ) -> None:
        self._alias_detector, self._keeps_all = alias_detector, bool(hooks.page)
        self._retries, self._batch, self._extractor, self._spool = settings.retries, batch, extractor, spool

    def read(self, exchange: Exchange) -> None:
        """The slow part, which changes only the exchange and may run on any thread. May raise OSError."""
        reply, blamed, capture = exchange.reply, exchange.blamed, exchange.capture
        task, kind = exchange.selection.task, exchange.selection.kind
        if kind is Kind.ROBOTS or task is None:
            capture.retried = blamed is not Blame.NOTHING or reply.cut is Cut.TIME
        else:
            capture.page, capture.previous = task.id, task.previous
            capture.basis = task.earlier.capture if task.earlier else None
            capture.retried = blamed is Blame.HOST or (blamed is not Blame.NOTHING and task.tries < self._retries)
            capture.retried |= reply.request.method == "HEAD" and reply.status in _HEAD_REFUSED
        if capture.retried or not reply.head:
            return
        if kind is Kind.CHECK:  # an answer without its body would replay as an empty page
            capture.note = "only checked, so it is not in the archive"
            exchange.body = Body(b"", "", None)
            return
        keep = self._keeps_all or not kind.is_page or bool(task and task.flags & Flag.SEED)
        exchange.body = body = read_body(reply, capture, self._spool, keep=keep)
        if task and task.earlier:
            _compare(task.earlier, reply, capture, body)

    def visit(self, exchange: Exchange, into: Commit) -> None:
        """Read a page's links. Call it before `take`."""
        selection, head, capture = exchange.selection, exchange.reply.head, exchange.capture
        if selection.task is None or selection.kind is Kind.ROBOTS or capture.same:
            return
        if head and exchange.body:
            self._extractor.visit(selection.task, selection.url, head, exchange.body, capture, into)
        elif not capture.retried:
            self._extractor.miss(selection.task)

    def take(self, exchange: Exchange, now: float) -> None:
        reply = exchange.reply
        if reply.cookies is not None:
            self._batch.commit.cookies += cookies.update(exchange.host.jars, reply.request.cookies, reply.cookies)
        if exchange.selection.kind is Kind.ROBOTS:
            self._take_robots(exchange, now)
        else:
            self._take_page(exchange, now)
            self.count_failure(exchange, now)
        self._batch.add_request(exchange.capture, now)

    def _take_page(self, exchange: Exchange, now: float) -> None:
        host, selection, reply, capture, body = (
            exchange.host,
            exchange.selection,
            exchange.reply,
            exchange.capture,
            exchange.body,
        )
        task, batch = selection.task, self._batch
        assert task is not None
        if reply.head and body:
            self._alias_detector.observe(host, task, selection.url, capture, body.data)
        # A seed may turn out to be a sitemap, which is no page, and a sitemap to be a page.
        counts = capture.kind.is_page and not task.flags & Flag.COUNTED
        batch.charge(counts - selection.charged)
        host.pages += counts
        batch.commit.pages += counts
        if capture.retried:
            batch.settle(host, task, State.QUEUED, now, _problem(capture), flags=Flag.COUNTED, tries=task.tries + 1)
        else:
            state = State.FETCHED if reply.head else State.FAILED
            batch.settle(
                host, task, state, now, flags=Flag.COUNTED | Flag.LABELLED * bool(task.label), kind=capture.kind
            )

    def count_failure(self, exchange: Exchange, now: float) -> None:
        host, selection, reply, blamed = exchange.host, exchange.selection, exchange.reply, exchange.blamed
        assert selection.task is not None
        host.answered += blamed is Blame.NOTHING
        if now - reply.elapsed_s >= host.failed_at:  # requests that were in flight together fail as one
            host.failures = pace.count_failures(host.failures, blamed, selection.task.tries)
            if host.failures:
                host.failed_at = now
        if pace.is_hopeless(host.failures, host.answered):
            problem = _problem(exchange.capture)
            host.rest(pace.REST_S, f"gave up after {host.failures} failures in a row: {problem}", now)

    def _take_robots(self, exchange: Exchange, now: float) -> None:
        host, selection, reply, capture, body = (
            exchange.host,
            exchange.selection,
            exchange.reply,
            exchange.capture,
            exchange.body,
        )
        href, head = selection.url.href, reply.head
        file = RobotsFile(href, host.id, "", None, None, 0, FRESH_S)
        if not (head and body):
            file = file._replace(error="timed out" if reply.cut is Cut.TIME else _problem(capture))
        elif (location := headers.location(head)) and (target := parse_url(location, href)):
            capture.redirect_to = target.href
            file = file._replace(redirect_to=target.href)
        elif head.status < 300:
            file = file._replace(text=robots.robots_text(body.data, cut=bool(capture.truncated)), error=capture.error)
        host.failures = 0
        if file.error:
            tries = host.robots.tries(href) + 1
            capture.retried = tries <= self._robots_retries(host, reply)
            if capture.retried:
                host.failures = tries
            file = file._replace(tries=host.failures, fresh_s=0 if capture.retried else pace.REST_S)
        host.robots.add(file, now)
        self._batch.commit.robots.append(file)
        if selection.task:
            self._batch.settle(host, selection.task, State.QUEUED if capture.retried else State.FETCHED, now)

    def _robots_retries(self, host: LeasedHost, reply: Reply) -> int:
        other_addresses = len(host.addresses) - 1 if reply.fault is Fault.CONNECT else 0
        guessing = bool(host.queue and host.queue[0].flags & Flag.GUESSED_SCHEME)
        if reply.fault is Fault.CERTIFICATE or (guessing and not reply.head):
            return other_addresses
        return self._retries + other_addresses


def _compare(earlier: Earlier, reply: Reply, capture: Capture, body: Body) -> None:
    if capture.status == 304 and reply.request.validators:
        capture.status, capture.digest, capture.revalidated = earlier.status, earlier.digest, True
        capture.etag, capture.last_modified = (
            capture.etag or earlier.etag,
            capture.last_modified or earlier.last_modified,
        )
    whole = capture.status == earlier.status == 200 and not (capture.truncated or capture.error)
    capture.same = whole and capture.digest == earlier.digest
    if whole and len(body.data) == capture.size and not capture.same:
        from softstep.parse.change_digest import gist_of

        capture.gist = gist_of(body.data, body.media_type, body.charset, capture.url, capture.at)


def _problem(capture: Capture) -> str:
    return capture.error or f"answered {capture.status}"
