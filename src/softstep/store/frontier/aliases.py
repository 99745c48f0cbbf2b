"""What is stored of one site under several names: aliases, and the likenesses that show up a mirror.

A mirror's URLs are parked while the same path is asked of the original. Where the original lacks the page, the
mirror's is let through.
"""

from collections.abc import Sequence

from softstep.model.capture import Capture
from softstep.model.frontier import Outcome
from softstep.model.states import FIRST_SKIP, State
from softstep.model.traps import ANY, MIRROR, Alias, Family, Likeness, Reason
from softstep.model.url import Url, fingerprint, stored_url
from softstep.store.db.protocol import Database, Rows, batch_of
from softstep.store.frontier import traps, urls

SAME_PAGES = 6
"""Different pages, so that a parking page at every path proves nothing."""
SAME_SHARE = 0.9
_MOST_TWINS = 4
_LEAD_PAGES = 20
_HOME = fingerprint("/")


def save(db: Database, aliases: Sequence[Alias]) -> None:
    db.run(
        """INSERT INTO alias SELECT * FROM batch WHERE true
        ON CONFLICT (origin) DO UPDATE SET samples = excluded.samples, sections = excluded.sections""",
        batch=Rows("origin, host, target, samples, sections", sorted({a.origin: a for a in aliases}.values())),
    )
    # What was rewritten on a belief that proved wrong is asked after all.
    urls.requeue(db, [alias.host for alias in aliases if alias.samples < 0], State.ALIAS)


def load(db: Database, hosts: Sequence[int]) -> list[Alias]:
    rows = db.all("SELECT alias.* FROM batch CROSS JOIN alias WHERE alias.host = batch.id", batch=batch_of("id", hosts))
    return [Alias(*row) for row in rows]


def find_mirrors(db: Database, likenesses: Sequence[Likeness]) -> None:
    batch = Rows("host, path, content, origin", sorted(likenesses))
    db.run("INSERT INTO likeness SELECT * FROM batch WHERE true ON CONFLICT DO NOTHING", batch=batch)
    pairs = db.all(
        f"""SELECT batch.host, twin.host FROM batch CROSS JOIN likeness AS twin
        WHERE twin.path = batch.path AND twin.host IN (
            SELECT host FROM likeness WHERE content = batch.content AND path = batch.path AND host <> batch.host
            LIMIT {_MOST_TWINS})""",
        batch=batch,
    )
    for one, other in {(min(pair), max(pair)) for pair in pairs}:
        _compare(db, one, other)


def _compare(db: Database, one: int, other: int) -> None:
    shared = db.all(
        """SELECT a.path, a.content, b.content, a.origin, b.origin FROM likeness AS a CROSS JOIN likeness AS b
        WHERE a.host = ? AND b.host = ? AND b.path = a.path""",
        one,
        other,
    )
    same = [row for row in shared if row[1] == row[2]]
    other_home = any(row[0] == _HOME and row[1] != row[2] for row in shared)
    if other_home or len({row[1] for row in same}) < SAME_PAGES or len(same) < SAME_SHARE * len(shared):
        return
    # The original is a seed's host, or else the one that is far ahead, or else the one that the crawl met first.
    hosts = db.all(
        f"""SELECT seed_scheme IS NULL, (SELECT min(id) FROM url WHERE host = host.id), id, pages,
            EXISTS (SELECT 1 FROM family WHERE host = host.id AND number = {MIRROR}),
            EXISTS (SELECT 1 FROM mirror WHERE original = host.id)
        FROM host WHERE id IN (?, ?)""",
        one,
        other,
    )
    far_ahead = 2 * min(row[3] for row in hosts) + _LEAD_PAGES
    original, mirror = sorted(hosts, key=lambda row: (not row[5], row[0], row[3] < far_ahead, row[1]))
    if original[4] or mirror[4] or mirror[5]:
        return
    origins = {one: same[-1][3], other: same[-1][4]}
    evidence = (
        f"{len(same)} of {len(shared)} paths fetched from both have the same content as on {origins[original[2]]}"
    )
    family = Family(mirror[2], MIRROR, ANY, mirror[3], Reason.MIRROR, evidence, origin=origins[original[2]])
    traps.save(db, [family])
    traps.announce(db, family)
    db.run("INSERT INTO mirror VALUES (?, ?)", original[2], origins[mirror[2]])


def release_what_originals_lack(db: Database, outcomes: Sequence[Outcome], captures: Sequence[Capture]) -> None:
    """Either may come first: the parking of the mirror's URL, or the original's answer."""
    pairs = [
        (stored_url(outcome.task.url), stored_url(outcome.detail))
        for outcome in outcomes
        if outcome.state is State.PARKED and outcome.family == MIRROR and outcome.detail
    ]
    missing = [capture.url for capture in captures if not capture.retried and (capture.status != 200 or capture.noise)]
    missing += [outcome.task.url for outcome in outcomes if outcome.state >= FIRST_SKIP]
    if missing and db.one("SELECT 1 FROM mirror"):
        urls = [stored_url(href) for href in missing]
        rows = db.all(
            "SELECT batch.at, origin FROM batch CROSS JOIN mirror WHERE original = batch.host",
            batch=Rows("at, host", [(at, url.host_id) for at, url in enumerate(urls)]),
        )
        pairs += [(stored_url(origin + urls[at].target), urls[at]) for at, origin in rows]
    traps.let_through(db, _lacking(db, pairs))


def _lacking(db: Database, pairs: list[tuple[Url, Url]]) -> list[int]:
    rows = db.all(
        f"""SELECT copy.id FROM batch CROSS JOIN url AS copy CROSS JOIN url AS first
        LEFT JOIN capture ON capture.id = first.capture
        WHERE copy.host = batch.host AND copy.fp = batch.fp AND +copy.state = {State.PARKED}
        AND first.host = batch.first_host AND first.fp = batch.first_fp
        AND (first.state >= {FIRST_SKIP} OR first.state IN ({State.FETCHED}, {State.FAILED})
             AND (coalesce(status, 0) <> 200 OR noise IS NOT NULL))""",
        batch=Rows("host, fp, first_host, first_fp", [(a.host_id, a.fp, b.host_id, b.fp) for a, b in pairs]),
    )
    return [url for (url,) in rows]
