"""What is stored, and how does an older crawl become a current one?

`STEPS[n]` takes format n to n + 1, and a new crawl runs them all. A released step never changes. They are
written for SQLite; postgres/schema.py has PostgreSQL's.
Times are seconds since 1970 by the store's clock.
"""

import re

from softstep.model.errors import NewerFormatError
from softstep.model.http import Cut
from softstep.model.states import Flag, Kind, Problem, State
from softstep.store.db.protocol import Database, value

ERRAND = 100
"""Added to the state in `census` and `total` for what is no page: sitemaps, robots.txt hops and resources."""
STORED = 1050
"""Added to the state in `census` and `total` for a second count, of pages with that flag that are not FETCHED."""
IS_STORED = f"flags & {Flag.STORED} <> 0 AND state <> {State.FETCHED} AND kind < {Kind.SITEMAP}"
STAYS_STORED = f"CASE WHEN state = {State.FETCHED} THEN {Flag.STORED} ELSE 0 END"
"""For the flags of a page that is queued again."""
PRESSING = 1 << 40
"""The rank in `inbox` of what must not wait for a sweep."""

_TABLES = """
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE tally (name TEXT PRIMARY KEY, n BIGINT NOT NULL);
CREATE TABLE notice (message TEXT PRIMARY KEY, at REAL NOT NULL);

CREATE TABLE seed (
    host BIGINT, fp BIGINT, url TEXT NOT NULL, root BIGINT NOT NULL, PRIMARY KEY (host, fp)
) WITHOUT ROWID;
CREATE TABLE root_move (old BIGINT NOT NULL, new BIGINT NOT NULL);
CREATE TABLE trusted (address TEXT PRIMARY KEY);

-- A worker's row is its lease on every server and host that names it as owner. Its id is the fencing token.
CREATE TABLE worker (id INTEGER PRIMARY KEY, expires_at REAL NOT NULL, reserved BIGINT NOT NULL DEFAULT 0);

-- ready_at: the earliest that it may be asked. due_at: when it has work that nobody holds, or NULL.
CREATE TABLE server (name TEXT PRIMARY KEY, owner BIGINT, ready_at REAL NOT NULL DEFAULT 0, due_at REAL) WITHOUT ROWID;
CREATE INDEX server_due ON server (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX server_owner ON server (owner) WHERE owner IS NOT NULL;

CREATE TABLE host (
    id INTEGER PRIMARY KEY,  -- the fingerprint of its name
    name TEXT NOT NULL,
    domain TEXT,
    addresses TEXT NOT NULL DEFAULT '',
    server TEXT,
    resolved_until REAL NOT NULL DEFAULT 0,
    dns_error TEXT,
    typed INTEGER NOT NULL DEFAULT 0,
    seed_scheme TEXT,
    weight REAL,  -- its best seed's, from 0 to 1
    lift INTEGER NOT NULL DEFAULT 0,  -- in bands, from the rank of hosts
    sibling INTEGER,  -- which of its registered domain's subdomains it was to have work, or 0 for the domain itself
    owner BIGINT,
    ready_at REAL NOT NULL DEFAULT 0,
    due_at REAL,
    waiting TEXT NOT NULL DEFAULT 'delay',
    gap_s REAL NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    pages BIGINT NOT NULL DEFAULT 0,
    answered BIGINT NOT NULL DEFAULT 0,
    rest_until REAL,
    trouble TEXT,
    over_cap BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX host_due ON host (server, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX host_owner ON host (owner) WHERE owner IS NOT NULL;
CREATE INDEX host_typed ON host (typed) WHERE typed = 1;
CREATE TABLE domain (name TEXT PRIMARY KEY, subdomains BIGINT NOT NULL) WITHOUT ROWID;
CREATE TABLE wake (host INTEGER PRIMARY KEY);

CREATE TABLE url (
    id INTEGER PRIMARY KEY,
    host BIGINT NOT NULL,
    fp BIGINT NOT NULL,
    kind INTEGER NOT NULL,
    flags INTEGER NOT NULL,
    state INTEGER NOT NULL,
    band INTEGER NOT NULL,
    depth INTEGER NOT NULL,
    hops INTEGER NOT NULL,
    tries INTEGER NOT NULL DEFAULT 0,
    family INTEGER,
    doubtful INTEGER NOT NULL DEFAULT 0,
    source BIGINT,
    capture BIGINT,
    detail TEXT,
    label TEXT,
    url TEXT NOT NULL,
    UNIQUE (host, fp)
);
-- The states are QUEUED (0) and PARKED (4), and the flags COUNTED (4) and LABELLED (32), of model/states.py.
CREATE INDEX url_queue ON url (host, band, depth) WHERE state = 0;
CREATE INDEX url_parked ON url (host, family) WHERE state = 4;
CREATE INDEX url_paid_for ON url (host) WHERE state = 0 AND flags & 4 <> 0;
CREATE INDEX url_labelled_late ON url (state) WHERE label IS NOT NULL AND flags & 32 = 0;
-- Fetched pages to which a shorter path was found, whose links have yet to hear of it.
CREATE TABLE shallower (url INTEGER PRIMARY KEY);

-- Counts of url rows, kept by triggers.
CREATE TABLE census (host BIGINT, state INTEGER, n BIGINT NOT NULL, PRIMARY KEY (host, state)) WITHOUT ROWID;
CREATE INDEX census_deferred ON census (host) WHERE state IN (3, 103);
CREATE TABLE total (state INTEGER PRIMARY KEY, n BIGINT NOT NULL);
CREATE TABLE skipped_type (type TEXT PRIMARY KEY, n BIGINT NOT NULL);

CREATE TABLE capture (
    id INTEGER PRIMARY KEY,
    page BIGINT,
    host BIGINT NOT NULL,
    kind INTEGER NOT NULL,
    at REAL NOT NULL,
    elapsed_s REAL NOT NULL,
    sent INTEGER NOT NULL,
    retried INTEGER NOT NULL,
    status INTEGER,
    size BIGINT NOT NULL,
    links INTEGER NOT NULL,
    crawlable INTEGER NOT NULL,
    warc BIGINT,
    warc_offset BIGINT,
    warc_length BIGINT,
    original BIGINT,  -- for a revisit record, the capture that holds the payload
    duplicate_of BIGINT,  -- a url
    sets_cookie INTEGER NOT NULL,
    noindex INTEGER NOT NULL,
    url TEXT NOT NULL,
    address TEXT,
    error TEXT,
    note TEXT,
    noise TEXT,
    content_type TEXT,
    server TEXT,
    title TEXT,
    digest TEXT,
    payload_digest TEXT,  -- NULL where it equals digest
    truncated TEXT,
    redirect_to TEXT,
    canonical TEXT,
    etag TEXT,
    last_modified TEXT,
    previous BIGINT,  -- the page's capture before this one
    basis BIGINT,  -- only on an error or a shell: the capture that goes on standing for the page
    revalidated INTEGER NOT NULL,  -- a 304. The other columns describe the page that it confirmed
    gist TEXT,
    change TEXT,
    inner_links BLOB,
    outer_links BLOB
);
CREATE INDEX capture_changed ON capture (id) WHERE change IS NOT NULL;
CREATE INDEX capture_place ON capture (warc, warc_offset) WHERE warc IS NOT NULL;
CREATE INDEX capture_original ON capture (original, warc) WHERE original IS NOT NULL;
CREATE TABLE visit (
    url INTEGER PRIMARY KEY,
    due REAL NOT NULL,
    last_at REAL NOT NULL,
    visits INTEGER NOT NULL,
    changes INTEGER NOT NULL,
    changed_s REAL NOT NULL,
    unchanged_s REAL NOT NULL
);
CREATE INDEX visit_due ON visit (due);
CREATE TABLE row (
    id INTEGER PRIMARY KEY, page BIGINT NOT NULL, at REAL NOT NULL, owner TEXT NOT NULL, data TEXT NOT NULL
);
CREATE INDEX row_page ON row (page);
CREATE TABLE content (key INTEGER PRIMARY KEY, capture BIGINT NOT NULL);
CREATE TABLE warc (id INTEGER PRIMARY KEY, name TEXT NOT NULL, length BIGINT NOT NULL);
-- Files of the archive that a prune has begun or replaced. They count for nothing, and the next run deletes them.
CREATE TABLE litter (name TEXT PRIMARY KEY);
-- What becomes of each capture of the file that a prune is rewriting. One without an offset goes.
CREATE TABLE fate (
    capture INTEGER PRIMARY KEY, warc_offset BIGINT, warc_length BIGINT, original BIGINT, heir_of BIGINT,
    body_key BIGINT, payload_key BIGINT
);
CREATE INDEX fate_heir ON fate (heir_of) WHERE heir_of IS NOT NULL;

CREATE TABLE family (
    host BIGINT,
    number INTEGER,
    pattern TEXT NOT NULL,
    fetched BIGINT NOT NULL,
    reason TEXT,
    evidence TEXT NOT NULL,
    ruling TEXT,
    origin TEXT,
    record TEXT NOT NULL,  -- JSON
    PRIMARY KEY (host, number)
) WITHOUT ROWID;
CREATE INDEX family_judged ON family (host) WHERE reason IS NOT NULL OR ruling IS NOT NULL;
CREATE TABLE family_news (id INTEGER PRIMARY KEY, host BIGINT NOT NULL, number INTEGER NOT NULL);
CREATE TABLE alias (
    origin TEXT PRIMARY KEY, host BIGINT NOT NULL, target TEXT NOT NULL,
    samples INTEGER NOT NULL, sections TEXT NOT NULL
);
CREATE INDEX alias_host ON alias (host);
CREATE TABLE likeness (
    host BIGINT, path BIGINT, content BIGINT NOT NULL, origin TEXT NOT NULL, PRIMARY KEY (host, path)
) WITHOUT ROWID;
CREATE INDEX likeness_content ON likeness (content, path);
CREATE TABLE mirror (original BIGINT, origin TEXT, PRIMARY KEY (original, origin)) WITHOUT ROWID;

CREATE TABLE cookie (domain TEXT, key TEXT, line TEXT NOT NULL, PRIMARY KEY (domain, key)) WITHOUT ROWID;

CREATE TABLE robots (
    url TEXT PRIMARY KEY,
    host BIGINT NOT NULL,
    redirect_to TEXT,
    error TEXT,
    tries INTEGER NOT NULL,
    fresh_until REAL NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX robots_host ON robots (host);
CREATE INDEX robots_failed ON robots (host) WHERE error IS NOT NULL
"""


