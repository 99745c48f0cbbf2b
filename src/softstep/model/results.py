"""What can be said of a stored crawl? Field names are the keys that `--json` prints.

All text is plain, and may come from the web: whoever shows it must escape it.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class HostNote:
    host: str
    urls: int
    reason: str


@dataclass(frozen=True)
class CrawlWarning:
    """A way in which the crawl's result is probably not what was wanted."""

    kind: str
    """`errors`, `deferred`, `truncated`, `blocked`, `needs_browser`, `needs_login`, `nofollow`, `left_scope`,
    `hook_errors`, `render_cut`, `render_refused` or `needs_repair`."""
    count: int
    """Of URLs."""
    message: str
    """The cause and the next step."""
    example: str
    """One of the URLs."""


@dataclass(frozen=True)
class Status:
    state: str
    """`running`, `stopped` or `finished`."""
    fetched: int
    """Pages that have answered. One stays counted until it is pruned, whatever a later visit meets."""
    failed: int
    queued: int
    deferred: int
    """Those among the queued whose hosts are in trouble."""
    parked: int
    duplicates: int
    skipped: dict[str, int]
    skipped_types: dict[str, int]
    over_cap: int
    """Links left out because their host already held as many URLs as it may."""
    hosts: int
    bytes: int
    elapsed_s: float
    pages_per_s: float
    waiting: list[HostNote]
    """The hosts with the longest queues, and what sets their pace."""
    troubled: list[HostNote]
    notices: list[str]
    warnings: list[CrawlWarning] = field(default_factory=list)
    inbox: int = 0
    """Links that are found and kept, but not merged into the frontier yet, and so in none of the other counts."""
    revisits: int = 0
    """Those among the queued that are stored already, and so are among the fetched too."""
    fetches: int = 0
    """Of pages in all runs, with revisits and those since pruned. `bytes` and `elapsed_s` went on these."""


@dataclass(frozen=True)
class Why:
    url: str
    state: str
    """`fetched`, `queued`, `parked`, `failed`, `skipped` or `unknown`."""
    reason: str | None
    detail: str | None
    found_on: str | None
    noise: str | None = None
    near_duplicate_of: str | None = None
    last_good_at: str | None = None
    """If its latest request failed, or another is due or ruled out: the time of the capture that stays the page."""


@dataclass(frozen=True)
class Trap:
    id: str
    host: str
    pattern: str
    reason: str
    """`barren`, `breeding`, `mirror`, `overgrown`, or `cleared` for one that has a ruling and is no longer suspect."""
    fetched: int
    parked: int
    examples: list[str]
    evidence: str
    ruling: str | None
    """`allow` or `block`, if the user has said."""


@dataclass(frozen=True)
class Verification:
    ok: bool
    records: int
    problems: list[str]


@dataclass(frozen=True)
class Hit:
    url: str
    title: str
    score: float
    snippet: str
    highlights: list[tuple[int, int]]
    """Where the query's words start and end in the snippet, in code points. In order, and apart."""


@dataclass(frozen=True)
class Hits:
    total: int
    hits: list[Hit]
