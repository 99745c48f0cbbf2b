"""How are messages kept until they are merged?

Any transaction may add a row, and only one that holds the row's host may take it out. A row has the messages of one
commit that share a host, a kind and a *rank*. A host's rows are taken in the order of their ranks, which is that of
its queue: by band and depth; then what is not to be queued; and last what is pressing, which so draws all the rest
along.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import NamedTuple

from softstep.model.frontier import Found
from softstep.model.states import State
from softstep.store.db import meta
from softstep.store.db.protocol import Database, Rows, batch_of
from softstep.store.db.schema import ERRAND, PRESSING
from softstep.store.frontier.holding import Holding
from softstep.store.inbox.messages import HANDLING, Kind, Message

IDLE = PRESSING - 1
"""The rank of what adds nothing to the queue."""
FIRST_HOST = -(1 << 63)
_STEP_ROWS = 1000
_BAND_SHIFT = 32
_ROW_MESSAGES = 1000
_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Entry(NamedTuple):
    """A row without its messages."""

    host: int
    rank: int
    id: int
    n: int


def rank_of(band: int, depth: int) -> int:
    return band << _BAND_SHIFT | depth


def count(db: Database) -> int:
    return meta.tally(db, "inbox")


def add(db: Database, kind: Kind, ranked: Iterable[tuple[int, Message]]) -> None:
    groups = defaultdict[tuple[int, int], list[Message]](list)
    for rank, message in ranked:
        groups[message[0], rank].append(message)
    rows = [
        (*key, +kind, len(part := messages[at : at + _ROW_MESSAGES]), _packed(part))
        for key, messages in sorted(groups.items())
        for at in range(0, len(messages), _ROW_MESSAGES)
    ]
    columns = "host, rank, kind, n, messages"
    db.run(f"INSERT INTO inbox ({columns}) SELECT * FROM batch", batch=Rows(columns, rows))
    meta.add(db, {"inbox": sum(map(len, groups.values()))})


def take(db: Database, entries: Sequence[Entry]) -> dict[Kind, list[Message]]:
    """By host, and for each in the order in which they were sent."""
    ids, taken = batch_of("id", {entry.id for entry in entries}), defaultdict[Kind, list[Message]](list)
    rows = db.all(
        "SELECT host, inbox.id, kind, messages FROM batch CROSS JOIN inbox WHERE inbox.id = batch.id", batch=ids
    )
    for host, _, kind, messages in sorted(rows):
        taken[Kind(kind)] += _unpacked(HANDLING[kind].form, host, messages)
    db.run("DELETE FROM inbox WHERE id IN (SELECT id FROM batch)", batch=ids)
    meta.add(db, {"inbox": -sum(map(len, taken.values()))})
    return taken


def hosts_among(db: Database, hosts: set[int]) -> set[int]:
    """Those for which something waits."""
    sql = "SELECT id FROM batch WHERE EXISTS (SELECT 1 FROM inbox WHERE host = batch.id)"
    return {host for (host,) in db.all(sql, batch=batch_of("id", hosts))}


def pressed_hosts(db: Database, holding: Holding) -> list[int]:
    rows = db.all(
        f"""SELECT DISTINCT host FROM inbox WHERE rank = {PRESSING} AND {holding.may_hold("inbox.host")}
        LIMIT {_STEP_ROWS}"""
    )
    return [host for (host,) in rows]


def fronts(db: Database, wanted: Mapping[int, int]) -> dict[int, int]:
    """By host: the rank below which a link would be among the next URLs to fetch, if so many are `wanted`."""
    rows = db.all(
        f"""SELECT batch.id, CASE
            WHEN (SELECT sum(n) FROM census WHERE host = batch.id AND state IN ({State.QUEUED}, {ERRAND})) >= batch.n
            THEN (SELECT band * {1 << _BAND_SHIFT} + depth FROM url WHERE host = batch.id AND state = {State.QUEUED}
                  ORDER BY band, depth LIMIT 1) ELSE {IDLE} END FROM batch""",
        batch=Rows("id, n", sorted(wanted.items())),
    )
    return dict(rows)


def below(db: Database, ranks: Mapping[int, int]) -> list[Entry]:
    """The first of each host's rows below its rank."""
    rows = db.all(
        f"""SELECT inbox.host, inbox.rank, id, n FROM batch CROSS JOIN inbox WHERE inbox.id IN (
            SELECT id FROM inbox AS first WHERE host = batch.host AND rank < batch.rank
            ORDER BY rank, id LIMIT {_STEP_ROWS})""",
        batch=Rows("host, rank", sorted(ranks.items())),
    )
    return sorted(map(Entry._make, rows))


def round_from(db: Database, first_host: int, holding: Holding) -> Iterator[Entry]:
    """The rows that are not pressing, host by host, to the end and on from the start."""
    for place, last_host in (((first_host, 0, 0), (1 << 63) - 1), ((FIRST_HOST, 0, 0), first_host - 1)):
        while place[0] <= last_host:
            rows = db.all(
                f"""SELECT host, rank, id, n FROM inbox WHERE (host, rank, id) > (?, ?, ?) AND host <= ?
                AND +rank < {PRESSING} AND {holding.may_hold("inbox.host")}
                ORDER BY host, rank, id LIMIT {_STEP_ROWS}""",
                *(*place, last_host),
            )
            yield from (step := sorted(map(Entry._make, rows)))
            if len(step) < _STEP_ROWS:
                break
            place = step[-1][:3]


def link_to(db: Database, host: int, fp: int) -> Found | None:
    """The first that waits."""
    for (messages,) in db.stream(f"SELECT messages FROM inbox WHERE host = ? AND kind = {Kind.LINK}", host):
        if links := [link for link in _unpacked(Found, host, messages) if link.fp == fp]:
            return Found._make(links[0])
    return None


def _packed(messages: Sequence[Message]) -> str:
    """As JSON: a list of values for each field after the host. Any but the first may be one value that all share."""
    if len(messages) == 1:
        return _json([messages[0][1:2], *messages[0][2:]])
    _, first, *others = zip(*messages, strict=True)
    return _json([first, *[each[0] if each.count(each[0]) == len(each) else each for each in others]])


def _unpacked(form: type[Message], host: int, messages: str) -> Iterator[Message]:
    fields = [each if isinstance(each, list) else repeat(each) for each in json.loads(messages)]
    return map(tuple.__new__, repeat(form), zip(repeat(host), *fields))