def _count(row: str, step: int) -> str:
    state = f"{row}.state + {ERRAND} * ({row}.kind >= {Kind.SITEMAP})"
    return f"""
        INSERT INTO census VALUES ({row}.host, {state}, {step}) ON CONFLICT (host, state) DO UPDATE SET n = n + {step};
        INSERT INTO total VALUES ({state}, {step}) ON CONFLICT (state) DO UPDATE SET n = n + {step};"""


def _count_type(row: str, step: int) -> str:
    return f"""INSERT INTO skipped_type SELECT {row}.detail, {step} WHERE {row}.state = {State.TYPE}
        ON CONFLICT (type) DO UPDATE SET n = n + {step};"""


_WAKE = "BEGIN INSERT INTO wake VALUES (new.host) ON CONFLICT DO NOTHING; END"
_TRIGGERS = [
    f"CREATE TRIGGER url_added AFTER INSERT ON url BEGIN {_count('new', 1)} END",
    f"CREATE TRIGGER url_removed AFTER DELETE ON url BEGIN {_count('old', -1)} END",
    f"""CREATE TRIGGER url_moved AFTER UPDATE OF state, kind ON url WHEN new.state <> old.state OR new.kind <> old.kind
        BEGIN {_count("old", -1)} {_count("new", 1)} END""",
    f"""CREATE TRIGGER url_raised AFTER UPDATE OF depth ON url
        WHEN new.depth < old.depth AND new.state = {State.FETCHED}
        BEGIN INSERT INTO shallower VALUES (new.id) ON CONFLICT DO NOTHING; END""",
    f"""CREATE TRIGGER type_skipped AFTER INSERT ON url WHEN new.state = {State.TYPE}
        BEGIN {_count_type("new", 1)} END""",
    f"""CREATE TRIGGER type_judged AFTER UPDATE OF state ON url WHEN {State.TYPE} IN (old.state, new.state)
        BEGIN {_count_type("old", -1)} {_count_type("new", 1)} END""",
    f"CREATE TRIGGER first_work AFTER INSERT ON census WHEN new.state % {ERRAND} = 0 {_WAKE}",
    f"CREATE TRIGGER work_again AFTER UPDATE ON census WHEN old.n = 0 AND new.state % {ERRAND} = 0 {_WAKE}",
]

