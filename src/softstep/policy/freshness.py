"""When is a page worth another visit? Sooner the more often it has changed and the more it matters."""

import math

from softstep.model.frontier import URGENT_BAND, USUAL_BAND
from softstep.model.recrawl import History

FIRST_INTERVAL_S = 86400.0
WORTH_S = 0.25 * 86400
"""A visit is made when it buys a page of usual importance this much more time of being up to date."""
PRIOR_CHANGES = 0.5
HOPELESS_VISITS = 30
"""A page that changed at each of this many visits is too fast to keep up with."""
HOPELESS_STRETCH = 3.0
_TURNING_LOAD = 0.5


def change_rate(history: History) -> float:
    """Changes a second: Cho and Garcia-Molina's estimator, with the changed and unchanged intervals each averaged."""
    visits, changes, changed_s, unchanged_s = history
    if not changes or changed_s <= 0:
        return 0.0
    return math.log1p(changed_s / (unchanged_s + 0.5 * (changed_s + unchanged_s) / visits)) * changes / changed_s


def importance(band: int, depth: int) -> float:
    lift = 0 if band == URGENT_BAND else USUAL_BAND - band
    return float(2 ** (lift / 4) * 2 / (1 + min(depth, 12) / 3))


def interval_s(history: History, importance: float, *, least_s: float, greatest_s: float) -> float:
    """No history gives a longer wait than the same time spent without a change would."""
    worth_s = WORTH_S / importance
    still_rate = PRIOR_CHANGES / (FIRST_INTERVAL_S + history.changed_s + history.unchanged_s)
    still_s = math.sqrt(2 * worth_s / still_rate)
    rate = change_rate(history) + still_rate
    # The best interval I solves 1 - (1 + rate I) exp(-rate I) = rate worth, which this form approximates. For slow
    # pages it is a square root. Past its least it grows without end, but a busy page is never given up.
    load = min(rate * worth_s, _TURNING_LOAD)
    best_s = worth_s * math.sqrt(2 / load) / math.pow(1 - load**0.7, 0.55)
    if history.changes == history.visits >= HOPELESS_VISITS:
        best_s *= HOPELESS_STRETCH
    return min(max(min(best_s, still_s), least_s), greatest_s)
