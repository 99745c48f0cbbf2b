"""Which pages belong in the index?

A document's key is made of its URL, its title and its content, so a revisit that found those unchanged costs
no indexing.
"""

from array import array
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softstep.model.noise import Marks
from softstep.model.url import fingerprint, stored_url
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
    """The fingerprints of pages that may stay if they are in: their captures are not read yet."""


def wanted_pages(db: Database, derived: Derived) -> Wanted:
    """Read in short steps, so that it holds no snapshot open beside a running crawl."""
    found, spared, judged = array("q"), array("q"), derived.taken_in()
    for after, end in lookup.steps(lookup.last_capture(db), _STEP):
        noindex = search_queries.noindex_between(db, after, end)
        for capture in lookup.standing_between(db, after, end):
            if is_judged(capture) and capture.archived and capture.id not in noindex:
                if capture.id > judged:
                    spared.append(stored_url(capture.url).fp)
                elif derived.marks(capture) == Marks():
                    if (edition := derived.contents.edition(capture)) is None and not derived.is_unread(capture):
                        derived.contents.read([capture])  # it was cut short, or was taken for a view
                        edition = derived.contents.edition(capture)
                    if edition is None:
                        spared.append(stored_url(capture.url).fp)
                    else:
                        found.extend((fingerprint(f"{capture.url} {capture.title} {edition}"), capture.id))
    keys, numbers = np.array(found, np.int64).reshape(-1, 2).T
    return Wanted(keys, numbers, np.array(spared, np.int64))
