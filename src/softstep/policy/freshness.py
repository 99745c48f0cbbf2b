"""When is a page worth another visit? Sooner the more often it has changed and the more it matters."""

import math

from softstep.model.frontier import URGENT_BAND, USUAL_BAND
from softstep.model.recrawl import History

FIRST_INTERVAL_S = 86400.0
"""Every page is treated as if it had been watched for this long before its first visit."""
PRIOR_CHANGES = 0.5
"""Every page is credited with this many changes that we did not see, so that no rate of change is zero."""
WORTH_S = 0.25 * 86400
"""A page of usual importance is visited when the visit keeps our copy up to date for this much longer.

With the two values above, that puts its first revisit a day after it was fetched.
"""
HOPELESS_VISITS = 30
"""A page that changed at every visit, for at least this many visits, is too fast to keep up with."""
HOPELESS_STRETCH = 3.0
"""The wait of such a page is multiplied by this."""

_UNSEEN_STILL_VISITS = 0.5
"""The estimator adds this many visits without a change, so that a page that always changed has a finite rate."""
_BANDS_PER_DOUBLING = 4
"""A page that is this many bands higher is twice as important."""
_USUAL_DEPTH = 3
"""A page of the usual band has importance 1 at this depth, and 2 at depth 0."""
_MAX_DEPTH = 12
"""Beyond this depth, importance falls no further."""
_TURNING_LOAD = 0.5
"""The load, in changes for each `worth_s`, near which the best interval is shortest. Higher loads count as this."""
_LOAD_EXPONENT, _CORRECTION_EXPONENT = 0.7, 0.55
"""They shape the closed form in `interval_s` to follow the exact solution, and have no meaning of their own."""


def change_rate(history: History) -> float:
    """Changes a second: Cho and Garcia-Molina's estimator, with the changed and unchanged intervals each averaged."""
    visits, changes, changed_s, unchanged_s = history
    if not changes or changed_s <= 0:
        return 0.0
    unseen_s = _UNSEEN_STILL_VISITS * (changed_s + unchanged_s) / visits
    return math.log1p(changed_s / (unchanged_s + unseen_s)) * changes / changed_s


def importance(band: int, depth: int) -> float:
    """How much it matters that the page is up to date, where 1 is usual."""
    # The urgent band holds seeds and retries. It says when to fetch a page, not how much the page matters.
    lift = 0 if band == URGENT_BAND else USUAL_BAND - band
    return float(2 ** (lift / _BANDS_PER_DOUBLING) * 2 / (1 + min(depth, _MAX_DEPTH) / _USUAL_DEPTH))


def interval_s(history: History, importance: float, *, least_s: float, greatest_s: float) -> float:
    """How long to wait before the next visit, from `least_s` to `greatest_s`.

    A page that has changed never waits longer than one that was watched for as long and did not.
    """
    worth_s = WORTH_S / importance
    still_rate = PRIOR_CHANGES / (FIRST_INTERVAL_S + history.changed_s + history.unchanged_s)
    still_s = math.sqrt(2 * worth_s / still_rate)
    rate = change_rate(history) + still_rate
    # For changes at random times, the best interval I solves 1 - (1 + rate * I) * exp(-rate * I) = rate * worth_s.
    # The form below approximates it, and for slow pages comes to sqrt(2 * worth_s / rate). For very busy pages the
    # exact interval grows without end, which would give them up, so the load is capped.
    load = min(rate * worth_s, _TURNING_LOAD)
    best_s = worth_s * math.sqrt(2 / load) / math.pow(1 - load**_LOAD_EXPONENT, _CORRECTION_EXPONENT)
    if history.changes == history.visits >= HOPELESS_VISITS:
        best_s *= HOPELESS_STRETCH
    return min(max(min(best_s, still_s), least_s), greatest_s)
