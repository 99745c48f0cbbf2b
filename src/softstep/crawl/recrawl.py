"""What the store needs from the policies and parsers to revisit pages: a plan for intervals, and a way to compare."""

from collections.abc import Iterator

from softstep.model import media
from softstep.model.http import MAX_PARSED_BYTES, Head
from softstep.model.recrawl import History, Planner, Recrawl
from softstep.parse.content_encoding import Decoding
from softstep.policy import freshness
from softstep.settings.table import Settings
from softstep.store.captures import changes, revisits
from softstep.store.captures.changes import Basis
from softstep.store.db import meta
from softstep.store.db.protocol import Database


def planner(settings: Settings) -> Planner:
    def plan(history: History, band: int, depth: int) -> float:
        weight = freshness.importance(band, depth)
        return freshness.interval_s(history, weight, least_s=settings.min_interval, greatest_s=settings.max_interval)

    return plan


def prepare(db: Database, settings: Settings, recrawl: Recrawl) -> None:
    """Bring the schedule up to date. A recrawl that was cut short is finished before all is made due again."""
    plan, bounds = planner(settings), [settings.min_interval, settings.max_interval]
    if meta.recall(db, "planned_within") != bounds:
        revisits.replan(db, plan)
        meta.remember(db, "planned_within", bounds)
    more = True
    while more:
        with db.transaction():
            more = revisits.catch_up(db, plan)
    with db.transaction():
        if not (recrawl.everything and meta.recall(db, "revisiting_all")):
            revisits.make_due(db, everything=recrawl.everything)
        if recrawl.everything and not recrawl.watch:
            meta.remember(db, "revisiting_all", True)
        if recrawl.watch or meta.recall(db, "recrawl_after") is None:
            meta.remember(db, "recrawl_after", None if recrawl.watch else meta.tally(db, "captures"))


def conclude(db: Database) -> dict[str, int]:
    """The next recrawl starts afresh. Gives the changes that this one found, in all its runs."""
    after = meta.recall(db, "recrawl_after")
    meta.remember(db, "revisiting_all", False)
    meta.remember(db, "recrawl_after", None)
    return {} if after is None else changes.count(db, after)


def read_gist(head: Head, payload: Iterator[bytes], basis: Basis) -> str:
    from softstep.parse.change_digest import gist_of

    body = b"".join(Decoding(payload, head.joined("content-encoding"), min(basis.size, MAX_PARSED_BYTES)))
    charset = media.declared_type(head.joined("content-type"))[1]
    return gist_of(body, basis.content_type or "", charset, basis.url, basis.at)
