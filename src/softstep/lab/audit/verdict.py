"""Was a crawler polite? The verdict is as bad as its worst piece of evidence."""

import re
from collections.abc import Iterator

from softstep.lab.audit.figures import Evidence, Verdict, Visitor
from softstep.model.units import show_count

LEAST_REQUESTS = 5
MAX_RATE = 5.0
"""Pages a second from one host that the site is taken to welcome."""
HAMMERING = 5
"""Requests for one URL in a second."""
RUDE_FACTOR = 4
REPEATED_SHARE, LEAST_REPEATS = 0.05, 5
PERSONS_REQUESTS = 50
"""Up to this many, a browser that loads no styles or images may have them in its cache, or from another host."""
_BROWSERS_ASSETS = 0.3
NO_AGENT = ("", "-")
_BOT = re.compile(r"bot|crawl|spider|slurp|scrap|fetch|headless|https?:|@|^(?!Mozilla/|Opera/)", re.IGNORECASE)


def judge(visitor: Visitor, max_rate: float, person: bool) -> tuple[Verdict, list[Evidence]]:
    """`person`: it passes for one, and none of its addresses pressed the site."""
    evidence = [*_repeats(visitor), *_pace(visitor, max_rate), *_robots(visitor)]
    weights = {each.weight for each in evidence}
    if person and _shows_pages(visitor):
        text = f"it calls itself a browser, and {visitor.assets:,} of its requests were for styles, scripts or images"
        return Verdict.BROWSER, [Evidence(Verdict.BROWSER, text)]
    # robots.txt does not bind a person, and a few requests cannot show that this is none.
    if visitor.requests < LEAST_REQUESTS and not (Verdict.RUDE in weights and _BOT.search(visitor.name)):
        return Verdict.UNCLEAR, [Evidence(Verdict.UNCLEAR, f"it made only {show_count(visitor.requests, 'request')}")]
    if person:
        return Verdict.UNCLEAR, [Evidence(Verdict.UNCLEAR, "it calls itself a browser, and did no more than one may")]
    if calls_itself_a_browser(visitor) and not _shows_pages(visitor):
        text = f"it calls itself a browser, but asked for {'few' if visitor.assets else 'no'} styles, scripts or images"
        evidence.append(Evidence(Verdict.UNCLEAR, text))
    worst_first = [Verdict.RUDE, Verdict.CARELESS, Verdict.POLITE, Verdict.UNCLEAR]
    evidence.sort(key=lambda each: worst_first.index(each.weight))
    return evidence[0].weight, evidence


def passes_for_a_person(visitor: Visitor) -> bool:
    modest = _shows_pages(visitor) or visitor.requests <= PERSONS_REQUESTS
    return modest and calls_itself_a_browser(visitor) and not visitor.robots.fetched


def calls_itself_a_browser(visitor: Visitor) -> bool:
    return not _BOT.search(visitor.name)


def _shows_pages(visitor: Visitor) -> bool:
    return visitor.assets >= _BROWSERS_ASSETS * visitor.requests


def _repeats(visitor: Visitor) -> Iterator[Evidence]:
    if (worst := visitor.hammering) and worst.requests >= HAMMERING:
        yield Evidence(Verdict.RUDE, f"it asked for {worst.target} {worst.requests} times in a second, at {worst.at}")
    needless = visitor.needless_repeats
    if needless >= max(LEAST_REPEATS, REPEATED_SHARE * visitor.requests):
        yield Evidence(Verdict.CARELESS, f"{needless:,} of its {visitor.requests:,} requests were needless repeats")
    elif visitor.repeats:
        yield Evidence(
            Verdict.POLITE, f"it made {show_count(needless, 'needless repeat') if needless else 'no needless repeat'}"
        )
    else:
        yield Evidence(Verdict.POLITE, "it asked for no URL twice in a crawl")


def _pace(visitor: Visitor, max_rate: float) -> Iterator[Evidence]:
    rate, peak = visitor.page_rate_per_s, visitor.peak_per_s
    if rate > max_rate:
        weight = Verdict.RUDE if rate > RUDE_FACTOR * max_rate else Verdict.CARELESS
        yield Evidence(weight, f"it kept up {rate:,.1f} pages a second on one host (the limit is {max_rate:g})")
    elif visitor.bursts and peak > 2 * max_rate:
        weight = Verdict.RUDE if peak > 2 * RUDE_FACTOR * max_rate else Verdict.CARELESS
        yield Evidence(weight, f"it made {show_count(visitor.bursts, 'burst')}, of up to {peak:,} pages in a second")
    else:
        yield Evidence(Verdict.POLITE, f"it asked one host for at most {show_count(peak, 'page')} in a second")


def _robots(visitor: Visitor) -> Iterator[Evidence]:
    robots = visitor.robots
    if robots.fetched:
        yield Evidence(Verdict.POLITE, f"it fetched robots.txt{' first' if robots.first else ''}")
    else:
        yield Evidence(Verdict.CARELESS, "it did not fetch robots.txt in this log")
    if robots.disallowed:
        count = show_count(robots.disallowed, "request")
        yield Evidence(Verdict.RUDE, f"it made {count} that robots.txt forbids, such as {robots.examples[0]}")
    elif robots.disallowed == 0:
        yield Evidence(Verdict.POLITE, "it asked for nothing that robots.txt forbids")
    else:
        yield Evidence(Verdict.UNCLEAR, "not checked: whether it obeyed robots.txt's Disallow and Crawl-delay")
    if robots.too_soon:
        count = show_count(robots.too_soon, "request")
        yield Evidence(Verdict.CARELESS, f"{count} came sooner than the Crawl-delay of {robots.crawl_delay_s:g} s")
