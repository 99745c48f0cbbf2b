"""How many pages of two real manuals does each crawler fetch for a second of CPU?

Pages are counted from the server's log, never from what a crawler says of itself. wget's pages are the reference.
"""

import platform
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import median

from bench import machine, nginx, released
from bench.measure import Cost, measure
from bench.suites import Options

MIN_RATIO = 5
MAX_PEAK_MB = 200
MANUALS = {name: Path("/usr/share/doc", name, "html") for name in ("postgresql-doc-15", "python3.11-doc")}
SOFTSTEP = str(Path(sys.executable).with_name("softstep"))
SPIDERS = str(Path(__file__).parent.parent / "peers/scrapy_crawl.py")
BARE_LOOP = str(Path(__file__).parent.parent / "peers/bare_loop.py")
YARDSTICKS = {"lean": "lean Scrapy", "wget2": "wget2", "bare": "the bare loop"}
NOT_PAGES = r"\.(css|js|png|svg|txt|xml|py|gz)(\?.*)?$"


@dataclass(frozen=True)
class Contestant:
    label: str
    command: Sequence[str]  # the seed URL is added at the end
    repeated: bool = False
    ok: Sequence[int] = (0,)


@dataclass(frozen=True)
class Row:
    pages: int
    cpu_s: float
    peak_mb: float

    @property
    def rate(self) -> float:
        return self.pages / self.cpu_s


def contestants(peers: Path, release: Sequence[str] = ()) -> dict[str, Contestant]:
    # Without --span-hosts, neither wget leaves the seed's host. Both exit with 8 after a broken link.
    mirror = ["--no-config", "--quiet", "--recursive", "--level=inf", "--no-parent", f"--reject-regex={NOT_PAGES}"]
    crawl = [SOFTSTEP, "crawl", "-o", "site.crawl", "--scope", "prefix", "--delay", "0", "--per-host", "8"]
    wget2 = ["wget2", *mirror, "--max-threads=8", "--no-hsts", "--no-hpkp", "--no-ocsp"]
    return {
        "wget": Contestant("wget (WARC and files)", ["wget", *mirror, "--no-hsts", "--warc-file=site"], ok=(0, 8)),
        "softstep": Contestant("softstep (WARC and database)", crawl, repeated=True),
        "release": Contestant(f"softstep at {released.COMMIT}", [*release, *crawl[1:]], repeated=True),
        "stock": Contestant("Scrapy, stock (stores nothing)", [str(peers), SPIDERS, "stock"]),
        "lean": Contestant("Scrapy, lean (stores nothing)", [str(peers), SPIDERS, "lean"], repeated=True),
        "wget2": Contestant("wget2 (files)", wget2, repeated=True, ok=(0, 8)),
        "bare": Contestant("a bare loop (WARC, no store, no manners)", [sys.executable, BARE_LOOP], repeated=True),
    }


def pages_of(requests: Sequence[nginx.Request]) -> set[str]:
    return {r.target for r in requests if (r.method, r.status, r.content_type) == ("GET", 200, "text/html")}


def audit(requests: Sequence[nginx.Request], reference: set[str], crawl: Path) -> list[str]:
    """What is wrong with one run of softstep?"""
    pages = pages_of(requests)
    wrong = {
        "missed": reference - pages,
        "fetched but not found by wget": pages - reference,
        "requested more than once": {target for target, n in Counter(r.target for r in requests).items() if n > 1},
    }
    faults = [f"{len(urls)} {how}, such as {sorted(urls)[:3]}" for how, urls in wrong.items() if urls]
    verify = subprocess.run([SOFTSTEP, "verify", crawl], capture_output=True, text=True, timeout=600)
    if verify.returncode:
        faults.append(f"`softstep verify` failed: {(verify.stdout + verify.stderr).strip()[-500:]}")
    return faults


