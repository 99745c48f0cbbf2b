"""A URL on its way through the frontier: `Found` as a link, queued as a `Task`, and moved on by an `Outcome`.

A queued URL waits in a priority *band*. Lower bands go first.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from softstep.model.recrawl import Earlier
from softstep.model.states import Flag, Kind, State
from softstep.model.url import Url

URGENT_BAND = 0
"""Seeds, retries and robots.txt hops."""
USUAL_BAND = 16
LAST_BAND = 31
BANDS = LAST_BAND + 1
RENDER_AHEAD, NEEDED_AHEAD = BANDS, 2 * BANDS
"""Taken off the band of a page that waits to be rendered, and of a URL that a rendering waits for, until it is done."""
LOW_TURN_EVERY = 16
"""One in so many of a host's pages comes from a lower band."""


class Found(NamedTuple):
    """A URL offered to the frontier."""

    host: int
    fp: int
    url: str
    kind: int
    flags: int
    state: int
    band: int
    depth: int
    hops: int
    source: int | None
    detail: str | None
    host_name: str
    family: int | None = None
    """The family whose page led to it. None if anything else vouches for it too: another family, host or sitemap."""
    doubtful: int = 0
    """It is known only from pages that showed nothing new."""
    fresh: bool = False
    """This worker has not met it before."""

    @classmethod
    def start(cls, url: Url, kind: Kind, flags: int = 0) -> "Found":
        """One that no page led to. It is urgent."""
        return cls(
            host=url.host_id,
            fp=url.fp,
            url=url.href,
            kind=+kind,
            flags=flags,
            state=+State.QUEUED,
            band=URGENT_BAND,
            depth=0,
            hops=0,
            source=None,
            detail=None,
            host_name=url.host,
        )

    def new_in(self, host: int) -> bool:
        return self.fresh and self.host == host and self.state == State.QUEUED and self.kind == Kind.PAGE


new_found: Callable[[Iterable[object]], Found] = partial(tuple.__new__, Found)
"""From all its fields in order. It is several times quicker than `Found` itself, which is a function in Python."""


class Task(NamedTuple):
    """A queued URL, as its worker sees it."""

    id: int
    host: int
    url: str
    kind: int
    flags: int
    band: int
    depth: int
    hops: int
    tries: int
    found_on: str | None
    fp: int = 0
    family: int | None = None
    doubtful: int = 0
    previous: int | None = None
    """Its latest capture."""
    label: str | None = None
    """The tag and data that a hook gave it, as JSON."""
    headers: str | None = None
    """Those of the script that wants it, as JSON."""
    earlier: Earlier | None = None

    @property
    def needs_no_request(self) -> bool:
        """It is a hash route, or has been fetched and waits to be rendered."""
        return "#" in self.url or bool(self.flags & Flag.RENDER and self.previous)


class PageKey(NamedTuple):
    """A URL that the frontier has."""

    host: int
    id: int


class Raise(NamedTuple):
    """A better band for a URL, if it is still queued."""

    host: int
    fp: int
    band: int


class Ranking(NamedTuple):
    """What the link graph says."""

    raises: list[Raise]
    lifts: dict[int, int]
    """By host: how many bands better its turns count."""
    overgrown: dict[int, str]
    """For each large host, the evidence against it, or "" if the links into it justify its size."""


class Modified(NamedTuple):
    """A sitemap's word on when a page last changed."""

    host: int
    fp: int
    at: float


class Label(NamedTuple):
    """The tag and data that a hook gave a URL, as JSON."""

    host: int
    fp: int
    label: str

    @property
    def target(self) -> tuple[int, int]:
        return self.host, self.fp


class Need(NamedTuple):
    """A URL that a rendering waits for. The order of its fields is part of the stored format."""

    host: int
    fp: int
    url: str
    host_name: str
    depth: int
    source: int | None
    headers: str | None
    """The script's own, as JSON."""
    stale: int | None
    """Its latest capture, if that is too old to answer with."""


class Outcome(NamedTuple):
    """Where a task stands after its request, or after it was settled without one."""

    task: Task
    state: State
    flags: int
    tries: int
    detail: str | None = None
    kind: Kind | None = None
    """What it turned out to be, if that is known."""
    family: int | None = None
    """The family that holds it back."""
    band: int = URGENT_BAND
    """If it is queued again. A retry is urgent."""
