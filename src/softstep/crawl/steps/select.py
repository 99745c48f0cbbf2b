"""What should a held host be asked next, and which of its URLs need no request at all?"""

from typing import NamedTuple

from softstep.crawl.batch import Batch
from softstep.crawl.hosts.dns import UNSEEN
from softstep.crawl.hosts.host import LeasedHost
from softstep.crawl.hosts.poison_pages import SET_ASIDE, PoisonChecks
from softstep.crawl.hosts.robots import Missing, Unreachable
from softstep.crawl.steps.aliases import AliasDetector
from softstep.crawl.steps.links import Base, LinkFilter
from softstep.crawl.steps.traps import TrapDetector
from softstep.model.capture import Capture
from softstep.model.frontier import Task
from softstep.model.lease import RobotsFile
from softstep.model.states import Flag, Kind, State
from softstep.model.url import Url, stored_url
from softstep.net.dns import UNKNOWN_HOST
from softstep.net.proxy import Proxies
from softstep.parse.robots import Robots
from softstep.policy.guard import is_public
from softstep.policy.pace import REST_S, SUSPECT_FAILURES
from softstep.settings.table import Settings


class Selection(NamedTuple):
    url: Url
    kind: Kind
    task: Task | None
    """None for a robots.txt that the host's own URLs are waiting for."""
    charged: bool = False


def is_new_page(task: Task) -> bool:
    return task.kind < Kind.SITEMAP and not task.flags & Flag.COUNTED


