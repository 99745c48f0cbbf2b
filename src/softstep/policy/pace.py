"""When may we ask this host again, and when do we stop trying?

Never sooner than the longest of our delay, Crawl-delay and Retry-After, counted from the end of the last reply.
"""

from enum import Enum, auto
from typing import NamedTuple

from softstep.model.http import Cut, Fault, Reply
from softstep.model.states import MAX_SLOW_GAP_S, SLOW_FACTOR, Wait

MAX_BACKOFF_S = 60.0
UNDELAYED_MAX_BACKOFF_S = 4.0
"""The ceiling where the user has asked for little or no delay."""
LEAST_BACKOFF_S = 0.1
"""What back-off doubles from when there is no delay."""
REST_S = 3600.0
"""How long a host in trouble is left alone, and the longest pause that a run waits out."""

SUSPECT_FAILURES = 3
MAX_FAILURES = 8
PROVEN_MAX_FAILURES = 20
PROVEN_ANSWERS = 50

_UNREACHED = frozenset({Fault.CONNECT, Fault.TLS, Fault.CERTIFICATE, Fault.PROXY})


class Blame(Enum):
    """What a reply says is wrong."""

    NOTHING = auto()
    PAGE = auto()
    """Worth another try, and no sign that the host is unwell."""
    EITHER = auto()
    HOST = auto()
    """It says nothing about the page, so the page is kept however often it happens."""


def blame(reply: Reply) -> Blame:
    if reply.head is None:
        return Blame.HOST if reply.fault in _UNREACHED else Blame.EITHER
    status = reply.head.status
    if status < 400:
        return Blame.PAGE if reply.cut is Cut.DISCONNECT else Blame.NOTHING
    if status == 429 or (status == 503 and "retry-after" in reply.head.headers):
        return Blame.HOST
    if status in (502, 503, 504):
        return Blame.EITHER
    return Blame.PAGE if status == 408 or 500 <= status < 600 else Blame.NOTHING


def count_failures(failures: int, blamed: Blame, tries: int) -> int:
    """The host's run of failures after one more reply, to a URL that had failed `tries` times before."""
    if blamed is Blame.HOST or (blamed is Blame.EITHER and not tries):
        return failures + 1
    # A few bad pages, retried one after another, are no outage.
    return max(failures, min(tries + 1, MAX_FAILURES - 1)) if blamed is Blame.EITHER else 0


class Signs(NamedTuple):
    """What the host has shown us."""

    crawl_delay_s: float = 0.0
    retry_after_s: float = 0.0
    failures: int = 0
    """Replies in a row that say the host as a whole is unwell."""
    page_error: bool = False
    """The last reply was a 5xx that may concern that page alone."""
    elapsed_s: float = 0.0


class Gap(NamedTuple):
    seconds: float
    reason: Wait


def host_gap(delay_s: float, signs: Signs) -> Gap:
    # Only our own guesses have a ceiling. What the site asks for has none.
    gap = Gap(delay_s, Wait.DELAY)
    if delay_s and (slow_s := min(signs.elapsed_s * SLOW_FACTOR, MAX_SLOW_GAP_S)) > gap.seconds:
        gap = Gap(slow_s, Wait.SLOW)
    if doublings := min(max(signs.failures, signs.page_error), 16):
        ceiling_s = max(min(delay_s * MAX_BACKOFF_S, MAX_BACKOFF_S), UNDELAYED_MAX_BACKOFF_S, 2 * delay_s)
        backoff_s = min(max(delay_s, LEAST_BACKOFF_S) * 2**doublings, ceiling_s)
        if backoff_s > gap.seconds:
            gap = Gap(backoff_s, Wait.ERRORS)
    if signs.crawl_delay_s > gap.seconds:
        gap = Gap(signs.crawl_delay_s, Wait.CRAWL_DELAY)
    if signs.retry_after_s > gap.seconds:
        gap = Gap(signs.retry_after_s, Wait.RETRY_AFTER)
    return gap


def is_hopeless(failures: int, answered: int) -> bool:
    """A host that has served us well is given longer to come back."""
    return failures >= (PROVEN_MAX_FAILURES if answered >= PROVEN_ANSWERS else MAX_FAILURES)
