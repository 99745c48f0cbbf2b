"""Does a page cost more when the frontier is ten times as large, or when it does not fit in memory?

A real crawl fetches the seeds, the frontier is filled behind its back, and `softstep crawl` resumes it with default
manners. Pages and times come from the server. Each size is grown from the one before. `--only` may name one store.
"""

import os
import resource
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bench import machine, postgres
from bench.frontier import cgroup, web
from bench.measure import measure
from bench.suites import Options
from softstep.store.db import meta
from softstep.store.db.protocol import value
from softstep.store.folder import Folder

SIZES = (1_000_000, 10_000_000)
STORES = ("SQLite", "PostgreSQL")
CRAWL_S = 20
MAX_GROWTH, MAX_MEMORY_GROWTH, MAX_RESUME_S, MAX_URL_BYTES = 1.5, 1.2, 5, 200
CACHED_SHARE = 0.15
SOFTSTEP = str(Path(sys.executable).with_name("softstep"))
HEADINGS = (
    "Store",
    "URLs",
    "Pages",
    "Pages a second",
    "Crawler's CPU a page, ms",
    "Database server's CPU a page, ms",
    "Peak MB",
    "First request after, s",
    "Bytes a URL",
    "Crawler read from disk, MB",
)


class Row(NamedTuple):
    urls: int
    pages: int
    pages_per_s: float
    crawler_ms: float
    database_ms: float
    peak_mb: float
    resume_s: float
    url_bytes: float
    read_mb: float

    @property
    def cpu_ms(self) -> float:
        return self.crawler_ms + self.database_ms

    def show(self, label: str) -> None:
        cells = map(format, self, (",", ",", ",.0f", ".2f", ".2f", ".0f", ".2f", ".0f", ",.0f"))
        print(f"| {label} | {' | '.join(cells)} |", flush=True)


@dataclass
class Crawl:
    site: web.Web
    folder: Path
    server: postgres.Server | None

    @property
    def file(self) -> Path:
        return next(self.folder.glob("*.db"))

    def begin(self) -> None:
        self.site.known_per_host = 0
        self.site.requests.clear()
        seeds = self.folder.with_name("seeds.txt")
        seeds.write_text("".join(f"{self.site.origin(host)}/\n" for host in range(web.HOSTS)))
        words = [SOFTSTEP, "crawl", "-o", str(self.folder), "-i", str(seeds), "--allow-private", *self.site.resolving()]
        measure([*words, *(["--db", self.server.url] if self.server else [])], cwd=self.folder.parent)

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
        with closing(Folder(self.folder).open_to_read()) as db:
            return value(db, "SELECT count(*) FROM url"), sum(meta.totals(db).values()), db.size()

    def resume(self, within: cgroup.Cgroup | None = None) -> Row:
        urls, _, size = self.count()
        if within:
            cgroup.drop_cache_of(self.file)
        words = [*(within.entering if within else ()), SOFTSTEP, "crawl", "-o", str(self.folder)]
        server_s, blocks = self._server_s(), _blocks_read()
        earlier, began = len(self.site.requests), time.monotonic()
        cost = measure([*words, f"--max-time={CRAWL_S}"], cwd=self.folder.parent, limit_s=10 * CRAWL_S)
        server_s, read_mb = self._server_s() - server_s, (_blocks_read() - blocks) * 512 / 1e6
        times = [at for at, _, path in self.site.requests[earlier:] if path != b"/robots.txt"]
        if (pages := len(times)) < 2:
            raise machine.CannotRun("the resumed crawl fetched next to nothing")
        stored, counted, _ = self.count()
        if stored != counted:
            raise machine.CannotRun(f"the store counts {counted:,} URLs and holds {stored:,}")
        # An answer that was on its way at the stop is not stored. More URLs than this would be known ones, added again.
        if not 0.8 <= (share := (stored - urls) / pages / (web.NEW_LINKS + web.NEW_LINKS_ELSEWHERE)) <= 1:
            raise machine.CannotRun(f"the crawl added {share:.0%} of the new URLs that it was shown")
        rate, resume_s = pages / (began + max(CRAWL_S, times[-1] - began) - times[0]), times[0] - began
        costs = (1000 * cost.cpu_s / pages, 1000 * server_s / pages, cost.peak_mb)
        return Row(urls, pages, rate, *costs, resume_s, size / urls, read_mb)

    def _server_s(self) -> float:
        return self.server.cpu_s() if self.server else 0.0