class Selector:
    def __init__(
        self,
        settings: Settings,
        batch: Batch,
        link_filter: LinkFilter,
        proxies: Proxies,
        trap_detector: TrapDetector,
        alias_detector: AliasDetector,
    ) -> None:
        self._trap_detector, self._alias_detector, self._host_limit = trap_detector, alias_detector, settings.host_limit
        self._settings, self._batch, self._link_filter, self._proxies = settings, batch, link_filter, proxies
        self._poison_checks = PoisonChecks()

    def may_connect(self, host: LeasedHost) -> bool | None:
        """The address guard. None while a typed seed's look-up could still allow it."""
        if self._settings.allow_private or host.trusted or host.address.startswith(UNSEEN):
            return True
        return is_public(host.address) or host.trusted

    def closure(self, host: LeasedHost, now: float) -> tuple[State, str] | None:
        """What becomes of all the host's URLs, if it cannot be asked anything."""
        if host.dns_error:
            # A name that used to answer is more likely our resolver's trouble than gone.
            gone = host.dns_error == UNKNOWN_HOST and not host.answered
            return State.FAILED if gone else State.DEFERRED, host.dns_error
        if host.address and self.may_connect(host) is False:
            return State.PRIVATE_ADDRESS, f"{host.name} is at {host.address}"
        if host.rest_until > now:
            return State.DEFERRED, host.trouble or "its host is resting"
        return None

    def screen(self, host: LeasedHost, now: float) -> None:
        """Settle every queued URL whose fate is known without a request."""
        closure, queue = self.closure(host, now), host.queue
        for _ in range(len(queue)):
            task = queue.popleft()
            if closure:
                self._close(host, task, *closure, now)
            elif not self._settled(host, task, now):
                queue.append(task)

    def select(self, host: LeasedHost, now: float) -> Selection | None:
        queue, limit = host.queue, self._host_limit
        if host.failures >= SUSPECT_FAILURES and len(queue) > 1:
            # Neighbours fail together. A URL from the far end tells a broken section from a broken host.
            far = next((each for each in reversed(queue) if not each.tries), queue[0])
            queue.remove(far)
            queue.appendleft(far)
        if host.poison_check.careful and (
            suspect := next((each for each in queue if each.id == host.poison_check.suspect), None)
        ):
            queue.remove(suspect)
            queue.appendleft(suspect)
        while queue:
            task = queue[0]
            if self._settled(host, task, now):
                queue.popleft()
                continue
            host_full = limit is not None and host.pages + host.pages_in_flight >= limit
            if not self._batch.has_allowance or host_full:
                # Retries are paid for, and another host may be waiting for a robots.txt.
                paid = next((each for each in queue if each.flags & Flag.COUNTED or each.kind == Kind.ROBOTS), None)
                if paid is None:
                    return None
                if paid is not task:
                    queue.remove(paid)
                    queue.appendleft(paid)
                    continue
            url = stored_url(task.url)
            rules = None if task.kind == Kind.ROBOTS else host.robots.rules(url.origin, now)
            if isinstance(rules, Missing):
                robots = stored_url(rules.url)
                if robots.host_id == host.id:
                    return Selection(robots, Kind.ROBOTS, None)
                host.awaits_robots = rules.url
                return self._hop_for_another(host)
            if isinstance(rules, Robots) and rules.sitemaps and task.kind == Kind.PAGE:
                self._offer_sitemaps(rules, url, now)
            if host.poison_check.careful and not self._is_counted(host, task, now):
                return None
            queue.popleft()
            return Selection(url, Kind(task.kind), task, is_new_page(task))
        return None

    def _is_counted(self, host: LeasedHost, task: Task, now: float) -> bool:
        """Whether a commit has counted this try. If none has, the next one will."""
        poison_check, batch = host.poison_check, self._batch
        if poison_check.suspect == task.id and poison_check.counted_in is not None:
            return poison_check.counted_in <= batch.commits_made
        assert host.lane is not None
        if not host.lane.in_flight and self._poison_checks.begin(poison_check, task.id, batch.commits_begun + 1):
            host.changed = True
            batch.touch(now)
        return False

    def _offer_sitemaps(self, rules: Robots, page: Url, now: float) -> None:
        """Once for each reading of the rules, and only for a site whose pages we are crawling."""
        if self._settings.scope == "seeds" or self._link_filter.scope.contains(page):
            sitemaps = self._link_filter.resolve(rules.sitemaps, Base(f"{page.origin}/robots.txt"))
            self._batch.commit.found += self._link_filter.sitemaps((url for url, _ in sitemaps), None)
            self._batch.touch(now)
            rules.sitemaps.clear()

    def _hop_for_another(self, host: LeasedHost) -> Selection | None:
        """Two hosts' robots.txt may redirect to each other, so one that waits still serves the other."""
        for task in host.queue:
            if task.kind == Kind.ROBOTS:
                host.queue.remove(task)
                return Selection(stored_url(task.url), Kind.ROBOTS, task)
        return None

    def _settled(self, host: LeasedHost, task: Task, now: float) -> bool:
        settle, href = self._batch.settle, task.url
        slash = href.index("/", 8)
        if host.address.startswith(UNSEEN) and not self._proxies.of(href[:slash], host.name):
            self._close(host, task, State.FAILED, UNKNOWN_HOST, now)
            return True
        if host.poison_check.careful and host.poison_check.condemns(task.id):
            self._close(host, task, State.FAILED, SET_ASIDE, now)
            self._batch.commit.notices.append(f"{href}: {SET_ASIDE}")
            host.poison_check.passed(task.id)
            host.changed = True
            return True
        if task.kind == Kind.ROBOTS:
            if fresh := host.robots.is_fresh(href, now):
                settle(host, task, State.FETCHED, now)
            return fresh
        limit = self._host_limit
        if limit is not None and host.pages >= limit and not task.flags & Flag.COUNTED:
            settle(host, task, State.HOST_LIMIT, now)
            return True
        if (held := self._trap_detector.holds_back(task)) and not (task.previous and held[0] is State.PARKED):
            settle(host, task, held[0], now, family=held[1].number)
            return True
        if self._alias_detector.diverted(host, task, now):
            return True
        rules = host.robots.rules(href[:slash], now)
        if isinstance(rules, Robots):
            if rules.allows(href[slash:]):
                return False
            settle(host, task, State.ROBOTS, now)
            self._trap_detector.steer(task, [])
        elif not isinstance(rules, Unreachable):
            return False
        elif task.flags & Flag.GUESSED_SCHEME:
            plain = stored_url("http" + href.removeprefix("https"))
            self._batch.commit.found.append(
                self._link_filter.offer(plain, Kind.PAGE, depth=0, source=None, flags=Flag.SEED)
            )
            settle(host, task, State.NO_HTTPS, now, rules.reason)
        elif task.kind == Kind.CHECK and not rules.reason.startswith("answered"):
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
