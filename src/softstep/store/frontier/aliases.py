"""What is stored of one site under several names: aliases, and the likenesses that show up a mirror.

A mirror's URLs are parked while the same path is asked of the original. Where the original lacks the page, the
mirror's is let through.
"""

from collections.abc import Sequence
from typing import NamedTuple

from softstep.model.capture import Capture
from softstep.model.frontier import Outcome, PageKey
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


class _SharedPath(NamedTuple):
    """A path that was fetched from two hosts."""

    path: int
    content: int
    other_content: int
    origin: str
    other_origin: str


class _Candidate(NamedTuple):
    """One of two hosts that serve the same pages."""

    id: int
    is_seed: int
    first_url: int
    pages: int
    is_mirror: int
    has_mirrors: int


def _compare(db: Database, one: int, other: int) -> None:
    rows = db.all(
        """SELECT a.path, a.content, b.content, a.origin, b.origin FROM likeness AS a CROSS JOIN likeness AS b
        WHERE a.host = ? AND b.host = ? AND b.path = a.path""",
        one,
        other,
    )
    shared = list(map(_SharedPath._make, rows))
    same = [each for each in shared if each.content == each.other_content]
    other_home = any(each.path == _HOME and each.content != each.other_content for each in shared)
    if other_home or len({each.content for each in same}) < SAME_PAGES or len(same) < SAME_SHARE * len(shared):
        return
    db.serialize()  # two workers must not each name the other's host a mirror
    original, mirror = _original_first(db, one, other)
    if original.is_mirror or mirror.is_mirror or mirror.has_mirrors:
        return
    origins = {one: same[-1].origin, other: same[-1].other_origin}
    evidence = (
        f"{len(same)} of {len(shared)} paths fetched from both have the same content as on {origins[original.id]}"
    )
    family = Family(mirror.id, MIRROR, ANY, mirror.pages, Reason.MIRROR, evidence, origin=origins[original.id])
    traps.save(db, [family])
    traps.announce(db, family)
    db.run("INSERT INTO mirror VALUES (?, ?)", original.id, origins[mirror.id])


def _original_first(db: Database, one: int, other: int) -> list[_Candidate]:
    """The original is a host that has mirrors already; else a seed's; else one far ahead; else the first met."""
    rows = db.all(
        f"""SELECT id, seed_scheme IS NOT NULL, (SELECT min(id) FROM url WHERE host = host.id), pages,
            EXISTS (SELECT 1 FROM family WHERE host = host.id AND number = {MIRROR}),
            EXISTS (SELECT 1 FROM mirror WHERE original = host.id)
        FROM host WHERE id IN (?, ?)""",
        one,
        other,
    )
    hosts = list(map(_Candidate._make, rows))
    far_ahead = 2 * min(host.pages for host in hosts) + _LEAD_PAGES
    return sorted(
        hosts, key=lambda host: (not host.has_mirrors, not host.is_seed, host.pages < far_ahead, host.first_url)
    )


def what_originals_lack(db: Database, outcomes: Sequence[Outcome], captures: Sequence[Capture]) -> list[PageKey]:
    """Parked URLs to let through. Either may come first: the parking of the mirror's URL, or the original's answer."""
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
    return _lacking(db, pairs)


def _lacking(db: Database, pairs: list[tuple[Url, Url]]) -> list[PageKey]:
    rows = db.all(
        f"""SELECT copy.host, copy.id FROM batch CROSS JOIN url AS copy CROSS JOIN url AS first
        LEFT JOIN capture ON capture.id = first.capture
        WHERE copy.host = batch.host AND copy.fp = batch.fp AND +copy.state = {State.PARKED}
        AND first.host = batch.first_host AND first.fp = batch.first_fp
        AND (first.state >= {FIRST_SKIP} OR first.state IN ({State.FETCHED}, {State.FAILED})
             AND (coalesce(status, 0) <> 200 OR noise IS NOT NULL))""",
        batch=Rows("host, fp, first_host, first_fp", [(a.host_id, a.fp, b.host_id, b.fp) for a, b in pairs]),
    )
    return list(map(PageKey._make, rows))
