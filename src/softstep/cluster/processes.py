"""How do several workers run on this machine? As processes of our own, which are replaced if they die or freeze.

Each holds the folder's lock, and the system ends it when its parent ends. A replacement is told which lease died, so
it need not wait for that to run out.
"""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection

from softstep.cluster.job import Heartbeat, Job
from softstep.cluster.local import Tally
from softstep.cluster.supervisor import Supervisor
from softstep.crawl.context import Run
from softstep.hooks.registry import HookLoader
from softstep.model.errors import SoftstepError
from softstep.model.progress import Ending, Watcher

_TICK_S = 0.03
_START_S = 60.0
_LEAVE_S = 5.0


class _Child:
    def __init__(self, job: Job, lock: int) -> None:
        self.heartbeats: deque[Heartbeat] = deque()
        self.last: Heartbeat | None = None
        self.silent_s, self.dead = 0.0, job.dead
        self.fate: str | None = None
        ours, theirs = socket.socketpair()
        self._line = Connection(ours.detach())
        # Ctrl-C reaches every process on the terminal, and is for the parent alone to act on.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "softstep.cluster.child", str(theirs.fileno()), str(os.getpid())],
                stdin=subprocess.DEVNULL,
                pass_fds=(theirs.fileno(), lock),
                # With the current folder, if it is on our path: the user's hooks may import from there.
                env={**os.environ, "PYTHONPATH": os.pathsep.join(os.path.abspath(each) for each in sys.path)},
            )
        except OSError as error:
            raise SoftstepError(f"cannot start a worker: {error.strerror}; try fewer --workers") from error
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            theirs.close()
        self._listener = threading.Thread(target=self._talk, args=[job], daemon=True)
        self._listener.start()

    def _talk(self, job: Job) -> None:
        with suppress(OSError, EOFError), self._line:
            self._line.send(job)
            while True:
                self.heartbeats.append(self._line.recv())

    def has_ended(self) -> bool:
        if self.process.poll() is None:
            return False
        self._listener.join(1)
        return True

    def kill(self, fate: str) -> None:
        self.fate = fate
        self.process.kill()

    def how_it_ended(self) -> str:
        code = self.process.returncode
        return self.fate or (f"was ended by signal {-code}" if code < 0 else f"exited with code {code}")


class ProcessPool:
    def __init__(self, run: Run, watcher: Watcher, load_hooks: HookLoader) -> None:
        assert run.folder.lock is not None
        self._settings, self._lock = run.settings, run.folder.lock
        self._job, self._supervisor = Job.of(run, load_hooks, elsewhere=False), Supervisor(run, watcher)
        self._children: list[_Child] = []
        self._told_to_stop: set[_Child] = set()

    @property
    def tally(self) -> Tally:
        return self._supervisor.tally

    def stop(self, ending: Ending) -> None:
        self._supervisor.stop(ending)

    async def work(self) -> Ending:
        try:
            for _ in range(0 if self._supervisor.stopping else self._settings.workers):
                self._children.append(_Child(self._job, self._lock))
            while self._children:
                before = time.monotonic()
                await asyncio.sleep(_TICK_S)
                for child in self._children[:]:
                    self._watch(child, min(time.monotonic() - before, 1.0))  # we may have been frozen with it
                self._supervisor.show()
        finally:
            for child in self._children:
                child.process.kill()
                child.process.wait()
        return self._supervisor.ending()

    def _watch(self, child: _Child, passed_s: float) -> None:
        supervisor, ended = self._supervisor, child.has_ended()
        child.silent_s = 0.0 if child.heartbeats else child.silent_s + passed_s
        while child.heartbeats:
            child.last = child.heartbeats.popleft()
            supervisor.take(child, child.last)
        outcome = child.last and child.last.outcome
        if ended:
            self._children.remove(child)
            if not outcome or (outcome is Ending.STOPPED and not supervisor.stopping):
                self._replace(child)
        elif child.silent_s > (
            _LEAVE_S
            if outcome or supervisor.stopping
            else max(self._settings.lease, _LEAVE_S)
            if child.last
            else _START_S
        ):
            child.kill("froze")
        elif supervisor.is_stuck(child):
            child.kill("was stuck")
        elif supervisor.stopping and child not in self._told_to_stop:
            self._told_to_stop.add(child)
            child.process.terminate()

    def _replace(self, child: _Child) -> None:
        self._supervisor.lost(child, child.how_it_ended())
        if not self._supervisor.stopping:
            lease = child.last and child.last.lease
            dead = (lease,) if lease else child.dead
            self._children.append(_Child(replace(self._job, dead=dead), self._lock))
