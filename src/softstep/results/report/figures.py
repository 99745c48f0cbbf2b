"""What goes into a report? Field names are the keys that `--json` prints."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from softstep.model.domains import registered_domain
from softstep.model.log import warn
from softstep.model.results import Status, Trap
from softstep.model.units import show_time
from softstep.model.url import stored_url
from softstep.results.derived import open_derived
from softstep.results.report import keywords, outlook
from softstep.results.report.findings import Findings, findings
from softstep.results.report.growth import Point, growth
from softstep.results.report.manners import Manners, manners
from softstep.results.report.survey import Server, product_of, survey
from softstep.results.status import status
from softstep.results.traps import traps
from softstep.settings.table import Settings, read_settings
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.derived import keywords as stored_keywords
from softstep.store.folder import Folder
from softstep.store.queries import report as report_queries
from softstep.store.queries.report import open_requests

_MOST_LISTED = 100


@dataclass(frozen=True)
class Alias:
    origin: str
    target: str
    samples: int


@dataclass(frozen=True)
class Report:
    name: str
    began_at: str | None
    ended_at: str | None
    pages: int
    keywords: int
    urls_extracted: int
    urls_crawlable: int
    unreadable: int
    """Pages whose keywords are missing because their records are damaged."""
    pages_per_s: float
    estimate_s: dict[str, int | None]
    estimate_bytes: dict[str, int | None]
    limit: outlook.Limit | None
    servers: list[Server]
    other_servers: list[str]
    """Some of the headers that count as `other`."""
    manners: Manners
    findings: Findings
    alias_count: int
    aliases: list[Alias]
    traps: list[Trap]
    status: Status
    growth: list[Point]
    left_out: str | None = None
    """What is missing from the figures because the archive is damaged or a page was set aside."""

    def html(self) -> str:
        """One document that needs no other file, no script and no network."""
        from softstep.results.report.document import document

        return document(self, self.growth, self.findings)


def report(folder: Folder, db: Database, *, compare: bool, progress: Callable[[str, int, int], None] | None) -> Report:
    progress = progress or (lambda *_: None)
    with open_derived(folder, db) as derived, open_requests() as requests:
        kept, contents, compared = derived.db, derived.contents, derived if compare else None
        if compared:
            compared.catch_up(progress=partial(progress, "Comparing pages"))
        keywords.catch_up(kept, db, contents, partial(progress, "Counting keywords"))
        lost = contents.bodies.losses.message("the report's counts of keywords, near copies or noise leave out {}")
        if left_out := ". ".join(filter(None, (lost, contents.set_aside()))) or None:
            warn(left_out)
        now = status(db, folder)
        requests.copy(db, product_of, partial(registered_domain, platforms=False))
        requests.add_keywords(stored_keywords.gains(kept))
        settings = Settings(**read_settings(meta.recall(db, "settings") or {}))
        stored = requests.fetches()
        fetches = max(now.fetches, stored)
        # The rate is that of all the crawl's fetches. The charts get the share of the time of those not pruned.
        stored_s = now.elapsed_s * stored / fetches if fetches else now.elapsed_s
        grown, seed = growth(requests, stored_s), meta.recall(db, "first_seed")
        totals = grown.points[-1] if grown.points else Point()
        archive_bytes, database_bytes = report_queries.stored_bytes(db)
        # A pruned page keeps its URL, and the links that it led to.
        database_bytes = database_bytes * totals.pages // max(meta.tally(db, "pages"), totals.pages, 1)
        return Report(
            name=stored_url(seed).host if seed else folder.path.absolute().name,
            began_at=show_time(grown.began_at) if grown.began_at else None,
            ended_at=show_time(grown.ended_at) if grown.ended_at else None,
            pages=totals.pages,
            keywords=totals.keywords,
            urls_extracted=totals.urls_extracted,
            urls_crawlable=totals.urls_crawlable,
            unreadable=stored_keywords.unread(kept),
            pages_per_s=round(fetches / now.elapsed_s, 4) if now.elapsed_s else 0.0,
            estimate_s=outlook.scaled(now.elapsed_s, fetches),
            estimate_bytes=outlook.scaled(archive_bytes + database_bytes, totals.pages),
            limit=outlook.limit(requests, settings, grown) if stored else None,
            servers=survey(requests),
            other_servers=requests.unnamed_headers(5),
            manners=manners(requests, settings),
            findings=findings(folder, db, requests, compared),
            alias_count=report_queries.alias_count(db),
            aliases=[Alias(*row) for row in report_queries.aliases(db, _MOST_LISTED)],
            traps=traps(db),
            status=now,
            growth=grown.points,
            left_out=left_out,
        )
