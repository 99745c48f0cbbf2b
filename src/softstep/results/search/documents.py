"""What does the index hold of a page? A change to that needs a new `files.VERSION`."""

from typing import NamedTuple

from tantivy import Document, SchemaBuilder

from softstep.model.url import stored_url
from softstep.results import words
from softstep.results.language import stemmer_of

MAX_CHARS = 1_000_000
UNSTEMMED = "none"
ENGLISH = "english"

# All languages share one field, so that their scores can be compared. Words are folded and stemmed before they go in.
SCHEMA = (
    SchemaBuilder()
    .add_integer_field("key", indexed=True, fast=True)
    .add_integer_field("fp", fast=True)
    .add_text_field("title", tokenizer_name="whitespace")
    .add_text_field("text", tokenizer_name="whitespace")
    .add_text_field("characters", tokenizer_name="whitespace", index_option="freq")
    .add_text_field("site", tokenizer_name="raw", index_option="basic")
    .add_text_field("place", tokenizer_name="raw", index_option="basic")
    .add_text_field("stemmer", stored=True, tokenizer_name="raw", index_option="basic")
    .add_bytes_field("shown", stored=True)
    .build()
)


class Shown(NamedTuple):
    url: str
    title: str
    text: str


def document(key: int, href: str, title: str, text: str, language: str | None) -> Document:
    """`text` is the page's content."""
    title, text = " ".join(title[:MAX_CHARS].split()), text[:MAX_CHARS]
    stemmer = stemmer_of(language)
    url, new = stored_url(href), Document()
    new.add_integer("key", key)
    new.add_integer("fp", url.fp)
    for field, content in (("title", title), ("text", text)):
        # A second spelling doubles both a word's count and the field's length, which BM25 weighs against each other.
        for terms in words.spellings(words.split(content, stemmer), stemmer):
            new.add_text(field, spelled := " ".join(terms))
        if not spelled.isascii() and (characters := words.characters(content)):
            new.add_text("characters", " ".join(characters))
    labels = url.host.split(".")
    for site in {url.authority, *(".".join(labels[at:]) for at in range(len(labels)))}:
        new.add_text("site", site)
    new.add_text("place", url.path)
    new.add_text("stemmer", stemmer or UNSTEMMED)
    new.add_bytes("shown", f"{href}\n{title}\n{text}".encode(errors="replace"))
    return new


def shown(stored: Document) -> Shown:
    url, title, text = stored["shown"][0].decode().split("\n", 2)
    return Shown(url, title, " ".join(text.split()))
