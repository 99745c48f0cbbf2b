"""How are jobs done on all cores, in order, so that no page can stop, stall or swell the reader?

The processes are programs of their own, not multiprocessing's, so the caller's script is never imported again.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import LifoQueue
from typing import Any, TypeVar

from softstep.model.errors import SoftstepError
from softstep.results.reading import jobs
from softstep.results.reading.jobs import Failure, Job

PAGE_CPU_S = 20.0
_AHEAD_PER_CORE = 4
_HARMLESS_BYTES, _UNAIDED_BYTES = 16_000, 300_000
"""Pages too small to do harm are read in this process, until there have been enough to be worth starting others."""
_PROGRAM = (
    "import sys; from softstep.cluster.tuning import tune_reader; tune_reader(); "
    f"from {jobs.__name__} import serve; serve(float(sys.argv[1]))"
)
_Job = TypeVar("_Job", bound=Job)


class _Helper:
    """Its process starts with its first job, and again after a page has ended it."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False

    def attempt(self, job: Job) -> Any:
        process = self._process or self._start()
        assert process.stdin and process.stdout
        try:
            pickle.dump(job, process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
            self.reap()
        if process.returncode == -signal.SIGPROF:
            return Failure(f"takes over {PAGE_CPU_S:g} s to read")
        return Failure("ended the process that read it")

    def _start(self) -> "subprocess.Popen[bytes]":
        if self._closed:
            raise SoftstepError("the reader has been closed")
        # Without the "" that stands for the current folder: no code of the user's runs here.
        paths = os.pathsep.join(filter(None, map(str, sys.path)))
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, str(PAGE_CPU_S)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONPATH": paths},
            start_new_session=True,
        )
        assert process.stdout
        try:
            pickle.load(process.stdout)
        except (EOFError, pickle.UnpicklingError):
            self.reap()
            raise SoftstepError(
                f"the process that reads pages did not start; {sys.executable} -c 'import {jobs.__name__}' may tell why"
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


class Pool:
    def __init__(self) -> None:
        self._cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._helpers, self._idle = [_Helper() for _ in range(self._cores)], LifoQueue[_Helper]()
        for each in self._helpers:
            self._idle.put(each)
        self._threads = ThreadPoolExecutor(self._cores)
        self._unaided = 0

    def attempt_all(self, work: Iterable[_Job]) -> Iterator[tuple[_Job, Any]]:
        """Each job with what it gave, or with its `Failure`. Only a few are in memory at once."""
        ahead = deque[tuple[_Job, Future[Any]]]()
        for job in work:
            ahead.append((job, self._begin(job)))
            if len(ahead) > _AHEAD_PER_CORE * self._cores:
                first, future = ahead.popleft()
                yield first, future.result()
        for job, future in ahead:
            yield job, future.result()

    def _begin(self, job: Job) -> Future[Any]:
        self._unaided += sum(job.sizes)
        if self._unaided > _UNAIDED_BYTES or max(job.sizes, default=0) > _HARMLESS_BYTES:
            return self._threads.submit(self._hand_over, job)
        done = Future[Any]()
        done.set_result(jobs.attempt(job))
        return done

    def _hand_over(self, job: Job) -> Any:
        helper = self._idle.get()
        try:
            return helper.attempt(job)
        finally:
            self._idle.put(helper)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for each in self._helpers:
            each.interrupt()
        self._threads.shutdown()
        for each in self._helpers:
            each.reap()
