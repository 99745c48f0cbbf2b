"""Selects what a host is asked next, and settles the URLs that need no request.

A skip that is decided this late, such as by robots.txt or a host's limit, is in `Selector._settled`. One that follows
from the link alone is in policy/scope.py.
"""

import time
from typing import TYPE_CHECKING

from softstep.crawl.batch import Batch
from softstep.crawl.hosts.dns import UNSEEN
from softstep.crawl.hosts.host import HostState, LeasedHost
from softstep.crawl.hosts.poison_pages import SET_ASIDE, PoisonChecks
from softstep.crawl.hosts.robots import Missing, Unreachable
from softstep.crawl.steps.exchange import Base, LoginStep, Selection
from softstep.crawl.steps.parts import Parts
from softstep.crawl.steps.resolve import LinkResolver
from softstep.model.capture import Capture
from softstep.model.frontier import Task
from softstep.model.http import CHALLENGED, NO_NETWORK, UNKNOWN_HOST
from softstep.model.lease import RobotsFile
from softstep.model.states import REST_S, Flag, Kind, State
from softstep.model.url import Url, stored_url
from softstep.net.proxy import Proxies
from softstep.parse.robots import Robots
from softstep.policy.health import FEW
from softstep.settings.table import Settings

if TYPE_CHECKING:
    from softstep.crawl.steps.session.keeper import SessionKeeper
_NOT_DEAD = ("answered", CHALLENGED, NO_NETWORK)
"""Of the reasons why a robots.txt cannot be had, those that do not show its site to be gone."""


def is_new_page(task: Task) -> bool:
    return task.kind < Kind.SITEMAP and not task.flags & Flag.COUNTED


