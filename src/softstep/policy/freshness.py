"""When is a page worth another visit? Sooner the more often it has changed and the more it matters."""

import math

from softstep.model.history import History
from softstep.model.work import URGENT_BAND, USUAL_BAND

FIRST_INTERVAL_S = 86400.0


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
    rate = change_rate(history) or 1 / (FIRST_INTERVAL_S + 2 * history.unchanged_s)
    return min(max(math.sqrt(FIRST_INTERVAL_S / rate / importance), least_s), greatest_s)
