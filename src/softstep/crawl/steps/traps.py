"""Turns a host's pages into evidence on their families, and holds back the URLs of a family that is a trap.

The verdicts are policy/traps.py's. They take effect when a URL is selected, so nothing is ever dropped.
"""

from collections.abc import Callable, Collection
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from random import sample
from typing import NamedTuple

from softstep.crawl.batch import Batch
from softstep.crawl.hosts.families import HostFamilies
from softstep.crawl.steps.exchange import Extracted, Fetched
from softstep.crawl.steps.forerunners import Forerunner, Forerunners
from softstep.crawl.steps.links import Doubt, Lineage, LinkFilter
from softstep.crawl.steps.reading import Reading, TextReader
from softstep.crawl.steps.shapes import SUSPECT_FLAGS, ShapeLearner, is_suspect
from softstep.model.commit import FamilyKey, Grant, Probe
from softstep.model.frontier import URGENT_BAND, USUAL_BAND, Found, Task
from softstep.model.noise import Noise
from softstep.model.states import Flag, Kind, State
from softstep.model.traps import (
    FIRST_SHAPE,
    MIRROR,
    OVERGROWN,
    SCATTERED,
    Family,
    Reason,
    Ruling,
    Survey,
    pattern_of,
)
from softstep.model.url import Url, stored_url
from softstep.policy import breeding, priority, traps, views
from softstep.policy.novelty import Novelty, Shown
from softstep.policy.views import Sign, Yield
from softstep.settings.table import Settings

PROBE_EVERY = 200
"""For so many of a host's other pages, one URL is fetched of each barren family and of one parked shape."""
_INDEXABLE_COUNTED = 3
_LARGE_BYTES = 20_000
_SAVE_EVERY = 16
_TOKEN_CHARS = 16
_MOST_RECALLS, _RECALLS_PER_TASK = 64, 0.05
"""So many stored pages are read again at once, and this many for each URL in the long run."""


class HeldBack(NamedTuple):
    state: State
    family: Family
    instead: Url | None = None
    """The same URL without its token."""


