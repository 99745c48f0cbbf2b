"""A crawl's search index, kept open. It never touches the crawl's own files but to read them."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

import numpy as np
import tantivy

from softstep.model.errors import StorageError, UsageError, storage_failure
from softstep.model.results import Hit, Hits
from softstep.results import words
from softstep.results.derived import Derived, open_derived
from softstep.results.ranks import PageRanks
from softstep.results.search import documents
from softstep.results.search.files import Files, Note
from softstep.results.search.query import parts_of, query_of
from softstep.results.search.snippets import snippet_of
from softstep.results.search.updating import update
from softstep.results.search.wanted import wanted_pages
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import link_graph, lookup
from softstep.store.queries import search as search_queries

RERANKED = 1000
"""Link rank reorders this many of the best by BM25."""
RANK_WEIGHT = 0.5
"""The most that link rank adds to a score, as a share of it."""
_HALF_WEIGHT_RANK = 3
_GROWTH_TO_RANK_AGAIN = 1.1

Progress = Callable[[int, int], None]


class _View(NamedTuple):
    signature: tuple[int, ...]
    searcher: tantivy.Searcher
    stemmers: list[str]
    note: Note


class _BrokenError(StorageError):
    pass


class Index:
    """Threads may share it, and processes its folder. A search sees the last commit, and waits for no catch-up."""

    def __init__(self, folder: str | os.PathLike[str] | Folder) -> None:
        self._folder = folder if isinstance(folder, Folder) else Folder(folder)
        self._folder.open_to_read().close()
        self._files = Files(self._folder.path)
        self._view: _View | None = None
        self._opening = threading.Lock()
        self.left_out: str | None = None
        """What the last finished catch-up could not read, and what to do. Each catch-up tries those pages again."""
        self.set_aside: str | None = None
        """In words, the pages that could not be read in full."""

    def catch_up(self, limit_s: float = math.inf, progress: Progress | None = None) -> bool:
        """Take in what the crawl holds now. False if time ran out. `progress` is told the work done, and all of it."""
        deadline = time.monotonic() + limit_s
        try:
            return self._catch_up(deadline, progress, afresh=False)
        except _BrokenError:
            return self._catch_up(deadline, progress, afresh=True)

    def search(self, query: str, limit: int = 10, offset: int = 0) -> Hits:
        """Among the pages taken in so far."""
        if limit < 0 or offset < 0:
            raise UsageError(f"a search's limit and offset cannot be negative; got {limit} and {offset}")
        try:
            return self._search(query, limit, offset)
        except _BrokenError:
            self._catch_up(math.inf, None, afresh=True)
            return self._search(query, limit, offset)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        """tantivy raises ValueError for all that goes wrong, or panics, with a class that cannot be imported."""
        try:
            yield
        except OSError as error:
            raise storage_failure(self._files.path, error) from error
        except BaseException as error:
            if not isinstance(error, ValueError) and type(error).__name__ != "PanicException":
                raise
            raise _BrokenError(
                f"cannot use the index in {self._files.path}: {error}; check the disk's free space, or delete it"
            ) from error

    def _catch_up(self, deadline: float, progress: Progress | None, *, afresh: bool) -> bool:
        with self._failures(), self._files.locked(deadline) as held, closing(self._folder.open_to_read()) as db:
            if not held:
                return False
            if afresh or not self._files.is_whole():
                self._files.clear()
                tantivy.Index(documents.SCHEMA, str(self._files.path))
            stamp, last, note = search_queries.stamp(db), lookup.last_capture(db), self._files.note()
            # Ranking reads every link, so beside a running crawl it waits for the crawl to grow.
            ranks_hold = note.ranked_at <= last < note.ranked_at * _GROWTH_TO_RANK_AGAIN and self._folder.in_use()
            with open_derived(self._folder, db) as derived:
                finished, lost = note.stamp == stamp and (ranks_hold or note.ranked_at == last), None
                if not finished:
                    tell = progress or (lambda done, total: None)
                    if finished := self._take_in(db, derived, last, deadline, tell):
                        lost = derived.contents.bodies.losses.message("the search leaves out {}")
                        note = note if ranks_hold else _ranked(db, last)
                        tell(2 * last + 1, 2 * last + 1)
                    self._files.save(note._replace(stamp=stamp if finished and not lost else ""))
                if finished:
                    self.left_out, self.set_aside = lost, derived.contents.set_aside()
            return finished

    def _take_in(self, db: Database, derived: Derived, last: int, deadline: float, tell: Progress) -> bool:
        judged = derived.catch_up((deadline - time.monotonic()) / 2, lambda done, _: tell(done, 2 * last + 1))
        indexed = update(
            self._open(),
            db,
            derived.contents,
            wanted_pages(db, derived),
            deadline,
            lambda done, total: tell(last + last * done // total, 2 * last + 1),
        )
        return judged and indexed

    def _open(self) -> tantivy.Index:
        index = tantivy.Index.open(str(self._files.path))
        index.register_tokenizer(documents.ENGLISH, words.analyzer(documents.ENGLISH))
        index.config_reader("manual")
        return index

    def _current_view(self) -> _View | None:
        with self._opening:
            signature = self._files.signature()
            if signature[0] and (self._view is None or self._view.signature != signature):
                searcher = self._open().searcher()
                stemmers = [name for name, _ in searcher.terms_with_prefix("stemmer", "")]
                self._view = _View(signature, searcher, stemmers, self._files.note())
            return self._view

    def _search(self, query: str, limit: int, offset: int) -> Hits:
        parts = parts_of(query)
        with self._failures():
            view = self._current_view()
            if view is None or not view.searcher.num_docs:
                return Hits(0, [])
            searcher = view.searcher
            found = searcher.search(
                query_of(parts, view.stemmers), min(max(offset + limit, RERANKED), searcher.num_docs)
            )
            best = found.hits
            scores = np.array([score for score, _ in best])
            pages = searcher.fast_field_values("fp", [address for _, address in best[:RERANKED]])
            scores[:RERANKED] *= _boosts(view.note, np.array(pages, np.int64))
            hits = []
            for at in np.argsort(-scores, kind="stable").tolist()[offset : offset + limit]:
                stored = searcher.doc(best[at][1])
                url, title, text = documents.shown(stored)
                hits.append(
                    Hit(url, title, round(float(scores[at]), 4), *snippet_of(text, parts, stored["stemmer"][0]))
                )
            return Hits(found.count, hits)  # type: ignore[attr-defined]  # missing from tantivy's stubs


def _ranked(db: Database, last: int) -> Note:
    ranks, pages = PageRanks(db), np.unique(np.fromiter(link_graph.fetched_pages(db), np.int64))
    return Note("", last, pages, np.fromiter((ranks.of(int(fp)).rank for fp in pages), np.float64))


def _boosts(note: Note, pages: np.ndarray) -> np.ndarray:
    if not len(note.pages):
        return np.ones(len(pages))
    places = np.minimum(np.searchsorted(note.pages, pages), len(note.pages) - 1)
    ranks = np.where(note.pages[places] == pages, note.ranks[places], 0)
    return np.asarray(1 + RANK_WEIGHT * ranks / (ranks + _HALF_WEIGHT_RANK))
