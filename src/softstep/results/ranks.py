"""How many pages link to each page, and what is its PageRank?

The links pass through a temporary file, so memory holds only a few numbers for each page.
"""

from array import array
from functools import partial
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softstep.model.pagerank import DAMPING, settle
from softstep.store.db.protocol import Database
from softstep.store.queries import link_graph

_EDGES_AT_ONCE = 1 << 17
_PAGES_AT_ONCE = 1000
_ROUNDS = 50


class Standing(NamedTuple):
    inlinks: int
    """Other fetched pages that link or redirect to it."""
    rank: float
    """The average page has 1."""


class PageRanks:
    def __init__(self, db: Database) -> None:
        self._pages = np.unique(np.frombuffer(array("q", link_graph.fetched_pages(db)), np.int64))
        size = len(self._pages)
        self._inlinks, outlinks = np.zeros(size, np.int32), np.zeros(size, np.int32)
        self._rank: NDArray[np.float64] = np.ones(size)
        if not size:
            return
        with TemporaryFile() as file:
            linking = link_graph.links_by_page(db)
            while pages := list(islice(linking, _PAGES_AT_ONCE)):
                edges = self._edges(pages)
                np.add.at(outlinks, edges[:, 0], 1)
                np.add.at(self._inlinks, edges[:, 1], 1)
                file.write(edges.tobytes())
            self._rank = settle(outlinks, partial(_gather, file), total=size, rounds=_ROUNDS)

    def _edges(self, pages: list[tuple[int, bytes, bytes]]) -> NDArray[np.int32]:
        targets = [
            np.concatenate([np.frombuffer(inner, "<i8"), np.frombuffer(outer, "<i8")[1::2]])
            for _, inner, outer in pages
        ]
        sources = np.repeat(np.array([fp for fp, *_ in pages], np.int64), [len(each) for each in targets])
        named = np.stack([sources, np.concatenate(targets)], axis=1)
        places = np.minimum(np.searchsorted(self._pages, named), len(self._pages) - 1)
        kept: NDArray[np.intp] = places[(self._pages[places] == named).all(axis=1) & (named[:, 0] != named[:, 1])]
        return kept.astype(np.int32)

    def of(self, fp: int) -> Standing:
        at = int(np.searchsorted(self._pages, fp))
        if at == len(self._pages) or self._pages[at] != fp:
            return Standing(0, 1 - DAMPING)
        return Standing(int(self._inlinks[at]), float(self._rank[at]))

    def best(self, count: int) -> list[int]:
        """Fingerprints, the highest rank first."""
        return [int(fp) for fp in self._pages[np.argsort(-self._rank, kind="stable")[:count]]]


def _gather(file: IO[bytes], share: NDArray[np.float64]) -> NDArray[np.float64]:
    inflow = np.zeros(len(share))
    file.seek(0)
    while data := file.read(8 * _EDGES_AT_ONCE):
        edges = np.frombuffer(data, np.int32).reshape(-1, 2)
        np.add.at(inflow, edges[:, 1], share[edges[:, 0]])
    return inflow
