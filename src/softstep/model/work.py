"""What passes between a worker and the store?

A worker hands over a `Commit` with an `Ask`, and gets a `Grant`. Times cross as seconds from now, never as
moments, so that the two sides need not share a clock.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from softstep.model.cookie import Cookie
from softstep.model.family import Alias, Family, Likeness, Survey
from softstep.model.history import Change, Earlier
from softstep.model.reasons import Kind, State
from softstep.model.reply import Payload

URGENT_BAND = 0
"""Seeds, retries and robots.txt hops."""
USUAL_BAND = 16
LAST_BAND = 31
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

    def new_in(self, host: int) -> bool:
        return self.fresh and self.host == host and self.state == State.QUEUED and self.kind == Kind.PAGE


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
    earlier: Earlier | None = None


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


class Records(NamedTuple):
    """One exchange, ready for the archive."""

    response: Payload
    request: bytes
    record_id: str
    fields: str
    """The WARC fields that a revisit record would share with the response record."""
    http_head: bytes


@dataclass(slots=True)
class Capture:
    """One request and what came of it."""

    page: int | None
    host: int
    url: str
    kind: Kind
    at: float
    elapsed_s: float = 0.0
    sent: bool = False
    address: str | None = None
    retried: bool = False
    """Not the last word on its URL, and so not archived."""
    status: int | None = None
    error: str | None = None
    note: str | None = None
    """What a limit cut or why the body was not parsed."""
    content_type: str | None = None
    server: str | None = None
    title: str | None = None
    size: int = 0
    digest: str | None = None
    payload_digest: str | None = None
    truncated: str | None = None
    redirect_to: str | None = None
    sets_cookie: bool = False
    canonical: str | None = None
    noindex: bool = False
    noise: str | None = None
    links: int = 0
    crawlable: int = 0
    inner_links: bytes = b""
    """The fingerprints of its targets on the same host, packed."""
    outer_links: bytes = b""
    """The host and fingerprint of each other target, packed."""
    records: Records | None = None
    etag: str | None = None
    last_modified: str | None = None
    previous: int | None = None
    basis: int | None = None
    """The capture that it is to be compared with."""
    same: bool = False
    """Its body is its basis's, so it is not parsed."""
    revalidated: bool = False
    """The server said so with a 304. `status` is the basis's."""
    gist: str | None = None
    change: Change | None = None


class Modified(NamedTuple):
    """A sitemap's word on when a page last changed."""

    host: int
    fp: int
    at: float


class Label(NamedTuple):
    host: int
    fp: int
    label: str


class PageRows(NamedTuple):
    page: int
    at: float
    owners: tuple[str, ...]
    """Whose earlier rows for the page these replace."""
    rows: list[tuple[str, str]]
    """Each with its owner, as JSON."""


class Outcome(NamedTuple):
    """Where a task stands after its turn."""

    task: Task
    state: State
    flags: int
    tries: int
    detail: str | None = None
    kind: Kind | None = None
    """What it turned out to be, if that is known."""
    family: int | None = None
    """The family that holds it back."""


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


@dataclass(slots=True)
class Judgements:
    """What a worker has learned of its hosts. A family is named by its host and its number."""

    families: list[Family] = field(default_factory=list)
    releases: list[tuple[int, int]] = field(default_factory=list)
    probes: list[tuple[int, int, int]] = field(default_factory=list)
    """Families, each with how many of its URLs to let through."""
    surveys: list[tuple[int, int]] = field(default_factory=list)
    aliases: list[Alias] = field(default_factory=list)
    likenesses: list[Likeness] = field(default_factory=list)


@dataclass(slots=True)
class Commit:
    """Results that become durable together."""

    captures: list[Capture] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    found: list[Found] = field(default_factory=list)
    raises: list[Raise] = field(default_factory=list)
    ranking: Ranking | None = None
    robots: list[RobotsFile] = field(default_factory=list)
    hosts: list[HostRecord] = field(default_factory=list)
    releases: list[Release] = field(default_factory=list)
    cookies: list[Cookie] = field(default_factory=list)
    judgements: Judgements = field(default_factory=Judgements)
    modified: list[Modified] = field(default_factory=list)
    rows: list[PageRows] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    trusted: list[str] = field(default_factory=list)
    moved_roots: list[tuple[int, int]] = field(default_factory=list)
    """For each seed that turned out to be a directory: its scope root before and after."""
    notices: list[str] = field(default_factory=list)
    pages: int = 0
    elapsed_s: float = 0.0
    record_bytes: int = 0

    def absorb(self, draft: "Commit") -> None:
        """Take in what was drafted for one page."""
        for name in ("found", "modified", "rows", "labels", "moved_roots", "notices"):
            getattr(self, name).extend(getattr(draft, name))
        self.record_bytes += draft.record_bytes


class Slots(NamedTuple):
    """Moments at which `--rate` lets a worker send, by the monotonic clock of its own process."""

    times: list[float]
    requests: int
    """At each."""


SlotChooser = Callable[[list[float], list[float], int], list[float]]
"""Given the slots that a worker has, those that are free and the requests in each: which free ones can it use?"""


class Ask(NamedTuple):
    refills: dict[int, int]
    """For each held host, how many of its best URLs to send."""
    hosts: int
    hosts_per_server: int
    unresolved: int
    tasks_per_host: int
    robots: list[str]
    """Files on other hosts that held hosts are waiting for."""
    pages: int
    """How much of the page limit to hold in reserve."""
    needed: tuple[int, ...] = ()
    """Hosts that other work is waiting for, to be leased whatever the room."""
    pages_kept: int | None = None
    """How much of its reserve it may still spend after this commit, if it gives back the rest."""
    slots: SlotChooser | None = None


class NextDue(NamedTuple):
    host: str
    wait_s: float
    waiting: str
    gap_s: float


class Grant(NamedTuple):
    hosts: list[HostLease]
    tasks: list[Task]
    robots: list[RobotsFile]
    pages: int
    """The worker's whole reserve, counted from its commit."""
    limit_reached: bool
    totals: dict[int, int]
    """Pages by state."""
    pending: bool
    """Whether any work is left in the crawl."""
    more_to_do: bool
    """The store has housekeeping left that another commit would carry on with."""
    next_due: NextDue | None
    cookies: list[Cookie]
    aliases: list[Alias]
    families: list[Family]
    family_news: list[Family]
    surveys: list[Survey]
    owed: list[int]
    """Once the page limit is reached: hosts with retries or revisits queued, which it does not hold back."""
    next_visit_s: float | None
    raised: list[Task]
    """URLs that this commit moved up, on held hosts that get no refill."""
    workers: int = 1
    """In the whole crawl."""
    leads: bool = True
    """This worker does what only one should."""
    surplus: int = 0
    """How many servers it holds beyond its share."""
    slots: Slots | None = None
    moved_roots: tuple[tuple[int, int], ...] = ()
    """By other workers."""
    clock_offset_s: float = 0.0
    """What this machine's clock lacks of the store's."""
