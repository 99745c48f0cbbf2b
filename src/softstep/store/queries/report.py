"""The report's queries: what the stored requests add up to, and how large the crawl is."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

from softstep.model.states import Kind
from softstep.model.url import fingerprint
from softstep.store.db.protocol import Database, Rows, value
from softstep.store.db.scratch import open_scratch
from softstep.store.queries import last_good
from softstep.store.queries.lookup import last_capture, steps

_STEP = 1000
_REQUEST = "id, page, host, kind, at, elapsed_s, sent, retried, revisit, status, timed, counted, links, crawlable"
_REQUEST += ", address, url, product, header"
_TABLES = (
    f"request ({_REQUEST.replace('id', 'id INTEGER PRIMARY KEY', 1)})",
    "host (id INTEGER PRIMARY KEY, name, domain, waiting, gap_s)",
    "gain (capture INTEGER PRIMARY KEY, keywords)",
    "broken (id INTEGER PRIMARY KEY, target, status, error, source)",
    "label (product TEXT PRIMARY KEY, name)",
)
_ANSWERED = "status IS NOT NULL"


class Moment(NamedTuple):
    """A request, and what it added to the totals."""

    at: float
    elapsed_s: float
    pages: int
    keywords: int
    links: int
    crawlable: int


class Gap(NamedTuple):
    name: str
    requests: int
    shortest_s: float
    median_s: float


class Load(NamedTuple):
    host: str
    requests: int
    busy_s: float
    rest_s: float
    """On average, what the delay and slow answers earn it after a request."""
    waiting: str
    gap_s: float


class Share(NamedTuple):
    product: str
    hosts: int
    domains: int


@contextmanager
def open_requests() -> Iterator["Requests"]:
    with open_scratch(_TABLES) as db:
        yield Requests(db)


class Requests:
    def __init__(self, db: Database) -> None:
        self._db = db

    def copy(self, crawl: Database, product_of: Callable[[str | None], str], domain_of: Callable[[str], str]) -> None:
        db = self._db
        sql = f"""SELECT c.id, c.page, c.host, c.kind, c.at, c.elapsed_s, c.sent, c.retried, c.previous IS NOT NULL,
                c.status, c.kind < {Kind.CHECK} AND c.status IS NOT NULL AND c.revalidated = 0 AND c.elapsed_s > 0,
                coalesce(c.status IS NOT NULL AND url.kind < {Kind.SITEMAP} AND c.kind < {Kind.SITEMAP}
                    AND {last_good.stands("c", "url.capture")}, false),
                c.links, c.crawlable, c.address, c.url, c.server
            FROM capture AS c LEFT JOIN url ON url.id = c.page WHERE c.id > ? AND c.id <= ?"""
        requests = (row for step in steps(last_capture(crawl), _STEP) for row in list(crawl.stream(sql, *step)))
        rows = ((*fields, fingerprint(url), product_of(header), header) for *fields, url, header in requests)
        self._fill("request", _REQUEST, rows)
        hosts = (
            crawl.one("SELECT id, name, waiting, gap_s FROM host WHERE id = ?", host) or (host, "?", "", 0)
            for (host,) in db.stream("SELECT DISTINCT host FROM request")
        )
        self._fill(
            "host",
            "id, name, waiting, gap_s, domain",
            ((host, name, waiting, gap_s, domain_of(name)) for host, name, waiting, gap_s in hosts),
        )
        # A host runs what most of its pages name, and a domain what most of its hosts run.
        db.run(
            f"""CREATE TABLE vote AS SELECT host, domain, product FROM host JOIN (
                SELECT host, product, row_number() OVER (
                    PARTITION BY host ORDER BY sum(kind < {Kind.SITEMAP}) DESC, count(*) DESC, product DESC) AS place
                FROM request WHERE {_ANSWERED} GROUP BY host, product) ON host = host.id WHERE place = 1"""
        )

    def add_keywords(self, gains: Iterator[tuple[int, int]]) -> None:
        self._fill("gain", "capture, keywords", gains)

    def add_broken(self, links: Iterator[tuple[str, int | None, str | None, str]]) -> None:
        self._fill("broken", "target, status, error, source", links)
        self._db.run("CREATE INDEX broken_target ON broken (target)")

    def count_broken(self) -> tuple[int, int]:
        """Targets, and links to them."""
        targets, links = self._db.all("SELECT count(DISTINCT target), count(*) FROM broken")[0]
        return targets, links

    def most_broken(self, limit: int) -> list[tuple[str, int | None, str | None, int]]:
        """Each target with its status, its error and how many pages have it."""
        sql = "SELECT target, status, error, count(*) FROM broken GROUP BY target ORDER BY 4 DESC, min(id) LIMIT ?"
        return list(self._db.stream(sql, limit))

    def pages_with(self, target: str, limit: int) -> list[str]:
        sql = "SELECT source FROM broken WHERE target = ? ORDER BY id LIMIT ?"
        return [source for (source,) in self._db.stream(sql, target, limit)]

    def _fill(self, table: str, columns: str, rows: Iterator[tuple[object, ...]]) -> None:
        while part := list(islice(rows, _STEP)):
            self._db.run(f"INSERT INTO {table} ({columns}) SELECT * FROM batch", batch=Rows(columns, part))

    def spans(self) -> Iterator[tuple[float, float]]:
        """Each request's start and length, in order."""
        return self._db.stream("SELECT at, elapsed_s FROM request ORDER BY at, id")

    def moments(self) -> Iterator[Moment]:
        """A page counts once, when it first answered, with the links of its last good version."""
        # A table with a key, because SQLite would scan a subquery once for each request.
        self._db.run("CREATE TABLE IF NOT EXISTS first (id INTEGER PRIMARY KEY, links, crawlable)")
        self._db.run(
            f"""INSERT OR REPLACE INTO first SELECT min(id), sum(counted * links), sum(counted * crawlable)
            FROM request WHERE counted OR (page IS NOT NULL AND {_ANSWERED} AND NOT retried)
            GROUP BY page HAVING max(counted)"""
        )
        rows = self._db.stream(
            """SELECT at, elapsed_s, first.id IS NOT NULL, coalesce(keywords, 0), coalesce(first.links, 0),
                coalesce(first.crawlable, 0)
            FROM request LEFT JOIN gain ON gain.capture = request.id LEFT JOIN first ON first.id = request.id
            ORDER BY at, request.id"""
        )
        return map(Moment._make, rows)

    def fetches(self) -> int:
        """Answers for pages, revisits included."""
        where = f"kind < {Kind.SITEMAP} AND {_ANSWERED} AND NOT retried"
        return int(value(self._db, f"SELECT count(*) FROM request WHERE {where}"))

    def loads(self, delay_s: float, slow_factor: float, max_slow_s: float) -> Iterator[Load]:
        rows = self._db.stream(
            """SELECT name, count(*), sum(elapsed_s), avg(max(?, min(elapsed_s * ?, ?))), waiting, gap_s
            FROM request JOIN host ON host.id = request.host WHERE sent GROUP BY host""",
            delay_s,
            slow_factor,
            max_slow_s,
        )
        return map(Load._make, rows)

    def last_errors(self) -> dict[int, int]:
        """By host: the status of its last request, if that was an error."""
        sql = "SELECT host, status FROM (SELECT host, status, max(id) FROM request WHERE sent GROUP BY host)"
        return dict(self._db.stream(f"{sql} WHERE status >= 400"))

    def busiest_address(self) -> tuple[str, int]:
        sql = "SELECT address, count(*) FROM request WHERE sent AND address IS NOT NULL GROUP BY 1 ORDER BY 2 DESC"
        return self._db.one(f"{sql} LIMIT 1") or ("", 0)

    def host_gaps(self, limit: int) -> list[Gap]:
        """From the end of every earlier answer to the next request. Below zero, requests overlapped."""
        return self._gaps(
            """SELECT name, at - max(at + elapsed_s) OVER (
                PARTITION BY host ORDER BY at, request.id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS gap
            FROM request JOIN host ON host.id = request.host WHERE sent""",
            limit,
        )

    def address_gaps(self, limit: int) -> list[Gap]:
        """Between the starts of requests."""
        return self._gaps(
            """SELECT address AS name, at - lag(at) OVER (PARTITION BY address ORDER BY at) AS gap
            FROM request WHERE sent AND address IS NOT NULL""",
            limit,
        )

    def _gaps(self, gaps: str, limit: int) -> list[Gap]:
        rows = self._db.stream(
            f"""SELECT name, count(*) + 1, min(gap), avg(CASE WHEN 2 * place BETWEEN n AND n + 2 THEN gap END) FROM (
                SELECT name, gap, row_number() OVER (PARTITION BY name ORDER BY gap) AS place,
                    count(*) OVER (PARTITION BY name) AS n
                FROM ({gaps}) WHERE gap IS NOT NULL)
            GROUP BY name ORDER BY 3, name LIMIT ?""",
            limit,
        )
        return list(map(Gap._make, rows))

    def sent(self) -> int:
        return int(value(self._db, "SELECT count(*) FROM request WHERE sent"))

    def asked_again(self) -> dict[str, int]:
        """Requests for pages and what they need, as `first`, `retry`, `revisit` or `repeat`."""
        rows = self._db.stream(
            f"""SELECT CASE WHEN before THEN 'retry' WHEN revisit THEN 'revisit' WHEN before IS NULL THEN 'first'
                ELSE 'repeat' END, count(*) FROM (
                SELECT revisit, lag(retried) OVER (PARTITION BY url, kind = {Kind.CHECK} ORDER BY id) AS before
                FROM request WHERE sent AND kind NOT IN ({Kind.SITEMAP}, {Kind.ROBOTS})) GROUP BY 1"""
        )
        return dict(rows)

    def surveyed(self) -> tuple[int, int]:
        """Hosts and domains that answered."""
        return self._db.one("SELECT count(*), count(DISTINCT domain) FROM vote") or (0, 0)

    def shares(self, limit: int) -> list[Share]:
        rows = self._db.stream(
            """SELECT product, sum(hosts), sum(place = 1) FROM (
                SELECT product, count(*) AS hosts,
                    row_number() OVER (PARTITION BY domain ORDER BY count(*) DESC, product DESC) AS place
                FROM vote GROUP BY domain, product)
            GROUP BY product ORDER BY 3 DESC, 2 DESC, product LIMIT ?""",
            limit,
        )
        return list(map(Share._make, rows))

    def name_products(self, names: Mapping[str, str]) -> None:
        self._fill("label", "product, name", iter(names.items()))

    def download_times(self) -> Iterator[tuple[str | None, int, float]]:
        """A product's name, its number of downloads, and one's seconds; in order of name and seconds."""
        return self._db.stream(
            """SELECT name, count(*) OVER (PARTITION BY name), elapsed_s FROM request LEFT JOIN label USING (product)
            WHERE timed ORDER BY name, elapsed_s"""
        )

    def unnamed_headers(self, limit: int) -> list[str]:
        rows = self._db.stream(
            f"""SELECT header FROM request WHERE {_ANSWERED} AND header IS NOT NULL
            AND product NOT IN (SELECT product FROM label) GROUP BY 1 ORDER BY count(DISTINCT host) DESC, 1 LIMIT ?""",
            limit,
        )
        return [header for (header,) in rows]


def stored_bytes(crawl: Database) -> tuple[int, int]:
    """Of the archive, and of the database beyond what an empty one takes."""
    return value(crawl, "SELECT sum(length) FROM warc") or 0, crawl.size()


def alias_count(crawl: Database) -> int:
    return int(value(crawl, "SELECT count(*) FROM alias WHERE samples > 0"))


def aliases(crawl: Database, limit: int) -> list[tuple[str, str, int]]:
    sql = "SELECT origin, target, samples FROM alias WHERE samples > 0 ORDER BY samples DESC, origin LIMIT ?"
    return list(crawl.stream(sql, limit))
