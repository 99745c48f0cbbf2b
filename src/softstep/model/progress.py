"""What does a run tell whoever is watching it?"""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from softstep.model.log import warn
from softstep.model.results import CrawlWarning


@dataclass(frozen=True)
class Start:
    folder: Path
    resumed: bool
    scope: str
    """In words."""
    settings: dict[str, object]
    """Those that are not the default, without secrets."""


@dataclass(frozen=True)
class Progress:
    fetched: int
    failed: int
    queued: int
    errors: int
    """This run's requests that got no answer, a 429 or a 5xx."""
    pages_per_s: float
    elapsed_s: float
    left_s: float | None
    """At this rate, for what is queued now."""
    waiting_for: str
    revisits: int = 0
    """Pages that are among both the fetched and the queued, since they wait for another visit."""


class Ending(StrEnum):
    FINISHED = "finished"
    DEFERRED = "deferred"
    """Only URLs of hosts in trouble are left."""
    MAX_PAGES = "max_pages"
    MAX_TIME = "max_time"
    STOPPED = "stopped"


@dataclass(frozen=True)
class Summary:
    folder: Path
    ending: Ending
    requests: int
    """Sent by this run."""
    failure: str | None
    """Set if no seed could be fetched: why the first one could not."""
    pages: int = 0
    """Fetched or revisited by this run, or shown to hooks by `reprocess`."""
    hook_errors: int = 0
    changes: dict[str, int] = field(default_factory=dict)
    """How many pages this run found `new`, `changed` and `gone`."""
    next_due: str | None = None
    """After a recrawl: when the next page is due."""
    warnings: list[CrawlWarning] = field(default_factory=list)
    """For the whole crawl, as it stands after this run."""
    all_changes: dict[str, int] = field(default_factory=dict)
    """As `changes`. Once a recrawl is finished, with what its earlier runs and other machines found."""


class Watcher:
    """Override what you want to see. Calls come from the crawl's own threads, so keep them short."""

    def started(self, start: Start) -> None:
        """The crawl is open, and about to send its first request."""

    def progressed(self, progress: Progress) -> None:
        """Called a few times a second."""

    def noticed(self, message: str) -> None:
        """Something happened that the user should know. The message may hold text from the web.

        Unless this is overridden, it is logged as a warning of the logger `softstep`.
        """
        warn(message)
