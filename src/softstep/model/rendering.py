"""What passes between a crawl and its browser, and what can cut a rendering short?"""

from enum import StrEnum
from typing import NamedTuple

from softstep.model.units import show_size

MAX_MEMORY_BYTES = 750_000_000
MAX_REQUESTS = 500
MAX_ROUNDS = 30


class Limit(StrEnum):
    """The names are part of the stored format."""

    TIME = "time"
    MEMORY = "memory"
    REQUESTS = "requests"
    GROWTH = "growth"
    SIZE = "size"
    CRASH = "crash"


LIMITS = {
    Limit.TIME: "at the time limit (--render-timeout)",
    Limit.MEMORY: f"at the memory limit of {show_size(MAX_MEMORY_BYTES)}",
    Limit.REQUESTS: f"at the limit of {MAX_REQUESTS} requests",
    Limit.GROWTH: f"at the limit of {MAX_ROUNDS} scrolls, with more still coming",
    Limit.SIZE: "at the size limit (--max-size)",
    Limit.CRASH: "by a crash of the browser",
}


class Refusal(StrEnum):
    """Why a script did not get what it asked for, the gravest first. The names are part of the stored format."""

    FAILED = "failed"
    METHOD = "method"
    ROBOTS = "robots"
    RULE = "rule"
    MISSING = "missing"


REASONS = {
    Refusal.FAILED: "that could not be fetched",
    Refusal.METHOD: "by POST or the like, which a crawl never sends",
    Refusal.ROBOTS: "that robots.txt disallows",
    Refusal.RULE: "that the crawl's rules leave out",
    Refusal.MISSING: "for data that the site does not have",
}


class Visit(NamedTuple):
    """What a tab is to open."""

    href: str
    at: float
    """What its clock starts at."""
    cookies: tuple[str, ...] = ()
    """Lines of a Netscape cookie file."""
    storage: tuple[tuple[str, str], ...] = ()
    """The names and values in the local storage of its origin."""


class BrowserRequest(NamedTuple):
    href: str
    method: str
    headers: dict[str, str]
    """By lower-case name."""
    is_navigation: bool
    """The tab is to show it, in place of the page."""
    is_for_data: bool = False


class BrowserAnswer(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes
    """Without its Content-Encoding."""


class Drawing(NamedTuple):
    """What a tab came to show."""

    html: str | None
    """None if it was cut short before there was anything to keep."""
    limit: Limit | None = None
    links: tuple[str, ...] = ()
    """Where it tried to go on to."""
    assets: tuple[str, ...] = ()
    """The pictures and fonts that it asked for, and was not given."""
