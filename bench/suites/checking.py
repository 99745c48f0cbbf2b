"""What does `softstep check` find and cost, beside LinkChecker with its check of anchors?

The site is the tests' MkDocs site, which has nine planted faults. Both checkers keep to it.
Requests are counted in the server's log.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path

from bench import machine
from bench.measure import measure
from bench.suites import Options, manuals
from bench.verdicts import Verdicts
from tests.real_sites import serving

PLANTED = ("/nowhere/", "nowhere.png", "nowhere.js", "nowhere.css", "no-such-anchor", "nope", "/hop1", "twin", "orphan")
"""What a report of each fault must name."""
_ELSEWHERE = r"^(?!http://127\.0\.0\.1:(?!8000))"


def contestants(peers: Path) -> dict[str, Callable[[str, Path], list[str]]]:
    """Each writes its findings to the file `found.html`."""

    def theirs(url: str, folder: Path) -> list[str]:
        folder.chmod(0o777)  # started by root, it runs as nobody
        (folder / "settings").write_text("[AnchorCheck]\n")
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
    if not machine.isolated():
        raise machine.CannotRun("checking a real site needs a network namespace")
    print(f"## Checking a site\n\n{machine.describe()}\n")
    print("| Checker | Planted faults found | Requests | CPU, s | Peak MB |\n|---|--:|--:|--:|--:|")
    found = {}
    for label, command in contestants(options.peers).items():
        with serving("mkdocs") as site, tempfile.TemporaryDirectory(prefix="bench-") as name:
            cost = measure(command(site.url(), Path(name)), cwd=Path(name), ok=(1,))
            report, requests = Path(name, "found.html").read_text(), len(site.log())
        found[label] = sum(sign in report for sign in PLANTED)
        print(f"| {label} | {found[label]} | {requests:,} | {cost.cpu_s:.1f} | {cost.peak_mb:.0f} |")
    print()
    verdicts = Verdicts()
    verdicts.give({f"softstep finds all {len(PLANTED)} planted faults": found["softstep"] == len(PLANTED)})
    return verdicts.held
