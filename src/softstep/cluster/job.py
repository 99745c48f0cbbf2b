"""A worker in another process is sent a `Job`, and sends back `Heartbeat`s. It is the same here and under Ray.

A job holds the run's secrets. It travels in memory, never in a file or on a command line.
"""

import asyncio
import pickle
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import uvloop

from softstep.cluster.local import OUTAGE_LEASES, LocalPool, Tally
from softstep.crawl.context import Run
from softstep.crawl.request_log import RequestLog
from softstep.crawl.steps.headers import Identity
from softstep.hooks.packing import pack
from softstep.hooks.registry import SCRIPT, HookLoader, Hooks, stop_wanted
from softstep.inputs.blocklist import read_blocklist
from softstep.model.errors import OutageError, SoftstepError, UsageError
from softstep.model.progress import Ending, Progress, Start, Watcher
from softstep.model.recrawl import Recrawl
from softstep.model.url import Url
from softstep.settings.table import Settings
from softstep.startup.intake import read_scope
from softstep.store import archive_mark
from softstep.store.db import meta
from softstep.store.db.retry import Retry
from softstep.store.folder import Folder, Location, note_login, with_login
from softstep.store.session import Membership


@dataclass(frozen=True, repr=False)
class Job:
    folder: Path
    elsewhere: Location | None
    """For a worker that may be on another machine, and so cannot use the folder."""
    settings: Settings
    identity: Identity
    db_login: str | None
    first_seed: Url
    recrawl: Recrawl | None
    script_hooks: bytes
    load_hooks: HookLoader
    home: str | None
    stamp: str | None
    began: float | None
    dead: tuple[int, ...] = ()

    @classmethod
    def of(cls, run: Run, load_hooks: HookLoader, *, elsewhere: bool) -> "Job":
        where, membership = run.folder.location(), run.membership
        return cls(
            run.folder.path.absolute(),
            where if elsewhere else None,
            run.settings,
            run.identity,
            where.db and with_login(where.db),
            run.first_seed,
            run.recrawl,
            packed_hooks(run.hooks),
            load_hooks,
            None if elsewhere else membership.home,
            membership.stamp,
            membership.began,
        )


def packed_hooks(hooks: Hooks) -> bytes:
    """Those of plug-ins are not sent: each worker sets its plug-ins up itself."""
    own = [[hook for hook in each if hook.owner == SCRIPT] for each in (hooks.page, hooks.link, hooks.event)]
    try:
        return pack(own)
    except Exception as error:
        raise UsageError(
            f"the hooks cannot be copied to other processes ({error}). "
            "Open files and connections inside the hook, or make it a plug-in, which each worker sets up itself"
        ) from None


@dataclass
class Heartbeat:
    """How a worker stands, and what is new since its last heartbeat."""

    lease: int | None = None
    progress: Progress | None = None
    tally: Tally = field(default_factory=Tally)
    stuck_s: float = 0.0
    wants_stop: bool = False
    """A hook has asked for the whole run to stop."""
    notices: list[str] = field(default_factory=list)
    log: list[bytes] = field(default_factory=list)
    outcome: Ending | SoftstepError | None = None


class _Working(NamedTuple):
    loop: asyncio.AbstractEventLoop
    pool: LocalPool
    hooks: Hooks


class JobRunner(Watcher):
    """Does a job. Any thread may call `heartbeat` and `stop`."""

    def __init__(self, job: Job, urgent: Callable[[], None] = lambda: None) -> None:
        """`urgent` is called when a heartbeat should not wait."""
        self._job, self._urgent = job, urgent
        self._heartbeat, self._lock = Heartbeat(), threading.Lock()
        self._retry = Retry(OUTAGE_LEASES * job.settings.lease, self.noticed)
        self._stopped = False
        self._working: _Working | None = None

    def progressed(self, progress: Progress) -> None:
        self._heartbeat.progress = progress

    def noticed(self, message: str) -> None:
        with self._lock:
            self._heartbeat.notices.append(message)

    def _logged(self, line: bytes) -> None:
        with self._lock:
            self._heartbeat.log.append(line)

    def _enlisted(self, lease: int) -> None:
        self._heartbeat.lease = lease
        self._urgent()

    def heartbeat(self) -> Heartbeat:
        with self._lock:
            heartbeat = replace(self._heartbeat, wants_stop=stop_wanted.is_set())
            self._heartbeat.notices, self._heartbeat.log = [], []
        if working := self._working:
            heartbeat.tally = working.pool.tally + Tally(hook_errors=working.hooks.errors.copy().total())
            heartbeat.stuck_s = working.pool.stuck_s
        return heartbeat

    def stop(self) -> None:
        self._stopped = True
        self._retry.end()
        if working := self._working:
            with suppress(RuntimeError):  # its loop has closed
                working.loop.call_soon_threadsafe(self._halt)

    def _halt(self) -> None:
        assert self._working is not None
        self._working.hooks.hurry()
        self._working.pool.stop(Ending.STOPPED)

    def work(self) -> None:
        outcome: Ending | SoftstepError
        try:
            with self._run() as run:
                outcome = uvloop.run(self._work(run))
        except SoftstepError as error:
            outcome = Ending.STOPPED if self._stopped and isinstance(error, OutageError) else error
        except Exception:
            outcome = SoftstepError(f"a worker failed:\n{traceback.format_exc()}")
        self._heartbeat.outcome = outcome

    async def _work(self, run: Run) -> Ending:
        pool = LocalPool(run, self, self._enlisted)
        self._working = _Working(asyncio.get_running_loop(), pool, run.hooks)
        if self._stopped:
            self._halt()
        return await pool.work()

    @contextmanager
    def _run(self) -> Iterator[Run]:
        given, retrying = self._job, self._retry.call
        settings, folder, log = given.settings, Folder(given.folder), None
        if given.db_login:
            note_login(given.db_login)
        with ExitStack() as stack:
            if given.elsewhere:
                folder = Folder(stack.enter_context(tempfile.TemporaryDirectory(prefix="softstep-")))
                folder.save(given.elsewhere)
            db = retrying(folder.open_to_work)
            stack.callback(db.close)
            if given.elsewhere:
                retrying(lambda: archive_mark.check(folder.storage, meta.recall(db, "mark")))
            if settings.log:
                log = RequestLog(settings.log, self._logged if given.elsewhere else None)
                stack.callback(log.close)
            lists = [read_blocklist(path) for path in settings.blocklist]
            scope, moves = retrying(lambda: read_scope(db, settings, lists))
            yield Run(
                folder,
                db,
                settings,
                scope,
                given.identity,
                log,
                given.first_seed,
                Start(given.folder, True, "", {}),
                self._hooks(),
                given.recrawl,
                Membership(True, given.home, given.stamp, given.began, moves, given.dead),
            )

    def _hooks(self) -> Hooks:
        given = self._job
        try:
            own = Hooks(*pickle.loads(given.script_hooks))
        except Exception as error:
            raise UsageError(f"a worker cannot load the hooks ({error}); install their module where it runs") from None
        return given.load_hooks(given.folder, own, given.settings)