def _blocks_read() -> int:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_inblock


@contextmanager
def surviving(part: str, notes: list[str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the other parts take minutes, and are still worth having
        notes.append(f"**Fails**: {part} did not run to its end: {error}")
        print(notes[-1], file=sys.stderr)


def verdicts(store: str, rows: Sequence[Row]) -> list[str]:
    small, large, resume_s = rows[0], rows[-1], max(row.resume_s for row in rows)
    claims = {f"resumes within {MAX_RESUME_S} s ({resume_s:.2f})": resume_s <= MAX_RESUME_S}
    if len(rows) > 1:
        cpu, memory = large.cpu_ms / small.cpu_ms, large.peak_mb / small.peak_mb
        claims[f"CPU for a page grows by at most {MAX_GROWTH} times ({cpu:.2f})"] = cpu <= MAX_GROWTH
        claims[f"memory is flat, within {MAX_MEMORY_GROWTH} times ({memory:.2f})"] = memory <= MAX_MEMORY_GROWTH
    if store == "SQLite":
        claims[f"at most {MAX_URL_BYTES} bytes a URL ({large.url_bytes:.0f})"] = large.url_bytes <= MAX_URL_BYTES
    return [f"{'Holds' if holds else '**Fails**'}: {store}: {claim}" for claim, holds in claims.items()]


def squeeze(crawl: Crawl, free: Row) -> str:
    size_mb = crawl.file.stat().st_size / 1e6
    limit_mb = free.peak_mb + max(CACHED_SHARE * size_mb, 48)
    try:
        with cgroup.limited(int(limit_mb * 1e6)) as group:
            row = crawl.resume(group)
    except cgroup.NoCgroupError as error:
        return f"Not measured: a small page cache. This machine allows no memory cgroup ({error})"
    row.show("SQLite, small cold cache")
    return (
        f"Small cold cache: {limit_mb:,.0f} MB for the crawler and its page cache, of which the crawler took "
        f"{row.peak_mb:.0f}, with a database of {size_mb:,.0f} MB. It kept {row.pages_per_s / free.pages_per_s:.0%} "
        f"of its rate, at {row.cpu_ms / free.cpu_ms:.2f} times the CPU for a page"
    )


def climb(site: web.Web, store: str, sizes: Sequence[int], notes: list[str]) -> None:
    with (
        tempfile.TemporaryDirectory(prefix="bench-") as scratch,
        postgres.serve() if store == "PostgreSQL" else nullcontext() as server,
    ):
        crawl, rows = Crawl(site, Path(scratch, "web.crawl"), server), []
        crawl.begin()
        for size in sizes:
            crawl.grow(size)
            with surviving(f"{store} with {size:,} URLs", notes):
                rows.append(crawl.resume())
                rows[-1].show(store)
        if rows:
            notes += verdicts(store, rows)
            if not server:
                notes.append(squeeze(crawl, rows[-1]))


def run(options: Options) -> bool:
    stores = [store for store in STORES if store.lower() in map(str.lower, options.only)] or STORES
    notes: list[str] = []
    with web.serve() as site:
        print(
            f"## A large frontier\n\n- Machine: {machine.describe()}\n"
            f"- {web.HOSTS:,} hosts on {web.ADDRESSES} addresses, URLs of {len(site.origin(0) + web.path_of(0))} "
            f"characters. Generated 4 KB pages, each with {web.KNOWN_LINKS} links to random known URLs and "
            f"{web.NEW_LINKS + web.NEW_LINKS_ELSEWHERE} to new ones. The server shares the cores.\n"
            f"- One run of {CRAWL_S} s for each row, start-up included. Nearly all URLs are queued; few are fetched.\n"
            "- SQLite's indexes grew by random inserts. PostgreSQL's were built 70% full, so they are as large as a "
            "crawl's but lie in order on disk; it has its default settings, and begins vacuumed and checkpointed.\n\n"
            f"| {' | '.join(HEADINGS)} |\n|---{'|--:' * (len(HEADINGS) - 1)}|",
            flush=True,
        )
        for store in stores:
            with surviving(store, notes):
                climb(site, store, sorted(set(options.pages or SIZES)), notes)
    print("".join(f"\n- {note}" for note in notes))
    return not any(note.startswith("**Fails**") for note in notes)
