"""How does search keep up with a crawl without getting in its way?

A search answers from the index as it stands. If that is behind, it sets off a thread that catches up in short steps,
and that rests between them while the crawl runs. Nothing is indexed until somebody searches.
"""

import threading
import time
from contextlib import closing
from typing import NamedTuple

from softstep.model.errors import SoftstepError
from softstep.model.results import Hits
from softstep.results.crawl import Crawl
from softstep.results.search import Index
from softstep.store.folder import Folder
from softstep.store.queries import search as search_queries

_STEP_S = 2
_REST_PER_WORK = 3
_OUTAGE_S = 0.3


class Progress(NamedTuple):
    complete: bool
    share: float
    problem: str | None
    left_out: str | None


class Searching:
    def __init__(self, crawl: Crawl) -> None:
        self._folder = Folder(crawl.folder)
        self._index = Index(self._folder)
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None
        self._indexed: str | None = None
        """The crawl's stamp before the last step that left nothing to do."""
        self._share = 0.0
        self._problem: str | None = None

    def search(self, query: str, limit: int) -> tuple[Hits, Progress]:
        stamp = self._stamp()
        if query.strip() and (stamp != self._indexed or self._index.left_out):  # lost files may be back
            with self._lock:
                if not (self._thread and self._thread.is_alive()):
                    self._thread = threading.Thread(target=self._catch_up, daemon=True)
                    self._thread.start()
                    self._thread.join(_OUTAGE_S)  # enough for a small crawl
        notes = filter(None, (self._index.left_out, self._index.set_aside))
        progress = Progress(stamp == self._indexed, self._share, self._problem, ". ".join(notes) or None)
        return self._index.search(query, limit), progress

    def close(self) -> None:
        self._closed.set()
        if self._thread:
            self._thread.join(2 * _STEP_S)

    def _stamp(self) -> str:
        with closing(self._folder.open_to_read()) as db:
            return search_queries.stamp(db)

    def _catch_up(self) -> None:
        finished = False
        try:
            while not (finished or self._closed.is_set()):
                began, stamp = time.monotonic(), self._stamp()
                if finished := self._index.catch_up(_STEP_S, self._tell):
                    self._indexed = stamp
                self._problem = None
                if self._folder.in_use():
                    self._closed.wait(_REST_PER_WORK * (time.monotonic() - began))
        except (SoftstepError, OSError) as error:
            self._problem = str(error)
        except Exception as error:  # a fault of ours, which must not pass for slow progress
            self._problem = f"{type(error).__name__}: {error}"

    def _tell(self, done: int, total: int) -> None:
        self._share = done / total if total else 0.0
