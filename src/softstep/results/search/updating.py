"""How does the index come to hold just the pages that belong in it? By comparing the two sets of keys.

A page can enter or leave without being fetched again, as when its original changes, so a mark would not do.
"""

import time
from collections.abc import Callable

import numpy as np
import tantivy
from numpy.typing import NDArray

from softstep.results.reading.contents import Contents
from softstep.results.search.documents import SCHEMA, document
from softstep.results.search.wanted import Wanted
from softstep.store.db.protocol import Database
from softstep.store.queries import lookup

_HEAP_BYTES = 64_000_000
_COMMIT_EVERY = 5000


def update(
    index: tantivy.Index,
    db: Database,
    contents: Contents,
    wanted: Wanted,
    deadline: float,
    progress: Callable[[int, int], None],
) -> bool:
    """Whether it came to the end in time."""
    held, pages = _held(index.searcher())
    going = np.setdiff1d(held[~np.isin(pages, wanted.spared)], wanted.keys)
    coming = np.flatnonzero(~np.isin(wanted.keys, held))
    done = 0
    if not (len(going) or len(coming)):
        return True
    writer = index.writer(_HEAP_BYTES, 1)
    try:
        if len(going):
            writer.delete_documents_by_query(tantivy.Query.term_set_query(SCHEMA, "key", going.tolist()))
        for at in coming:
            if done and time.monotonic() > deadline:
                break
            capture = lookup.capture_row(db, int(wanted.captures[at]))
            if capture and (reading := contents.text_of(capture)):
                key, title = int(wanted.keys[at]), capture.title or ""
                writer.add_document(document(key, capture.url, title, reading.text, reading.language))
            done += 1
            if done % _COMMIT_EVERY == 0:
                writer.commit()
            progress(done, len(coming))
        writer.commit()
        writer.garbage_collect_files()
    finally:
        writer.wait_merging_threads()
    return done == len(coming)


def _held(searcher: tantivy.Searcher) -> list[NDArray[np.int64]]:
    """The documents' keys, and their pages' fingerprints."""
    hits = searcher.search(tantivy.Query.all_query(), max(searcher.num_docs, 1), count=False).hits
    addresses = [address for _, address in hits]
    return [np.array(searcher.fast_field_values(name, addresses), np.int64) for name in ("key", "fp")]
