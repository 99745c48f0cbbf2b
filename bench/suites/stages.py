"""What does each stage cost for a page of the two manuals, in a real crawl with a clock around each?"""

import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from bench import machine, nginx
from bench.measure import measure
from bench.stopwatch import REST
from bench.suites import Options
from bench.suites.manuals import MANUALS, contestants, pages_of

ALL, UNTIMED = "all", "all, without the clocks"


def crawl(manual: str, command: Sequence[str]) -> tuple[int, dict[str, float]]:
    """Pages, and CPU seconds by stage if the command notes them."""
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        with nginx.serve(MANUALS[manual]) as site:
            cost = measure([*command, site.url + "index.html"], cwd=Path(folder))
        noted = Path(folder, "stages.json")
        stages = json.loads(noted.read_text()) if noted.exists() else {}
    if not (pages := len(pages_of(site.requests))):
        raise machine.CannotRun(f"softstep fetched no page of {manual}")
    return pages, stages | {REST: cost.cpu_s - sum(stages.values()), ALL: cost.cpu_s}


def run(options: Options) -> bool:
    machine.require({"nginx-light": "nginx", **{name: root / "index.html" for name, root in MANUALS.items()}})
    plain = contestants(options.peers)["softstep"].command
    timed = [sys.executable, "-P", str(Path(__file__).parents[1] / "stopwatch.py"), "stages.json", *plain[1:]]
    columns: dict[str, tuple[int, dict[str, float]]] = {}
    for manual in MANUALS:
        rounds = []
        for _ in range(options.rounds):
            pages, stages = crawl(manual, timed)
            rounds.append(stages | {UNTIMED: crawl(manual, plain)[1][ALL]})
        columns[manual] = pages, {stage: median(each[stage] for each in rounds) for stage in rounds[0]}
    both = {stage: sum(stages[stage] for _, stages in columns.values()) for stage in rounds[0]}
    columns["both"] = sum(pages for pages, _ in columns.values()), both

    print(f"## The CPU cost of each stage\n\n- Machine: {machine.describe()}")
    print(
        f"- Microseconds for a page, user and system; medians of {options.rounds}. Start-up ends at the first", end=" "
    )
    print("request. Judging is of noise and traps. The rest is mostly scheduling, the event loop and the exit.\n")
    headings = " | ".join(f"{name} ({pages:,} pages)" for name, (pages, _) in columns.items())
    print(f"| Stage | {headings} | Share |\n|---{'|--:' * (len(columns) + 1)}|")
    for stage, cpu_s in both.items():
        cells = " | ".join(f"{1e6 * stages[stage] / pages:,.0f}" for pages, stages in columns.values())
        print(f"| {stage} | {cells} | {cpu_s / both[ALL]:.0%} |")
    return True
