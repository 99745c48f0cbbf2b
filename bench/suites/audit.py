"""Does the audit recover every figure of the binary-tree case from its simulated log, and at what cost?

`--pages N` makes the tree smaller, for a quick try; the figures that need the full size are then left out.
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

from bench import machine
from bench.measure import measure
from bench.suites import Options

NODES = 1_048_579
MAX_S = 90
MAX_PEAK_MB = 1000
SOFTSTEP = str(Path(sys.executable).with_name("softstep"))
AUDIT = ["sh", "-c", 'exec "$0" audit case.log --json > case.json', SOFTSTEP]


def figures(audit: dict[str, Any], nodes: int) -> dict[str, tuple[object, object]]:
    """For each figure, what the case says and what the audit found."""
    crawler = audit["crawlers"][0]
    series, fit = crawler["series"], crawler["best_order"] or {}
    trees, overlaps = [each["tree"] for each in series], [window for each in series for window in each["overlaps"]]
    at_any_size = {
        "Bad lines": (0, audit["unparsed"]),
        "Crawlers": (1, len(audit["crawlers"])),
        "Whole crawls": (6, crawler["whole_crawls"]),
        "Whole crawls in each series": ([1, 3, 1, 1], [tree["whole_crawls"] for tree in trees]),
        "Coverage": ({1.0}, {tree["coverage"] for tree in trees}),
        "Requests a second, alone": ({4.0}, {round(each["rate_alone_per_s"] or 0, 0) for each in series}),
        "Crawls in each overlap": ([2, 2], [window["crawls"] for window in overlaps]),
        "Requests a second, in overlaps": ({8.1}, {round(window["rate_per_s"], 1) for window in overlaps}),
        "Bursts": (0, crawler["bursts"]),
        "Repeats": (0, crawler["repeats"]),
        "Requests before their parent": (5, crawler["out_of_sequence"]),
        "In order up to node": ({46}, {tree["in_order_until"] for tree in trees}),
        "Node 47 comes at": ({0.5}, {round(tree["next_node_at"] or 0, 2) for tree in trees}),
        "Best order, and workers": (["deepest-first", 16], [fit.get("order"), fit.get("workers")]),
        "Common multiple of an address's requests": (101, crawler["per_address_multiple"]),
    }
    at_full_size = {
        "Requests": (6 * nodes + 3365, audit["requests"]),
        "Requests of the probe": ([3365], [each["requests"] for each in crawler["probes"]]),
        "Addresses": (7690, crawler["addresses"]),
        "Addresses in all series": (2964, crawler["addresses_in_all_series"]),
    }
    return {**at_any_size, **(at_full_size if nodes == NODES else {})}


def _shown(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list | set) else str(value)


def run(options: Options) -> bool:
    nodes, rounds = options.pages[0] if options.pages else NODES, []
    print(f"## The audit of the binary-tree case, with {nodes:,} nodes\n\n{machine.describe()}\n", flush=True)
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        folder = Path(scratch)
        simulate = [SOFTSTEP, "simulate", "--scenario", "binary-tree", "--nodes", str(nodes), "--log", "case.log"]
        measure(simulate, cwd=folder, limit_s=1800)
        for _ in range(options.rounds):
            began = time.monotonic()
            cost = measure(AUDIT, cwd=folder)
            rounds.append((time.monotonic() - began, cost.cpu_s, cost.peak_mb))
        found = figures(json.loads((folder / "case.json").read_text()), nodes)
    print("| Figure | The case | The audit | |\n|---|--:|--:|---|")
    for name, (wanted, got) in found.items():
        print(f"| {name} | {_shown(wanted)} | {_shown(got)} | {'same' if wanted == got else '**DIFFERS**'} |")
    wall_s, cpu_s, peak_mb = map(median, zip(*rounds, strict=True))
    print(f"\nThe median of {len(rounds)}: {wall_s:.1f} s, {cpu_s:.1f} CPU seconds, and a peak of {peak_mb:.0f} MB.")
    met = wall_s < MAX_S and peak_mb < MAX_PEAK_MB
    outcome = "not judged at this size" if nodes != NODES else "met" if met else "MISSED"
    print(f"Target, under {MAX_S} s and {MAX_PEAK_MB} MB: {outcome}.")
    return met and all(wanted == got for wanted, got in found.values())
