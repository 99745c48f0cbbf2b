SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA softstep;
CREATE FUNCTION softstep.count_delete() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN
            WITH moved AS (
                SELECT host, state + CASE WHEN kind >= 3 THEN 100 ELSE 0 END AS state,
                    CASE WHEN state = 12 THEN detail END AS type, sum(n) AS n
                FROM (SELECT host, state, kind, detail, -1 AS n FROM removed) AS changed GROUP BY 1, 2, 3 HAVING sum(n) <> 0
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
        END $$;
CREATE FUNCTION softstep.count_insert() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN
            WITH moved AS (
                SELECT host, state + CASE WHEN kind >= 3 THEN 100 ELSE 0 END AS state,
                    CASE WHEN state = 12 THEN detail END AS type, sum(n) AS n
                FROM (SELECT host, state, kind, detail, 1 AS n FROM added) AS changed GROUP BY 1, 2, 3 HAVING sum(n) <> 0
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
        END $$;
CREATE FUNCTION softstep.count_update() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN
            WITH moved AS (
                SELECT host, state + CASE WHEN kind >= 3 THEN 100 ELSE 0 END AS state,
                    CASE WHEN state = 12 THEN detail END AS type, sum(n) AS n
                FROM (SELECT host, state, kind, detail, 1 AS n FROM added UNION ALL SELECT host, state, kind, detail, -1 AS n FROM removed) AS changed GROUP BY 1, 2, 3 HAVING sum(n) <> 0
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
        END $$;
CREATE FUNCTION softstep.hex(bytea) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $_$ SELECT encode(coalesce($1, ''), 'hex') $_$;
CREATE FUNCTION softstep.note_shallower() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN
        INSERT INTO shallower VALUES (new.id) ON CONFLICT DO NOTHING; RETURN NULL; END $$;
CREATE FUNCTION softstep.note_work() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN
        INSERT INTO wake VALUES (new.host) ON CONFLICT DO NOTHING; RETURN NULL; END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE softstep.alias (
    origin text NOT NULL COLLATE pg_catalog."C",
    host bigint NOT NULL,
    target text NOT NULL COLLATE pg_catalog."C",
    samples bigint NOT NULL,
    sections text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE softstep.capture (
    id bigint NOT NULL,
    page bigint,
    host bigint NOT NULL,
    kind bigint NOT NULL,
    at double precision NOT NULL,
    elapsed_s double precision NOT NULL,
    sent bigint NOT NULL,
    retried bigint NOT NULL,
    status bigint,
    size bigint NOT NULL,
    links bigint NOT NULL,
    crawlable bigint NOT NULL,
    warc bigint,
    warc_offset bigint,
    warc_length bigint,
    original bigint,
    duplicate_of bigint,
    sets_cookie bigint NOT NULL,
    noindex bigint NOT NULL,
    url text NOT NULL COLLATE pg_catalog."C",
    address text COLLATE pg_catalog."C",
    error text COLLATE pg_catalog."C",
    note text COLLATE pg_catalog."C",
    noise text COLLATE pg_catalog."C",
    content_type text COLLATE pg_catalog."C",
    server text COLLATE pg_catalog."C",
    title text COLLATE pg_catalog."C",
    digest text COLLATE pg_catalog."C",
    payload_digest text COLLATE pg_catalog."C",
    truncated text COLLATE pg_catalog."C",
    redirect_to text COLLATE pg_catalog."C",
    canonical text COLLATE pg_catalog."C",
    etag text COLLATE pg_catalog."C",
    last_modified text COLLATE pg_catalog."C",
    previous bigint,
    basis bigint,
    revalidated bigint NOT NULL,
    gist text COLLATE pg_catalog."C",
    change text COLLATE pg_catalog."C",
    inner_links bytea,
    outer_links bytea
);
CREATE TABLE softstep.census (
    host bigint NOT NULL,
    state bigint NOT NULL,
    n bigint NOT NULL
)
WITH (fillfactor='70');
CREATE TABLE softstep.content (
    key bigint NOT NULL,
    capture bigint NOT NULL
);
CREATE TABLE softstep.cookie (
    domain text COLLATE pg_catalog."C",
    key text COLLATE pg_catalog."C",
    line text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE softstep.domain (
    name text NOT NULL COLLATE pg_catalog."C",
    subdomains bigint NOT NULL
);
CREATE TABLE softstep.family (
    host bigint NOT NULL,
    number bigint NOT NULL,
    pattern text NOT NULL COLLATE pg_catalog."C",
    fetched bigint NOT NULL,
    reason text COLLATE pg_catalog."C",
    evidence text NOT NULL COLLATE pg_catalog."C",
    ruling text COLLATE pg_catalog."C",
    origin text COLLATE pg_catalog."C",
    record text NOT NULL COLLATE pg_catalog."C"
)
WITH (fillfactor='70');
CREATE TABLE softstep.family_news (
    id bigint NOT NULL,
    host bigint NOT NULL,
    number bigint NOT NULL
);
CREATE TABLE softstep.fate (
    capture bigint NOT NULL,
    warc_offset bigint,
    warc_length bigint,
    original bigint,
    heir_of bigint,
    body_key bigint,
    payload_key bigint
);
CREATE TABLE softstep.gone (
    worker bigint NOT NULL,
    claimed_until double precision NOT NULL
);
CREATE TABLE softstep.host (
    id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    domain text COLLATE pg_catalog."C",
    addresses text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    server text COLLATE pg_catalog."C",
    resolved_until double precision DEFAULT 0 NOT NULL,
    dns_error text COLLATE pg_catalog."C",
    typed bigint DEFAULT 0 NOT NULL,
    seed_scheme text COLLATE pg_catalog."C",
    weight double precision,
    lift bigint DEFAULT 0 NOT NULL,
    sibling bigint,
    owner bigint,
    ready_at double precision DEFAULT 0 NOT NULL,
    due_at double precision,
    waiting text DEFAULT 'delay'::text NOT NULL COLLATE pg_catalog."C",
    gap_s double precision DEFAULT 0 NOT NULL,
    failures bigint DEFAULT 0 NOT NULL,
    pages bigint DEFAULT 0 NOT NULL,
    answered bigint DEFAULT 0 NOT NULL,
    rest_until double precision,
    trouble text COLLATE pg_catalog."C",
    over_cap bigint DEFAULT 0 NOT NULL,
    careful bigint DEFAULT 0 NOT NULL,
    suspect bigint,
    strikes bigint DEFAULT 0 NOT NULL
)
WITH (fillfactor='70');
CREATE TABLE softstep.likeness (
    host bigint NOT NULL,
    path bigint NOT NULL,
    content bigint NOT NULL,
    origin text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE softstep.litter (
    name text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE softstep.meta (
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE softstep.mirror (
    original bigint NOT NULL,
    origin text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE softstep.notice (
    message text NOT NULL COLLATE pg_catalog."C",
    at double precision NOT NULL
);
CREATE TABLE softstep.robots (
    url text NOT NULL COLLATE pg_catalog."C",
    host bigint NOT NULL,
    redirect_to text COLLATE pg_catalog."C",
    error text COLLATE pg_catalog."C",
    tries bigint NOT NULL,
    fresh_until double precision NOT NULL,
    text text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE softstep.root_move (
    old bigint NOT NULL,
    new bigint NOT NULL,
    id bigint,
    worker bigint
);
CREATE TABLE softstep."row" (
    id bigint NOT NULL,
    page bigint NOT NULL,
    at double precision NOT NULL,
    owner text NOT NULL COLLATE pg_catalog."C",
    data text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE softstep.seed (
    host bigint NOT NULL,
    fp bigint NOT NULL,
    url text NOT NULL COLLATE pg_catalog."C",
    root bigint NOT NULL
);
CREATE TABLE softstep.server (
    name text NOT NULL COLLATE pg_catalog."C",
    owner bigint,
    ready_at double precision DEFAULT 0 NOT NULL,
    due_at double precision
)
WITH (fillfactor='70');
CREATE TABLE softstep.shallower (
    url bigint NOT NULL
);
CREATE TABLE softstep.skipped_type (
    type text NOT NULL COLLATE pg_catalog."C",
    n bigint NOT NULL
);
CREATE TABLE softstep.tally (
    name text NOT NULL COLLATE pg_catalog."C",
    n bigint NOT NULL
);
CREATE TABLE softstep.total (
    state bigint NOT NULL,
    n bigint NOT NULL
);
CREATE TABLE softstep.trusted (
    address text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE softstep.url (
    id bigint NOT NULL,
    host bigint NOT NULL,
    fp bigint NOT NULL,
    kind bigint NOT NULL,
    flags bigint NOT NULL,
    state bigint NOT NULL,
    band bigint NOT NULL,
    depth bigint NOT NULL,
    hops bigint NOT NULL,
    tries bigint DEFAULT 0 NOT NULL,
    family bigint,
    doubtful bigint DEFAULT 0 NOT NULL,
    source bigint,
    capture bigint,
    detail text COLLATE pg_catalog."C",
    label text COLLATE pg_catalog."C",
    url text NOT NULL COLLATE pg_catalog."C"
)
WITH (autovacuum_vacuum_scale_factor='0.02');
ALTER TABLE softstep.url ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME softstep.url_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE softstep.visit (
    url bigint NOT NULL,
    due double precision NOT NULL,
    last_at double precision NOT NULL,
    visits bigint NOT NULL,
    changes bigint NOT NULL,
    changed_s double precision NOT NULL,
    unchanged_s double precision NOT NULL
);
CREATE TABLE softstep.wake (
    host bigint NOT NULL
);
CREATE TABLE softstep.warc (
    id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    length bigint NOT NULL
);
CREATE TABLE softstep.worker (
    id bigint NOT NULL,
    expires_at double precision NOT NULL,
    reserved bigint DEFAULT 0 NOT NULL,
    home text COLLATE pg_catalog."C",
    seen_at double precision,
    commits bigint DEFAULT 0 NOT NULL,
    open_file bigint DEFAULT 0 NOT NULL
);
INSERT INTO softstep.capture VALUES (1, NULL, -9018200729439163113, 4, 1798230730.674, 0.0011210050000727279, 1, 0, 200, 33, 0, 0, 1000000001, 487, 337, NULL, NULL, 0, 0, 'http://fixture.test/robots.txt', NULL, NULL, NULL, NULL, 'text/plain', NULL, NULL, '38ee13a89fd0de18fe5f1f192cb4179a600acc093eefb277f5a7f77660033e8f', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, '\x', '\x');
INSERT INTO softstep.capture VALUES (2, 1, -9018200729439163113, 0, 1798230730.68, 0.000818468000034045, 1, 0, 200, 249, 6, 5, 1000000001, 1354, 420, NULL, NULL, 0, 0, 'http://fixture.test/', NULL, NULL, NULL, NULL, 'text/html', NULL, 'Home', 'de9be7ecee41c2e3b88efbf0ea347ad58c6ebd426ca0bd20c5291f7599b253db', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, '\x8a2b8f6b3ff2d778ce2c7f45905109502abbb9af3a8746202519e4c6273632f9e0c5e0652f089ba7bb83411f83cf5df1', '\x');
INSERT INTO softstep.capture VALUES (3, 2, -9018200729439163113, 0, 1798230730.72, 0.0006495049999557523, 1, 0, 200, 127, 1, 1, 1000000001, 2319, 385, NULL, NULL, 0, 0, 'http://fixture.test/a', NULL, NULL, NULL, NULL, 'text/html', NULL, 'A', '67bdb0498f79245dcaa854b70cfab9e91d4ede04d3091715dd9141794daccdb8', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, '\xbb79348b5203ef53', '\x');
INSERT INTO softstep.capture VALUES (4, 3, -9018200729439163113, 0, 1798230730.722, 0.00044222399992577266, 1, 0, 200, 127, 1, 1, 1000000001, 3259, 600, 3, 2, 0, 0, 'http://fixture.test/copy', NULL, NULL, NULL, NULL, 'text/html', NULL, 'A', '67bdb0498f79245dcaa854b70cfab9e91d4ede04d3091715dd9141794daccdb8', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, '\xbb79348b5203ef53', '\x');
INSERT INTO softstep.capture VALUES (5, 4, -9018200729439163113, 0, 1798230730.723, 0.0003419429999667045, 1, 0, 301, 0, 0, 0, 1000000001, 4419, 315, NULL, NULL, 0, 0, 'http://fixture.test/moved', NULL, NULL, NULL, NULL, 'text/html', NULL, NULL, 'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855', NULL, NULL, 'http://fixture.test/c', NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, '\x6ed7fe2b91c53a48', '\x');
INSERT INTO softstep.capture VALUES (6, 5, -9018200729439163113, 0, 1798230730.724, 0.00032000999999581836, 1, 0, 404, 9, 0, 0, 1000000001, 5296, 312, NULL, NULL, 0, 0, 'http://fixture.test/missing', NULL, NULL, NULL, NULL, 'text/html', NULL, NULL, '907ba78b4545338d3539683e63ecb51cf51c10adc9dabd86e92bd52339f298b9', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, '\x', '\x');
INSERT INTO softstep.census VALUES (-9018200729439163113, 12, 1);
INSERT INTO softstep.census VALUES (-9018200729439163113, 30, 1);
INSERT INTO softstep.census VALUES (-9018200729439163113, 1, 5);
INSERT INTO softstep.census VALUES (-9018200729439163113, 0, 2);
INSERT INTO softstep.content VALUES (-256389870346112481, 1);
INSERT INTO softstep.content VALUES (1002541843912858670, 2);
INSERT INTO softstep.content VALUES (-650693698762593080, 6);
INSERT INTO softstep.content VALUES (467207799155692101, 3);
INSERT INTO softstep.family VALUES (-9018200729439163113, 1, '/*', 3, NULL, '', NULL, NULL, '{"window_pages": 3, "window_bred": 7}');
INSERT INTO softstep.host VALUES (-9018200729439163113, 'fixture.test', 'fixture.test', '127.0.0.1', '127.0.0.1', 1798317130.6738062, NULL, 0, 'http', NULL, 0, NULL, NULL, 1798230730.726415, 1798230130.757524, 'delay', 0, 0, 5, 5, 0.04088592529296875, NULL, 0, 0, NULL, 0);
INSERT INTO softstep.likeness VALUES (-9018200729439163113, -4667936858883809904, -2406074571103812893, 'http://fixture.test');
INSERT INTO softstep.likeness VALUES (-9018200729439163113, -6018337891422549488, 7475324786491073629, 'http://fixture.test');
INSERT INTO softstep.likeness VALUES (-9018200729439163113, 1526301797167042340, 7475324786491073629, 'http://fixture.test');
INSERT INTO softstep.meta VALUES ('format', '2');
INSERT INTO softstep.meta VALUES ('mark', '"d012e0d61293b1c028b0f9f8e6e7e7f6"');
INSERT INTO softstep.meta VALUES ('settings', '{"resolve": ["fixture.test=127.0.0.1"], "delay": 0.0, "order": "bfs", "max_pages": 5, "proxy": "http://127.0.0.1:37679"}');
INSERT INTO softstep.meta VALUES ('token', '"softstep"');
INSERT INTO softstep.meta VALUES ('first_seed', '"http://fixture.test/"');
INSERT INTO softstep.meta VALUES ('roots_for', '"prefix"');
INSERT INTO softstep.meta VALUES ('judged_by', '"[1, ''68095d5d82d2dfd50b9631e36bedcddb12a9732e80984b38d09eaf4196071c78'', (), False, False, False, ''prefix'', (), (), None, None, ''park'', 2000000, False, ''softstep'']"');
INSERT INTO softstep.meta VALUES ('has_assets', 'false');
INSERT INTO softstep.meta VALUES ('run', '{"stamp": "772f6c76e7518b8e76a1c8967db680286576f543690e3677c5a95c7ae18cb8da", "began": 1798230730.603269, "recrawl": null}');
INSERT INTO softstep.robots VALUES ('http://fixture.test/robots.txt', -9018200729439163113, NULL, NULL, 0, 1798313530.689159, 'User-agent: *
Disallow: /private
');
INSERT INTO softstep.seed VALUES (-9018200729439163113, -5250339900371689348, 'http://fixture.test/', -9018200729439163113);
INSERT INTO softstep.server VALUES ('127.0.0.1', NULL, 0.024404048919677734, 1798230130.757524);
INSERT INTO softstep.skipped_type VALUES ('application/pdf', 1);
INSERT INTO softstep.tally VALUES ('runs', 1);
INSERT INTO softstep.tally VALUES ('workers', 1);
INSERT INTO softstep.tally VALUES ('captures', 6);
INSERT INTO softstep.tally VALUES ('bytes', 512);
INSERT INTO softstep.tally VALUES ('duplicates', 1);
INSERT INTO softstep.tally VALUES ('fetches', 5);
INSERT INTO softstep.tally VALUES ('pages', 5);
INSERT INTO softstep.tally VALUES ('counted_until_ms', 1798230730758);
INSERT INTO softstep.tally VALUES ('elapsed_ms', 139);
INSERT INTO softstep.total VALUES (12, 1);
INSERT INTO softstep.total VALUES (30, 1);
INSERT INTO softstep.total VALUES (1, 5);
INSERT INTO softstep.total VALUES (0, 2);
INSERT INTO softstep.trusted VALUES ('127.0.0.1');
INSERT INTO softstep.url VALUES (1, -9018200729439163113, -5250339900371689348, 0, 5, 1, 0, 0, 0, 0, NULL, 0, NULL, 2, NULL, NULL, 'http://fixture.test/');
INSERT INTO softstep.url VALUES (7, -9018200729439163113, -1054458575662775365, 0, 0, 12, 16, 1, 0, 0, NULL, 0, 1, NULL, 'application/pdf', NULL, 'http://fixture.test/map.pdf');
INSERT INTO softstep.url VALUES (2, -9018200729439163113, 8707694758745549706, 0, 4, 1, 16, 1, 0, 0, 1, 0, 1, 3, NULL, NULL, 'http://fixture.test/a');
INSERT INTO softstep.url VALUES (3, -9018200729439163113, 5767230477907733710, 0, 4, 1, 16, 1, 0, 0, 1, 0, 1, 4, NULL, NULL, 'http://fixture.test/copy');
INSERT INTO softstep.url VALUES (4, -9018200729439163113, 2325694943709477674, 0, 4, 1, 16, 1, 0, 0, 1, 0, 1, 5, NULL, NULL, 'http://fixture.test/moved');
INSERT INTO softstep.url VALUES (5, -9018200729439163113, -490269864961500891, 0, 4, 1, 16, 1, 0, 0, 1, 0, 1, 6, NULL, NULL, 'http://fixture.test/missing');
INSERT INTO softstep.url VALUES (6, -9018200729439163113, -6369488248319719968, 0, 0, 30, 16, 1, 0, 0, 1, 0, 1, NULL, NULL, NULL, 'http://fixture.test/private');
INSERT INTO softstep.url VALUES (8, -9018200729439163113, 6048056477639539131, 0, 0, 0, 16, 2, 0, 0, 1, 0, 2, NULL, NULL, NULL, 'http://fixture.test/b');
INSERT INTO softstep.url VALUES (9, -9018200729439163113, 5204689546679080814, 0, 0, 0, 16, 1, 1, 0, 1, 0, 4, NULL, NULL, NULL, 'http://fixture.test/c');
INSERT INTO softstep.warc VALUES (1000000001, 'softstep-20261225203210-00001-00001.warc.gz', 6171);
SELECT pg_catalog.setval('softstep.url_id_seq', 9, true);
ALTER TABLE ONLY softstep.alias
    ADD CONSTRAINT alias_pkey PRIMARY KEY (origin);
ALTER TABLE ONLY softstep.capture
    ADD CONSTRAINT capture_pkey PRIMARY KEY (id);
ALTER TABLE ONLY softstep.census
    ADD CONSTRAINT census_pkey PRIMARY KEY (host, state);
ALTER TABLE ONLY softstep.content
    ADD CONSTRAINT content_pkey PRIMARY KEY (key);
ALTER TABLE ONLY softstep.domain
    ADD CONSTRAINT domain_pkey PRIMARY KEY (name);
ALTER TABLE ONLY softstep.family_news
    ADD CONSTRAINT family_news_pkey PRIMARY KEY (id);
ALTER TABLE ONLY softstep.family
    ADD CONSTRAINT family_pkey PRIMARY KEY (host, number);
ALTER TABLE ONLY softstep.fate
    ADD CONSTRAINT fate_pkey PRIMARY KEY (capture);
ALTER TABLE ONLY softstep.gone
    ADD CONSTRAINT gone_pkey PRIMARY KEY (worker);
ALTER TABLE ONLY softstep.host
    ADD CONSTRAINT host_pkey PRIMARY KEY (id);
ALTER TABLE ONLY softstep.likeness
    ADD CONSTRAINT likeness_pkey PRIMARY KEY (host, path);
ALTER TABLE ONLY softstep.litter
    ADD CONSTRAINT litter_pkey PRIMARY KEY (name);
ALTER TABLE ONLY softstep.meta
    ADD CONSTRAINT meta_pkey PRIMARY KEY (name);
ALTER TABLE ONLY softstep.mirror
    ADD CONSTRAINT mirror_pkey PRIMARY KEY (original, origin);
ALTER TABLE ONLY softstep.notice
    ADD CONSTRAINT notice_message_excl EXCLUDE USING hash (message WITH =);
ALTER TABLE ONLY softstep.robots
    ADD CONSTRAINT robots_url_excl EXCLUDE USING hash (url WITH =);
ALTER TABLE ONLY softstep."row"
    ADD CONSTRAINT row_pkey PRIMARY KEY (id);
ALTER TABLE ONLY softstep.seed
    ADD CONSTRAINT seed_pkey PRIMARY KEY (host, fp);
ALTER TABLE ONLY softstep.server
    ADD CONSTRAINT server_pkey PRIMARY KEY (name);
ALTER TABLE ONLY softstep.shallower
    ADD CONSTRAINT shallower_pkey PRIMARY KEY (url);
ALTER TABLE ONLY softstep.skipped_type
    ADD CONSTRAINT skipped_type_pkey PRIMARY KEY (type);
ALTER TABLE ONLY softstep.tally
    ADD CONSTRAINT tally_pkey PRIMARY KEY (name);
ALTER TABLE ONLY softstep.total
    ADD CONSTRAINT total_pkey PRIMARY KEY (state);
ALTER TABLE ONLY softstep.trusted
    ADD CONSTRAINT trusted_pkey PRIMARY KEY (address);
ALTER TABLE ONLY softstep.url
    ADD CONSTRAINT url_host_fp_key UNIQUE (host, fp);
ALTER TABLE ONLY softstep.url
    ADD CONSTRAINT url_pkey PRIMARY KEY (id);
ALTER TABLE ONLY softstep.visit
    ADD CONSTRAINT visit_pkey PRIMARY KEY (url);
ALTER TABLE ONLY softstep.wake
    ADD CONSTRAINT wake_pkey PRIMARY KEY (host);
ALTER TABLE ONLY softstep.warc
    ADD CONSTRAINT warc_pkey PRIMARY KEY (id);
ALTER TABLE ONLY softstep.worker
    ADD CONSTRAINT worker_pkey PRIMARY KEY (id);
CREATE INDEX alias_host ON softstep.alias USING btree (host);
CREATE INDEX capture_changed ON softstep.capture USING btree (id) WHERE (change IS NOT NULL);
CREATE INDEX capture_original ON softstep.capture USING btree (original, warc) WHERE (original IS NOT NULL);
CREATE INDEX capture_place ON softstep.capture USING btree (warc, warc_offset) WHERE (warc IS NOT NULL);
CREATE INDEX census_deferred ON softstep.census USING btree (host) WHERE (state = ANY (ARRAY[(3)::bigint, (103)::bigint]));
CREATE INDEX cookie_domain ON softstep.cookie USING hash (domain);
CREATE INDEX family_judged ON softstep.family USING btree (host) WHERE ((reason IS NOT NULL) OR (ruling IS NOT NULL));
CREATE INDEX fate_heir ON softstep.fate USING btree (heir_of) WHERE (heir_of IS NOT NULL);
CREATE INDEX host_due ON softstep.host USING btree (server, due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX host_owner ON softstep.host USING btree (owner) WHERE (owner IS NOT NULL);
CREATE INDEX host_typed ON softstep.host USING btree (typed) WHERE (typed = 1);
CREATE INDEX likeness_content ON softstep.likeness USING btree (content, path);
CREATE INDEX robots_failed ON softstep.robots USING btree (host) WHERE (error IS NOT NULL);
CREATE INDEX robots_host ON softstep.robots USING btree (host);
CREATE INDEX root_move_news ON softstep.root_move USING btree (id) WHERE (id IS NOT NULL);
CREATE INDEX row_page ON softstep."row" USING btree (page);
CREATE INDEX server_due ON softstep.server USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX server_owner ON softstep.server USING btree (owner) WHERE (owner IS NOT NULL);
CREATE INDEX url_labelled_late ON softstep.url USING btree (state) WHERE ((label IS NOT NULL) AND ((flags & (32)::bigint) = 0));
CREATE INDEX url_paid_for ON softstep.url USING btree (host) WHERE ((state = 0) AND ((flags & (4)::bigint) <> 0));
CREATE INDEX url_parked ON softstep.url USING btree (host, family) WHERE (state = 4);
CREATE INDEX url_queue ON softstep.url USING btree (host, band, depth, id) WHERE (state = 0);
CREATE INDEX visit_due ON softstep.visit USING btree (due);
CREATE TRIGGER count_delete AFTER DELETE ON softstep.url REFERENCING OLD TABLE AS removed FOR EACH STATEMENT EXECUTE FUNCTION softstep.count_delete();
CREATE TRIGGER count_insert AFTER INSERT ON softstep.url REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION softstep.count_insert();
CREATE TRIGGER count_update AFTER UPDATE ON softstep.url REFERENCING OLD TABLE AS removed NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION softstep.count_update();
CREATE TRIGGER first_work AFTER INSERT ON softstep.census FOR EACH ROW WHEN (((new.state % (100)::bigint) = 0)) EXECUTE FUNCTION softstep.note_work();
CREATE TRIGGER url_raised AFTER UPDATE OF depth ON softstep.url FOR EACH ROW WHEN (((new.depth < old.depth) AND (new.state = 1))) EXECUTE FUNCTION softstep.note_shallower();
CREATE TRIGGER work_again AFTER UPDATE ON softstep.census FOR EACH ROW WHEN (((old.n = 0) AND ((new.state % (100)::bigint) = 0))) EXECUTE FUNCTION softstep.note_work();
