"""How do workers run on a Ray cluster? As actors, which Ray places, restarts, and ends with their driver.

Ray promises nothing about manners: an actor on a frozen node may run on beside its replacement. The store's leases
deal with that, as with any other worker.
"""

import asyncio
import logging
import os
import socket
import threading
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import ray
from ray._private import ray_constants
from ray.exceptions import RayError

from softstep.cluster.job import Assignment, Hand, Report
from softstep.cluster.local import Tally
from softstep.cluster.supervisor import EVERY_S, Board
from softstep.cluster.tuning import tune_process
from softstep.crawl.context import Run
from softstep.hooks.registry import HookLoader
from softstep.model.errors import SoftstepError, UsageError
from softstep.model.progress import Ending, Watcher
from softstep.model.version import __version__

_JOIN_S = 40.0
_UNPLACED_S = 30.0
_LEAVE_S = 5.0
_FORSAKEN_S = 120.0


class Actor:
    def __init__(self, assignment: Assignment) -> None:
        tune_process()
        self._hand, self._life = Hand(assignment), os.urandom(8).hex()
        self._asked_at = time.monotonic()
        threading.Thread(target=self._hand.work, daemon=True).start()
        threading.Thread(target=self._stop_if_forsaken, daemon=True).start()

    def report(self, stop: bool) -> tuple[str, str, Report]:
        self._asked_at = time.monotonic()
        if stop:
            self._hand.stop()
        return __version__, self._life, self._hand.report()

    def _stop_if_forsaken(self) -> None:
        while time.monotonic() < self._asked_at + _FORSAKEN_S:
            time.sleep(1)
        self._hand.stop()


def _connect(address: str, joined: Future[None]) -> None:
    try:
        if address != "auto" and "://" not in address:
            host, _, port = address.rpartition(":")
            if not (host and port.isdecimal() and int(port) < 65536):
                raise ValueError("give the head's HOST:PORT, or auto")
            socket.create_connection((host.strip("[]"), int(port)), _JOIN_S).close()
        # Or a SIGTERM prints a stack as if we had crashed. The variable of this name is read only on import.
        ray_constants.RAY_DISABLE_FAILURE_SIGNAL_HANDLER = True
        ray.init(address=address, logging_level=logging.ERROR)
    except Exception as error:
        joined.set_exception(error)
    else:
        joined.set_result(None)


@dataclass(eq=False)
class _Post:
    actor: Any
    heard_at: float
    asked: Any = None
    life: str | None = None


class Rays:
    def __init__(self, run: Run, watcher: Watcher, load_hooks: HookLoader) -> None:
        self._settings = run.settings
        self._assignment, self._board = Assignment.of(run, load_hooks, elsewhere=True), Board(run, watcher)
        self._abandoned = False

    @property
    def tally(self) -> Tally:
        return self._board.tally

    def stop(self, ending: Ending) -> None:
        self._board.stop(ending)

    async def work(self) -> Ending:
        try:
            await asyncio.to_thread(self._drive)  # on the main thread, Ray would take over our signals
        finally:
            self._abandoned = True
        return self._board.ending()

    def _drive(self) -> None:
        if (joins := not ray.is_initialized()) and not self._join():
            return
        posts: list[_Post] = []
        try:
            posts += [self._place() for _ in range(self._settings.workers)]
            while posts and not self._abandoned:
                time.sleep(EVERY_S / 2)
                for post in posts[:]:
                    if self._is_over(post):
                        posts.remove(post)
                        ray.kill(post.actor)
                self._board.show()
        except RayError as error:
            reason = str(error).strip().rpartition("\n")[2]
            raise SoftstepError(f"a worker cannot run on Ray: {reason}. Is softstep installed on every node?") from None
        finally:
            for post in posts:
                with suppress(RayError):
                    ray.kill(post.actor)
            if joins:
                ray.shutdown()

    def _join(self) -> bool:
        """False if the run was stopped first. Left alone, Ray tries a wrong address for many minutes."""
        address, give_up_at = self._settings.ray, time.monotonic() + _JOIN_S
        assert address is not None
        joined: Future[None] = Future()
        threading.Thread(target=_connect, args=[address, joined], daemon=True).start()
        while not wait([joined], EVERY_S).done and time.monotonic() < give_up_at:
            if self._board.stopping or self._abandoned:
                return False
        if not joined.done():
            reason = f"no answer in {_JOIN_S:g}s. Give the head's address, on a machine where `ray start` has run"
        elif error := joined.exception():
            reason = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
        else:
            return True
        raise SoftstepError(f"cannot join Ray at {address}: {reason}")

    def _place(self) -> _Post:
        actors: Any = ray.remote(Actor)
        options = {"num_cpus": 1, "max_restarts": -1, "max_task_retries": -1, "scheduling_strategy": "SPREAD"}
        return _Post(actors.options(**options).remote(self._assignment), time.monotonic())

    def _is_over(self, post: _Post) -> bool:
        board, now = self._board, time.monotonic()
        post.asked = post.asked or post.actor.report.remote(board.stopping)
        if not ray.wait([post.asked], timeout=0)[0]:
            if now > post.heard_at + _UNPLACED_S:
                board.tell("a worker is waiting for Ray to place it; each needs a free CPU")
            # Whatever it held has been done by others, or is safe to leave.
            return bool(board.stopping or board.reached) and now > post.heard_at + _LEAVE_S
        version, life, report = ray.get(post.asked)
        if version != __version__:
            raise UsageError(f"a Ray node has softstep {version}, and this machine {__version__}; install one on all")
        if post.life not in (None, life):
            board.lost(post.life, "was lost with its process or its node")
        post.asked, post.heard_at, post.life = None, now, life
        board.take(life, report)
        if report.outcome is Ending.STOPPED and not board.stopping:  # it had taken itself for forsaken
            ray.kill(post.actor, no_restart=False)
            return False
        return report.outcome is not None or board.is_stuck(life)
