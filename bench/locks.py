"""How long do a crawl's writers keep each other waiting in PostgreSQL? The server's own views are sampled."""

import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bench import processes

SAMPLES_PER_S = 200
_SAMPLE = """SELECT
    EXISTS (SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND granted AND mode = 'ExclusiveLock'),
    count(*) FILTER (WHERE state = 'active'), count(*) FILTER (WHERE wait_event_type = 'Lock')
    FROM pg_stat_activity WHERE application_name = 'softstep'"""


@dataclass
class Locks:
    """In seconds. Those of several connections are added up."""

    held_s: float = 0.0
    """Somebody had a lock of the whole crawl, which keeps other writers from going on."""
    active_s: float = 0.0
    """A statement was under way."""
    waiting_s: float = 0.0
    """It waited for a lock of any kind."""
    own_cpu_s: float = 0.0
    """What the sampling cost the server."""


@contextmanager
def watch(url: str) -> Iterator[Locks]:
    import psycopg

    locks, ended = Locks(), threading.Event()

    def sample() -> None:
        last = time.monotonic()
        while not ended.wait(random.expovariate(SAMPLES_PER_S)):  # at random, or it might fall in step with commits
            ((held, active, waiting),) = db.execute(_SAMPLE, prepare=True).fetchall()
            now = time.monotonic()
            locks.held_s += held * (now - last)
            locks.active_s += active * (now - last)
            locks.waiting_s += waiting * (now - last)
            last = now

    with psycopg.connect(url, autocommit=True) as db:
        (thread := threading.Thread(target=sample)).start()
        try:
            yield locks
        finally:
            ended.set()
            thread.join()
            locks.own_cpu_s = processes.read(db.info.backend_pid).cpu_s