class TrapDetector:
    def __init__(self, settings: Settings, batch: Batch, link_filter: LinkFilter) -> None:
        self._mode, self._batch, self._link_filter = settings.traps, batch, link_filter
        self._by_priority = settings.order == "priority" and settings.traps == "park"
        self._reader, self._recalls_left = TextReader(), float(_MOST_RECALLS)
        self._shapes = ShapeLearner(link_filter, self._evidence_changed, parks=settings.traps == "park")
        self._forerunners = Forerunners()
        self._hosts: dict[int, HostFamilies] = {}
        self._changed: set[Family] = set()
        self._unsaved: dict[int, set[Family]] = {}

    def take(self, grant: Grant, refilled: Collection[int]) -> set[int]:
        """The grant has fresh queues for the hosts that are `refilled`. Returns those that need another look."""
        for lease in grant.hosts:
            self._hosts[lease.record.id] = HostFamilies(lease.record.id)
            self._reader.hold(lease.record.id)
        for family in grant.families:
            self._hosts[family.host].add(family)
        self._replace_lost_dives(grant, refilled)
        for family in grant.family_news:
            if host := self._hosts.get(family.host):
                known = host.by_number.get(family.number) if family.number not in (MIRROR, OVERGROWN) else None
                host.add(known or family).ruling = family.ruling
                host.held_back = True
                if family.ruling:  # we may have parked some more since
                    self._batch.judgements().releases.append(FamilyKey(family.host, family.number))
        for survey in grant.surveys:
            self._hear(survey)
        return {each.host for each in grant.family_news} | {each.host for each in grant.surveys}

    def forgotten(self, grant: Grant) -> list[int]:
        """The tasks that may be views of a page that is not in memory, one for each such page. See `recall`."""
        self._recalls_left = min(self._recalls_left + _RECALLS_PER_TASK * len(grant.tasks), _MOST_RECALLS)
        wanted, hosts = dict[str, int](), dict[int, HostFamilies]()
        for family in grant.families:
            hosts.setdefault(family.host, HostFamilies(family.host)).add(family)
        for task in grant.tasks if self._mode != "off" else ():
            if not (task.flags & SUSPECT_FLAGS and task.found_on) or task.previous or task.found_on in wanted:
                continue
            if len(wanted) + 1 > self._recalls_left:
                break
            parent, host = stored_url(task.found_on), hosts.get(task.host) or self._hosts.get(task.host)
            is_forgotten = parent.host_id == task.host and not self._reader.has_read(task.host, parent.path)
            if is_forgotten and not (host and self._shapes.is_settled(host, stored_url(task.url).path)):
                wanted[task.found_on] = task.id
        self._recalls_left -= len(wanted)
        return list(wanted.values())

    def recall(self, page: Fetched, extracted: Extracted) -> None:
        """Take a stored page into memory. It has been weighed before."""
        self._link_filter.note_known([page.url, *(url for url, _ in extracted.links or ())])
        if extracted.markup:
            self._reader.read(page, extracted.markup, in_full=True)

    def let_go(self, host: int) -> None:
        self._changed |= self._unsaved.pop(host, set())
        self._reader.release(host)
        del self._hosts[host]

    def changes(self, *, everything: bool) -> list[Family]:
        if everything:
            self._changed.update(*self._unsaved.values())
        changed, self._changed = self._changed, set()
        return [_snapshot(family) for family in changed]

    def mirror_of(self, host: int) -> Family | None:
        family = self._hosts[host].by_number.get(MIRROR)
        return family if family and (family.ruling == Ruling.BLOCK or self._parks(family)) else None

    def holds_back(self, task: Task) -> HeldBack | None:
        host = self._hosts[task.host]
        if not host.held_back or task.flags & Flag.SEED or task.kind != Kind.PAGE:
            return None
        bred_by, url = _lineage_of(host, task), stored_url(task.url)
        named, shape = host.by_pattern.get(pattern_of(url.path)), self._shape_holding(host, task, url)
        for family in (bred_by, named, shape, host.by_number.get(MIRROR), host.by_number.get(OVERGROWN)):
            if family and family.ruling == Ruling.BLOCK:
                return HeldBack(State.BLOCKED, family)
        if task.flags & Flag.PROBE:
            return None
        if host.tokens and not (task.hops or task.previous) and (plain := self._shapes.without_token(host, url)):
            return HeldBack(State.PARKED, plain[1], plain[0])
        if shape and not shape.ruling and self._parks(shape):
            return HeldBack(State.PARKED, shape)
        if not bred_by or not self._parks(bred_by) or (shape and shape.ruling):
            return None
        held = bred_by.reason == Reason.BREEDING or (bred_by.reason == Reason.BARREN and task.doubtful)
        return HeldBack(State.PARKED, bred_by) if held else None

    def later_band(self, task: Task) -> int | None:
        """If its shape has fallen into debt since it was queued."""
        host, band = self._hosts[task.host], USUAL_BAND + priority.LIKELY_VIEW
        if not (self._by_priority and URGENT_BAND < task.band < band and host.shapes and task.kind == Kind.PAGE):
            return None
        path = stored_url(task.url).path
        return band if _may_be_parked(task, path) and self._shapes.is_in_debt(host, path) else None

    def _shape_holding(self, host: HostFamilies, task: Task, url: Url) -> Family | None:
        if not (host.shapes and _may_be_parked(task, url.path)):
            return None
        shape = self._shapes.holder(host, url.path, doubtful=bool(task.doubtful))
        if shape is None or shape.ruling or task.previous:
            return shape
        return None if self._shapes.is_beyond_evidence(host, shape, url, task.found_on) else shape

    def _parks(self, family: Family) -> bool:
        return self._mode == "park" and family.ruling is None

    def examine(self, fetched: Fetched, extracted: Extracted) -> Lineage:
        """Take a page into account, before its links are offered. Gives what they inherit from it."""
        task, url, capture = fetched.task, fetched.url, fetched.capture
        if self._mode == "off" or not (host := self._hosts.get(task.host)):
            return Lineage()
        if "." in url.path[-6:] and (folder := self._shapes.count_name(host, fetched)):
            self._batch.judgements().folders_of_pages.append(folder)
        if host.tokens and extracted.links:
            extracted.links = [((self._shapes.without_token(host, to) or (to,))[0], n) for to, n in extracted.links]
        is_sample = task.kind == Kind.PAGE and is_suspect(url.path, task.flags) and not task.flags & Flag.SEED
        is_sample = is_sample and not self._shapes.is_allowed(host, url.path)
        if extracted.links is None and not is_sample:
            return Lineage()
        new_links, onward = self._link_filter.unseen(url, extracted.links or [])
        family = self._family_of(host, task, url)
        doubt = _when_needed(partial(self._shapes.doubt, host, url, task.depth, extracted))
        page = traps.Sighting(url.path, bool(task.doubtful), len(new_links), onward)
        forerunners = self._forerunners.about(url)
        has_views = bool(forerunners) or any(self._shapes.may_be_view(host, link, doubt(link)) for link in new_links)
        reading = self._read(host, family, fetched, extracted, page, is_sample=is_sample, has_views=has_views)
        reading = reading and self._meet(host, forerunners, reading)
        leads_on = is_sample and reading is not None and self._shapes.leads_on(host, new_links, doubt)
        novelty = reading and reading.novelty
        if reading and not task.previous and ("?" in url.path or len(url.path) > _TOKEN_CHARS):
            differs = reading.novelty.kind is Shown.NEW and reading.overlap.fresh > reading.overlap.again
            self._shapes.count_tokens(host, url, new_links, differs=differs)
        found = self._sample(host, fetched, extracted, reading, leads_on=leads_on) if is_sample else None
        if found is Yield.VIEW:
            novelty = Novelty(Shown.COPY)
        elif found is not Yield.UNCLEAR and leads_on and "?" not in url.path:
            novelty = novelty if novelty and novelty.kind is Shown.NEW else None  # a folder with only known names
        if extracted.links is None:
            return Lineage()
        return self._weigh(host, family, page, novelty, is_indexable=not capture.noindex)._replace(doubt=doubt)

    def _read(
        self,
        host: HostFamilies,
        family: Family,
        fetched: Fetched,
        extracted: Extracted,
        page: traps.Sighting,
        *,
        is_sample: bool,
        has_views: bool,
    ) -> Reading | None:
        """None if its text is not worth the CPU."""
        is_thorough = has_views or (is_sample and not self._shapes.is_trusted(host, fetched))
        # An entrance is slow to read, and a trap shows in later pages.
        is_entrance = fetched.task.depth < 2 and fetched.capture.size > _LARGE_BYTES
        is_telling = not is_entrance and (page.bred or page.doubtful or family.record.alert)
        is_wanted = is_thorough or (is_telling and traps.should_examine(family, page, host.by_pattern.values()))
        if extracted.markup and is_wanted:
            return self._reader.read(fetched, extracted.markup, in_full=is_thorough or is_sample, family=family.number)
        return None

    def _sample(
        self,
        host: HostFamilies,
        fetched: Fetched,
        extracted: Extracted,
        reading: Reading | None,
        *,
        leads_on: bool,
    ) -> Yield:
        """Judge it, and add it to the evidence on its shapes."""
        task, status = fetched.task, fetched.head.status
        if task.previous:  # its first visit has been counted, and the memory of what is new has gone since
            holder = self._shape_holding(host, task, fetched.url)
            if holder is None and task.earlier and task.earlier.was_view:  # as a feed's entry or a first sample may be
                holder = next((each for each in self._shapes.known_shapes(host, fetched.url.path) if each.reason), None)
            if is_view := holder is not None and not holder.ruling:
                _mark_as_view(fetched)
            return Yield.VIEW if is_view else Yield.UNCLEAR
        page = self._shapes.signs(host, fetched, extracted)
        if reading:
            page = page._replace(
                signs=page.signs | {Sign.FORM} if reading.has_form else page.signs,
                leads_on=leads_on,
                novelty=reading.novelty,
                overlap=reading.overlap,
                is_titled=reading.is_titled,
            )
        found, signs = views.judge(page)
        if status >= 400 and signs.isdisjoint((Sign.REFUSED, Sign.MISSING)):
            found = Yield.UNCLEAR
        elif status == 200 and not reading and Sign.FILE not in signs:
            found = Yield.CONTENT
        self._batch.judgements().views += self._shapes.count(host, task.id, page, found, signs)
        if found is Yield.VIEW and views.is_marked(signs):  # any other must wait for the verdict on its shape
            _mark_as_view(fetched)
        elif found in (Yield.CONTENT, Yield.TITLE) and reading and views.is_marked(signs):
            self._forerunners.note(fetched.url, Forerunner(task.id, page, found, reading))
        return found

    def _meet(self, host: HostFamilies, forerunners: list[Forerunner], reading: Reading) -> Reading:
        """Count as views those whose subject this page is. Gives its reading with their text as its own."""
        for early in forerunners:
            if met := self._forerunners.meet(early, reading):
                page, reading = met
                self._shapes.retract(host, early.task, early.page, early.found)
                late_views = self._shapes.count(host, early.task, page, *views.judge(page))
                self._batch.judgements().views += [early.task, *late_views]
        return reading

    def _weigh(
        self, host: HostFamilies, family: Family, page: traps.Sighting, novelty: Novelty | None, *, is_indexable: bool
    ) -> Lineage:
        family.record.indexable += is_indexable and family.record.indexable < _INDEXABLE_COUNTED
        if novelty and host.is_scattered(family, traps.classify(novelty, page), page.doubtful):
            family.record.alert = max(family.record.alert, 1)
            family = host.named(SCATTERED)
        record, before = family.record, family.reason
        doubtful = traps.weigh(family, novelty, page, now=self._batch.wall_time()) if novelty else page.doubtful
        if breeding.count_page(family, page.bred):
            self._batch.judgements().surveys.append(FamilyKey(family.host, family.number))
        if family.reason != before or record.debt or family.fetched % _SAVE_EVERY == 0:
            self._evidence_changed(family, before)
        else:
            self._unsaved.setdefault(family.host, set()).add(family)
        if host.held_back and not page.doubtful:
            self._probe_now_and_then(host)
        suspect = record.debt > traps.SUSPECT_DEBT and family.ruling is None
        return Lineage(family.number, doubtful, doubtful * (priority.SUSPECT if suspect else priority.DOUBTFUL))

    def _family_of(self, host: HostFamilies, task: Task, url: Url) -> Family:
        """A doubtful page or a probe answers for the family that led to it, wherever it is."""
        inherited = (task.doubtful or task.flags & Flag.PROBE) and task.family != MIRROR
        return (_lineage_of(host, task) if inherited else None) or host.of(url)

    def steer(self, task: Task, found: list[Found]) -> None:
        """If the task was a step of a dive, choose the next among what it found. Call it however the task ended."""
        host = self._hosts.get(task.host) if task.flags & Flag.PROBE else None
        family = _lineage_of(host, task) if host else None
        if not (family and family.record.on_trial):
            return
        children = {each.fp: at for at, each in enumerate(found) if each.new_in(family.host)}
        if (child := breeding.dive(family, task.fp, list(children))) is not None:
            chosen = found[children[child]]
            found[children[child]] = chosen._replace(
                flags=chosen.flags | Flag.PROBE, band=URGENT_BAND, family=family.number
            )
        self._changed.add(family)
        if not family.reason:
            self._verdict_changed(family)

    def _hear(self, survey: Survey) -> None:
        host = self._hosts.get(survey.host)
        if host and (family := host.by_number.get(survey.number)) and not family.reason:
            breeding.hear(family, survey)
            self._changed.add(family)
            if family.reason:
                self._verdict_changed(family)
                self._start_dives(family)

    def _replace_lost_dives(self, grant: Grant, refilled: Collection[int]) -> None:
        """A dive is lost in a kill, or if its first URL was already being fetched or parked when it was chosen."""
        hosts = [host for each in refilled if (host := self._hosts.get(each)) and host.held_back]
        tried = [family for host in hosts for family in host.by_number.values() if family.record.on_trial]
        may_be_diving = {task.host for task in grant.tasks if task.band <= URGENT_BAND} if tried else ()
        for family in tried:
            if family.host not in may_be_diving:
                self._start_dives(family)

    def _start_dives(self, family: Family) -> None:
        family.record.dives.clear()
        wanted = breeding.DIVES - len(family.record.landings)
        self._batch.judgements().probes.append(Probe(family.host, family.number, wanted, are_dives=True))

    def _evidence_changed(self, family: Family, reason_before: str | None) -> None:
        self._changed.add(family)
        if family.reason != reason_before:
            self._verdict_changed(family)

    def _verdict_changed(self, family: Family) -> None:
        self._changed.add(family)
        self._hosts[family.host].held_back = True
        judgements = self._batch.judgements()
        if not family.reason:
            judgements.releases.append(FamilyKey(family.host, family.number))

    def _probe_now_and_then(self, host: HostFamilies) -> None:
        host.since_probe += 1
        if host.since_probe >= PROBE_EVERY:
            host.since_probe = 0
            parked = [family for family in host.by_number.values() if self._parks(family)]
            shapes = [family for family in parked if family.reason == Reason.VIEW]
            probed = [family for family in parked if family.reason == Reason.BARREN] + sample(
                shapes, min(len(shapes), 1)
            )
            self._batch.judgements().probes += [Probe(family.host, family.number, 1) for family in probed]


def _when_needed(make: Callable[[], Callable[[Url], Doubt]]) -> Callable[[Url], Doubt]:
    """Most pages have no link that is news."""
    made: list[Callable[[Url], Doubt]] = []

    def doubt(url: Url) -> Doubt:
        if not made:
            made.append(make())
        return made[0](url)

    return doubt


def _may_be_parked(task: Task, path: str) -> bool:
    """As a view. Where a redirect leads is as wanted as where it came from."""
    return is_suspect(path, task.flags) and not (task.flags & Flag.LISTED or task.hops)


def _mark_as_view(page: Fetched) -> None:
    if page.capture.status == 200:
        page.capture.noise = Noise.VIEW.value


def _lineage_of(host: HostFamilies, task: Task) -> Family | None:
    """The family of the page that led to it. A URL that was parked by its shape has lost that."""
    return host.by_number.get(task.family) if task.family and task.family < FIRST_SHAPE else None


def _snapshot(family: Family) -> Family:
    """The store reads it on another thread."""
    record = deepcopy(family.record) if family.record.on_trial else copy(family.record)
    return replace(family, record=record)
