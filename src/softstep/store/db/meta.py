"""The crawl's small records: named values, running totals and notices for the user."""

import json
from collections.abc import Mapping
from typing import Any

from softstep.model.states import State
from softstep.store.db.protocol import Database, Rows, value
from softstep.store.db.schema import STORED

MAX_NOTICES = 100


def recall(db: Database, name: str) -> Any:
    stored = value(db, "SELECT value FROM meta WHERE name = ?", name)
    return None if stored is None else json.loads(stored)


def remember(db: Database, name: str, fact: object) -> None:
    db.run(
        "INSERT INTO meta VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value", name, json.dumps(fact)
    )


def forget(db: Database, name: str) -> None:
    db.run("DELETE FROM meta WHERE name = ?", name)


def add(db: Database, amounts: Mapping[str, int]) -> None:
    db.defer(
        "INSERT INTO tally SELECT * FROM batch WHERE true ON CONFLICT (name) DO UPDATE SET n = tally.n + excluded.n",
        batch=Rows("name, n", sorted((name, n) for name, n in amounts.items() if n)),
    )


def tally(db: Database, name: str) -> int:
    return int(value(db, "SELECT n FROM tally WHERE name = ?", name) or 0)


def next_ids(db: Database, name: str, count: int) -> range:
    """Numbers that were never given out before. Call it inside a transaction."""
    db.serialize()
    first = tally(db, name) + 1
    add(db, {name: count})
    return range(first, first + count)


def next_id(db: Database, name: str) -> int:
    return next_ids(db, name, 1).start


def totals(db: Database) -> dict[int, int]:
    return {state: n for state, n in db.all("SELECT state, n FROM total") if n}


def fetched(totals: Mapping[int, int]) -> int:
    """Pages that have answered, wherever a recrawl has them now."""
    return sum(n for state, n in totals.items() if state == State.FETCHED or state >= STORED)


def revisits(totals: Mapping[int, int]) -> int:
    """Those of them that wait to be asked for again."""
    return totals.get(STORED + State.QUEUED, 0) + totals.get(STORED + State.DEFERRED, 0)


def add_notices(db: Database, messages: list[str]) -> None:
    if messages:
        room = MAX_NOTICES - value(db, "SELECT count(*) FROM notice")
        rows = [(message, db.now()) for message in messages[: max(room, 0)]]
        db.defer(
            "INSERT INTO notice SELECT * FROM batch WHERE true ON CONFLICT DO NOTHING", batch=Rows("message, at", rows)
        )


def notices(db: Database) -> list[str]:
    return [message for (message,) in db.stream("SELECT message FROM notice ORDER BY at LIMIT ?", MAX_NOTICES)]
