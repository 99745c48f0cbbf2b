"""The stored robots.txt files, and the requests for those that redirect to another host."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from softstep.model.frontier import Found
from softstep.model.lease import REFUSED, RobotsFile
from softstep.model.states import Kind, State
from softstep.model.url import Url, fingerprint, stored_url
from softstep.store.db.protocol import Database, Rows, batch_of
from softstep.store.frontier.urls import insert, requeue


def save_robots(db: Database, files: list[RobotsFile], now: float) -> None:
    """URLs that a host's earlier rules kept out get another look when the rules change."""
    latest = {file.url: file for file in files}
    before = db.all(
        "SELECT robots.url, host, text FROM batch CROSS JOIN robots WHERE robots.url = batch.url",
        batch=batch_of("url", list(latest)),
    )
    texts = [(latest[url], text) for url, _, text in before]
    requeue(db, [new.host for new, old in texts if not new.error and (new.text != old or not old)], State.ROBOTS)
    db.run(
        "DELETE FROM robots WHERE (host, url) IN (SELECT * FROM batch)",
        batch=Rows("host, url", [(host, url) for url, host, _ in before]),
    )
    db.run(
        "INSERT INTO robots (url, host, text, redirect_to, error, tries, fresh_until) SELECT * FROM batch",
        batch=Rows(
            "url, host, text, redirect_to, error, tries, fresh_until",
            [
                (f.url, f.host, f.text, f.redirect_to, f.error, f.tries, now + f.fresh_s)
                for _, f in sorted(latest.items())
            ],
        ),
    )


class Hop(NamedTuple):
    """A robots.txt that another host's has redirected to."""

    host: int
    url: str


def missing(db: Database, hrefs: Iterable[str]) -> list[Url]:
    """Those that are not stored, or no longer fresh."""
    if not (wanted := set(hrefs)):
        return []
    sql = "SELECT robots.url FROM batch CROSS JOIN robots WHERE robots.url = batch.url AND fresh_until > ?"
    fresh = {url for (url,) in db.all(sql, db.now(), batch=batch_of("url", wanted))}
    return list(map(stored_url, sorted(wanted - fresh)))


def queue_hops(db: Database, wanted: Sequence[Hop]) -> None:
    """Have their hosts' workers fetch these files, under those hosts' own pace."""
    hops = [
        Found.start(url, Kind.ROBOTS)._replace(fp=fingerprint(f"robots {url.href}"))  # apart from a page of that URL
        for url in missing(db, (hop.url for hop in wanted))
    ]
    insert(db, hops)
    db.run(
        f"""UPDATE url SET state = {State.QUEUED}, tries = 0 FROM batch
        WHERE url.host = batch.host AND url.fp = batch.fp AND state <> {State.QUEUED}""",
        batch=Rows.of("host, fp", hops),
    )


def expire_refused(db: Database, hosts: Rows) -> None:
    """A file that was refused during a block is asked for again before the host's pages are."""
    db.run(
        "UPDATE robots SET fresh_until = 0 WHERE host IN (SELECT id FROM batch) AND substr(text, 1, ?) = ?",
        *(len(REFUSED), REFUSED),
        batch=hosts,
    )
