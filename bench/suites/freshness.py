"""For the same number of requests, how much of the time is the stored copy of a page up to date?

Pages change as Poisson processes on a simulated clock. A rule sees only whether a page changed since its last visit.
Freshness between visits is its exact expectation, so chance enters only through what the rules see.
"""

import math
from collections.abc import Callable
from random import Random
from statistics import NormalDist
from typing import NamedTuple

from bench.suites import Options
from softstep.model.recrawl import History
from softstep.policy import freshness

DAY_S = 86400.0
SPAN_S = 365 * DAY_S
PAGES = 200
LEAST_S, GREATEST_S = 3600.0, 30 * DAY_S
Spread = Callable[[float], float]
"""From a page's quantile to its mean days between changes."""
SMOOTH: dict[str, Spread] = {
    "an hour to a year, log-uniform": lambda q: 8760**q / 24,
    "a day to a year, log-uniform": lambda q: 365**q,
    "log-normal about a week": lambda q: 7 * math.exp(1.5 * NormalDist().inv_cdf(q)),
    "log-normal about a month": lambda q: 30 * math.exp(1.5 * NormalDist().inv_cdf(q)),
}
HARD: dict[str, Spread] = {
    "a fifth daily, the rest yearly": lambda q: 1 if q < 0.2 else 365,
    "a fifth hourly, the rest monthly": lambda q: 1 / 24 if q < 0.2 else 30,
    "all weekly": lambda q: 7,
}

Rule = Callable[[History, float, bool], float]
"""From a page's history, its last interval and whether that ended in a change: the next interval."""


class Outcome(NamedTuple):
    requests: float
    fresh: float


def simulate(rates: list[float], rule: Rule) -> Outcome:
    requests = fresh_s = 0.0
    for number, rate in enumerate(rates):
        chance, history, left_s = Random(number).random, History(), SPAN_S
        interval_s = rule(history, 0, False)
        while interval_s < left_s:
            odds = -math.expm1(-rate * interval_s)
            requests, fresh_s, left_s = requests + 1, fresh_s + odds / rate, left_s - interval_s
            changed = chance() < odds
            history = history.after(interval_s, changed=changed)
            interval_s = rule(history, interval_s, changed)
        requests += left_s / interval_s
        fresh_s -= math.expm1(-rate * left_s) / rate
    return Outcome(requests, fresh_s / SPAN_S / len(rates))


def ours(importance: float) -> Rule:
    return lambda history, *_: freshness.interval_s(history, importance, least_s=LEAST_S, greatest_s=GREATEST_S)


def nutch(least_s: float, greatest_s: float) -> Rule:
    def rule(history: History, last_s: float, changed: bool) -> float:
        return min(max(last_s * (0.8 if changed else 1.4) if last_s else DAY_S, least_s), greatest_s)

    return rule


def fixed(rates: list[float], requests: float) -> Outcome:
    return simulate(rates, lambda *_: SPAN_S * len(rates) / requests)


def nutch_within(rates: list[float], requests: float) -> Outcome:
    """Nutch's rule has no budget, so its bounds are drawn in: the least to spend less, the greatest to spend more."""
    low, high = -math.log(GREATEST_S / LEAST_S), math.log(GREATEST_S / LEAST_S)
    for _ in range(16):
        shift = (low + high) / 2
        outcome = simulate(rates, nutch(LEAST_S * math.exp(max(shift, 0)), GREATEST_S * math.exp(min(shift, 0))))
        if 1 <= outcome.requests / requests < 1.01:
            break
        low, high = (shift, high) if outcome.requests > requests else (low, shift)
    return outcome


def run(options: Options) -> bool:
    print(f"## Freshness\n\n{PAGES} pages for a year. Nutch's rule gets up to 1% more requests than the others.\n")
    print("| Time between changes | Importance | Requests a page | softstep | Fixed | Nutch | Leads |")
    print("|---|---|---|---|---|---|---|")
    held = True
    for name, days in (SMOOTH | HARD).items():
        rates = [1 / (DAY_S * days((number + 0.5) / PAGES)) for number in range(PAGES)]
        for importance in (0.25, 1.0):
            own = simulate(rates, ours(importance))
            others = fixed(rates, own.requests), nutch_within(rates, own.requests)
            leads = all(own.fresh > other.fresh for other in others)
            held &= all(0.999 < other.requests / own.requests < 1.011 for other in others)
            held &= leads or name in HARD
            figures = " | ".join(f"{each.fresh:.1%}" for each in (own, *others))
            print(f"| {name} | {importance:g} | {own.requests / PAGES:.0f} | {figures} | {'yes' if leads else 'no'} |")
    print(f"\nTarget, a lead at equal requests on the {len(SMOOTH)} smooth spreads: {'met' if held else 'MISSED'}.")
    return held
