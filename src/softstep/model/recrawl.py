"""How a page changes between visits, and whether two versions of it say the same.

A *gist* is a digest of what a page says. One version cannot tell a clock from an opening hour that happens to be now.
So a gist keeps each such reading apart, and it is ignored only when the other version has one in the same place that
is right for the same time zone.
"""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

OF_JSON, OF_HTML = "json ", "html "
"""Begin a gist, to tell how it was made. Those in crawls of formats 1 and 2 were made otherwise, and have neither."""


class Reading(NamedTuple):
    """A date or a time of day that may be a clock's."""

    digest: int
    zones: int
    """A bit for each way in which it could be the present."""


def write_gist(digest: int, readings: dict[int, Reading]) -> str:
    """`digest` is of the whole page, with each reading's mixed in by exclusive or. Readings are by their place."""
    return " ".join([f"{digest:x}", *(f"{place:x}:{it.digest:x}:{it.zones:x}" for place, it in readings.items())])


def form_of(gist: str) -> str:
    return next((form for form in (OF_JSON, OF_HTML) if gist.startswith(form)), "")


def same_gist(one: str | None, other: str | None) -> bool:
    if not (one and other):
        return False
    (digest, ours), (other_digest, theirs) = _read(one), _read(other)
    for place in ours.keys() & theirs.keys():
        if ours[place].zones & theirs[place].zones:
            digest ^= ours[place].digest ^ theirs[place].digest
    return digest == other_digest


def _read(gist: str) -> tuple[int, dict[int, Reading]]:
    digest, *readings = gist.removeprefix(form_of(gist)).split()
    numbers = ([int(part, 16) for part in reading.split(":")] for reading in readings)
    return int(digest, 16), {place: Reading(*rest) for place, *rest in numbers}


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
    media_type: str = ""
    usage: int | None = None
    rendering: int | None = None
    """The capture that was drawn from it, if any. That one stands for the page."""
    rendering_digest: str | None = None
    was_view: bool = False

    @property
    def standing(self) -> int:
        return self.rendering or self.capture


class Recrawl(NamedTuple):
    everything: bool = False
    watch: bool = False
    keep_s: float | None = None
