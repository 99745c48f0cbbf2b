"""How are an audit's figures put in words? Alike for the terminal and the report, and what is empty is left out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from softstep.lab.audit.figures import Audit, Fit, Series, Verdict, Visitor
from softstep.lab.audit.verdict import NO_AGENT
from softstep.model.units import show_count, show_duration

_SERIES, _PROBES, _LISTED, _SPREAD = 4, 2, 3, 6
_LONGEST = 300

Row = tuple[str, str]


class Named(NamedTuple):
    name: str
    figures: Series
    position: int
    """Among the crawler's series, and then its probes."""


def described(audit: Audit, top: int) -> list[int]:
    """The positions of the busiest crawlers, and of any rude one beyond them."""
    crawlers = [n for n, each in enumerate(audit.crawlers) if each.is_crawler]
    return crawlers[:top] + [n for n in crawlers[top:] if audit.crawlers[n].verdict == Verdict.RUDE]


def verdict_counts(audit: Audit) -> Counter[Verdict]:
    """Of the crawlers alone."""
    return Counter(each.verdict for each in audit.crawlers if each.is_crawler)


def totals(audit: Audit) -> str:
    verdicts = verdict_counts(audit)
    counts = ", ".join(f"{verdicts[each]:,} {each}" for each in Verdict if verdicts[each])
    crawlers = f"{show_count(verdicts.total(), 'crawler')} ({counts})" if verdicts else "no crawler"
    return f"{show_count(audit.requests, 'request')}; {crawlers}"


def period(audit: Audit) -> str:
    return f"From {_time(audit.start)} to {_time(audit.end)}"


def qualifier(visitor: Visitor) -> str:
    """What must be said wherever its verdict is."""
    return "Disallow not checked" * (visitor.verdict == Verdict.POLITE and visitor.robots.disallowed is None)


def others(audit: Audit, shown: Sequence[int]) -> Iterator[str]:
    known = set(shown)
    rest = [each for n, each in enumerate(audit.crawlers) if n not in known]
    for noun, browser, hint in (("more crawler", False, "; see --top or --json"), ("browser", True, "")):
        if counts := [each.requests for each in rest if each.is_crawler != browser]:
            yield f"{show_count(len(counts), noun)} made {show_count(sum(counts), 'request')}{hint}."


def name_of(visitor: Visitor) -> str:
    return "(no User-Agent)" if visitor.name in NO_AGENT else short(visitor.name)


def short(text: str) -> str:
    """The middle goes, since a sentence about a long URL has its figures at the end."""
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 101]}…{text[-100:]}"


def largest_series(visitor: Visitor) -> list[Named]:
    """And the largest probes, all in the order of time."""
    chosen: list[Named] = []
    kinds = ("Series", visitor.series, 0, _SERIES), ("Probe", visitor.probes, len(visitor.series), _PROBES)
    for noun, every, before, most in kinds:
        named = [Named(f"{noun} {n + 1}", each, before + n) for n, each in enumerate(every)]
        chosen += sorted(named, key=lambda each: -each.figures.requests)[:most]
    return sorted(chosen, key=lambda each: each.figures.start)


def visitor_rows(visitor: Visitor) -> Iterator[Row]:
    parts = [f"{visitor.requests:,} in {len(visitor.series):,} series"]
    parts += [show_count(len(visitor.probes), "probe")] * bool(visitor.probes)
    parts += [f"{visitor.irregular:,} irregular"] * bool(visitor.irregular)
    parts += [f"{visitor.assets:,} for styles, scripts or images"] * bool(visitor.assets)
    parts += ["the largest series and probes follow"] * (len(visitor.series) > _SERIES or len(visitor.probes) > _PROBES)
    yield "Requests", "; ".join(parts)
    if visitor.requests > 1:
        peak = f"; at most {show_count(visitor.peak_per_s, 'page')} of one host in a second"
        yield "Rate", f"{_rate(visitor.rate_per_s)} while active{peak * bool(visitor.peak_per_s)}"
    if visitor.worst_bursts:
        worst = visitor.worst_bursts[0]
        size = f"{show_count(worst.requests, 'page')} in {worst.seconds:,} s"
        yield "Bursts", f"{visitor.bursts:,}; the largest was {size}, at {_time(worst.start)}"
    if visitor.repeats or visitor.hammering:
        text = f"{visitor.repeats:,} ({visitor.needless_repeats:,} needless)"
        if most := visitor.hammering:
            text += f"; {short(most.target)} {most.requests:,} times in a second"
        yield "Repeats", text
    yield "robots.txt", _robots(visitor)
    yield from _addresses(visitor)
    if fit := visitor.best_order:
        crawls = show_count(visitor.whole_crawls, "whole crawl")
        yield "Tree", f"{crawls}; {visitor.out_of_sequence:,} out of sequence; most like {_design(fit)}"


