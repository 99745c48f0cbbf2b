"""What passes between a worker and the store?

A worker hands over a `Commit` with an `Ask`, and gets a `Grant`. Waits cross as seconds from now, so that the two
sides need not share a clock.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from types import MappingProxyType
from typing import NamedTuple

from softstep.model.capture import Capture, Reread
from softstep.model.frontier import Found, Label, Modified, Need, Outcome, Raise, Ranking, Task
from softstep.model.http import Cookie
from softstep.model.lease import HostLease, HostRecord, NextDue, Release, RobotsFile, SlotChooser, Slots
from softstep.model.traps import Alias, Family, Likeness, Survey
from softstep.model.url import Url


class PageRows(NamedTuple):
    page: int
    at: float
    owners: tuple[str, ...]
    """Whose earlier rows for the page these replace."""
    rows: list[tuple[str, str]]
    """Each with its owner, as JSON."""


class FamilyKey(NamedTuple):
    host: int
    number: int


class Probe(NamedTuple):
    """Let some of a held-back family's URLs through."""

    host: int
    number: int
    urls: int
    are_dives: bool = False


@dataclass(slots=True)
class Judgements:
    """What a worker has learned of its hosts."""

    families: list[Family] = field(default_factory=list)
    releases: list[FamilyKey] = field(default_factory=list)
    """Families whose parked URLs are to be queued again."""
    probes: list[Probe] = field(default_factory=list)
    surveys: list[FamilyKey] = field(default_factory=list)
    """Families that the store is to survey, for their trials."""
    views: list[int] = field(default_factory=list)
    """Pages that are stored already, and have turned out to be views."""
    folders_of_pages: list[Url] = field(default_factory=list)
    """Folders in which a file's name has turned out to lead to a page. What was skipped there for it is queued."""
    aliases: list[Alias] = field(default_factory=list)
    likenesses: list[Likeness] = field(default_factory=list)


@dataclass(slots=True)
class Commit:
    """Results that become durable together."""

    captures: list[Capture] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    reopened: list[int] = field(default_factory=list)
    """URLs whose errors have turned out to be their host's. They are queued again."""
    found: list[Found] = field(default_factory=list)
    needs: list[Need] = field(default_factory=list)
    rereads: list[Reread] = field(default_factory=list)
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
    pause_notes: list[str] = field(default_factory=list)
    """Files that can go once this commit holds their pauses."""
    login_refusal: str | None = None
    """The run ends with it, once this commit is made."""
    pages: int = 0
    elapsed_s: float = 0.0
    record_bytes: int = 0

    def absorb(self, draft: "Commit") -> None:
        """Take in what was drafted for one page."""
        for name in _LISTS:
            if items := getattr(draft, name):
                getattr(self, name).extend(items)
        self.record_bytes += draft.record_bytes


_LISTS = [each.name for each in fields(Commit) if each.default_factory is list]


class Ask(NamedTuple):
    refills: dict[int, int]
    """For each leased host, how many of its best URLs to send."""
    hosts: int
    hosts_per_server: int
    unresolved: int
    tasks_per_host: int
    robots: list[str]
    """Files on other hosts that leased hosts are waiting for."""
    pages: int
    """How much of the page limit to hold in reserve."""
    needed: tuple[int, ...] = ()
    """Hosts that other work is waiting for, to be leased whatever the room."""
    pages_kept: int | None = None
    """How much of its reserve it may still spend after this commit, if it gives back the rest."""
    slots: SlotChooser | None = None
    login_host: str | None = None
    """To be leased for a step of a login, though it may have no work."""


class Grant(NamedTuple):
    hosts: Sequence[HostLease] = ()
    tasks: Sequence[Task] = ()
    robots: Sequence[RobotsFile] = ()
    pages: int = 0
    """The worker's whole reserve, counted from its commit."""
    limit_reached: bool = False
    totals: Mapping[int, int] = MappingProxyType({})
    """Pages by state."""
    pending: bool = False
    """Whether any work is left in the crawl."""
    more_to_do: bool = False
    """The store has housekeeping left that another commit would carry on with."""
    next_due: NextDue | None = None
    cookies: Sequence[Cookie] = ()
    aliases: Sequence[Alias] = ()
    families: Sequence[Family] = ()
    family_news: Sequence[Family] = ()
    surveys: Sequence[Survey] = ()
    owed: Sequence[int] = ()
    """Once the page limit is reached: hosts with retries or revisits queued, which it does not hold back."""
    next_visit_s: float | None = None
    raised: Sequence[Task] = ()
    """URLs that this commit moved up, on leased hosts that get no refill."""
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
    resolved_names: tuple[str, ...] = ()
    """In a worker's first grant: some names that have resolved in this crawl."""
