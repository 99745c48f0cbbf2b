"""The triggers that keep PostgreSQL's counts of URLs, by the step of the schema that brought them.

- The triggers that count work on a statement at a time. A count that is updated for each row would leave a dead
  version of itself for each.
- All workers share the crawl's totals. So the triggers note their changes in `uncounted`, and `count_up` moves them
  over: at once, or, while `COUNT_LATER` is on, when the transaction has the serial lock. No row there is committed.
"""

from softstep.model.states import Kind, State
from softstep.store.db import schema
from softstep.store.db.schema import ERRAND

UNCOUNTED, COUNT_LATER = "uncounted", "softstep.count_later"


def _counting(event: str, tables: str, rows: str) -> list[str]:
    return [
        f"""CREATE FUNCTION count_{event}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            WITH moved AS (
                SELECT host, state + CASE WHEN kind >= {Kind.SITEMAP} THEN {ERRAND} ELSE 0 END AS state,
                    CASE WHEN state = {State.TYPE} THEN detail END AS type, sum(n) AS n
                FROM ({rows}) AS changed GROUP BY 1, 2, 3 HAVING sum(n) <> 0
            ), by_host AS (
                INSERT INTO census SELECT host, state, sum(n) FROM moved GROUP BY 1, 2
                ON CONFLICT (host, state) DO UPDATE SET n = census.n + excluded.n
            ), by_type AS (
                INSERT INTO skipped_type SELECT type, sum(n) FROM moved WHERE type IS NOT NULL GROUP BY 1
                ON CONFLICT (type) DO UPDATE SET n = skipped_type.n + excluded.n
            )
            INSERT INTO total SELECT state, sum(n) FROM moved GROUP BY 1
            ON CONFLICT (state) DO UPDATE SET n = total.n + excluded.n;
            RETURN NULL;
        END $$""",
        f"""CREATE TRIGGER count_{event} AFTER {event} ON url REFERENCING {tables}
            FOR EACH STATEMENT EXECUTE FUNCTION count_{event}()""",
    ]


def _noting(name: str, table: str, column: str) -> str:
    return f"""CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO {table} VALUES (new.{column}) ON CONFLICT DO NOTHING; RETURN NULL; END $$"""


_ADDED = "SELECT host, state, kind, detail, 1 AS n FROM added"
_REMOVED = "SELECT host, state, kind, detail, -1 AS n FROM removed"
TRIGGERS_AND_TUNING = [
    "CREATE FUNCTION hex(bytea) RETURNS text LANGUAGE sql IMMUTABLE AS $$ SELECT encode(coalesce($1, ''), 'hex') $$",
    *_counting("insert", "NEW TABLE AS added", _ADDED),
    *_counting("delete", "OLD TABLE AS removed", _REMOVED),
    *_counting("update", "OLD TABLE AS removed NEW TABLE AS added", f"{_ADDED} UNION ALL {_REMOVED}"),
    _noting("note_shallower", "shallower", "id"),
    f"""CREATE TRIGGER url_raised AFTER UPDATE OF depth ON url FOR EACH ROW
        WHEN (new.depth < old.depth AND new.state = {State.FETCHED}) EXECUTE FUNCTION note_shallower()""",
    _noting("note_work", "wake", "host"),
    f"""CREATE TRIGGER first_work AFTER INSERT ON census FOR EACH ROW
        WHEN (new.state % {ERRAND} = 0) EXECUTE FUNCTION note_work()""",
    f"""CREATE TRIGGER work_again AFTER UPDATE ON census FOR EACH ROW
        WHEN (old.n = 0 AND new.state % {ERRAND} = 0) EXECUTE FUNCTION note_work()""",
    # The queue's index is read from its front, where the dead entries gather, so they must not wait for a fifth of it.
    "ALTER TABLE url SET (autovacuum_vacuum_scale_factor = 0.02)",
    *(f"ALTER TABLE {table} SET (fillfactor = 70)" for table in ("host", "server", "census", "family")),
]


def _counting_apart(event: str, rows: str) -> str:
    return f"""CREATE OR REPLACE FUNCTION count_{event}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        WITH moved AS (
            SELECT host, state + CASE WHEN kind >= {Kind.SITEMAP} THEN {ERRAND} ELSE 0 END AS state,
                CASE WHEN state = {State.TYPE} THEN detail END AS type, sum(n) AS n
            FROM ({rows}) AS changed GROUP BY 1, 2, 3 HAVING sum(n) <> 0
        ), by_host AS (
            INSERT INTO census SELECT host, state, sum(n) FROM moved GROUP BY 1, 2
            ON CONFLICT (host, state) DO UPDATE SET n = census.n + excluded.n
        )
        INSERT INTO {UNCOUNTED} SELECT pg_current_xact_id(), state, type, sum(n) FROM moved GROUP BY state, type;
        IF FOUND AND current_setting('{COUNT_LATER}', true) IS DISTINCT FROM 'on' THEN PERFORM count_up(); END IF;
        RETURN NULL;
    END $$"""


COUNTING_APART = [
    f"""CREATE FUNCTION count_up() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
        WITH moved AS (
            DELETE FROM {UNCOUNTED} WHERE writer = pg_current_xact_id() RETURNING *
        ), by_type AS (
            INSERT INTO skipped_type SELECT type, sum(n) FROM moved WHERE type IS NOT NULL GROUP BY 1
            ON CONFLICT (type) DO UPDATE SET n = skipped_type.n + excluded.n
        )
        INSERT INTO total SELECT state, sum(n) FROM moved GROUP BY 1
        ON CONFLICT (state) DO UPDATE SET n = total.n + excluded.n;
    END $$""",
    _counting_apart("insert", _ADDED),
    _counting_apart("delete", _REMOVED),
    _counting_apart("update", f"{_ADDED} UNION ALL {_REMOVED}"),
]


def _and_stored(rows: str, table: str, step: int) -> str:
    """They are counted as pages, in a state of their own."""
    stored = f"SELECT host, state + {schema.STORED}, kind, NULL, {step} FROM {table} WHERE {schema.IS_STORED}"
    return f"{rows} UNION ALL {stored}"


_ALL_ADDED, _ALL_REMOVED = _and_stored(_ADDED, "added", 1), _and_stored(_REMOVED, "removed", -1)
STORED_PAGES = [
    _counting_apart("insert", _ALL_ADDED),
    _counting_apart("delete", _ALL_REMOVED),
    _counting_apart("update", f"{_ALL_ADDED} UNION ALL {_ALL_REMOVED}"),
    schema.FLAG_STORED_PAGES,
]
