"""softstep: a polite, crash-safe web crawler.

Names load on first use, so that `softstep --help` and commands that only read stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from softstep.model.version import __version__

if TYPE_CHECKING:
    from softstep.crawl.crawler import Crawler
    from softstep.crawl.moving import Moved, move
    from softstep.crawl.page import Event, Follow, Link, Page, Skip
    from softstep.crawl.pruning import Pruned, prune
    from softstep.model.errors import SoftstepError, StorageError, UsageError
    from softstep.model.hits import Hit, Hits
    from softstep.model.progress import Ending, Progress, Start, Summary, Watcher
    from softstep.model.status import Status, Trap, Verification, Why
    from softstep.results.crawl import Crawl, open_crawl

__all__ = [
    "Crawl",
    "Crawler",
    "Ending",
    "Event",
    "Follow",
    "Hit",
    "Hits",
    "Link",
    "Moved",
    "Page",
    "Progress",
    "Pruned",
    "Skip",
    "SoftstepError",
    "Start",
    "Status",
    "StorageError",
    "Summary",
    "Trap",
    "UsageError",
    "Verification",
    "Watcher",
    "Why",
    "__version__",
    "move",
    "open_crawl",
    "prune",
]

_HOMES = {
    "crawl.crawler": ("Crawler",),
    "crawl.moving": ("Moved", "move"),
    "crawl.page": ("Event", "Follow", "Link", "Page", "Skip"),
    "crawl.pruning": ("Pruned", "prune"),
    "model.errors": ("SoftstepError", "StorageError", "UsageError"),
    "model.hits": ("Hit", "Hits"),
    "model.progress": ("Ending", "Progress", "Start", "Summary", "Watcher"),
    "model.status": ("Status", "Trap", "Verification", "Why"),
    "results.crawl": ("Crawl", "open_crawl"),
}


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"softstep.{home}"), name)
    raise AttributeError(f"module 'softstep' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
