"""What the store tells a worker about a host that it leases, and what the worker gives back.

Times are seconds from now, never moments, so that the two sides need not share a clock.
"""

from collections.abc import Callable
from typing import NamedTuple

from softstep.model.states import Health

REFUSED = "# The site refused this file. Any rules below are its earlier ones.\n"
"""Starts the text of a robots.txt that answered 403, so that it can be asked for again when a block ends."""


class RobotsFile(NamedTuple):
    """What one URL in a chain of robots.txt redirects answered."""

    url: str
    host: int
    text: str
    redirect_to: str | None
    error: str | None
    tries: int
    fresh_s: float


class HostRecord(NamedTuple):
    """All that is remembered of a host between leases."""

    id: int
    name: str
    domain: str | None
    addresses: str
    """Separated by spaces. The first is pinned."""
    server: str | None
    resolved_s: float
    """How much longer the addresses, or the failure to find any, hold."""
    dns_error: str | None
    typed: int
    """It is a typed seed's host, and its next addresses are to be trusted."""
    wait_s: float
    waiting: str
    gap_s: float
    failures: int
    pages: int
    answered: int
    rest_s: float
    trouble: str | None
    careful: int = 0
    """How many more of its URLs go singly, because a worker was lost while it held the host."""
    suspect: int | None = None
    """The URL that went last of those."""
    strikes: int = 0
    """How often that one was sent and never reported on."""
    health: str = Health.WELL.value
    failing: str = ""
    """The ids of the URLs that have failed since its last good answer, separated by spaces."""
    control: str | None = None
    """The page that it last served well."""
    samples: str | None = None
    """What renderings have shown of its need for a browser, as crawl/steps/sampling.py writes it."""

    @property
    def pinned(self) -> str:
        return self.addresses.partition(" ")[0]


class HostLease(NamedTuple):
    record: HostRecord
    server_wait_s: float
    trusted: bool | None
    """Whether a typed seed has its address. None while that cannot be known yet."""
    seed_scheme: str | None
    """If it is a seed's host: the weakest scheme among those seeds."""
    weight: float | None = None
    """Its best seed's."""
    lift: int = 0


class Release(NamedTuple):
    host: int
    server_wait_s: float


class Slots(NamedTuple):
    """Moments at which `--rate` lets a worker send, by the monotonic clock of its own process."""

    times: list[float]
    requests: int
    """At each."""


SlotChooser = Callable[[list[float], list[float], int], list[float]]
"""Given the slots that a worker has, those that are free and the requests in each: which free ones can it use?"""


class NextDue(NamedTuple):
    host: str
    wait_s: float
    waiting: str
    gap_s: float
