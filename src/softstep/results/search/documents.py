"""Which pages belong in the index, and what does it hold of each?

A document's key is made of its URL and its body's digest, so a revisit that found no change costs no indexing.
A change to what is stored needs a new `files.VERSION`.
"""

from array import array
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tantivy import Document, SchemaBuilder

from softstep.model.noise import Marks
from softstep.model.url import fingerprint, stored_url
from softstep.parse.blocks import running_text
from softstep.parse.html import decode, tree_for_text
from softstep.parse.text import visible_text
from softstep.results import words
from softstep.results.bodies import Body
from softstep.results.derived import Derived, is_judged
from softstep.store.db.protocol import Database
from softstep.store.queries import lookup
from softstep.store.queries import search as search_queries

MAX_CHARS = 1_000_000
UNSTEMMED = "none"
_STEP = 1000

# All languages share one field, so that their scores can be compared. The index itself stems English, which is
# quickest. Other languages are stemmed before they go in, and then `shielded`.
ENGLISH = "english"
SCHEMA = (
    SchemaBuilder()
    .add_integer_field("key", indexed=True, fast=True)
    .add_integer_field("fp", fast=True)
    .add_text_field("title", tokenizer_name=ENGLISH)
    .add_text_field("text", tokenizer_name=ENGLISH)
    .add_text_field("characters", tokenizer_name="whitespace", index_option="freq")
    .add_text_field("site", tokenizer_name="raw", index_option="basic")
    .add_text_field("place", tokenizer_name="raw", index_option="basic")
    .add_text_field("stemmer", stored=True, tokenizer_name="raw", index_option="basic")
    .add_bytes_field("shown", stored=True)
    .build()
)


class Wanted(NamedTuple):
    keys: NDArray[np.int64]
    captures: NDArray[np.int64]
    """For each key, in the order of fetching."""
    spared: NDArray[np.int64]
    """Keys that may stay if they are in: their captures are not judged yet."""


class Shown(NamedTuple):
    url: str
    title: str
    text: str


def wanted(db: Database, derived: Derived) -> Wanted:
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


def document(key: int, capture: lookup.CaptureRow, body: Body) -> Document:
    tree = tree_for_text(body.data, body.charset)
    text = visible_text(decode(body.data, body.charset)[0]) if tree is None else running_text(tree)
    title, text = capture.title or "", " ".join(text[:MAX_CHARS].split())
    declared = words.declared_language(body.data[:4000].decode("latin-1"), body.head.joined("content-language"))
    stemmer = words.stemmer_of(words.language_of(text, declared))
    url, new = stored_url(capture.url), Document()
    new.add_integer("key", key)
    new.add_integer("fp", url.fp)
    new.add_text("title", _prepared(title, stemmer))
    new.add_text("text", _prepared(text, stemmer))
    if characters := words.unspaced(title) + words.unspaced(text):
        new.add_text("characters", " ".join(characters))
    labels = url.host.split(".")
    for site in {url.authority, *(".".join(labels[at:]) for at in range(len(labels)))}:
        new.add_text("site", site)
    new.add_text("place", url.path)
    new.add_text("stemmer", stemmer or UNSTEMMED)
    new.add_bytes("shown", f"{capture.url}\n{title}\n{text}".encode(errors="replace"))
    return new


def shown(stored: Document) -> Shown:
    return Shown(*stored["shown"][0].decode().split("\n", 2))


def _prepared(text: str, stemmer: str | None) -> str:
    text = words.separated(text.encode(errors="replace").decode())
    return text if stemmer == ENGLISH else " ".join(shielded(words.analyzer(stemmer).analyze(text)))


def shielded(stems: list[str]) -> list[str]:
    """The English stemmer leaves alone a word that ends in a digit."""
    return [f"{stem}0" if "a" <= stem[-1] <= "z" else stem for stem in stems]
