"""The batch is what this worker has done and not committed yet.

It is bounded in age, bytes and links, so that a kill repeats little and a slow disk cannot fill the memory.
"""

import math
import time
from collections import Counter
from collections.abc import Callable

from softstep.crawl.hosts.host import LeasedHost
from softstep.crawl.request_log import RequestLog
from softstep.model.capture import Capture
from softstep.model.commit import Commit, Judgements
from softstep.model.frontier import URGENT_BAND, Outcome, Task
from softstep.model.states import Kind, State

COMMIT_EVERY_S = 0.4
MAX_AGE_S = 0.9
MAX_BYTES = 16_000_000
MAX_FOUND = 50_000


class Batch:
    def __init__(self, log: RequestLog | None, commit_by: Callable[[float], None]) -> None:
        self.commit = Commit()
        self.requests = self.errors = self.pages = 0
        self.changes: Counter[str] = Counter()
        self.commits_begun = self.commits_made = 0
        self.clock_offset_s = 0.0
        self._log, self._commit_by = log, commit_by
        self._since = self._handed_since = math.inf
        self._allowance = 0
        """Pages that may still be started."""
        self._charged = 0
        """Pages started and not committed."""

    @property
    def clean(self) -> bool:
        return self._since == math.inf

    @property
    def has_allowance(self) -> bool:
        return self._allowance > 0

    def wall_time(self) -> float:
        """By the store's clock."""
        return time.time() + self.clock_offset_s

    def keep_allowance(self, most: int, handed: Commit) -> int:
        """Give up the rest. Returns how many pages may still come after the commit that was just handed over."""
        self._allowance = min(self._allowance, most)
        return max(self._allowance + self._charged - handed.pages, 0)

    def is_full(self, now: float) -> bool:
        commit = self.commit
        too_old = now - min(self._since, self._handed_since) > MAX_AGE_S
        return too_old or commit.record_bytes > MAX_BYTES or len(commit.found) > MAX_FOUND

    def charge(self, pages: int) -> None:
        """Count pages against this worker's share of `--max-pages`."""
        self._allowance -= pages
        self._charged += pages

    def touch(self, now: float) -> None:
        """There is something to commit."""
        if self._since == math.inf:
            self._since = now
            self._commit_by(now + COMMIT_EVERY_S)

    def add_capture(self, capture: Capture, now: float) -> None:
        self.touch(now)
        self.commit.captures.append(capture)
        if capture.records:
            self.commit.record_bytes += capture.records.response.size

    def add_request(self, capture: Capture, now: float) -> None:
        self.add_capture(capture, now)
        self.requests += 1
        self.errors += capture.status is None or capture.status == 429 or capture.status >= 500
        if self._log:
            self._log.write(capture)

    def settle(
        self,
        host: LeasedHost,
        task: Task,
        state: State,
        now: float,
        detail: str | None = None,
        *,
        flags: int = 0,
        tries: int | None = None,
        kind: Kind | None = None,
        family: int | None = None,
        band: int = URGENT_BAND,
    ) -> None:
        self.touch(now)
        host.queue.settled(task)
        self.commit.outcomes.append(
            Outcome(task, state, flags, task.tries if tries is None else tries, detail, kind, family, band)
        )

    def judgements(self) -> Judgements:
        """For adding to."""
        self.touch(time.monotonic())
        return self.commit.judgements

    def hand_over(self) -> Commit:
        """Gives what there is to commit, and starts afresh. `committed` must follow."""
        commit, self.commit = self.commit, Commit()
        self.commits_begun += 1
        self._handed_since, self._since = self._since, math.inf
        return commit

    def committed(self, commit: Commit, reserve: int) -> None:
        self.pages += sum(capture.is_fetch_of_page for capture in commit.captures)
        self.changes.update(capture.change.value for capture in commit.captures if capture.change)
        self.commits_made += 1
        self._handed_since = math.inf
        self._charged -= commit.pages
        self._allowance = reserve - self._charged