def _robots(visitor: Visitor) -> str:
    robots = visitor.robots
    parts = [f"fetched {show_count(robots.fetched, 'time')}" if robots.fetched else "not fetched"]
    if robots.disallowed:
        examples = ", ".join(map(short, robots.examples[:_LISTED]))
        parts.append(f"{show_count(robots.disallowed, 'forbidden request')}, such as {examples}")
    if robots.too_soon:
        parts.append(f"{robots.too_soon:,} sooner than the Crawl-delay")
    parts += ["rules not checked"] * (robots.disallowed is None)
    return "; ".join(parts + ["obeyed"] * (robots.disallowed == 0 and not robots.too_soon))


def _addresses(visitor: Visitor) -> Iterator[Row]:
    busiest = list(visitor.busiest_addresses.items())[:_LISTED]
    if visitor.addresses == 1:
        yield "Address", short(busiest[0][0])
        return
    low, high = min(visitor.per_address), max(visitor.per_address)
    text = f"{visitor.addresses:,}, with {f'{low:,} to ' * (low < high)}{show_count(high, 'request')} each"
    if visitor.per_address_multiple:
        text += f"; {_share(visitor.per_address_multiple_share or 0)} made a multiple of {visitor.per_address_multiple}"
    yield "Addresses", text
    yield "Busiest", ", ".join(f"{short(address)} ({count:,})" for address, count in busiest)
    if len(visitor.series) > 1:
        shared = sum(count for series, count in visitor.addresses_by_series.items() if series > 1)
        in_all = f"{visitor.addresses_in_all_series:,} in all {len(visitor.series):,}"
        yield "Shared", f"{shared:,} of them in more than one series; {in_all}"


def headline(series: Series) -> str:
    addresses = f"{series.addresses:,} address{'es' * (series.addresses != 1)}"
    return (
        f"{_time(series.start)}, for {show_duration(series.duration_s)}: "
        f"{show_count(series.requests, 'request')} from {addresses}, {_rate(series.rate_per_s)}"
    )


def series_rows(series: Series) -> Iterator[Row]:
    if series.requests > 1:
        yield "In a second", _spread(series.per_second)
    for each in series.overlaps[:_LISTED]:
        yield "Overlap", f"{each.crawls} crawls at {_rate(each.rate_per_s)}, {_time(each.start)} to {_time(each.end)}"
    if len(series.overlaps) > _LISTED:
        yield "Overlap", f"and {len(series.overlaps) - _LISTED:,} more"
    if series.overlaps and series.rate_alone_per_s:
        yield "Alone", _rate(series.rate_alone_per_s)
    if series.repeats:
        yield "Repeats", f"{series.repeats:,}"
    if not (tree := series.tree) or not tree.nodes:
        return
    whole = f"; {show_count(tree.whole_crawls, 'whole crawl')}" * bool(tree.whole_crawls)
    yield "Coverage", f"{_share(tree.coverage)} of {show_count(tree.nodes, 'node')}{whole}"
    if tree.out_of_sequence:
        strays = ", ".join(map(str, tree.strays)) + ", …" * (tree.out_of_sequence > len(tree.strays))
        yield "Strays", f"{tree.out_of_sequence:,} with no parent fetched before: {strays}"
    if tree.in_order_until:
        then = f", and node {tree.in_order_until + 1} came {tree.next_node_at or 0:.0%} of the way through"
        yield "Order", f"nodes 0 to {tree.in_order_until} came first{then * (tree.next_node_at is not None)}"
    if tree.fits:
        yield "Best fit", "; next, ".join(f"{int(fit.score * 1000) / 1000:.3f} {_design(fit)}" for fit in tree.fits[:2])


def _spread(per_second: dict[int, int]) -> str:
    seconds, commonest = sum(per_second.values()), sorted(Counter(per_second).most_common(_SPREAD))
    shares = ", ".join(f"{requests:,} ({_share(count / seconds)})" for requests, count in commonest)
    return shares + f"; at most {max(per_second):,}" * (max(per_second) > commonest[-1][0])


def _design(fit: Fit) -> str:
    settings = [f"{fit.workers} workers"] * (fit.workers > 1) + [f"queues of {fit.queue_size}"] * bool(fit.queue_size)
    return f"{fit.order} ({', '.join(settings)})" if settings else fit.order


def _share(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    if 0 < share < 0.001 or 0.9994 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}".replace(".0%", "%")


def _rate(per_s: float) -> str:
    return f"{per_s:,.0f}/s" if per_s >= 100 else f"{per_s:.3g}/s" if per_s else "<0.001/s"


def _time(moment: str) -> str:
    return f"{moment[:10]} {moment[11:19]} UTC"
