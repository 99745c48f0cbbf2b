"""What does `softstep check` find and cost, beside LinkChecker with its check of anchors?

The sites are the tests' MkDocs site, which has nine planted faults, and PostgreSQL's manual. Both checkers keep to the
site, and neither is paced. Requests are counted in the server's log.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from bench import machine, nginx
from bench.measure import measure
from bench.suites import Options, manuals
from bench.verdicts import Verdicts
from tests.real_sites import serving

PLANTED = ("/nowhere/", "nowhere.png", "nowhere.js", "nowhere.css", "no-such-anchor", "nope", "/hop1", "twin", "orphan")
"""What a report of each fault must name."""
_ELSEWHERE = r"^(?!http://127\.0\.0\.1:(?!8000))"
# LinkChecker keeps to ten requests a second, unless the server sends a header of its name.
_SERVER = "add_header LinkChecker welcome always;\nlocation / { }"
_SETTINGS = "[checking]\nmaxrequestspersecond=1000000\n[AnchorCheck]\n"


def contestants(peers: Path) -> dict[str, Callable[[str, Path], list[str]]]:
    """Each writes its findings to the file `found.html`."""

    def theirs(url: str, folder: Path) -> list[str]:
        folder.chmod(0o777)  # started by root, it runs as nobody
        (folder / "settings").write_text(_SETTINGS)
        flags = [
            "--config=settings",
            f"--ignore-url={_ELSEWHERE}",
            "--no-status",
            "--file-output=html/utf-8/found.html",
        ]
        return [str(peers.with_name("linkchecker")), *flags, url]

    ours = [manuals.SOFTSTEP, "check", "--delay", "0", "--per-host", "8", "--exclude", f"re:{_ELSEWHERE}"]
    return {"softstep": lambda url, _: [*ours, "--html", "found.html", url], "LinkChecker": theirs}


def run(options: Options) -> bool:
    machine.require({"nginx-light": "nginx"})
    if not machine.isolated():
        raise machine.CannotRun("checking real sites needs a network namespace")
    with serving("mkdocs") as site:
        found = {}
        for label, command in contestants(options.peers).items():
            with tempfile.TemporaryDirectory(prefix="bench-") as name:
                measure(command(site.url(), Path(name)), cwd=Path(name), ok=(1,))
                report = Path(name, "found.html").read_text()
            found[label] = sum(sign in report for sign in PLANTED)
    print(f"## Checking a site\n\n{machine.describe()}\n")
    print("| Checker | Planted faults found | Requests | CPU, s | Seconds | Peak MB |\n|---|--:|--:|--:|--:|--:|")
    for label, command in contestants(options.peers).items():
        runs = []
        for _ in range(options.rounds if label == "softstep" else 1):
            with tempfile.TemporaryDirectory(prefix="bench-") as name:
                with nginx.serve(manuals.MANUALS["postgresql-doc-15"], _SERVER) as manual:
                    began = time.monotonic()
                    cost = measure(command(manual.url, Path(name)), cwd=Path(name), ok=(0, 1), limit_s=1800)
                    seconds = time.monotonic() - began
                runs.append((len(manual.requests), cost.cpu_s, seconds, cost.peak_mb))
        requests, cpu_s, seconds, peak_mb = map(median, zip(*runs, strict=True))
        print(f"| {label} | {found[label]} | {requests:,.0f} | {cpu_s:.1f} | {seconds:.1f} | {peak_mb:.0f} |")
    print()
    verdicts = Verdicts()
    verdicts.give({f"softstep finds all {len(PLANTED)} planted faults": found["softstep"] == len(PLANTED)})
    return verdicts.held
