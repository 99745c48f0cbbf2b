"""What does one busy worker cost in S3, beside the last release, and what does its database pay for that?

Both crawl at the same time, each with its own PostgreSQL, web and proxy, into one SeaweedFS. Requests are counted by
the proxy, from start-up to exit. As on Amazon's bill, every PUT, POST and listing counts as a PUT. The pages are random
text that compresses to about half, and the hosts' delay sets the pace.
"""

import http.client
import os
import subprocess
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from bench import machine, postgres, released
from bench.measure import measure
from bench.stage import SOFTSTEP
from bench.suites import Options
from bench.verdicts import Verdicts
from tests import servers

SECONDS, HOSTS, PAGE_BYTES, WARC_BYTES = 600.0, 8, 100_000, 1_000_000_000
DELAY_S = 0.2  # shorter than the time between commits, so that each has records
KINDS = ("PUT", "UploadPart", "POST", "LIST")
_PIECE_BYTES = 1 << 20


class Run(NamedTuple):
    requests: Counter[str]
    file_sizes: list[int]
    """Of the worker's files, in order. The file that holds only the seeds is left out."""
    leftovers: int
    is_sound: bool
    peak_mb: float
    database_cpu_s: float
    wal_bytes: int

    @property
    def puts(self) -> int:
        return sum(self.requests[kind] for kind in KINDS)

    @property
    def archive_mb(self) -> float:
        return sum(self.file_sizes) / 1e6


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self) -> None:
        with suppress(ConnectionError):  # a crawler that ends breaks off its connections
            super().handle()

    def log_message(self, *_: object) -> None:
        pass


class _Pages(_Handler):
    def do_GET(self) -> None:
        is_page = self.path != "/robots.txt"
        body = f"<title>{self.path}</title><p>{os.urandom(PAGE_BYTES * 4 // 9).hex(' ', 4)}".encode() * is_page
        self.send_response(200 if is_page else 404)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _kind(method: str, target: str) -> str:
    query = parse_qs(urlsplit(target).query)
    return "LIST" if "list-type" in query else "UploadPart" if "partNumber" in query else method


def _proxy(port: int, log: list[str]) -> type[_Handler]:
    class Proxy(_Handler):
        def forward(self) -> None:
            log.append(_kind(self.command, self.path))
            size = int(self.headers.get("Content-Length", 0))
            body = (self.rfile.read(min(_PIECE_BYTES, size - at)) for at in range(0, size, _PIECE_BYTES))
            with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=300)) as link:
                link.request(self.command, self.path, body if size else None, dict(self.headers))
                reply = link.getresponse()
                data = reply.read()
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            if reply.getheader("Content-Length") is None:
                self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    return Proxy


@contextmanager
def _serving(handler: type[_Handler]) -> Iterator[int]:
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket.listen(1024)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def _wal_bytes(db: postgres.Server) -> int:
    import psycopg

    with psycopg.connect(db.url) as link:
        return int(link.execute("SELECT pg_current_wal_lsn() - '0/0'").fetchall()[0][0])