_MANY_WORKERS = """
-- home: the locked folder whose run it belongs to. seen_at is NULL for a run whose workers have yet to start.
ALTER TABLE worker ADD COLUMN home TEXT;
ALTER TABLE worker ADD COLUMN seen_at REAL;
ALTER TABLE worker ADD COLUMN commits BIGINT NOT NULL DEFAULT 0;
-- Its files from this one on are not finished.
ALTER TABLE worker ADD COLUMN open_file BIGINT NOT NULL DEFAULT 0;
-- Evicted workers whose files are not finished yet, and until when somebody is seeing to that.
CREATE TABLE gone (worker INTEGER PRIMARY KEY, claimed_until REAL NOT NULL);
ALTER TABLE host ADD COLUMN careful INTEGER NOT NULL DEFAULT 0;
ALTER TABLE host ADD COLUMN suspect BIGINT;
ALTER TABLE host ADD COLUMN strikes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE root_move ADD COLUMN id BIGINT;
ALTER TABLE root_move ADD COLUMN worker BIGINT;
CREATE INDEX root_move_news ON root_move (id) WHERE id IS NOT NULL
"""

PROBLEMS_IN_CAPTURES = f"""
SELECT url.id AS url,
    CASE WHEN c.status = 401 THEN '{Problem.NEEDS_LOGIN}' WHEN c.truncated IS NULL OR c.status >= 400
        THEN '{Problem.ERRORS}' ELSE '{Problem.TRUNCATED}' END AS kind,
    url.flags & {Flag.SEED} AS seed,
    CASE WHEN c.status >= 400 THEN CAST(c.status AS TEXT) ELSE coalesce(c.truncated, 'other') END AS cause,
    c.error AS detail
FROM capture AS c CROSS JOIN url WHERE url.id = c.page AND url.capture = c.id AND c.kind < {Kind.SITEMAP}
AND (c.status IS NULL OR c.status >= 400 OR c.error IS NOT NULL OR c.truncated <> '{Cut.UNWANTED}')"""
"""What can be told of the problems of a crawl in format 1 or 2."""
PROBLEM_TOTALS = "SELECT kind, cause, seed, count(*) AS n FROM problem GROUP BY kind, cause, seed"

