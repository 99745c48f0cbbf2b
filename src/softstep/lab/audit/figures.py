"""What does an audit find? These names are the keys of `audit --json`. Times are ISO 8601 in UTC."""

from dataclasses import dataclass, field
from enum import StrEnum


@dataclass(frozen=True)
class BadLine:
    file: str
    line: int
    text: str


@dataclass(frozen=True)
class Window:
    start: str
    end: str
    crawls: int
    """That ran side by side."""
    requests: int
    rate_per_s: float


@dataclass(frozen=True)
class Burst:
    start: str
    seconds: int
    requests: int


@dataclass(frozen=True)
class Fit:
    order: str
    workers: int
    queue_size: int | None
    score: float
    """From 0 to 1, where 1 is the very same order."""


@dataclass(frozen=True)
class Tree:
    """How a series went through the junkyard's tree."""

    nodes: int
    coverage: float
    whole_crawls: int
    out_of_sequence: int
    """Requests whose parent had not been fetched earlier in the series."""
    strays: list[int]
    """The first few of those."""
    in_order_until: int | None
    """It began with nodes 0 to this one, in order."""
    next_node_at: float | None
    """How far through its nodes the one after that came, from 0 to 1."""
    fits: list[Fit]
    """The best setting of each simulated order, best first."""


@dataclass(frozen=True)
class Series:
    start: str
    end: str
    duration_s: float
    requests: int
    addresses: int
    rate_per_s: float
    rate_alone_per_s: float | None
    """Outside the overlaps."""
    per_second: dict[int, int]
    """For each number of requests, how many seconds had it."""
    repeats: int
    overlaps: list[Window]
    tree: Tree | None


@dataclass(frozen=True)
class Robots:
    fetched: int
    first: bool
    """Before anything else."""
    disallowed: int | None
    """Requests that the file forbids. None without the file."""
    examples: list[str]
    crawl_delay_s: float | None
    too_soon: int
    """Requests that cannot have kept the Crawl-delay."""


@dataclass(frozen=True)
class Hammering:
    """The most requests for one URL within one second."""

    target: str
    requests: int
    at: str


class Verdict(StrEnum):
    POLITE = "polite"
    CARELESS = "careless"
    RUDE = "rude"
    BROWSER = "browser"
    UNCLEAR = "unclear"
    """It made too few requests to be judged."""


@dataclass(frozen=True)
class Evidence:
    weight: Verdict
    text: str


@dataclass
class Visitor:
    name: str
    requests: int
    addresses: int
    rate_per_s: float
    """While it was active."""
    page_rate_per_s: float
    """The highest that one series kept up on one host, throughout or for ten seconds, without assets."""
    peak_per_s: int
    """Such pages of one host in one second."""
    bursts: int
    worst_bursts: list[Burst]
    repeats: int
    needless_repeats: int
    """Leaving out robots.txt, assets, ranges and tries after an error or a redirect."""
    hammering: Hammering | None
    out_of_sequence: int
    whole_crawls: int
    best_order: Fit | None
    series: list[Series]
    probes: list[Series]
    irregular: int
    """Requests outside the series and the probes."""
    assets: int
    robots: Robots
    per_address: dict[int, int]
    """For each number of requests, how many addresses made it."""
    busiest_addresses: dict[str, int]
    per_address_multiple: int | None
    per_address_multiple_share: float | None
    addresses_by_series: dict[int, int]
    """For each number of series, how many addresses took part in that many."""
    addresses_in_all_series: int
    verdict: Verdict = Verdict.UNCLEAR
    evidence: list[Evidence] = field(default_factory=list)
    is_crawler: bool = True
    """False for a browser, and for an `unclear` visitor with a browser's User-Agent."""


@dataclass(frozen=True)
class Audit:
    requests: int
    unparsed: int
    bad_lines: list[BadLine]
    crawlers: list[Visitor]
    """Every visitor, browsers too; see `is_crawler`."""
    start: str = ""
    end: str = ""
    """Of the first request and the last."""
    robots_checked: bool = False
    """Without the site's robots.txt, no verdict says whether Disallow and Crawl-delay were obeyed."""
    max_rate: float = 0.0
    """The pages a second that the verdicts allow."""
    idle_s: float = 0.0
    caveats: list[str] = field(default_factory=list)
    """What the verdicts could not take into account."""
