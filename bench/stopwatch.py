"""python stopwatch.py RESULT.json WORD ...: run `softstep WORD ...`, and note the CPU time of each stage.

A stage is charged its thread's CPU time inside its functions, less that of the stages which they call.
"""

import json
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

START_UP, REST = "start-up", "the rest"
STAGES = {
    "fetch": ["net.fetch:Fetcher.start", "net.fetch:Fetcher._act"],
    "parse": ["crawl.steps.extract:Extractor.extract"],
    "links": [
        "crawl.steps.resolve:LinkResolver.resolve",
        "crawl.steps.links:LinkFilter.unseen",
        "crawl.steps.links:LinkFilter.offer_all",
    ],
    "judge": ["crawl.steps.extract:glance", "crawl.steps.traps:TrapDetector.examine"],
    "digest and WARC": [
        "crawl.steps.capture:BodyReader._read",
        "store.captures.write:CaptureWriter.archive",
        "store.archive.writer:ArchiveWriter.make_durable",
    ],
    "commit": ["store.session:Session.sync"],
    REST: [f"crawl.scheduler:Scheduler.{name}" for name in ("_replied", "_pump")],  # called from inside the fetcher
}


class _Inside(threading.local):
    inner_s = 0.0


spent, inside = defaultdict[tuple[str, int], float](float), _Inside()
start_up: list[float] = []


def timed(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(*arguments: Any, **named: Any) -> Any:
        if not start_up:
            if stage != "fetch":
                return function(*arguments, **named)
            start_up.append(time.process_time())
        outer_s, inside.inner_s, began = inside.inner_s, 0.0, time.thread_time()
        try:
            return function(*arguments, **named)
        finally:
            took_s = time.thread_time() - began
            spent[stage, threading.get_ident()] += took_s - inside.inner_s
            inside.inner_s = outer_s + took_s

    return wrapper


def main() -> int:
    for stage, places in STAGES.items():
        for place in places:
            owner_name, _, name = f"softstep.{place}".replace(":", ".").rpartition(".")
            owner = resolve_name(owner_name)
            setattr(owner, name, timed(stage, getattr(owner, name)))
    code: int = resolve_name("softstep.cli.main:main")(sys.argv[2:])
    totals = {stage: sum(s for (name, _), s in spent.items() if name == stage) for stage in STAGES if stage != REST}
    Path(sys.argv[1]).write_text(json.dumps(totals | {START_UP: sum(start_up)}))
    return code


if __name__ == "__main__":
    sys.exit(main())
