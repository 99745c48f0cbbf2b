"""Turns a host's pages into evidence on their families, and holds back the URLs of a family that is a trap.

The verdicts are policy/traps.py's. They take effect when a URL is selected, so nothing is ever dropped.
"""

from copy import copy, deepcopy
from dataclasses import replace
from typing import NamedTuple

from softstep.crawl.batch import Batch
from softstep.crawl.steps.exchange import Extracted, Fetched
from softstep.crawl.steps.links import Lineage, LinkFilter
from softstep.model.capture import Capture
from softstep.model.commit import FamilyKey, Grant, Probe
from softstep.model.frontier import URGENT_BAND, Found, Task
from softstep.model.states import Flag, Kind, State
from softstep.model.traps import (
    ANY,
    MAX_FAMILIES,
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
from softstep.parse.html import Markup
from softstep.policy import priority, traps
from softstep.policy.novelty import Memory, Novelty, Sample, Shown
from softstep.settings.table import Settings

PROBE_EVERY = 200
"""For so many of a host's other pages, one URL of each barren family is fetched, in case it has life further on."""
_SEPARATE_LINEAGES = 2
_LARGE_BYTES = 20_000
_SAVE_EVERY = 16


class HeldBack(NamedTuple):
    state: State
    family: Family


class _HostFamilies:
    def __init__(self, host: int) -> None:
        self.host = host
        self.by_number: dict[int, Family] = {}
        self.by_pattern: dict[str, Family] = {}
        self.held_back = False
        self.since_probe = 0

    def add(self, family: Family) -> Family:
        self.by_number[family.number] = family
        if family.number <= MAX_FAMILIES:
            self.by_pattern[family.pattern] = family
        self.held_back |= bool(family.reason or family.ruling)
        return family

    def of(self, url: Url) -> Family:
        return self.named(pattern_of(url.path))

    def is_scattered(self, family: Family, shown: Shown, doubtful: bool) -> bool:
        """Whether a page's links answer to the shared family, so that a maze gets no fresh allowance for each path."""
        if doubtful or shown not in (Shown.STALE, Shown.THIN, Shown.FAINT) or family.record.led_on:
            return shown is Shown.COPY
        return sum(each.record.led_on for each in self.by_number.values()) >= _SEPARATE_LINEAGES

    def named(self, pattern: str) -> Family:
        if pattern not in self.by_pattern and len(self.by_pattern) >= MAX_FAMILIES - 1:
            pattern = ANY
        return self.by_pattern.get(pattern) or self.add(Family(self.host, len(self.by_pattern) + 1, pattern))


class TrapDetector:
    def __init__(self, settings: Settings, batch: Batch, link_filter: LinkFilter) -> None:
        self._mode, self._batch, self._link_filter = settings.traps, batch, link_filter
        self._memory = Memory()
        self._hosts: dict[int, _HostFamilies] = {}
        self._changed: set[Family] = set()
        self._unsaved: dict[int, set[Family]] = {}

    def take(self, grant: Grant) -> set[int]:
        """Returns the hosts whose queues need another look."""
        for lease in grant.hosts:
            self._hosts[lease.record.id] = _HostFamilies(lease.record.id)
        for family in grant.families:
            self._hosts[family.host].add(family)
            if family.record.on_trial and not any(t.host == family.host and t.flags & Flag.PROBE for t in grant.tasks):
                self._start_dives(family)
        for family in grant.family_news:
            if host := self._hosts.get(family.host):
                known = host.by_number.get(family.number) if family.number <= MAX_FAMILIES else None
                host.add(known or family).ruling = family.ruling
                host.held_back = True
                if family.ruling:  # we may have parked some more since
                    self._batch.judgements().releases.append(FamilyKey(family.host, family.number))
        for survey in grant.surveys:
            self._hear(survey)
        return {each.host for each in grant.family_news} | {each.host for each in grant.surveys}

    def let_go(self, host: int) -> None:
        self._changed |= self._unsaved.pop(host, set())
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
        bred_by = host.by_number.get(task.family or 0)
        named = host.by_pattern.get(pattern_of(stored_url(task.url).path))
        for family in (bred_by, named, host.by_number.get(MIRROR), host.by_number.get(OVERGROWN)):
            if family and family.ruling == Ruling.BLOCK:
                return HeldBack(State.BLOCKED, family)
        if not bred_by or task.flags & Flag.PROBE or not self._parks(bred_by):
            return None
        held = bred_by.reason == Reason.BREEDING or (bred_by.reason == Reason.BARREN and task.doubtful)
        return HeldBack(State.PARKED, bred_by) if held else None

    def _parks(self, family: Family) -> bool:
        return self._mode == "park" and family.ruling is None

    def examine(self, fetched: Fetched, extracted: Extracted) -> Lineage:
        """Take a page into account, before its links are offered. Gives what they inherit from it."""
        task, url, capture, markup = fetched.task, fetched.url, fetched.capture, extracted.markup
        if self._mode == "off" or task.host not in self._hosts or extracted.links is None:
            return Lineage()
        bred, onward = self._link_filter.count_unseen(url, extracted.links)
        host = self._hosts[task.host]
        family = self._family_of(task, url)
        page, novelty = traps.Sighting(url.path, bool(task.doubtful), bred, onward), None
        entrance = task.depth < 2 and capture.size > _LARGE_BYTES  # slow to read, and a trap shows in later pages
        if markup and not entrance and (bred or page.doubtful or family.record.alert):
            novelty = self._measure(task, url, markup, capture) if traps.should_examine(family, page) else None
        if novelty and host.is_scattered(family, traps.classify(novelty, page), page.doubtful):
            family.record.alert = max(family.record.alert, 1)
            family = host.named(SCATTERED)
        record, before = family.record, family.reason
        doubtful = traps.weigh(family, novelty, page, now=self._batch.wall_time()) if novelty else page.doubtful
        if traps.count_page(family, bred):
            self._batch.judgements().surveys.append(FamilyKey(family.host, family.number))
        if family.reason != before:
            self._verdict_changed(family)
        if record.debt or family.fetched % _SAVE_EVERY == 0:
            self._changed.add(family)
        else:
            self._unsaved.setdefault(family.host, set()).add(family)
        if host.held_back and not task.doubtful:
            self._probe_now_and_then(host)
        suspect = record.debt > traps.SUSPECT_DEBT and family.ruling is None
        return Lineage(family.number, doubtful, doubtful * (priority.SUSPECT if suspect else priority.DOUBTFUL))

    def _family_of(self, task: Task, url: Url) -> Family:
        """A doubtful page or a probe answers for the family that led to it, wherever it is."""
        host = self._hosts[task.host]
        inherited = (task.doubtful or task.flags & Flag.PROBE) and task.family != MIRROR
        return (host.by_number.get(task.family or 0) if inherited else None) or host.of(url)

    def _measure(self, task: Task, url: Url, markup: Markup, capture: Capture) -> Novelty:
        from softstep.parse.blocks import content_of

        if (shown := content_of(markup)) is None:  # no generator bothers to make pages so large
            return Novelty(Shown.NEW, traps.DEBT_LIMIT)
        return self._memory.measure(
            Sample(
                task.host, url.path, task.depth, capture.digest or "", shown.blocks, shown.pictures, shown.has_script
            )
        )

    def steer(self, task: Task, found: list[Found]) -> None:
        """If the task was a step of a dive, choose the next among what it found. Call it however the task ended."""
        host = self._hosts.get(task.host) if task.flags & Flag.PROBE else None
        family = host.by_number.get(task.family or 0) if host else None
        if not (family and family.record.on_trial):
            return
        children = {each.fp: at for at, each in enumerate(found) if each.new_in(family.host)}
        if (child := traps.dive(family, task.fp, list(children))) is not None:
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
            traps.hear(family, survey)
            self._changed.add(family)
            if family.reason:
                self._verdict_changed(family)
                self._start_dives(family)

    def _start_dives(self, family: Family) -> None:
        family.record.dives.clear()
        wanted = traps.DIVES - len(family.record.landings)
        self._batch.judgements().probes.append(Probe(family.host, family.number, wanted))

    def _verdict_changed(self, family: Family) -> None:
        self._changed.add(family)
        self._hosts[family.host].held_back = True
        judgements = self._batch.judgements()
        if not family.reason:
            judgements.releases.append(FamilyKey(family.host, family.number))

    def _probe_now_and_then(self, host: _HostFamilies) -> None:
        host.since_probe += 1
        if host.since_probe >= PROBE_EVERY:
            host.since_probe = 0
            for family in host.by_number.values():
                if family.reason == Reason.BARREN and self._parks(family):
                    self._batch.judgements().probes.append(Probe(family.host, family.number, 1))


def _snapshot(family: Family) -> Family:
    """The store reads it on another thread."""
    record = deepcopy(family.record) if family.record.on_trial else copy(family.record)
    return replace(family, record=record)
