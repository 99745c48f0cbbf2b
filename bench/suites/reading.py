"""What does it cost to read a large crawl: to index it, search it, ask its status, export it and report on it?

The crawl is the two manuals, served under as many prefixes as it takes. Each prefix has a word of its own in every
title and paragraph, so that its pages are no copies of another's. Each size is measured once.
"""

import json
import math
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

from bench import machine
from bench.measure import Cost, measure
from bench.suites import Options
from bench.suites.manuals import MANUALS, SOFTSTEP

SIZES = (10_000, 100_000)
MIN_PAGES_PER_CPU_S = 500
MAX_QUERY_MS = 20
MAX_STATUS_S = 1
MIN_INDEXED_SHARE = 0.9
MAX_GROWTH = 1.25
LIMIT_S = 4 * 3600
QUERIES = (
    *("vacuum", "the", "asyncio event loop", "create index concurrently", '"write ahead log"', '"of the"'),
    *("replication -logical", "function site:127.0.0.1", "dictionaries sorted keys", "nosuchwordanywhere"),
)

# In processes of their own, since a child's peak memory starts at its parent's.
NEAR_COPIES = """
import sys
from softstep.results.derived import open_derived
from softstep.store.folder import Folder
folder = Folder(sys.argv[1])
with open_derived(folder, folder.open_to_read()) as derived:
    derived.catch_up()
"""
ASK = """
import json, statistics, sys, time
from softstep.results.search import Index
index, times = Index(sys.argv[1]), {}
indexed = index.search("site:127.0.0.1").total
for query in sys.argv[2:] * 5:
    began = time.perf_counter()
    index.search(query)
    times.setdefault(query, []).append(1000 * (time.perf_counter() - began))
print(json.dumps([indexed, {query: statistics.median(each) for query, each in times.items()}]))
"""


@dataclass(frozen=True)
class Row:
    pages: int
    indexed: int
    near_copies: Cost
    indexing: Cost
    index_mb: float
    query_ms: dict[str, float]
    status_s: float
    export: Cost
    report: Cost


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        prefix, manual, path = [*self.path.partition("?")[0].split("/", 3), "", ""][1:4]
        file = MANUALS[manual] / path if manual in MANUALS and ".." not in path else None
        body = file.read_bytes() if file and file.suffix == ".html" and file.is_file() else b""
        for tag in (b"<title>", b"<p>"):
            body = body.replace(tag, tag + prefix.encode() + b" ")
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serve() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def output(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=LIMIT_S)
    if done.returncode:
        raise machine.CannotRun(f"a command ended with {done.returncode}:\n{done.stderr[-2000:]}")
    return done.stdout


def build(crawl: Path, pages: int) -> None:
    each = sum(1 for root in MANUALS.values() for _ in root.rglob("*.html"))
    prefixes = [f"edition{n}" for n in range(math.ceil(1.02 * pages / each))]
    with serve() as site:
        seeds = [f"{site}/{prefix}/{manual}/index.html" for prefix in prefixes for manual in MANUALS]
        flags = ["--scope", "prefix", "--delay", "0", "--per-host", "4", "--traps", "off", "--max-pages", pages]
        output(SOFTSTEP, "crawl", "-o", crawl, *flags, *seeds)


def measure_size(pages: int) -> Row:
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        home, crawl = Path(folder), Path(folder, "site.crawl")

        def cost(step: str, *command: object) -> Cost:
            spent = measure(list(map(str, command)), cwd=home, limit_s=LIMIT_S)
            print(f"{pages} pages: {step}: {spent.cpu_s:.1f} CPU s, {spent.peak_mb:.0f} MB", file=sys.stderr)
            return spent

        build(crawl, pages)
        began = time.perf_counter()
        fetched = json.loads(output(SOFTSTEP, "status", crawl, "--json"))["fetched"]
        status_s = time.perf_counter() - began
        near_copies = cost("near copies", sys.executable, "-c", NEAR_COPIES, crawl)
        indexing = cost("indexing", SOFTSTEP, "search", crawl, "vacuum")
        indexed, query_ms = json.loads(output(sys.executable, "-c", ASK, crawl, *QUERIES))
        index_mb = sum(file.stat().st_size for file in (crawl / "index").iterdir()) / 1e6
        shutil.rmtree(crawl / "index")  # for the disk's sake
        export = cost("export", SOFTSTEP, "export", crawl, "-o", "pages.jsonl")
        report = cost("report", SOFTSTEP, "report", crawl, "-o", "report.html")
    return Row(fetched, indexed, near_copies, indexing, index_mb, query_ms, status_s, export, report)