class Selector:
    def __init__(self, settings: Settings, batch: Batch, parts: Parts, proxies: Proxies) -> None:
        self._link_filter, self._trap_detector, self._alias_detector, self._actions, self._session = parts
        self._settings, self._batch, self._proxies, self._host_limit = settings, batch, proxies, settings.host_limit
        self._poison_checks = PoisonChecks()

    def screen(self, host: LeasedHost, now: float) -> None:
        """Settle every queued URL whose fate is known without a request."""
        if fate := fate_of_all(host, now):
            while host.queue:
                self._close(host, host.queue.pop(), *fate, now)
        else:
            host.queue.drop(lambda task: self._settled(host, task, now))

    def select(self, host: LeasedHost, now: float) -> Selection | None:
        """The host's next request: its best URL, or the robots.txt that must come first. None if it must wait."""
        queue, limit, check = host.queue, self._host_limit, host.poison_check
        if host.health.failures >= FEW:
            # Neighbours fail together. A URL from the far end tells a broken section from a broken host.
            queue.bring_forward(lambda task: not task.tries, from_end=True)
        if host.wanted_issuer and isinstance(issuer := host.robots.issuer(host.wanted_issuer, now), Missing):
            return self._file_first(host, issuer)
        if self._session and (step := self._session.step) and step.url.host_id == host.id:
            return self._login(host, self._session, step, now)
        if check.careful:
            queue.bring_forward(lambda task: task.id == check.suspect)
        while queue:
            task = queue.first
            if self._settled(host, task, now):
                queue.pop()
                continue
            if not self._batch.has_allowance or (limit is not None and host.pages_begun >= limit):
                # A retry counts against no limit, and another host may be waiting for a robots.txt.
                free = queue.bring_forward(lambda each: each.flags & Flag.COUNTED or each.kind == Kind.ROBOTS)
                if free is None:
                    return None
                if free is not task:
                    continue
            url = stored_url(task.url)
            rules = None if task.kind == Kind.ROBOTS else host.robots.rules(url.origin, now)
            if isinstance(rules, Missing):
                return self._file_first(host, rules)
            if self._session and task.kind != Kind.ROBOTS and self._session.covers(host.name):
                self._session.log_in_first()
                if step := self._session.step:
                    return self._login(host, self._session, step, now) if step.url.host_id == host.id else None
            if host.health.wants_control and (control := self._control(host, now)):
                return control
            if isinstance(rules, Robots) and rules.sitemaps and task.kind == Kind.PAGE:
                self.offer_sitemaps(rules, url, now)
            if task.flags & Flag.SEED and self._settings.try_sitemaps:
                self._offer_sitemaps_at(["/sitemap.xml", "sitemap.xml"], url.href, url, now)
            if check.careful and not self._is_counted(host, task, now):
                return None
            return Selection(url, Kind(task.kind), queue.pop(), is_new_page(task))
        return None

    def select_stored(self, host: LeasedHost, now: float) -> Task | None:
        """The host's next page that needs no request, if the limits allow one."""
        stored, has_room = host.queue.stored, self.has_room(host)
        for task in list(stored):
            if self._settled(host, task, now):
                stored.remove(task)
            elif has_room or not is_new_page(task):
                stored.remove(task)
                return task
        return None

    def has_room(self, host: LeasedHost) -> bool:
        """Whether the limits allow it another page just now."""
        return self._batch.has_allowance and (self._host_limit is None or host.pages_begun < self._host_limit)

    def settle_stored(self, host: LeasedHost, task: Task) -> bool:
        return self._settled(host, task, time.monotonic())

    def _login(self, host: LeasedHost, session: "SessionKeeper", step: LoginStep, now: float) -> Selection | None:
        rules = host.robots.rules(step.url.origin, now)
        if isinstance(rules, Missing):
            return self._file_first(host, rules)
        if isinstance(rules, Unreachable):
            session.refuse(host, f"the robots.txt of {host.name} cannot be read ({rules.reason})")
        elif not rules.allows(step.url.target):
            session.refuse(
                host, f"robots.txt disallows {step.url.href.partition('?')[0]}, and softstep always obeys it"
            )
        if session.refusal:
            self._batch.touch(now)
            return None
        return Selection(step.url, Kind.PAGE, None, login=step._replace(jars=session.jars_of(host.name)))

    def _is_counted(self, host: LeasedHost, task: Task, now: float) -> bool:
        """Whether a commit has counted this try. If none has, the next one will."""
        check, batch = host.poison_check, self._batch
        if check.suspect == task.id and check.counted_in is not None:
            return check.counted_in <= batch.commits_made
        if host.begin_careful_try(self._poison_checks, task, batch.commits_begun + 1):
            batch.touch(now)
        return False

    def offer_sitemaps(self, rules: Robots, page: Url, now: float) -> None:
        """Once for each reading of the rules."""
        if self._offer_sitemaps_at(rules.sitemaps, f"{page.origin}/robots.txt", page, now):
            rules.sitemaps.clear()

    def _offer_sitemaps_at(self, hrefs: list[str], base: str, page: Url, now: float) -> bool:
        """Only for a site whose pages we are crawling. Returns whether it is one."""
        if is_ours := self._settings.scope == "seeds" or self._link_filter.scope.contains(page):
            sitemaps = LinkResolver().resolve(hrefs, Base(base))
            self._batch.commit.found += self._link_filter.sitemaps((url for url, _ in sitemaps), None)
            self._batch.touch(now)
        return is_ours

    def _file_first(self, host: LeasedHost, missing: Missing) -> Selection | None:
        """The host cannot go on without this robots.txt or certificate."""
        url = stored_url(missing.url)
        if url.host_id == host.id:
            return Selection(url, Kind.ROBOTS, None)
        host.await_robots(missing.url)
        # Two hosts may wait for each other's files, so one that waits still serves the other, if it can.
        scheme = "http:" if host.wanted_issuer else "http"
        hop = host.queue.bring_forward(lambda task: task.kind == Kind.ROBOTS and task.url.startswith(scheme))
        return hop and Selection(stored_url(hop.url), Kind.ROBOTS, host.queue.pop())

    def _control(self, host: LeasedHost, now: float) -> Selection | None:
        """A request for the page that last worked, unless the rules or the settings have closed that since."""
        url = stored_url(host.health.control or "")
        rules = host.robots.rules(url.origin, now)
        state = self._link_filter.scope.check(url, Kind.PAGE, depth=0)[1]
        if isinstance(rules, Robots) and rules.allows(url.href[len(url.origin) :]) and state is not State.EXCLUDED:
            return Selection(url, Kind.PAGE, None)
        host.health.drop_control()
        return None

    def _settled(self, host: LeasedHost, task: Task, now: float) -> bool:
        """Settle the task if it needs no request. Returns whether it did."""
        settle, href = self._batch.settle, task.url
        slash = href.index("/", 8)
        if host.address.startswith(UNSEEN) and not self._proxies.of(href[:slash], host.name):
            self._close(host, task, State.FAILED, UNKNOWN_HOST, now)
            return True
        if host.poison_check.careful and host.poison_check.condemns(task.id):
            self._close(host, task, State.FAILED, SET_ASIDE, now)
            self._batch.commit.notices.append(f"{href}: {SET_ASIDE}")
            host.end_careful_try(task)
            return True
        if task.kind == Kind.ROBOTS:
            if fresh := host.robots.is_fresh(href, now):
                settle(host, task, State.FETCHED, now)
            return fresh
        limit = self._host_limit
        if limit is not None and host.pages >= limit and not task.flags & Flag.COUNTED:
            settle(host, task, State.HOST_LIMIT, now)
            return True
        if self._actions.is_on and (cause := self._actions.forbids(task)):
            settle(host, task, State.ACTION, now, cause)
            return True
        if (held := self._trap_detector.holds_back(task)) and not (task.previous and held.state is State.PARKED):
            settle(host, task, held.state, now, family=held.family.number)
            if held.instead:
                found = self._link_filter.in_place_of(task, held.instead)
                self._batch.commit.found.append(found._replace(hops=0, family=None, doubtful=0))
            return True
        if band := self._trap_detector.later_band(task):
            settle(host, task, State.QUEUED, now, band=band)
            return True
        if self._alias_detector.diverted(host, task, now):
            return True
        rules = host.robots.rules(href[:slash], now)
        if isinstance(rules, Robots):
            if rules.allows(href[slash:].partition("#")[0]):
                return False
            settle(host, task, State.ROBOTS, now)
            self._trap_detector.steer(task, [])
        elif not isinstance(rules, Unreachable):
            return False
        elif task.flags & Flag.GUESSED_SCHEME and not rules.reason.startswith(CHALLENGED):
            plain = stored_url("http" + href.removeprefix("https"))
            self._batch.commit.found.append(
                self._link_filter.offer(plain, Kind.PAGE, depth=0, source=None, flags=Flag.SEED)
            )
            settle(host, task, State.NO_HTTPS, now, rules.reason)
        elif task.kind == Kind.CHECK and not rules.reason.startswith(_NOT_DEAD):
            self._close(host, task, State.FAILED, rules.reason, now)  # a dead site is what the check is for
        else:
            settle(host, task, State.DEFERRED, now, rules.reason)
        return True

    def _close(self, host: LeasedHost, task: Task, state: State, reason: str, now: float) -> None:
        batch = self._batch
        if task.kind == Kind.ROBOTS:
            problem = f"{reason}, a non-public address" if state is State.PRIVATE_ADDRESS else reason
            batch.commit.robots.append(RobotsFile(task.url, host.id, "", None, problem, 0, REST_S))
            state = State.FAILED
        elif state is State.FAILED:
            batch.add_capture(
                Capture(task.id, host.id, task.url, Kind(task.kind), batch.wall_time(), error=reason), now
            )
        batch.settle(host, task, state, now, reason)


def fate_of_all(host: LeasedHost, now: float) -> tuple[State, str] | None:
    """What becomes of all the host's URLs, if it cannot be asked anything."""
    state, dns_error = host.state(now), host.resolution.error
    if state is HostState.UNRESOLVED and dns_error:
        # A name that used to answer is more likely our resolver's trouble than gone.
        gone = dns_error == UNKNOWN_HOST and not host.health.answered
        return State.FAILED if gone else State.DEFERRED, dns_error
    if state is HostState.FORBIDDEN:
        return State.PRIVATE_ADDRESS, f"{host.name} is at {host.address}"
    if state is HostState.RESTING:
        return State.DEFERRED, host.trouble or "its host is resting"
    return None
