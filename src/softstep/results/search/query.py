"""What does a query ask for? Any text is one: what is not understood is taken for words."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from tantivy import Occur, Query

from softstep.model.seed import read_seed
from softstep.results import words
from softstep.results.search.documents import SCHEMA, UNSTEMMED

TITLE_WEIGHT = 2.0
MAX_CHARS = 1000
_PATH_BYTES = 500  # tantivy bounds the size of a pattern
_PART = re.compile(r'(-?)(?:["“”„]([^"“”„]*)["“”„]?|(site:)?([^\s"“”„]+))', re.IGNORECASE)


class Part(NamedTuple):
    text: str
    """Words that must stand together, or a site."""
    is_site: bool
    excluded: bool


def parts_of(query: str) -> list[Part]:
    plain = query[:MAX_CHARS].encode(errors="replace").decode()
    found = (Part(phrase or word, bool(site), bool(minus)) for minus, phrase, site, word in _PART.findall(plain))
    return list(dict.fromkeys(found))


def stemmer_named(name: str) -> str | None:
    return None if name == UNSTEMMED else name


def query_of(parts: Sequence[Part], stemmers: Sequence[str]) -> Query:
    """Every part must hold, and any one of the sites. `stemmers` are those of the indexed pages."""
    clauses, sites = [], []
    for part in parts:
        query = _site(part.text) if part.is_site else _in_each_language(part.text, stemmers)
        if query is None:
            continue
        if part.is_site and not part.excluded:
            sites.append(query)
        else:
            clauses.append((Occur.MustNot if part.excluded else Occur.Must, query))
    asks_for_words = any(occur == Occur.Must for occur, _ in clauses)
    if sites:
        clauses.append((Occur.Must, Query.const_score_query(_any(sites), 0 if asks_for_words else 1)))
    elif clauses and not asks_for_words:
        clauses.append((Occur.Must, Query.all_query()))
    return Query.boolean_query(clauses) if clauses else Query.empty_query()


def _any(queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def _all(queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Must, query) for query in queries])


def _site(text: str) -> Query:
    name, path = text.lower().lstrip("*."), "/"
    with suppress(ValueError):
        url = read_seed(text.lstrip("*."), typed=False).url
        name, path = url.authority, url.path
    site = Query.term_query(SCHEMA, "site", name, "basic")
    if path == "/":
        return site
    start = "".join(f"\\x{byte:02x}" for byte in path.encode()[:_PATH_BYTES])
    return _all([site, Query.regex_query(SCHEMA, "place", f"{start}.*")])


def _in_each_language(text: str, stemmers: Sequence[str]) -> Query | None:
    """A page is matched by the stems of its own language alone."""
    languages = defaultdict(list)
    for name in stemmers:
        stemmer = stemmer_named(name)
        if found := words.split(text, stemmer):
            languages[tuple(map(tuple, words.spellings(found, stemmer)))].append(name)
    if len(languages) < 2:
        return next(map(_in_any_spelling, languages), None)
    return _any(
        _all([_in_any_spelling(found), Query.const_score_query(Query.term_set_query(SCHEMA, "stemmer", names), 0)])
        for found, names in languages.items()
    )


def _in_any_spelling(spellings: Sequence[Sequence[str]]) -> Query:
    return Query.disjunction_max_query([_together(terms) for terms in spellings])


def _together(tokens: Sequence[str]) -> Query:
    """A lone character of a script without spaces is in no pair, so it has a field of its own."""
    lone = {token for token in tokens if words.characters(token) == [token]}
    needed = [Query.term_query(SCHEMA, "characters", token, "freq") for token in lone]
    if placed := [(at, token) for at, token in enumerate(tokens) if token not in lone]:
        needed.append(_any([Query.boost_query(_phrase("title", placed), TITLE_WEIGHT), _phrase("text", placed)]))
    return _all(needed)


def _phrase(field: str, placed: list[tuple[int, str]]) -> Query:
    if len(placed) == 1:
        return Query.term_query(SCHEMA, field, placed[0][1], "freq")
    return Query.phrase_query(SCHEMA, field, [*placed])