def race(manual: str, field: dict[str, Contestant], rounds: int) -> tuple[dict[str, Row], list[str]]:
    """Rounds are interleaved, so that a slow spell of the machine falls on both sides of the ratio."""
    costs: dict[str, list[Cost]] = defaultdict(list)
    counts: dict[str, list[int]] = defaultdict(list)
    reference: set[str] = set()
    faults: list[str] = []
    for turn in range(rounds):
        for name, contestant in field.items():
            if turn and not contestant.repeated:
                continue
            with tempfile.TemporaryDirectory(prefix="bench-") as folder:
                with nginx.serve(MANUALS[manual]) as site:
                    cost = measure([*contestant.command, site.url + "index.html"], cwd=Path(folder), ok=contestant.ok)
                pages = pages_of(site.requests)
                if not pages:
                    raise machine.CannotRun(f"{name} fetched no page of {manual}")
                if name == "wget":
                    reference = pages
                elif name == "softstep":
                    faults += audit(site.requests, reference, Path(folder, "site.crawl"))
            costs[name].append(cost)
            counts[name].append(len(pages))
            print(f"{manual}: {name}: {len(pages)} pages, {cost.cpu_s:.2f} CPU s", file=sys.stderr)
    rows = {
        name: Row(min(counts[name]), median(c.cpu_s for c in runs), max(c.peak_mb for c in runs))
        for name, runs in costs.items()
    }
    return rows, [f"{manual}: {fault}" for fault in dict.fromkeys(faults)]


def together(rows: Sequence[Row]) -> Row:
    return Row(sum(r.pages for r in rows), sum(r.cpu_s for r in rows), max(r.peak_mb for r in rows))


def print_table(title: str, rows: dict[str, Row], field: dict[str, Contestant]) -> None:
    print(f"\n### {title}\n")
    headings = " | ".join(f"Ratio to {label}" for label in YARDSTICKS.values())
    print(f"| Crawler | Pages | CPU s | Pages per CPU-second | {headings} | Peak MB |")
    print(f"|---{'|--:' * (4 + len(YARDSTICKS))}|")
    for name, row in rows.items():
        ratios = " | ".join(f"{row.rate / rows[other].rate:.2f}" if other in rows else "-" for other in YARDSTICKS)
        cells = f"{row.pages:,} | {row.cpu_s:.2f} | {row.rate:,.0f} | {ratios} | {row.peak_mb:.0f}"
        print(f"| {field[name].label} | {cells} |")


def print_verdicts(total: dict[str, Row], faults: list[str]) -> bool:
    verdicts = {}
    if ours := total.get("softstep"):
        verdicts["the same pages as wget, each once, and `softstep verify` passes, in every round"] = not faults
        verdicts[f"under {MAX_PEAK_MB} MB ({ours.peak_mb:.0f})"] = ours.peak_mb < MAX_PEAK_MB
        if lean := total.get("lean"):
            ratio = ours.rate / lean.rate
            verdicts[f"at least {MIN_RATIO} times lean Scrapy, the manuals together ({ratio:.2f})"] = ratio >= MIN_RATIO
    print()
    for claim, holds in verdicts.items():
        print(f"- {'Holds' if holds else '**Fails**'}: {claim}")
    for fault in faults:
        print(f"- **Fault**: {fault}")
    return all(verdicts.values())


def run(options: Options) -> bool:
    with released.command() as release:
        return compare(contestants(options.peers, release), options)


def compare(field: dict[str, Contestant], options: Options) -> bool:
    if unknown := set(options.only) - set(field):
        raise machine.CannotRun(f"no crawler named {', '.join(sorted(unknown))}; choose from {', '.join(field)}")
    field = {name: c for name, c in field.items() if name in ("wget", *(options.only or field))}
    programs = {"nginx-light": "nginx"} | {name: name for name in ("wget", "wget2") if name in field}
    machine.require({**programs, **{name: root / "index.html" for name, root in MANUALS.items()}})

    versions = [f"softstep {version('softstep')}", f"Python {platform.python_version()}"]
    if field.keys() & {"stock", "lean"}:
        if not options.peers.exists():
            raise machine.CannotRun(f"{options.peers} does not exist. Run `make bench`, or give --peers PYTHON")
        versions.append(machine.first_line(options.peers, "-c", "import scrapy; print('Scrapy', scrapy.__version__)"))
    versions += [f"{name} {machine.debian_version(name)}" for name in (*programs.values(), *MANUALS)]

    results, faults = {}, []
    for manual in MANUALS:
        results[manual], found = race(manual, field, options.rounds)
        faults += found
    total = {name: together([rows[name] for rows in results.values()]) for name in field}

    print("## Two manuals behind nginx on loopback\n")
    print(f"- Machine: {machine.describe()}\n- Versions: {', '.join(versions)}")
    print(
        f"- Whole processes, with start-up. Rounds for softstep and the three in the ratios: {options.rounds}",
        end=" ",
    )
    print("(median CPU time, highest peak). The others run once.")
    for title, rows in (results | {"Both manuals": total}).items():
        print_table(title, rows, field)
    return print_verdicts(total, faults)
