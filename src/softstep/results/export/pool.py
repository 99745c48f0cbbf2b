"""How is main content extracted on all cores, in order, with only a few pages in memory?

The processes are programs of their own, not multiprocessing's, so the caller's script is never imported again.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import LifoQueue

from softstep.model.errors import SoftstepError
from softstep.results.export import extraction
from softstep.results.export.extraction import Job
from softstep.results.export.fields import Row

_AHEAD_PER_CORE = 4


class _Extractor:
    """Its process starts with its first job, and again after a page has ended it."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False

    def extract(self, job: Job) -> Row:
        process = self._process or self._start()
        assert process.stdin and process.stdout
        try:
            pickle.dump(job, process.stdin)
            process.stdin.flush()
            row: Row = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.reap()
            return {} if self._closed else extraction.extract(job, plainly=True)
        return row

    def _start(self) -> "subprocess.Popen[bytes]":
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-m", extraction.__name__, str(extraction.PAGE_CPU_S)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # Without the "" that stands for the current folder: no code of the user's runs here.
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path)))},
            start_new_session=True,
        )
        assert process.stdout
        try:
            pickle.load(process.stdout)
        except (EOFError, pickle.UnpicklingError):
            self.reap()
            raise SoftstepError(
                f"text extraction did not start; {sys.executable} -c 'import trafilatura' may tell why"
            ) from None
        return process

    def interrupt(self) -> None:
        self._closed = True
        if process := self._process:
            process.kill()

    def reap(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()
            process.wait()


def extracted(work: Iterable[tuple[Row, Job | None]]) -> Generator[Row]:
    """Each row, with what its job gave."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    extractors, idle = [_Extractor() for _ in range(cores)], LifoQueue[_Extractor]()
    for each in extractors:
        idle.put(each)

    def complete(row: Row, job: Job | None) -> Row:
        if job is None:
            return row
        extractor = idle.get()
        try:
            return row | extractor.extract(job)
        finally:
            idle.put(extractor)

    threads, ahead = ThreadPoolExecutor(cores), deque[Future[Row]]()
    try:
        for row, job in work:
            ahead.append(threads.submit(complete, row, job))
            if len(ahead) > _AHEAD_PER_CORE * cores:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for each in extractors:
            each.interrupt()
        threads.shutdown()
        for each in extractors:
            each.reap()
