"""What is known of how a page changes, and what a recrawl is asked to do?"""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple


class Change(StrEnum):
    NEW = "new"
    CHANGED = "changed"
    GONE = "gone"


class History(NamedTuple):
    """Of the visits after the first."""

    visits: int = 0
    changes: int = 0
    changed_s: float = 0.0
    """The intervals that ended in a change, added up."""
    unchanged_s: float = 0.0

    def after(self, interval_s: float, *, changed: bool) -> "History":
        return History(
            self.visits + 1,
            self.changes + changed,
            self.changed_s + interval_s * changed,
            self.unchanged_s + interval_s * (not changed),
        )


Planner = Callable[[History, int, int], float]
"""From a page's history, band and depth: how long until its next visit."""


class Earlier(NamedTuple):
    """A page's last capture that said anything about it."""

    capture: int
    status: int
    digest: str | None
    """None unless the archive holds its whole body."""
    etag: str | None
    last_modified: str | None


class Recrawl(NamedTuple):
    everything: bool = False
    watch: bool = False
    keep_s: float | None = None
