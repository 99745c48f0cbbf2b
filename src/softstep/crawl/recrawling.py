"""What does the store need from the other rooms to revisit pages? A plan for intervals, and a way to compare."""

from collections.abc import Iterator

from softstep.crawl.capturing import MAX_PARSED_BYTES
from softstep.model import media
from softstep.model.history import History, Planner, Recrawl
from softstep.model.reply import Head
from softstep.model.settings import Settings
from softstep.parse.codings import Decoding
from softstep.policy import freshness
from softstep.store import facts, schedule
from softstep.store.database import Database
from softstep.store.revisions import Basis


def planner(settings: Settings) -> Planner:
    def plan(history: History, band: int, depth: int) -> float:
        weight = freshness.importance(band, depth)
        return freshness.interval_s(history, weight, least_s=settings.min_interval, greatest_s=settings.max_interval)

    return plan


def prepare(db: Database, settings: Settings, recrawl: Recrawl) -> None:
    """Bring the schedule up to date. A recrawl that was cut short is finished before all is made due again."""
    plan, bounds = planner(settings), [settings.min_interval, settings.max_interval]
    if facts.recall(db, "planned_within") != bounds:
        schedule.replan(db, plan)
        facts.remember(db, "planned_within", bounds)
    more = True
    while more:
        with db.transaction():
            more = schedule.catch_up(db, plan)
    with db.transaction():
        if not (recrawl.everything and facts.recall(db, "revisiting_all")):
            schedule.make_due(db, everything=recrawl.everything)
        if recrawl.everything and not recrawl.watch:
            facts.remember(db, "revisiting_all", True)


def read_gist(head: Head, payload: Iterator[bytes], basis: Basis) -> str:
    from softstep.parse.gist import gist_of

    body = b"".join(Decoding(payload, head.joined("content-encoding"), min(basis.size, MAX_PARSED_BYTES)))
    charset = media.declared_type(head.joined("content-type"))[1]
    return gist_of(body, basis.content_type or "", charset, basis.url, basis.at)