def print_table(rows: list[Row]) -> None:
    lines = {
        "Pages indexed": lambda r: f"{r.indexed:,}",
        "First pass (content and near copies), pages per CPU-second": lambda r: f"{r.pages / r.near_copies.cpu_s:,.0f}",
        "Indexing after it, with link rank, pages per CPU-second": lambda r: f"{r.indexed / r.indexing.cpu_s:,.0f}",
        "Both, pages per CPU-second": lambda r: f"{r.indexed / (r.indexing.cpu_s + r.near_copies.cpu_s):,.0f}",
        "Indexing, peak MB": lambda r: f"{r.indexing.peak_mb:.0f}",
        "Index on disk, MB": lambda r: f"{r.index_mb:,.0f}",
        **{f"Query `{query}`, ms": lambda r, query=query: f"{r.query_ms[query]:.1f}" for query in QUERIES},
        "`status`, wall s": lambda r: f"{r.status_s:.2f}",
        "`export`, CPU s": lambda r: f"{r.export.cpu_s:.1f}",
        "`export`, peak MB": lambda r: f"{r.export.peak_mb:.0f}",
        "`report`, CPU s": lambda r: f"{r.report.cpu_s:.1f}",
        "`report`, peak MB": lambda r: f"{r.report.peak_mb:.0f}",
    }
    print(f"\n| Pages fetched | {' | '.join(f'{row.pages:,}' for row in rows)} |\n|---|{'--:|' * len(rows)}")
    for label, cell in lines.items():
        print(f"| {label} | {' | '.join(map(cell, rows))} |")


def verdicts(sizes: list[int], rows: list[Row]) -> dict[str, bool]:
    rate = min(row.indexed / row.indexing.cpu_s for row in rows)
    usual_ms = max(median(row.query_ms.values()) for row in rows)
    slowest_ms = max(max(row.query_ms.values()) for row in rows)
    claims = {
        f"at least {MIN_INDEXED_SHARE:.0%} of each size is in the index": all(
            row.indexed >= MIN_INDEXED_SHARE * size for size, row in zip(sizes, rows, strict=True)
        ),
        f"indexing at {MIN_PAGES_PER_CPU_S} pages per CPU-second, without the first pass ({rate:.0f})": (
            rate >= MIN_PAGES_PER_CPU_S
        ),
        f"the median query under {MAX_QUERY_MS} ms ({usual_ms:.1f})": usual_ms < MAX_QUERY_MS,
        f"the slowest query under {MAX_QUERY_MS} ms ({slowest_ms:.1f})": slowest_ms < MAX_QUERY_MS,
        f"`status` under {MAX_STATUS_S} s": all(row.status_s < MAX_STATUS_S for row in rows),
    }
    for name in ("export", "report") if len(rows) > 1 else ():
        growth = getattr(rows[-1], name).peak_mb / getattr(rows[0], name).peak_mb
        claims[f"`{name}` peaks at under {MAX_GROWTH} times its memory at the least size ({growth:.2f})"] = (
            growth < MAX_GROWTH
        )
    return claims


def run(options: Options) -> bool:
    machine.require({name: root / "index.html" for name, root in MANUALS.items()})
    sizes = sorted(options.pages or SIZES)
    rows = [measure_size(size) for size in sizes]
    print(f"## Reading a crawl\n\n- Machine: {machine.describe()}")
    print("- Whole processes, with start-up. A query is for ten hits with snippets, on an open index: median of five.")
    print("- The first pass reads each page and is timed apart. Search, export and report share its results.")
    print_table(rows)
    print()
    claims = verdicts(sizes, rows)
    for claim, holds in claims.items():
        print(f"- {'Holds' if holds else '**Fails**'}: {claim}")
    return all(claims.values())
