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

from softstep.cluster.job import Heartbeat, Job, JobRunner
from softstep.cluster.local import Tally
from softstep.cluster.supervisor import EVERY_S, Supervisor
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
    def __init__(self, job: Job) -> None:
        tune_process()
        self._runner, self._life = JobRunner(job), os.urandom(8).hex()
        self._asked_at = time.monotonic()
        threading.Thread(target=self._runner.work, daemon=True).start()
        threading.Thread(target=self._stop_if_forsaken, daemon=True).start()

    def heartbeat(self, stop: bool) -> tuple[str, str, Heartbeat]:
        self._asked_at = time.monotonic()
        if stop:
            self._runner.stop()
        return __version__, self._life, self._runner.heartbeat()

    def _stop_if_forsaken(self) -> None:
        while time.monotonic() < self._asked_at + _FORSAKEN_S:
            time.sleep(1)
        self._runner.stop()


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
class _Placement:
    actor: Any
    heard_at: float
    asked: Any = None
    life: str | None = None


class RayPool:
    def __init__(self, run: Run, watcher: Watcher, load_hooks: HookLoader) -> None:
        self._settings = run.settings
        self._job, self._supervisor = Job.of(run, load_hooks, elsewhere=True), Supervisor(run, watcher)
        self._abandoned = False

    @property
    def tally(self) -> Tally:
        return self._supervisor.tally

    def stop(self, ending: Ending) -> None:
        self._supervisor.stop(ending)

    async def work(self) -> Ending:
        try:
            await asyncio.to_thread(self._drive)  # on the main thread, Ray would take over our signals
        finally:
            self._abandoned = True
        return self._supervisor.ending()

    def _drive(self) -> None:
        if (joins := not ray.is_initialized()) and not self._join():
            return
        placements: list[_Placement] = []
        try:
            placements += [self._place() for _ in range(self._settings.workers)]
            while placements and not self._abandoned:
                time.sleep(EVERY_S / 2)
                for placement in placements[:]:
                    if self._is_over(placement):
                        placements.remove(placement)
                        ray.kill(placement.actor)
                self._supervisor.show()
        except RayError as error:
            reason = str(error).strip().rpartition("\n")[2]
            raise SoftstepError(f"a worker cannot run on Ray: {reason}. Is softstep installed on every node?") from None
        finally:
            for placement in placements:
                with suppress(RayError):
                    ray.kill(placement.actor)
            if joins:
                ray.shutdown()

    def _join(self) -> bool:
        """False if the run was stopped first. Left alone, Ray tries a wrong address for many minutes."""
        address, give_up_at = self._settings.ray, time.monotonic() + _JOIN_S
        assert address is not None
        joined: Future[None] = Future()
        threading.Thread(target=_connect, args=[address, joined], daemon=True).start()
        while not wait([joined], EVERY_S).done and time.monotonic() < give_up_at:
            if self._supervisor.stopping or self._abandoned:
                return False
        if not joined.done():
            reason = f"no answer in {_JOIN_S:g}s. Give the head's address, on a machine where `ray start` has run"
        elif error := joined.exception():
            reason = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
        else:
            return True
        raise SoftstepError(f"cannot join Ray at {address}: {reason}")

    def _place(self) -> _Placement:
        actors: Any = ray.remote(Actor)
        options = {"num_cpus": 1, "max_restarts": -1, "max_task_retries": -1, "scheduling_strategy": "SPREAD"}
        return _Placement(actors.options(**options).remote(self._job), time.monotonic())

    def _is_over(self, placement: _Placement) -> bool:
        supervisor, now = self._supervisor, time.monotonic()
        placement.asked = placement.asked or placement.actor.heartbeat.remote(supervisor.stopping)
        if not ray.wait([placement.asked], timeout=0)[0]:
            if now > placement.heard_at + _UNPLACED_S:
                supervisor.tell("a worker is waiting for Ray to place it; each needs a free CPU")
            # Whatever it held has been done by others, or is safe to leave.
            return bool(supervisor.stopping or supervisor.reached) and now > placement.heard_at + _LEAVE_S
        version, life, heartbeat = ray.get(placement.asked)
        if version != __version__:
            raise UsageError(f"a Ray node has softstep {version}, and this machine {__version__}; install one on all")
        if placement.life not in (None, life):
            supervisor.lost(placement.life, "was lost with its process or its node")
        placement.asked, placement.heard_at, placement.life = None, now, life
        supervisor.take(life, heartbeat)
        if heartbeat.outcome is Ending.STOPPED and not supervisor.stopping:  # it had taken itself for forsaken
            ray.kill(placement.actor, no_restart=False)
            return False
        return heartbeat.outcome is not None or supervisor.is_stuck(life)