_HEALTH_AND_PROBLEMS = f"""
-- As in HostRecord, of model/lease.py.
ALTER TABLE host ADD COLUMN health TEXT NOT NULL DEFAULT 'well';
ALTER TABLE host ADD COLUMN failing TEXT NOT NULL DEFAULT '';
ALTER TABLE host ADD COLUMN control TEXT;
CREATE INDEX host_unwell ON host (health) WHERE health <> 'well';
-- The site's terms, as parse/usage.py packs them. NULL if only the archive can tell.
ALTER TABLE capture ADD COLUMN usage BIGINT;
-- What is wrong with a page as it was last fetched, for the warnings.
CREATE TABLE problem (
    url BIGINT, kind TEXT, seed INTEGER NOT NULL, cause TEXT NOT NULL, detail TEXT, PRIMARY KEY (url, kind)
) WITHOUT ROWID;
CREATE INDEX problem_kind ON problem (kind, cause, seed);
CREATE TABLE problem_total (
    kind TEXT, cause TEXT, seed INTEGER, n BIGINT NOT NULL, PRIMARY KEY (kind, cause, seed)
) WITHOUT ROWID;
-- Stretches of WARC files that a repair has written off. Their bytes stay, and count for nothing.
CREATE TABLE gap (warc BIGINT, start BIGINT, until BIGINT NOT NULL, PRIMARY KEY (warc, start)) WITHOUT ROWID;
INSERT INTO problem {PROBLEMS_IN_CAPTURES};
INSERT INTO problem_total {PROBLEM_TOTALS}
"""
# Crawls of formats 1 and 2 may spell these triggers' upserts without a target, which SQLite reads only from 3.35 on.
_TRIGGERS_ANEW = [each for made in _TRIGGERS for each in (f"DROP TRIGGER {made.split()[2]}", made)]

_CONCURRENT_WRITERS = f"""
-- Committed bytes of a WARC file that S3 does not have yet.
CREATE TABLE pending_part (name TEXT, start BIGINT, bytes BLOB NOT NULL, PRIMARY KEY (name, start));
-- What waits to be merged into a host's URLs: `n` messages of one kind, as JSON. store/inbox/table.py says more.
CREATE TABLE inbox (
    id INTEGER PRIMARY KEY, host BIGINT NOT NULL, rank BIGINT NOT NULL, kind INTEGER NOT NULL, n INTEGER NOT NULL,
    messages TEXT NOT NULL
);
CREATE INDEX inbox_host ON inbox (host, rank);
CREATE INDEX inbox_pressing ON inbox (host) WHERE rank = {PRESSING}
"""

