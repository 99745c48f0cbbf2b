"""What does the index hold of a page? A change to that needs a new `files.VERSION`."""

from typing import NamedTuple

from tantivy import Document, SchemaBuilder

from softstep.model.url import stored_url
from softstep.results import words

MAX_CHARS = 1_000_000
UNSTEMMED = "none"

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


class Shown(NamedTuple):
    url: str
    title: str
    text: str


def document(key: int, href: str, title: str, text: str, language: str | None) -> Document:
    """`text` is the page's content."""
    text, stemmer = " ".join(text[:MAX_CHARS].split()), words.stemmer_of(language)
    url, new = stored_url(href), Document()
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
    new.add_bytes("shown", f"{href}\n{title}\n{text}".encode(errors="replace"))
    return new


def shown(stored: Document) -> Shown:
    return Shown(*stored["shown"][0].decode().split("\n", 2))


def _prepared(text: str, stemmer: str | None) -> str:
    text = words.separated(text.encode(errors="replace").decode())
    return text if stemmer == ENGLISH else " ".join(shielded(words.analyzer(stemmer).analyze(text)))


def shielded(stems: list[str]) -> list[str]:
    """The English stemmer leaves alone a word that ends in a digit."""
    return [f"{stem}0" if "a" <= stem[-1] <= "z" else stem for stem in stems]
