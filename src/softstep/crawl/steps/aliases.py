"""Learns which origins are other names of one site, and sends their URLs to the main name instead."""

from softstep.crawl.batch import Batch
from softstep.crawl.hosts.host import LeasedHost
from softstep.crawl.steps.exchange import Fetched
from softstep.crawl.steps.links import LinkFilter
from softstep.crawl.steps.traps import TrapDetector
from softstep.model import media
from softstep.model.frontier import Task
from softstep.model.states import Flag, Kind, State
from softstep.model.traps import MIRROR, Likeness
from softstep.model.url import fingerprint, stored_url
from softstep.policy import aliases
from softstep.settings.table import Settings


class AliasDetector:
    def __init__(self, settings: Settings, batch: Batch, link_filter: LinkFilter, trap_detector: TrapDetector) -> None:
        self._batch, self._link_filter, self._trap_detector = batch, link_filter, trap_detector
        self._seeks_mirrors = settings.traps != "off"

    def observe(self, host: LeasedHost, page: Fetched) -> None:
        """Call it before the page is counted."""
        task, url, capture, body = page.task, page.url, page.capture, page.body.data
        if task.kind != Kind.PAGE:
            return
        known = host.aliases.get(url.origin)
        if capture.redirect_to or known:
            target = stored_url(capture.redirect_to) if capture.redirect_to else None
            earlier = host.pages - bool(task.flags & Flag.COUNTED)
            has_pages = earlier > 0 and not any(map(aliases.leads_away, host.aliases.values()))
            if (alias := aliases.observe(known, url, target, has_pages=has_pages)) and alias != known:
                host.learn_alias(alias)
                self._batch.commit.judgements.aliases.append(alias)
        is_content = capture.status == 200 and capture.content_type in media.HTML and not capture.noise
        if self._seeks_mirrors and is_content and host.pages < aliases.LIKENESSES_PER_HOST:
            likeness = Likeness(
                host.id, fingerprint(url.path), aliases.likeness(body, capture.digest or ""), url.origin
            )
            self._batch.commit.judgements.likenesses.append(likeness)

    def diverted(self, host: LeasedHost, task: Task, now: float) -> bool:
        """Settle the task, and offer the same path under the site's other name, if there is one."""
        if task.kind != Kind.PAGE or task.tries or task.flags & (Flag.SEED | Flag.PROBE | Flag.COUNTED):
            return False
        mirror = self._trap_detector.mirror_of(host.id)
        if not (host.aliases or mirror):
            return False
        url = stored_url(task.url)
        alias = host.aliases.get(url.origin)
        rewritten = alias is not None and aliases.applies(alias, url)
        origin = alias.target if alias and rewritten else mirror.origin if mirror else None
        if origin is None:
            return False
        found = self._link_filter.in_place_of(task, stored_url(origin + url.target))
        if rewritten:
            self._batch.settle(host, task, State.ALIAS, now, found.url)
        elif found.state == State.QUEUED and found.kind == Kind.PAGE:
            self._batch.settle(host, task, State.PARKED, now, found.url, family=MIRROR)
        else:
            return False
        self._batch.commit.found.append(found)
        return True
