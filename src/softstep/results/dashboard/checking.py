"""How does the dashboard have a check at hand, when a check reads every page?

A thread makes one when somebody asks and the crawl has changed since the last. Until it is done, the last one stands.
"""

import threading
import time
from contextlib import closing
from typing import NamedTuple

from softstep.model.errors import SoftstepError
from softstep.model.faults import Check
from softstep.results.check.groups import Group, groups_of
from softstep.results.crawl import Crawl
from softstep.store.db import meta
from softstep.store.folder import Folder
from softstep.store.queries import search as search_queries

_REST_PER_WORK = 10
"""Beside a running crawl, which makes every check out of date at once."""
_RETRY_S = 5
_PATIENCE_S = 0.3


class State(NamedTuple):
    check: Check | None
    groups: list[Group]
    is_current: bool
    share: float
    """Of the check that is being made."""
    problem: str | None


class _ClosedError(Exception):
    pass


class Checking:
    def __init__(self, crawl: Crawl) -> None:
        self._crawl, self._folder = crawl, Folder(crawl.folder)
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None
        self._made: tuple[str | None, Check | None, list[Group]] = (None, None, [])
        """With the crawl's stamp from before it was begun."""
        self._share = self._rested_at = 0.0
        self._problem: str | None = None

    def state(self) -> State:
        stamp, is_busy = self._stamp(), self._problem or self._folder.in_use()
        with self._lock:
            is_idle = not (self._thread and self._thread.is_alive())
            if is_idle and stamp != self._made[0] and not (is_busy and time.monotonic() < self._rested_at):
                self._thread = threading.Thread(target=self._check, args=(stamp,), daemon=True)
                self._thread.start()
                self._thread.join(_PATIENCE_S)  # enough for a small crawl
        made_for, check, groups = self._made
        return State(check, groups, made_for == stamp, self._share, self._problem)

    def close(self) -> None:
        self._closed.set()
        if self._thread:
            self._thread.join(_RETRY_S)

    def _stamp(self) -> str:
        """A link's verdict also changes when its target is skipped or deferred, which makes no capture."""
        with closing(self._folder.open_to_read()) as db:
            return repr((search_queries.stamp(db), sorted(meta.totals(db).items())))

    def _check(self, stamp: str) -> None:
        began = time.monotonic()
        try:
            check = self._crawl.check(progress=self._tell)
            self._made, self._problem = (stamp, check, groups_of(check.findings)), None
        except (SoftstepError, OSError) as error:
            self._problem = str(error)
        except Exception as error:  # a fault of ours must not pass for slow progress
            self._problem = f"{type(error).__name__}: {error}"
        ended = time.monotonic()
        self._share, self._rested_at = 0.0, ended + max(_REST_PER_WORK * (ended - began), _RETRY_S)

    def _tell(self, done: int, total: int) -> None:
        if self._closed.is_set():
            raise _ClosedError
        self._share = done / total if total else 0.0
