"""python -m bench.frontier.fill STORE PORT FIRST END: queue each host's paths from number FIRST up to END.

STORE is a SQLite file or a PostgreSQL URL, with a crawl of the web's seeds. The rows are what a crawl would write, with
true fingerprints, in a crawl's order: a page's worth for one host, then for another. It is a process of its own because
its memory would count towards the peak of every crawler that the benchmark starts afterwards.
"""

import json
import random
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from math import log

from bench.frontier.web import HOSTS, Web, name_of, path_of
from softstep.model.frontier import USUAL_BAND
from softstep.model.states import Kind, State
from softstep.model.url import fingerprint, stored_url

RUN = 50
_COLUMNS = "kind, flags, state, band, hops, family, host, depth, source, fp, url"
_SAME = (+Kind.PAGE, 0, +State.QUEUED, USUAL_BAND, 0, 1)

Run = tuple[int, int, int, list[str]]  # host, depth, source and URLs


def runs(web: Web, first: int, end: int) -> Iterator[Run]:
    hosts, chance = [(fingerprint(name_of(n)), web.origin(n)) for n in range(HOSTS)], random.Random(first)
    sample = stored_url(hosts[0][1] + path_of(first))
    assert (sample.host_id, sample.fp) == (hosts[0][0], fingerprint(sample.href))
    for start in range(first, end, RUN):
        paths = [path_of(number) for number in range(start, min(start + RUN, end))]
        depth = 1 + int(log(start + 1, RUN))
        chance.shuffle(hosts)
        for n, (host, origin) in enumerate(hosts):
            yield host, depth, 1 + start * HOSTS // RUN + n, [origin + path for path in paths]


def fill_sqlite(path: str, web: Web, first: int, end: int) -> None:
    """The indexes grow a row at a time, as in a crawl. Only the counting is done once, at the end."""
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -2000000; BEGIN")
        triggers = db.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = 'url'")
        for name, _ in (kept := triggers.fetchall()):
            db.execute(f"DROP TRIGGER {name}")
        db.create_function("fingerprint", 1, fingerprint)
        db.executemany(
            f"""INSERT OR FAIL INTO url ({_COLUMNS})
            SELECT {", ".join(map(str, _SAME))}, ?, ?, ?, fingerprint(value), value FROM json_each(?)""",
            ((*fields, json.dumps(urls)) for *fields, urls in runs(web, first, end)),
        )
        adding = "ON CONFLICT DO UPDATE SET n = n + excluded.n"
        counts = [(fingerprint(name_of(n)), +State.QUEUED, end - first) for n in range(HOSTS)]
        db.executemany(f"INSERT INTO census VALUES (?, ?, ?) {adding}", counts)
        db.execute(f"INSERT INTO total VALUES (?, ?) {adding}", (+State.QUEUED, HOSTS * (end - first)))
        for _, sql in kept:
            db.execute(sql)
        db.execute("COMMIT")
        db.execute("PRAGMA journal_mode = WAL")


def fill_postgres(url: str, web: Web, first: int, end: int) -> None:
    """The store's triggers do the counting. The indexes are built afresh, 70% full as random inserts leave them."""
    import psycopg

    with psycopg.connect(url, autocommit=True) as db:
        db.execute("SET search_path = softstep; SET maintenance_work_mem = '1GB'; SET work_mem = '1GB'")
        indexes = db.execute(
            """SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid), contype::text FROM pg_index
            LEFT JOIN pg_constraint ON conindid = indexrelid WHERE indrelid = 'url'::regclass"""
        ).fetchall()
        with db.transaction(), db.cursor() as cursor:
            for name, _, constraint in indexes:
                db.execute(f"ALTER TABLE url DROP CONSTRAINT {name}" if constraint else f"DROP INDEX {name}")
            with cursor.copy(f"COPY url ({_COLUMNS}) FROM STDIN") as copy:
                for host, depth, source, urls in runs(web, first, end):
                    same = "\t".join(map(str, (*_SAME, host, depth, source)))
                    copy.write("".join([f"{same}\t{fingerprint(url)}\t{url}\n" for url in urls]))
            for name, definition, constraint in indexes:
                index, where, condition = definition.partition(" WHERE ")
                db.execute(f"{index} WITH (fillfactor = {90 if constraint == 'p' else 70}){where}{condition}")
                db.execute(f"ALTER INDEX {name} RESET (fillfactor)")
                if constraint:
                    kind = "PRIMARY KEY" if constraint == "p" else "UNIQUE"
                    db.execute(f"ALTER TABLE url ADD CONSTRAINT {name} {kind} USING INDEX {name}")
        # Or the server would tidy up after the filling while the crawl is measured.
        db.execute("VACUUM ANALYZE")
        db.execute("CHECKPOINT")


if __name__ == "__main__":
    store, port, first, end = sys.argv[1], *map(int, sys.argv[2:])
    (fill_postgres if "://" in store else fill_sqlite)(store, Web(port), first, end)
