"""What the steps pass to each other."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from softstep.crawl.hosts.cookies import Jar
from softstep.crawl.hosts.host import LeasedHost
from softstep.model.capture import Capture
from softstep.model.frontier import Task
from softstep.model.http import Head, Reply
from softstep.model.states import Kind
from softstep.model.url import Url
from softstep.parse.html import Markup
from softstep.policy.blame import Blame

Targets = list[tuple[Url, int]]
"""Resolved links, each with how often the page names it."""


class Base(NamedTuple):
    """What a page's links are resolved against."""

    href: str
    encoding: str = "utf-8"


class LoginStep(NamedTuple):
    """One request of a login."""

    url: Url
    referer: str | None = None
    form: tuple[str, bytes] | None = None
    """The Content-Type and the body of the POST."""
    jars: dict[str, Jar] | None = None
    """The session's, since a login may pass through hosts that are no seed's."""


class Selection(NamedTuple):
    """What a host is to be asked."""

    url: Url
    kind: Kind
    task: Task | None
    """None for a robots.txt that the host's own URLs are waiting for, for a control and for a login."""
    new_page: bool = False
    """It counts towards the page limits, as a retry or a sitemap does not."""
    login: LoginStep | None = None

    @property
    def is_control(self) -> bool:
        """It asks again for a page that worked, only to see whether the host is well."""
        return self.task is None and self.kind is Kind.PAGE and not self.login

    @property
    def goes_alone(self) -> bool:
        return self.task is None or self.kind is Kind.ROBOTS


def jars_for(host: LeasedHost, selection: Selection) -> dict[str, Jar]:
    return (selection.login and selection.login.jars) or host.jars


class Body(NamedTuple):
    data: bytes
    """Decoded. Empty if it was not kept."""
    media_type: str
    charset: str | None


class Fetched(NamedTuple):
    """A URL of the frontier with its answer, from the network or from the archive."""

    task: Task
    url: Url
    head: Head
    body: Body
    capture: Capture


@dataclass(slots=True)
class Exchange:
    """One request, from its reply until its outcome is in the batch."""

    host: LeasedHost
    selection: Selection
    reply: Reply
    capture: Capture
    stalled_s: float = 0.0
    """How long this process stood still while the request was under way."""
    blamed: Blame = Blame.NOTHING
    retry_after_s: float = 0.0
    quota_gap_s: float = 0.0
    pause_note: str | None = None
    """The file that holds either of those, until a commit does."""
    body: Body | None = None
    """None if there is no answer, or it is to be tried again."""
    offers_logout: bool = False
    """It was made for our session."""

    @property
    def task(self) -> Task | None:
        """None for a robots.txt, a control or a login."""
        return None if self.selection.kind is Kind.ROBOTS else self.selection.task

    @property
    def fetched(self) -> Fetched | None:
        task, head, body = self.task, self.reply.head, self.body
        return Fetched(task, self.selection.url, head, body, self.capture) if task and head and body else None


class Listed(NamedTuple):
    """What a sitemap or a feed names."""

    pages: Targets
    sitemaps: list[Url]
    lifts: list[tuple[Url, int]]
    """The pages that it gives an unusual priority, each with how many bands better that is."""
    is_feed: bool


class Sought(NamedTuple):
    """What a browser has seen a page ask for, beyond what its tags name."""

    links: tuple[str, ...] = ()
    assets: tuple[str, ...] = ()


@dataclass(slots=True)
class Extracted:
    """Where an answer leads."""

    markup: Markup | None = None
    base: Base | None = None
    links: Targets | None = None
    """None unless it is a page whose links are to be followed."""
    unendorsed: Callable[[], Collection[int]] | None = None
    """Gives the fingerprints of those that say rel=nofollow, unless most do."""
    assets: Targets = field(default_factory=list)
    stylesheets: Targets = field(default_factory=list)
    feeds: list[Url] = field(default_factory=list)
    listed: Listed | None = None
    redirect: Url | None = None
    refresh: Url | None = None
    """Where a page sends its reader on to, by a Refresh header or meta element. It is among the links too."""
    nofollow: bool = False
    """It has links, and says that they are not to be followed."""
    moved_root: tuple[int, int] | None = None
    """If a seed has turned out to stand for another directory: its scope root before and after."""
