"""Is an error the page's own, or is its host down or refusing us? And when do we stop trying?

An error is a page's answer only if the host is well otherwise. The usual proof is a good answer for another URL. When
there is none to be had, or many URLs fail in a row, we send a *control*: a request for the last page that worked.

    WELL --> DOUBTED --> CHECKING --> DOWN, REFUSING --> it rests, and its URLs are kept

Any good answer leads back to WELL. While a host is down or refusing, no error is final, and those that were taken
for final since its last good answer are taken back.
"""

import math
from typing import NamedTuple

from softstep.model.lease import HostRecord
from softstep.model.states import Health
from softstep.policy.blame import Blame

FEW = 3
"""So many failures in a row are no longer taken for chance."""
MANY_URLS = 6
"""When so many different URLs have failed in a row, the host is checked even if it has more to try."""
MAX_FAILURES = 14
"""With back-off, they take ten minutes at the usual delay, and 40 seconds without one."""
MAX_FAILURES_UNWELCOME = 8
"""For a host that has never served us, or that keeps answering 429."""
MAX_REFUSALS = 4
MAX_EXCUSES = 16
"""Failures in a row that are put down to us. More than that cannot be chance, and count as usual."""

_SOUND = (Health.WELL, Health.DOUBTED)
_RETRIED = (Blame.PAGE, Blame.SILENCE, Blame.GATEWAY)
_MILD = (Blame.PAGE, Blame.FORBIDDEN)


class Attempt(NamedTuple):
    """One request for a URL of the frontier."""

    url: int
    blamed: Blame
    tries: int = 0
    """How often it failed before."""
    was_good: bool = False
    """The crawl has a good capture of it."""
    is_check: bool = False
    """Only its link is checked, so its failure is a result in itself."""
    is_last: bool = False
    """No other URL is at hand that could show the host to be well."""


class HostHealth:
    def __init__(self, record: HostRecord, retries: int) -> None:
        self.state, self.failures, self.answered = Health(record.health), record.failures, record.answered
        self.control = record.control
        self.session_in_doubt = False
        """A control is to show whether we are still logged in."""
        self.failing = dict.fromkeys(map(int, record.failing.split()))
        """The URLs that have failed since the last good answer."""
        self._retries, self._excuses = retries, 0
        self._failed_at, self._throttled = -math.inf, False
        self._disowned: list[int] = []

    @property
    def wants_control(self) -> bool:
        """The last try before giving up is one too, since all that failed may have been broken pages."""
        last_try = bool(self.failing) and self.failures == self._limit - 1
        return self.control is not None and (self.state is Health.CHECKING or last_try or self.session_in_doubt)

    @property
    def is_hopeless(self) -> bool:
        return self.failures >= self._limit

    @property
    def _limit(self) -> int:
        if self.state is Health.REFUSING:
            return MAX_REFUSALS
        return MAX_FAILURES if self.answered and not self._throttled else MAX_FAILURES_UNWELCOME

    def doublings(self, blamed: Blame) -> int:
        """Of the host's gap, after a reply with this blame has been taken in."""
        if blamed in _MILD and self.state in (*_SOUND, Health.CHECKING):  # a closed section is no reason to crawl
            return max(min(len(self.failing) - FEW + 1, 2), blamed is Blame.PAGE)
        return max(self.failures, blamed in _RETRIED)

    def is_spent(self, url: int, tries: int) -> bool:
        """Another try of this URL is unlikely to show that the host is well."""
        return url in self.failing and tries > self._retries

    def excuse(self) -> bool:
        """Whether one more failure may be put down to us."""
        self._excuses += 1
        return self._excuses <= MAX_EXCUSES

    def answered_well(self, sent_at: float, page: str | None) -> None:
        """`page` is its URL, if it would serve as a control."""
        self.answered, self._excuses, self.control = self.answered + 1, 0, page or self.control
        if self.failures or self.state is not Health.WELL:
            if sent_at < self._failed_at:  # it says nothing of what came after it
                return
            self.state, self.failures, self.failing = Health.WELL, 0, {}

    def failed(self, attempt: Attempt, sent_at: float, now: float) -> bool:
        """Returns whether the URL is to be asked again."""
        url, blamed = attempt.url, attempt.blamed
        # It failed before, and the host has answered well since.
        proven = self.state in _SOUND and attempt.tries > 0 and url not in self.failing
        has_retries = blamed in _RETRIED and attempt.tries < self._retries
        if proven and blamed in _RETRIED:
            return has_retries
        self._count(sent_at, now)
        self._throttled = blamed is Blame.THROTTLE
        if blamed in (Blame.HOST, Blame.THROTTLE):
            again = waits = True
        else:
            self.failing[url] = None
            waits = self.state not in _SOUND or (not proven and self._needs_proof(attempt))
            again = has_retries or waits
            if self.state in _SOUND and self._is_in_doubt(attempt, waits=waits, has_retries=has_retries):
                again |= self._check(attempt, waits=waits)
        if waits and self.state is Health.WELL and self.failures >= FEW:
            self.state = Health.DOUBTED
        if self.is_hopeless:
            self._judge(blamed)
        return again or self.state in (Health.DOWN, Health.REFUSING)

    def control_failed(self, blamed: Blame, sent_at: float, now: float) -> None:
        self._count(sent_at, now)
        self._judge(blamed)

    def drop_control(self) -> None:
        """It may not be asked for any more."""
        self.control, self.session_in_doubt = None, False
        if self.state is Health.CHECKING:
            self.state = Health.DOUBTED

    def robots_answered(self, failed_tries: int, *, challenged: bool) -> None:
        """A good robots.txt is no proof: it is often a plain file in front of a site that is down."""
        self.failures = failed_tries or len(self.failing)
        if challenged:
            self.state = Health.REFUSING

    def take_disowned(self) -> list[int]:
        """The URLs whose errors have turned out to be the host's."""
        disowned, self._disowned = self._disowned, []
        return disowned

    def _count(self, sent_at: float, now: float) -> None:
        if sent_at >= self._failed_at:  # requests that were in flight together fail as one
            self.failures, self._failed_at = self.failures + 1, now

    def _needs_proof(self, attempt: Attempt) -> bool:
        """Without it, a lone 500 or 403 is believed. A user who wants no retries gets none."""
        if attempt.blamed is Blame.CHALLENGE:
            return not attempt.is_check
        return self._retries > 0 and not attempt.is_check and (attempt.was_good or attempt.blamed not in _MILD)

    def _is_in_doubt(self, attempt: Attempt, *, waits: bool, has_retries: bool) -> bool:
        if len(self.failing) >= MANY_URLS:
            return True
        if has_retries or not attempt.is_last:
            return False
        # A gateway's error is usually over soon, and then its page is asked for anyway.
        return len(self.failing) >= FEW or (waits and self.failures >= FEW and attempt.blamed is not Blame.GATEWAY)

    def _check(self, attempt: Attempt, *, waits: bool) -> bool:
        """Returns whether the URL must stay queued, since only a host with work is asked anything."""
        if self.control:
            self.state = Health.CHECKING
            return attempt.is_last
        if len(self.failing) >= MANY_URLS or (waits and attempt.blamed.is_refusal):
            self._judge(attempt.blamed)
        return False

    def _judge(self, blamed: Blame) -> None:
        self.state = Health.REFUSING if blamed.is_refusal else Health.DOWN
        self._disowned = list(self.failing)
