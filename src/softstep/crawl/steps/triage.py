"""Is a reply its URL's answer? If not, it is not archived, and the URL is asked again or waits for its host."""

from typing import TYPE_CHECKING

from softstep.crawl.batch import Batch
from softstep.crawl.steps.capture import bare_capture
from softstep.crawl.steps.exchange import Exchange
from softstep.model import media
from softstep.model.capture import Capture
from softstep.model.credentials import LOGIN_WALL, Wall, bare
from softstep.model.frontier import Task
from softstep.model.http import CHALLENGED, Cut, Reply
from softstep.model.states import REST_S, Health, Kind
from softstep.model.url import parse_url
from softstep.parse import headers
from softstep.parse.challenge import challenger
from softstep.policy.blame import Blame, blame, is_ours
from softstep.policy.health import Attempt
from softstep.policy.scope import same_site

if TYPE_CHECKING:
    from softstep.crawl.steps.session.keeper import SessionKeeper
_DOUBTED_IN_HEAD = (Blame.NOTHING, Blame.PAGE, Blame.FORBIDDEN)
_CONTROL_BYTES = 500_000


class Triage:
    def __init__(self, batch: Batch, session: "SessionKeeper | None") -> None:
        self._batch, self._session = batch, session

    def judge(self, exchange: Exchange, now: float) -> None:
        """Sets the exchange's blame and its capture's `retried`, and tells the host's health."""
        reply, body, health = exchange.reply, exchange.body, exchange.host.health
        html = body.data if body and body.media_type in media.HTML else b""
        maker = challenger(reply.head, html) if reply.head else None
        if maker:
            exchange.blamed = Blame.CHALLENGE
        elif is_ours(reply, exchange.stalled_s) and health.excuse():
            exchange.blamed = Blame.OURS
            exchange.host.want_issuer(reply.needs or exchange.host.wanted_issuer)
        else:
            exchange.blamed = blame(reply)
        if exchange.capture.stored:
            self._take_as_it_was(exchange, maker, now)
            return
        if self._session and not maker and (wall := self._session.judge(exchange, now)):
            _take_as_wall(exchange, wall)
            return
        again = self._is_asked_again(exchange, now)
        if again or maker:
            _discard(exchange)
        capture = exchange.capture
        capture.retried = again
        if maker:
            capture.error = _challenged_by(maker)
            capture.status = capture.status if again else None  # or a 200 or a 202 would pass for the page's
        elif exchange.blamed is Blame.OURS:
            capture.note = "not the page's fault, so it is asked again"
        if exchange.selection.is_control:
            capture.note = "asked again, to see whether its host is well"
        elif exchange.selection.login:
            capture.url, capture.note = bare(capture.url), "a step of the login"
        if exchange.blamed is not Blame.NOTHING and exchange.selection.kind is not Kind.ROBOTS:
            self._spare_host(exchange, now)

    def _take_as_it_was(self, exchange: Exchange, maker: str | None, now: float) -> None:
        """What a repair reads from the archive is final. Crawls of formats 1 and 2 stored challenges too."""
        capture = exchange.capture
        if maker:
            exchange.body, capture.status, capture.error, capture.same = None, None, _challenged_by(maker), False
        elif exchange.blamed is Blame.NOTHING and exchange.task:
            exchange.host.health.answered_well(now, capture.url if _would_be_control(capture) else None)

    def _is_asked_again(self, exchange: Exchange, now: float) -> bool:
        reply, blamed, task, health = exchange.reply, exchange.blamed, exchange.task, exchange.host.health
        sent_at = now - reply.elapsed_s
        if blamed is Blame.OURS:
            return True
        if exchange.selection.kind is Kind.ROBOTS:  # a 403 is an answer there (RFC 9309, 2.3.1.3)
            return blamed not in (Blame.NOTHING, Blame.FORBIDDEN) or reply.cut is Cut.TIME
        needs_get = blamed in _DOUBTED_IN_HEAD and _needs_get(reply)
        if blamed is Blame.NOTHING or needs_get:
            health.answered_well(
                sent_at, exchange.capture.url if task and _would_be_control(exchange.capture) else None
            )
            return task is None or needs_get
        if task is None:
            health.control_failed(blamed, sent_at, now)
            return True
        return health.failed(_attempt(exchange, task), sent_at, now)

    def _spare_host(self, exchange: Exchange, now: float) -> None:
        host, health = exchange.host, exchange.host.health
        self._batch.commit.reopened += health.take_disowned()
        if health.is_hopeless:
            failures = "refusals" if health.state is Health.REFUSING else "failures"
            trouble = f"gave up after {health.failures} {failures} in a row: {problem_of(exchange.capture)}"
            host.rest(REST_S, trouble, now)


def _needs_get(reply: Reply) -> bool:
    """Many servers answer HEAD with an error, or a redirect to their error page, where GET works."""
    if reply.request.method != "HEAD" or not reply.head or reply.head.status < 300:
        return False
    url, location = reply.request.url, headers.location(reply.head)
    target = parse_url(location, url.href) if location is not None else None
    return target is None or (same_site(target, url) and target.path.rstrip("/") != url.path.rstrip("/"))


def _take_as_wall(exchange: Exchange, wall: Wall) -> None:
    _discard(exchange)
    capture = exchange.capture
    capture.error, capture.retried = f"{LOGIN_WALL} in place of the page", wall is not Wall.CLOSED
    capture.status = capture.status if capture.retried else None
    exchange.blamed = Blame.FORBIDDEN if wall is Wall.RETRY else Blame.OURS


def _challenged_by(maker: str) -> str:
    return f"{CHALLENGED}: {maker} sent a test for browsers in place of the page"


def problem_of(capture: Capture) -> str:
    return capture.error or f"answered {capture.status}"


def _attempt(exchange: Exchange, task: Task) -> Attempt:
    health = exchange.host.health
    return Attempt(
        task.id,
        exchange.blamed,
        task.tries,
        was_good=task.earlier is not None and task.earlier.status < 400,
        is_check=task.kind == Kind.CHECK,
        is_last=all(health.is_spent(other.id, other.tries) for other in exchange.host.queue),
    )


def _would_be_control(capture: Capture) -> bool:
    small = capture.size <= _CONTROL_BYTES and not capture.truncated
    return capture.kind is Kind.PAGE and capture.status == 200 and small


def _discard(exchange: Exchange) -> None:
    """Forget all that was read from the body."""
    read, exchange.body = exchange.capture, None
    if read.records:
        read.records.response.close()
    exchange.capture = bare_capture(exchange.reply, exchange.selection)
