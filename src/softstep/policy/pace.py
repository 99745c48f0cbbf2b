"""When may we ask this host again?

Never sooner than the longest of our delay, Crawl-delay, Retry-After and RateLimit, from the end of the last reply.
"""

from typing import NamedTuple

from softstep.model.states import MAX_SLOW_GAP_S, SLOW_FACTOR, Wait

MAX_BACKOFF_S = 60.0
UNDELAYED_MAX_BACKOFF_S = 4.0
"""The ceiling where the user has asked for little or no delay."""
LEAST_BACKOFF_S = 0.1
"""What back-off doubles from when there is no delay."""


class Signs(NamedTuple):
    """What the host has shown us."""

    crawl_delay_s: float = 0.0
    retry_after_s: float = 0.0
    quota_gap_s: float = 0.0
    failures: int = 0
    """Each doubles the gap."""
    elapsed_s: float = 0.0


class Gap(NamedTuple):
    seconds: float
    reason: Wait


def host_gap(delay_s: float, signs: Signs) -> Gap:
    # Only our own guesses have a ceiling. What the site asks for has none.
    gap = Gap(delay_s, Wait.DELAY)
    if delay_s and (slow_s := min(signs.elapsed_s * SLOW_FACTOR, MAX_SLOW_GAP_S)) > gap.seconds:
        gap = Gap(slow_s, Wait.SLOW)
    if doublings := min(signs.failures, 16):
        ceiling_s = max(min(delay_s * MAX_BACKOFF_S, MAX_BACKOFF_S), UNDELAYED_MAX_BACKOFF_S, 2 * delay_s)
        backoff_s = min(max(delay_s, LEAST_BACKOFF_S) * 2**doublings, ceiling_s)
        if backoff_s > gap.seconds:
            gap = Gap(backoff_s, Wait.ERRORS)
    if signs.crawl_delay_s > gap.seconds:
        gap = Gap(signs.crawl_delay_s, Wait.CRAWL_DELAY)
    if signs.quota_gap_s > gap.seconds:
        gap = Gap(signs.quota_gap_s, Wait.RATE_LIMIT)
    if signs.retry_after_s > gap.seconds:
        gap = Gap(signs.retry_after_s, Wait.RETRY_AFTER)
    return gap