def crawl(softstep: Sequence[str], s3: servers.S3, place: str, seconds: float, hosts: int) -> Run:
    log: list[str] = []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-s3-")))
        db = stack.enter_context(postgres.serve())
        web, proxy = (stack.enter_context(_serving(each)) for each in (_Pages, _proxy(s3.port, log)))
        names = [f"www.site{number}.test" for number in range(hosts)]
        seeds = (f"http://{name}:{web}/{page}\n" for page in range(round(seconds / DELAY_S) + 10) for name in names)
        (folder / "seeds.txt").write_text("".join(seeds))
        environment = {**s3.environment, "AWS_ENDPOINT_URL": f"http://127.0.0.1:{proxy}"}
        command = ["env", *(f"{name}={value}" for name, value in environment.items()), *softstep]
        words = [*command, "crawl", "-o", "web.crawl", "-i", "seeds.txt", "--allow-private", "--ip-delay=0"]
        words += [f"--max-time={seconds}", f"--warc-size={WARC_BYTES}", f"--db={db.url}", f"--archive={place}"]
        words += [f"--delay={DELAY_S}", *(f"--resolve={name}=127.0.0.1" for name in names)]
        wal_before, cpu_before_s = _wal_bytes(db), db.cpu_s()
        cost = measure(words, cwd=folder, limit_s=seconds + 600)
        requests, cpu_s, wal_bytes = Counter(log), db.cpu_s() - cpu_before_s, _wal_bytes(db) - wal_before
        verify = subprocess.run([*command, "verify", "web.crawl"], cwd=folder, capture_output=True, timeout=3600)
    objects = sorted((each["path"], each["size"]) for each in s3.store(place).list().collect())
    files = [(name.split("-")[2], size) for name, size in objects if name.endswith(".warc.gz")]
    sizes = [size for worker, size in files if worker == files[-1][0]]
    leftovers = sum(name.startswith("parts/") for name, _ in objects)
    return Run(requests, sizes, leftovers, not verify.returncode, cost.peak_mb, cpu_s, wal_bytes)


def report(runs: dict[str, Run], seconds: float) -> None:
    print(
        f"| Version | Archive, MB a second | {' | '.join(KINDS)} | All PUTs | Files, MB | Worker's peak, MB "
        f"| Database's CPU, ms a MB | Its WAL, MB a MB |\n{'|---' * (len(KINDS) + 7)}|"
    )
    for name, run in runs.items():
        counts = " | ".join(f"{run.requests[kind]:,}" for kind in KINDS)
        files = "; ".join(f"{size / 1e6:,.0f}" for size in run.file_sizes)
        print(
            f"| {name} | {run.archive_mb / seconds:.1f} | {counts} | {run.puts:,} | {files} | {run.peak_mb:.0f} "
            f"| {1000 * run.database_cpu_s / run.archive_mb:.1f} | {run.wal_bytes / 1e6 / run.archive_mb:.2f} |"
        )
    print()


def checks(ours: Run, theirs: Run) -> dict[str, bool]:
    share, share_per_mb = ours.puts / theirs.puts, (ours.puts / ours.archive_mb) / (theirs.puts / theirs.archive_mb)
    full = [size for size in ours.file_sizes if size >= WARC_BYTES]
    return {
        f"under a tenth of the release's PUTs ({share:.1%}; {share_per_mb:.1%} for each MB stored)": (
            max(share, share_per_mb) < 0.1
        ),
        f"the run was long enough to fill a file of {WARC_BYTES / 1e6:,.0f} MB": bool(full),
        "every file but the last reached that size, and passed it by less than two pages": (
            ours.file_sizes[:-1] == full[: len(ours.file_sizes) - 1]
            and all(size < WARC_BYTES + 2 * PAGE_BYTES for size in full)
        ),
        "`softstep verify` is clean, and no part is left": all(r.is_sound and not r.leftovers for r in (ours, theirs)),
    }


def run(options: Options) -> bool:
    seconds, hosts = options.seconds or SECONDS, options.hosts or HOSTS
    version = machine.first_line(postgres.programs() / "postgres", "--version")
    try:
        servers.require("psycopg")
        s3 = servers.S3()
    except servers.Missing as reason:
        raise machine.CannotRun(str(reason)) from None
    verdicts = Verdicts()
    with closing(s3), released.command() as release, ThreadPoolExecutor() as threads:
        print(f"## S3\n\n{machine.describe()}; {version}\n")
        with verdicts.part(f"One worker on {hosts} hosts for {seconds:.0f} s"):
            versions = {"This tree": [SOFTSTEP], f"Release {released.COMMIT}": release}
            crawls = [threads.submit(crawl, words, s3, s3.new_place(), seconds, hosts) for words in versions.values()]
            runs = {name: each.result() for name, each in zip(versions, crawls, strict=True)}
            report(runs, seconds)
            verdicts.give(checks(*runs.values()))
    return verdicts.held
