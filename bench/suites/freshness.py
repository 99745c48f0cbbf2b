"""For the same number of requests, how much of the time is the stored copy of a page up to date?

Pages change as Poisson processes on a simulated clock. A rule sees only whether a page changed since its last visit.
Freshness between visits is its exact expectation, so chance enters only through what the rules see.

The target is the same for every case: at an equal number of requests, softstep is at least as fresh as both rivals.
"""

import math
from collections.abc import Callable
from random import Random
from statistics import NormalDist
from typing import NamedTuple

from bench.suites import Options
from bench.verdicts import Verdicts
from softstep.model.recrawl import History
from softstep.policy import freshness

DAY_S = 86400.0
SPAN_S = 365 * DAY_S
PAGES = 200
LEAST_S, GREATEST_S = 3600.0, 30 * DAY_S
IMPORTANCES = (0.25, 1.0)
Spread = Callable[[float], float]
"""From a page's quantile to its mean days between changes."""
SPREADS: dict[str, Spread] = {
    "an hour to a year, log-uniform": lambda q: 8760**q / 24,
    "a day to a year, log-uniform": lambda q: 365**q,
    "log-normal about a week": lambda q: 7 * math.exp(1.5 * NormalDist().inv_cdf(q)),
    "log-normal about a month": lambda q: 30 * math.exp(1.5 * NormalDist().inv_cdf(q)),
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
    print("Target: in every case, softstep is at least as fresh as both rivals.\n")
    print("| Time between changes | Importance | Requests a page | softstep | Fixed | Nutch | Target |")
    print("|---|--:|--:|--:|--:|--:|---|")
    cases, equal_requests = {}, True
    for name, days in SPREADS.items():
        rates = [1 / (DAY_S * days((number + 0.5) / PAGES)) for number in range(PAGES)]
        for importance in IMPORTANCES:
            own = simulate(rates, ours(importance))
            rivals = {"a fixed interval": fixed(rates, own.requests), "Nutch's rule": nutch_within(rates, own.requests)}
            equal_requests &= all(0.999 < rival.requests / own.requests < 1.011 for rival in rivals.values())
            best_name, best = max(rivals.items(), key=lambda item: item[1].fresh)
            met = own.fresh >= best.fresh
            cases[f"{name}, importance {importance:g} ({own.fresh:.2%} against {best.fresh:.2%} for {best_name})"] = met
            figures = " | ".join(f"{each.fresh:.2%}" for each in (own, *rivals.values()))
            print(
                f"| {name} | {importance:g} | {own.requests / PAGES:.0f} | {figures} | {'met' if met else 'MISSED'} |"
            )
    print()
    missed, verdicts = [case for case, met in cases.items() if not met], Verdicts()
    verdicts.give(
        {
            "both rivals made as many requests as softstep, to about 1%": equal_requests,
            f"at least as fresh as both rivals in all {len(cases)} cases ({len(missed)} missed)": not missed,
            **dict.fromkeys(missed, False),
        }
    )
    return verdicts.held
