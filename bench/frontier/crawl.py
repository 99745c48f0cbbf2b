"""One stored crawl of the web in web.py: begin it, fill its frontier behind its back, and time a resumed run."""

import os
import resource
import sqlite3
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bench import locks, machine, postgres
from bench.frontier import cgroup, web
from bench.measure import measure

# It is read directly, because to open it with this tree would upgrade a crawl of the last release.
_COUNTS = "SELECT (SELECT count(*) FROM url), (SELECT sum(n) FROM total)"
_INBOX = "SELECT sum(n) FROM tally WHERE name = 'inbox'"
_SQLITE_BYTES = """SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
_POSTGRES_BYTES = """SELECT sum(pg_total_relation_size(oid)) FROM pg_class
    WHERE relnamespace = 'softstep'::regnamespace AND relkind = 'r'"""


class Run(NamedTuple):
    """Costs are for a page."""

    urls: int
    pages: int
    pages_per_s: float
    crawler_ms: float
    database_ms: float
    locked_ms: float
    peak_mb: float
    resume_s: float
    url_bytes: float
    read_mb: float
    waiting_share: float

    @property
    def cpu_ms(self) -> float:
        return self.crawler_ms + self.database_ms


@dataclass
class Crawl:
    site: web.Web
    softstep: Sequence[str]
    folder: Path
    server: postgres.Server | None

    @property
    def file(self) -> Path:
        return next(self.folder.glob("*.db"))

    def begin(self) -> None:
        self.site.known_per_host = 0
        seeds = self.folder.with_name("seeds.txt")
        seeds.write_text("".join(f"{self.site.origin(host)}/\n" for host in range(web.HOSTS)))
        words = [*self.softstep, "crawl", "-o", str(self.folder), "-i", str(seeds), "--allow-private"]
        words += [*self.site.resolving(), *(["--db", self.server.url] if self.server else [])]
        measure(words, cwd=self.folder.parent)

    def grow(self, size: int) -> None:
        first, end, began = self.site.known_per_host, max(size // web.HOSTS, 1), time.monotonic()
        store = self.server.url if self.server else self.file
        words = [sys.executable, "-m", "bench.frontier.fill", *map(str, (store, self.site.port, first, end))]
        measure(words, cwd=Path(__file__).parents[2], limit_s=600 + size / 10_000)
        self.site.known_per_host = end
        if not self.server:
            with self.file.open("rb") as file:  # or the crawl's first commit would wait for it
                os.fsync(file)
        print(f"frontier: filled to {size:,} in {time.monotonic() - began:.0f} s", file=sys.stderr)

    def count(self) -> tuple[int, int, int]:
        """URLs by the table and by the store's running totals, and the database's bytes."""
        stored, counted, size = self._ask(f"{_COUNTS}, ({_SQLITE_BYTES})", f"{_COUNTS}, ({_POSTGRES_BYTES})")
        return stored, counted, size

    def _ask(self, in_sqlite: str, in_postgres: str) -> list[int]:
        if not self.server:
            with closing(sqlite3.connect(self.file)) as file:
                (row,) = file.execute(in_sqlite).fetchall()
        else:
            import psycopg

            with psycopg.connect(self.server.url, options="-c search_path=softstep") as db:
                (row,) = db.execute(in_postgres).fetchall()
        return [int(number or 0) for number in row]

    def resume(self, seconds: float, *flags: str, within: cgroup.Cgroup | None = None) -> Run:
        """A time limit leaves links in the inbox. A second command merges them, and its costs are counted too."""
        urls, _, size = self.count()
        if within:
            cgroup.drop_cache_of(self.file)
        words = [*(within.entering if within else ()), *self.softstep, "crawl", "-o", str(self.folder), *flags]
        self.site.requests.clear()
        with locks.watch(self.server.url) if self.server else nullcontext(locks.Locks()) as locked:
            server_s, blocks, began = self._server_s(), _blocks_read(), time.monotonic()
            run = partial(measure, cwd=self.folder.parent, limit_s=10 * seconds)
            costs = [run([*words, "--max-pages=none", f"--max-time={seconds}"])]
            if self._ask(_INBOX, _INBOX)[0]:
                costs.append(run([*words, "--max-pages=1"]))
            server_s, read_mb = self._server_s() - server_s, (_blocks_read() - blocks) * 512 / 1e6
            ended = time.monotonic()
        times = [at for at, _, path in self.site.requests if path != b"/robots.txt"]
        if (pages := len(times)) < 2:
            raise machine.CannotRun("the resumed crawl fetched next to nothing")
        stored, counted, _ = self.count()
        if stored != counted:
            raise machine.CannotRun(f"the store counts {counted:,} URLs and holds {stored:,}")
        # An answer that was on its way at the stop is not stored. More URLs than this would be known ones, added again.
        if not 0.8 <= (share := (stored - urls) / pages / (self.site.links.new + self.site.links.elsewhere)) <= 1:
            raise machine.CannotRun(f"the crawl added {share:.0%} of the new URLs that it was shown")
        cpu_s, peak_mb = sum(cost.cpu_s for cost in costs), max(cost.peak_mb for cost in costs)
        costs_ms = (1000 * s / pages for s in (cpu_s, server_s - locked.own_cpu_s, locked.held_s))
        rest = (peak_mb, times[0] - began, size / urls, read_mb, locked.waiting_s / (locked.active_s or 1))
        return Run(urls, pages, pages / (ended - times[0]), *costs_ms, *rest)

    def _server_s(self) -> float:
        return self.server.cpu_s() if self.server else 0.0


@contextmanager
def begun(site: web.Web, softstep: Sequence[str], store: str) -> Iterator[Crawl]:
    with (
        tempfile.TemporaryDirectory(prefix="bench-") as scratch,
        postgres.serve() if store == "PostgreSQL" else nullcontext() as server,
    ):
        (crawl := Crawl(site, softstep, Path(scratch, "web.crawl"), server)).begin()
        yield crawl


def _blocks_read() -> int:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_inblock