_RENDERING = """
-- Only of a rendering: the capture that it was drawn from.
ALTER TABLE capture ADD COLUMN served BIGINT;
-- While it is queued for a script: that script's headers, as JSON.
ALTER TABLE url ADD COLUMN headers TEXT;
ALTER TABLE host ADD COLUMN samples TEXT
"""


def _count_stored(row: str, step: int) -> str:
    counted = re.sub(r"\b(flags|state|kind)\b", rf"{row}.\1", IS_STORED)
    return f"""
        INSERT INTO census SELECT {row}.host, {row}.state + {STORED}, {step} WHERE {counted}
            ON CONFLICT (host, state) DO UPDATE SET n = n + {step};
        INSERT INTO total SELECT {row}.state + {STORED}, {step} WHERE {counted}
            ON CONFLICT (state) DO UPDATE SET n = n + {step};"""


FLAG_STORED_PAGES = f"""UPDATE url SET flags = flags | {Flag.STORED}
WHERE state <> {State.FETCHED} AND capture IS NOT NULL AND flags & {Flag.UNREAD} = 0 AND EXISTS (
    SELECT 1 FROM capture AS c WHERE c.id = url.capture AND (c.status IS NOT NULL OR c.basis IS NOT NULL))"""
_STORED_PAGES = [
    f"""CREATE TRIGGER stored_moved AFTER UPDATE OF state, kind, flags ON url
        WHEN (old.flags | new.flags) & {Flag.STORED} BEGIN {_count_stored("old", -1)} {_count_stored("new", 1)} END""",
    FLAG_STORED_PAGES,
]

STEPS: list[list[str]] = [
    [*_TABLES.split(";\n"), *_TRIGGERS],
    _MANY_WORKERS.split(";\n"),
    [*_HEALTH_AND_PROBLEMS.split(";\n"), *_TRIGGERS_ANEW],
    _CONCURRENT_WRITERS.split(";\n"),
    _RENDERING.split(";\n"),
    _STORED_PAGES,
]
VERSION = len(STEPS)
TABLES = re.findall(r"CREATE TABLE (\w+)", " ".join(statement for step in STEPS for statement in step))
OLDEST_READ_AS_IT_IS = 1
"""A crawl on a read-only disk opens without the later steps."""
_STAND_INS = {
    2: ["CREATE TEMP TABLE gone (worker)"],
    3: [
        f"CREATE TEMP VIEW problem AS {PROBLEMS_IN_CAPTURES}",
        f"CREATE TEMP VIEW problem_total AS {PROBLEM_TOTALS}",
        "CREATE TEMP TABLE gap (warc, start, until)",
        "CREATE TEMP VIEW host AS SELECT *, 'well' AS health FROM main.host",
    ],
    4: [
        "CREATE TEMP TABLE pending_part (name, start, bytes)",
        "CREATE TEMP TABLE inbox (id, host, rank, kind, n, messages)",
    ],
}
"""By format: what its step adds that readers need."""
_CAPTURE_COLUMNS = {"usage": 3, "served": 5}


def stand_ins(version: int) -> list[str]:
    """What lets readers use an older crawl that cannot be upgraded."""
    lacking = ", ".join(f"NULL AS {name}" for name, added_in in _CAPTURE_COLUMNS.items() if added_in > version)
    view = [f"CREATE TEMP VIEW capture AS SELECT *, {lacking} FROM main.capture"] * bool(lacking)
    return view + [each for added_in, statements in _STAND_INS.items() if added_in > version for each in statements]


def version_of(db: Database, place: object) -> int:
    version = int(value(db, "SELECT value FROM meta WHERE name = 'format'"))
    if version > VERSION:
        raise NewerFormatError(
            f"{place} was written by a newer softstep (format {version}; this one reads up to {VERSION}). "
            "Upgrade softstep to open it"
        )
    return version


def upgrade(db: Database, version: int, steps: list[list[str]]) -> None:
    """`steps` are `STEPS`, as this database runs them."""
    for step in steps[version:]:
        for statement in step:
            db.run(statement)
    db.run(
        "INSERT INTO meta VALUES ('format', ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value", str(VERSION)
    )
