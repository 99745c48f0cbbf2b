"""Which pages belong in the index?

A document's key is made of its URL and its body's digest, so a revisit that found no change costs no indexing.
"""

from array import array
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softstep.model.noise import Marks
from softstep.model.url import fingerprint
from softstep.results.derived import Derived, is_judged
from softstep.store.db.protocol import Database
from softstep.store.queries import lookup
from softstep.store.queries import search as search_queries

_STEP = 1000


class Wanted(NamedTuple):
    keys: NDArray[np.int64]
    captures: NDArray[np.int64]
    """For each key, in the order of fetching."""
    spared: NDArray[np.int64]
    """Keys that may stay if they are in: their captures are not judged yet."""


def wanted_pages(db: Database, derived: Derived) -> Wanted:
    """Read in short steps, so that it holds no snapshot open beside a running crawl."""
    found, spared, judged = array("q"), array("q"), derived.taken_in()
    for after, end in lookup.steps(lookup.last_capture(db), _STEP):
        noindex = search_queries.noindex_between(db, after, end)
        for capture in lookup.standing_between(db, after, end):
            if is_judged(capture) and capture.archived and not (capture.duplicate_of or capture.id in noindex):
                key = fingerprint(f"{capture.url} {capture.digest}")
                if capture.id > judged:
                    spared.append(key)
                elif derived.marks(capture) == Marks():
                    found.extend((key, capture.id, fingerprint(capture.digest or "")))
    keys, numbers, digests = np.array(found, np.int64).reshape(-1, 3).T
    firsts = np.sort(np.unique(digests, return_index=True)[1])  # copies whose original has changed are still alike
    return Wanted(keys[firsts], numbers[firsts], np.array(spared, np.int64))
