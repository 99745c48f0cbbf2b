"""softstep: a polite, crash-safe web crawler.

Names load on first use, so that `softstep --help` and commands that only read stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from softstep.model.version import __version__

if TYPE_CHECKING:
    from softstep.api.crawler import Crawler
    from softstep.api.move import Moved, move
    from softstep.api.prune import Pruned, prune
    from softstep.api.repair import Repaired, repair
    from softstep.hooks.page import Event, Follow, Headers, Link, Page, Skip
    from softstep.model.errors import LoginError, SoftstepError, StorageError, UsageError
    from softstep.model.faults import Finding, Unchecked
    from softstep.model.progress import Ending, Progress, Start, Summary, Watcher
    from softstep.model.results import CrawlWarning, Hit, Hits, HostNote, Status, Trap, Verification, Why
    from softstep.results.check.site import Check
    from softstep.results.crawl import Crawl, open_crawl
    from softstep.results.report.figures import Report

__all__ = [
    "Check",
    "Crawl",
    "CrawlWarning",
    "Crawler",
    "Ending",
    "Event",
    "Finding",
    "Follow",
    "Headers",
    "Hit",
    "Hits",
    "HostNote",
    "Link",
    "LoginError",
    "Moved",
    "Page",
    "Progress",
    "Pruned",
    "Repaired",
    "Report",
    "Skip",
    "SoftstepError",
    "Start",
    "Status",
    "StorageError",
    "Summary",
    "Trap",
    "Unchecked",
    "UsageError",
    "Verification",
    "Watcher",
    "Why",
    "__version__",
    "move",
    "open_crawl",
    "prune",
    "repair",
]

_HOMES = {
    "api.crawler": ("Crawler",),
    "api.move": ("Moved", "move"),
    "hooks.page": ("Event", "Follow", "Headers", "Link", "Page", "Skip"),
    "api.prune": ("Pruned", "prune"),
    "api.repair": ("Repaired", "repair"),
    "model.errors": ("LoginError", "SoftstepError", "StorageError", "UsageError"),
    "model.faults": ("Finding", "Unchecked"),
    "model.progress": ("Ending", "Progress", "Start", "Summary", "Watcher"),
    "model.results": ("CrawlWarning", "Hit", "Hits", "HostNote", "Status", "Trap", "Verification", "Why"),
    "results.check.site": ("Check",),
    "results.crawl": ("Crawl", "open_crawl"),
    "results.report.figures": ("Report",),
}


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"softstep.{home}"), name)
    raise AttributeError(f"module 'softstep' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
