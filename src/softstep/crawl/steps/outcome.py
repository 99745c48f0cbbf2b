"""What does a reply mean for its URL and its host? The URL is done or tried again, and the host gets its rest."""

from softstep.crawl.batch import Batch
from softstep.crawl.hosts import cookies
from softstep.crawl.hosts.host import LeasedHost
from softstep.crawl.hosts.robots import FRESH_S
from softstep.crawl.steps.exchange import Exchange
from softstep.model.capture import Capture
from softstep.model.commit import Commit
from softstep.model.frontier import Task
from softstep.model.http import Cut, Fault, Reply
from softstep.model.lease import RobotsFile
from softstep.model.states import Flag, State
from softstep.model.url import parse_url
from softstep.parse import headers, robots
from softstep.policy import pace
from softstep.policy.pace import Blame, Gap, Signs
from softstep.settings.table import Settings

_HEAD_REFUSED = (405, 501)


class OutcomeRecorder:
    def __init__(self, settings: Settings, batch: Batch) -> None:
        self._retries, self._delay_s, self._batch = settings.retries, settings.delay, batch

    def triage(self, exchange: Exchange) -> None:
        """Say what is to blame for the reply, if anything is, and whether its URL is to be tried again."""
        reply, capture, task = exchange.reply, exchange.capture, exchange.task
        exchange.blamed = blamed = pace.blame(reply)
        if reply.head and "retry-after" in reply.head.headers and reply.head.status >= 300:
            exchange.pause_s = headers.retry_after_s(reply.head, now=self._batch.wall_time())
        if task is None:
            capture.retried = blamed is not Blame.NOTHING or reply.cut is Cut.TIME
        else:
            capture.retried = blamed is Blame.HOST or (blamed is not Blame.NOTHING and task.tries < self._retries)
            capture.retried |= reply.request.method == "HEAD" and reply.status in _HEAD_REFUSED

    def record(self, exchange: Exchange, draft: Commit, now: float) -> None:
        """Put the capture, the URL's new state and the draft in the batch, all at once, and tell the host."""
        host, selection, reply, commit = exchange.host, exchange.selection, exchange.reply, self._batch.commit
        commit.absorb(draft)
        host.request_ended(selection.kind, new_page=selection.new_page)
        if reply.fault is Fault.CONNECT:
            host.address_failed()
        if reply.cookies is not None:
            commit.cookies += cookies.update(host.jars, reply.request.cookies, reply.cookies)
        if task := exchange.task:
            self._record_page(exchange, task, now)
            host.count_failure(exchange.blamed, task.tries, _problem(exchange.capture), now - reply.elapsed_s, now)
        else:
            self._record_robots(exchange, now)
        self._batch.add_request(exchange.capture, now)
        if selection.task and host.poison_check.careful:
            host.end_careful_try(selection.task)

    def host_gap(self, exchange: Exchange) -> Gap:
        """How long the host is to be left alone after this reply."""
        host, reply = exchange.host, exchange.reply
        # An address that is passed over for another has not shown the host to be unwell.
        passed_over = reply.fault is Fault.CONNECT and host.failures < len(host.resolution.addresses)
        signs = Signs(
            crawl_delay_s=host.robots.crawl_delay_s,
            retry_after_s=exchange.pause_s,
            failures=0 if passed_over else host.failures,
            page_error=exchange.blamed is Blame.PAGE,
            elapsed_s=reply.elapsed_s if reply.sent else 0.0,
        )
        return pace.host_gap(self._delay_s, signs)

    def _record_page(self, exchange: Exchange, task: Task, now: float) -> None:
        host, capture, batch = exchange.host, exchange.capture, self._batch
        # A seed may turn out to be a sitemap, which is no page, and a sitemap to be a page.
        counts = capture.kind.is_page and not task.flags & Flag.COUNTED
        batch.charge(counts - exchange.selection.new_page)
        if counts:
            host.count_page()
            batch.commit.pages += 1
        if capture.retried:
            batch.settle(host, task, State.QUEUED, now, _problem(capture), flags=Flag.COUNTED, tries=task.tries + 1)
        else:
            state = State.FETCHED if exchange.reply.head else State.FAILED
            flags = Flag.COUNTED | Flag.LABELLED * bool(task.label)
            batch.settle(host, task, state, now, flags=flags, kind=capture.kind)

    def _record_robots(self, exchange: Exchange, now: float) -> None:
        host, reply, capture, body = exchange.host, exchange.reply, exchange.capture, exchange.body
        href, head = exchange.selection.url.href, reply.head
        file = RobotsFile(href, host.id, text="", redirect_to=None, error=None, tries=0, fresh_s=FRESH_S)
        if not (head and body):
            file = file._replace(error="timed out" if reply.cut is Cut.TIME else _problem(capture))
        elif (location := headers.location(head)) and (target := parse_url(location, href)):
            capture.redirect_to = target.href
            file = file._replace(redirect_to=target.href)
        elif head.status < 300:
            file = file._replace(text=robots.robots_text(body.data, cut=bool(capture.truncated)), error=capture.error)
        if file.error:
            tries = host.robots.tries(href) + 1
            capture.retried = tries <= self._robots_retries(host, reply)
            file = file._replace(tries=tries, fresh_s=0) if capture.retried else file._replace(fresh_s=pace.REST_S)
        host.robots_answered(file, now)
        self._batch.commit.robots.append(file)
        if hop := exchange.selection.task:
            self._batch.settle(host, hop, State.QUEUED if capture.retried else State.FETCHED, now)

    def _robots_retries(self, host: LeasedHost, reply: Reply) -> int:
        other_addresses = len(host.resolution.addresses) - 1 if reply.fault is Fault.CONNECT else 0
        guessing = bool(host.queue and host.queue.first.flags & Flag.GUESSED_SCHEME)
        if reply.fault is Fault.CERTIFICATE or (guessing and not reply.head):
            return other_addresses
        return self._retries + other_addresses


def _problem(capture: Capture) -> str:
    return capture.error or f"answered {capture.status}"
