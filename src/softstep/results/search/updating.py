"""How does the index come to hold just the pages that belong in it? By comparing the two sets of keys.

A page can enter or leave without being fetched again, as when its original changes, so a mark would not do.
"""

import time
from collections.abc import Callable

import numpy as np
import tantivy
from numpy.typing import NDArray

from softstep.parse.blocks import running_text
from softstep.parse.html import decode, tree_for_text
from softstep.parse.text import visible_text
from softstep.results import words
from softstep.results.bodies import Bodies
from softstep.results.search.documents import SCHEMA, document
from softstep.results.search.wanted import Wanted
from softstep.store.db.protocol import Database
from softstep.store.queries import lookup

_HEAP_BYTES = 64_000_000
_COMMIT_EVERY = 5000


def update(
    index: tantivy.Index,
    db: Database,
    bodies: Bodies,
    wanted: Wanted,
    deadline: float,
    progress: Callable[[int, int], None],
) -> bool:
    """Whether it came to the end in time."""
    held = _keys(index.searcher())
    going = np.setdiff1d(held, np.concatenate([wanted.keys, wanted.spared]))
    coming = np.flatnonzero(~np.isin(wanted.keys, held))
    done, indexed = 0, False
    if not (len(going) or len(coming)):
        return True
    writer = index.writer(_HEAP_BYTES, 1)
    try:
        if len(going):
            writer.delete_documents_by_query(tantivy.Query.term_set_query(SCHEMA, "key", going.tolist()))
        for at in coming:
            began = time.monotonic()
            if indexed and began > deadline:
                break
            capture = lookup.capture_row(db, int(wanted.captures[at]))
            if capture and (body := bodies.read(capture)):
                tree = tree_for_text(body.data, body.charset)
                text = visible_text(decode(body.data, body.charset)[0]) if tree is None else running_text(tree)
                declared = words.declared_language(
                    body.data[:4000].decode("latin-1"), body.head.joined("content-language")
                )
                language = words.language_of(text, declared)
                writer.add_document(document(int(wanted.keys[at]), capture.url, capture.title or "", text, language))
                indexed = True
            else:  # every step meets the lost pages again, and must still have time for the others
                deadline += time.monotonic() - began
            done += 1
            if done % _COMMIT_EVERY == 0:
                writer.commit()
            progress(done, len(coming))
        writer.commit()
        writer.garbage_collect_files()
    finally:
        writer.wait_merging_threads()
    return done == len(coming)


def _keys(searcher: tantivy.Searcher) -> NDArray[np.int64]:
    hits = searcher.search(tantivy.Query.all_query(), max(searcher.num_docs, 1), count=False).hits
    return np.array(searcher.fast_field_values("key", [address for _, address in hits]), np.int64)
