"""How many requests does the junkyard answer in a second of its own CPU time, with its log on?

Start-up is counted. Each connection waits for its answer before it asks again, as a crawler's does.
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from bench import machine
from bench.suites import Options

REQUESTS = 100_000
CONNECTIONS = 10
LEAST_RATE = 5000


def rate(requests: int) -> float:
    """0 unless every request was answered and logged."""
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        log = Path(scratch, "log")
        command = [sys.executable, "-m", "softstep", "junkyard", "--port", "0", "--log", str(log)]
        server = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        try:
            assert server.stderr
            if not (found := re.search(r"127\.0\.0\.1:\d+", said := server.stderr.readline())):
                raise machine.CannotRun(f"the junkyard did not start: {said}")
            place = found[0]
            clients = [stack.enter_context(closing(HTTPConnection(place, timeout=30))) for _ in range(CONNECTIONS)]
            answered = 0
            for first in range(0, requests, CONNECTIONS):
                batch = list(zip(range(first, requests), clients, strict=False))
                for node, client in batch:
                    client.request("GET", f"/node_{node}.html", headers={"User-Agent": "bench"})
                answered += sum(b"Node %d<" % node in client.getresponse().read() for node, client in batch)
        finally:
            os.kill(server.pid, signal.SIGTERM)
            *_, usage = os.wait4(server.pid, 0)
        whole = answered == log.read_bytes().count(b"\n") == requests
    return whole * requests / (usage.ru_utime + usage.ru_stime)


def run(options: Options) -> bool:
    rates = [rate(REQUESTS) for _ in range(options.rounds)]
    held = all(rates) and median(rates) >= LEAST_RATE
    print(f"## Junkyard\n\n{machine.describe()}\n")
    print(f"{REQUESTS:,} requests on {CONNECTIONS} connections: {median(rates):,.0f} for each CPU second.")
    print(f"Every request was answered and logged: {'yes' if all(rates) else 'NO'}.")
    print(f"Target, {LEAST_RATE:,}: {'met' if held else 'MISSED'}.")
    return held
