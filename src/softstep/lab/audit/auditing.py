"""In what order is a log audited? Read it all, part it by crawler, measure each, and judge the figures."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from softstep.lab.audit import addresses, conduct, series, verdict
from softstep.lab.audit.figures import Audit, Burst, Hammering, Series, Visitor
from softstep.lab.audit.log import ASSET, Log, Requests, size_of
from softstep.lab.audit.networks import Networks
from softstep.lab.audit.rules import Rules
from softstep.model.errors import UsageError
from softstep.model.units import show_count, show_time

IDLE_S = 1800.0
_SHOWN = 5
_NAMELESS_SHARE = 0.1


@dataclass(frozen=True)
class Terms:
    networks: str | None = None
    robots: str | None = None
    idle_s: float = IDLE_S
    nodes: int | None = None
    """The size of the junkyard's tree. Without it, the highest node that was served is taken for the last."""
    max_rate: float = verdict.MAX_RATE
    fit: series.Fitter | None = None


class Audited(NamedTuple):
    audit: Audit
    parts: list[series.Parts]
    """Each crawler's requests, for plots."""


def audit(files: Sequence[str], terms: Terms, progress: Callable[[int, int], None] = lambda *_: None) -> Audited:
    networks, rules = terms.networks and Networks(terms.networks), terms.robots and Rules(terms.robots)
    files = list(dict.fromkeys(files))
    sizes = size_of(files)
    with tempfile.SpooledTemporaryFile(1 << 24) as spool:
        log = Log(spool, networks or None, rules or None)
        for number, name in enumerate(files):
            log.read(name, partial(_tell, progress, sum(sizes[:number]), sum(sizes)))
        if not log.requests:
            raise UsageError(f"{files[0]} is empty" if len(files) == 1 else "all of those files are empty")
        crawlers = list(log.by_crawler())
        served = (each.place[each.status < 400].max(initial=-1) for _, each in crawlers)
        auditor = _Auditor(log, terms, rules or None, terms.nodes or int(max(served)) + 1)
        parts = [series.split(requests, terms.idle_s) for _, requests in crawlers]
        visitors = [auditor.visitor(*crawler, its) for crawler, its in zip(crawlers, parts, strict=True)]
    found = Audit(
        log.requests,
        log.unparsed,
        log.bad_lines,
        visitors,
        start=show_time(min(each.at[0] for _, each in crawlers)),
        end=show_time(max(each.at[-1] for _, each in crawlers)),
        robots_checked=bool(rules),
        max_rate=terms.max_rate,
        idle_s=terms.idle_s,
        caveats=list(_caveats(visitors, log.requests, bool(rules))),
    )
    return Audited(found, parts)


def _caveats(visitors: list[Visitor], requests: int, robots_checked: bool) -> Iterator[str]:
    if not robots_checked:
        yield (
            "Disallow and Crawl-delay were not checked, so a polite crawler may still have broken your robots.txt. "
            "To check them, run softstep audit with --robots robots.txt."
        )
    nameless = sum(each.requests for each in visitors if each.name in verdict.NO_AGENT)
    if nameless >= _NAMELESS_SHARE * requests:
        yield (
            f"The log has no User-Agent for {nameless:,} of its {show_count(requests, 'request')}, so whoever made "
            "those is judged as one crawler. Have the server log that header, or name address ranges with --networks."
        )


def _tell(progress: Callable[[int, int], None], before: int, total: int, done: int) -> None:
    progress(before + done, total)


class _Measured(NamedTuple):
    series: Series
    needless: int
    hammering: Hammering | None
    page_rate: float


class _Auditor:
    def __init__(self, log: Log, terms: Terms, rules: Rules | None, nodes: int) -> None:
        self._log, self._terms, self._rules, self._nodes = log, terms, rules, nodes
        self._addresses = log.names("address")

    def visitor(self, name: str, requests: Requests, parts: series.Parts) -> Visitor:
        measured = [self._measure(each) for each in (*parts.series, *parts.probes)]
        every = [each.series for each in measured]
        main, trees = every[: len(parts.series)], [each.tree for each in every if each.tree]
        fitted = max((tree for tree in trees if tree.fits), key=lambda tree: tree.coverage, default=None)
        numbers, counts = np.unique(requests.address, return_counts=True)
        multiple, shared = (
            addresses.common_multiple(counts),
            addresses.by_series([each.address for each in parts.series]),
        )
        bursts = [conduct.bursts(at) for at in conduct.page_times(requests)]
        worst: list[Burst] = sorted((each for *_, its in bursts for each in its), key=lambda each: -each.requests)
        hammerings = [each.hammering for each in measured if each.hammering]
        if parts.irregular:  # a few requests at a time can hammer too
            hammerings += filter(None, [conduct.hammering(requests, series.by_url(requests), self._log.target)])
        delay_s = self._rules.crawl_delay_s(name) if self._rules else None
        visitor = Visitor(
            name=name,
            requests=requests.size,
            addresses=len(numbers),
            rate_per_s=round(sum(each.requests for each in main) / sum(each.duration_s for each in main), 3),
            page_rate_per_s=round(max(each.page_rate for each in measured), 3),
            peak_per_s=max((peak for peak, *_ in bursts), default=0),
            bursts=sum(count for _, count, _ in bursts),
            worst_bursts=worst[:_SHOWN],
            repeats=sum(each.repeats for each in every),
            needless_repeats=sum(each.needless for each in measured),
            hammering=max(hammerings, key=lambda each: each.requests, default=None),
            out_of_sequence=sum(tree.out_of_sequence for tree in trees),
            whole_crawls=sum(tree.whole_crawls for tree in trees),
            best_order=fitted.fits[0] if fitted else None,
            series=main,
            probes=every[len(main) :],
            irregular=parts.irregular,
            assets=int(np.count_nonzero(requests.flags & ASSET)),
            robots=conduct.robots(requests, self._rules is not None, delay_s, self._log.target),
            per_address=addresses.histogram(counts),
            busiest_addresses={
                self._addresses[numbers[n]]: int(counts[n]) for n in np.argsort(-counts, kind="stable")[:_SHOWN]
            },
            per_address_multiple=multiple[0] if multiple else None,
            per_address_multiple_share=multiple[1] if multiple else None,
            addresses_by_series=shared,
            addresses_in_all_series=shared.get(len(main), 0),
        )
        person = verdict.passes_for_a_person(visitor) and not self._one_address_pressed(visitor, requests)
        visitor.verdict, visitor.evidence = verdict.judge(visitor, self._terms.max_rate, person)
        visitor.is_crawler = not person
        return visitor

    def _one_address_pressed(self, visitor: Visitor, requests: Requests) -> bool:
        """Many people share a browser's User-Agent, and together they may be as busy as any crawler."""
        if not visitor.hammering and visitor.page_rate_per_s <= self._terms.max_rate:
            return False
        apart = conduct.by_address(requests)
        worst = conduct.hammering(apart, series.by_url(apart), self._log.target)
        rate = max(map(conduct.sustained_rate, conduct.page_times(apart)), default=0.0)
        return rate > self._terms.max_rate or bool(worst and worst.requests >= verdict.HAMMERING)

    def _measure(self, requests: Requests) -> _Measured:
        urls = series.by_url(requests)
        measured = series.measure(requests, urls, self._nodes, self._terms.fit)
        return _Measured(
            measured,
            max(measured.repeats - conduct.excused_repeats(requests, urls), 0) if measured.repeats else 0,
            conduct.hammering(requests, urls, self._log.target),
            max(map(conduct.sustained_rate, conduct.page_times(requests)), default=0.0),
        )
