"""What does it cost to load a ranking of a million hosts, and to come back to that crawl?

Each figure is a whole command, with one second of crawling. Every name is fixed to loopback and none is trusted, so the
address guard lets no request out.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from bench import machine
from bench.measure import measure
from bench.suites import Options

SEEDS = 1_000_000
MAX_S = 60
MAX_PEAK_MB = 300
SOFTSTEP = str(Path(sys.executable).with_name("softstep"))
CRAWL = [SOFTSTEP, "crawl", "-o", "seeds.crawl", "--resolve", "*.test=127.0.0.1", "--max-time", "1"]
STEPS = {
    "load the list": ["-i", "ranking.csv"],
    "resume with `-o`": [],
    "resume with `-i` again": ["-i", "ranking.csv"],
}


def known_urls(folder: Path) -> int:
    done = subprocess.run([SOFTSTEP, "status", "seeds.crawl", "--json"], cwd=folder, capture_output=True, check=True)
    status = json.loads(done.stdout)
    return status["queued"] + sum(status["skipped"].values())


def run(options: Options) -> bool:
    figures: dict[str, list[tuple[float, float, float]]] = {step: [] for step in STEPS}
    complete = True
    print(f"## Seeds\n\n{machine.describe()}\n")
    for _ in range(options.rounds):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            with open(folder / "ranking.csv", "w") as file:
                file.writelines(f"{rank},site-number-{rank}.test\n" for rank in range(1, SEEDS + 1))
            for step, words in STEPS.items():
                began = time.monotonic()
                cost = measure([*CRAWL, *words], cwd=folder)
                figures[step].append((time.monotonic() - began, cost.cpu_s, cost.peak_mb))
                complete &= known_urls(folder) == SEEDS
    print(f"| {SEEDS:,} seeds | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|")
    held = complete
    for step, rounds in figures.items():
        wall_s, cpu_s, peak_mb = map(median, zip(*rounds, strict=True))
        print(f"| {step} | {wall_s:.1f} | {cpu_s:.1f} | {peak_mb:.0f} |")
        held &= wall_s < MAX_S and peak_mb < MAX_PEAK_MB
    print(f"\nEvery seed is in the crawl once: {'yes' if complete else 'NO'}.")
    print(f"Target, under {MAX_S} s and {MAX_PEAK_MB} MB: {'met' if held else 'MISSED'}.")
    return held
