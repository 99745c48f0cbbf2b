"""Is any part of five real manuals mistaken for a trap?

softstep runs with its default settings but for `--delay 0`. Pages are counted from the server's log, and wget's are
the reference.
"""

import tempfile
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from bench import machine, nginx
from bench.measure import measure
from bench.suites import Options, manuals
from softstep import open_crawl

MANUALS = manuals.MANUALS | {
    "python-django-doc": Path("/usr/share/doc/python-django-doc/html"),
    "sqlite3-doc": Path("/usr/share/doc/sqlite3"),
    "apache2-doc": Path("/usr/share/doc/apache2-doc/manual"),
}
SOFTSTEP = manuals.Contestant("softstep", [manuals.SOFTSTEP, "crawl", "-o", "site.crawl", "--delay", "0"])


def pages_fetched(contestant: manuals.Contestant, root: Path, folder: Path) -> set[str]:
    with nginx.serve(root) as site:
        measure([*contestant.command, site.url + "index.html"], cwd=folder, ok=contestant.ok)
    if pages := manuals.pages_of(site.requests):
        return pages
    raise machine.CannotRun(f"{contestant.label} fetched no page of {root}")


def compare(manual: str, wget: manuals.Contestant) -> list[str]:
    """Prints the manual's row, and returns what is wrong."""
    with tempfile.TemporaryDirectory(prefix="bench-") as name:
        folder = Path(name)
        reference, pages = (pages_fetched(each, MANUALS[manual], folder) for each in (wget, SOFTSTEP))
        crawl = open_crawl(folder / "site.crawl")
        parked, traps = crawl.status().parked, crawl.traps()
    missed = reference - pages
    counts = " | ".join(f"{n:,}" for n in (len(reference), len(pages), len(missed), len(pages - reference), parked))
    print(f"| {manual} {machine.debian_version(manual)} | {counts} |", flush=True)
    faults = [f"{len(missed)} missed, such as {sorted(missed)[:5]}"] * bool(missed)
    faults += [f"{trap.parked} parked under {trap.pattern}: {trap.evidence}" for trap in traps if trap.parked]
    return [f"{manual}: {fault}" for fault in faults]


def run(options: Options) -> bool:
    indexes = {name: root / "index.html" for name, root in MANUALS.items()}
    machine.require({"nginx-light": "nginx", "wget": "wget", **indexes})
    # Django's tutorial links to 127.0.0.1:8000, which is the seed's host and may be someone's server.
    if not machine.isolated():
        raise machine.CannotRun("honest needs a network namespace, because the manuals link to local ports")
    wget = manuals.contestants(options.peers)["wget"]
    wget = replace(wget, command=[*wget.command, f"--reject-regex={manuals.NOT_PAGES}|:8000/"])
    print("## Five honest sites behind nginx on loopback\n")
    print(f"- Versions: softstep {version('softstep')}, wget {machine.debian_version('wget')}\n")
    print("| Manual | wget's pages | softstep's pages | Missed | Only softstep | Parked |\n|---|--:|--:|--:|--:|--:|")
    faults = [fault for manual in MANUALS for fault in compare(manual, wget)]
    print(f"\n- {'**Fails**' if faults else 'Holds'}: every HTML page that wget finds, and nothing parked")
    for fault in faults:
        print(f"- **Fault**: {fault}")
    return not faults
