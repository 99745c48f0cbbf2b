"""Which shapes does a URL have?

A *shape* is a pattern for the URLs that do the same thing to different subjects, such as `/w?action=edit&title=*`.
A value with a digit is no part of one, unless it is a switch. Of the words, any one may be the subject while the
others pick an action, so a URL has several shapes. Only its host's pages can show which is the true one.
"""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

WILD, TAIL = "*", "**"
"""In a shape: any one value, and all the rest of the path."""
_MAX_SUBJECTS = 6
"""Only so many of a URL's first segments, and of its parameters, are tried as its subject."""
_MAX_WORD_CHARS = 100
_SWITCHES = ("0", "1")
_SEPARATOR = re.compile("[&;]")
_DIGIT = re.compile("[0-9]")
_HASH_CHARS = 8
_HASH = re.compile("(?=.*[a-f])[0-9a-f]{8,}")
_NAME_PART = re.compile("[^/:]+")


class Parts(NamedTuple):
    """A URL's path and query, without their escapes."""

    segments: tuple[str, ...]
    parameters: tuple[tuple[str, str], ...]

    @property
    def names(self) -> frozenset[str]:
        """What its values are made of."""
        return frozenset(_names_in("/".join([*self.segments, *(value for _, value in self.parameters)])))


class Shape(NamedTuple):
    pattern: str
    subject: str
    """What this URL has where the pattern has its wildcard, or its first one."""

    @property
    def wildcards(self) -> int:
        return self.pattern.replace(TAIL, WILD).count(WILD)


@lru_cache(maxsize=2048)
def parts_of(path: str) -> Parts:
    path, _, query = path.partition("?")
    pairs = [pair.partition("=") for pair in _SEPARATOR.split(query) if pair]
    parameters = sorted((unquote_plus(name), unquote_plus(value)) for name, _, value in pairs)
    return Parts(tuple(map(unquote, path[1:].split("/"))), tuple(parameters))


@lru_cache(maxsize=2048)
def shapes_of(path: str) -> tuple[Shape, ...]:
    """The widest first."""
    segments, parameters = parts_of(path)
    steps, pairs = [_word(each) for each in segments], [(_name(name), _setting(value)) for name, value in parameters]
    shapes = [
        Shape(_spelled([*steps[:at], TAIL], pairs), segment)
        for at, segment in enumerate(segments[:_MAX_SUBJECTS])
        if segment
    ]
    for at, step in enumerate(steps[:-1][:_MAX_SUBJECTS]):
        if step != WILD:
            shapes.append(Shape(_spelled([*steps[:at], WILD, *steps[at + 1 :]], pairs), step))
    for at, (name, value) in enumerate(pairs[:_MAX_SUBJECTS]):
        if value not in (WILD, *_SWITCHES):
            shapes.append(Shape(_spelled(steps, [*pairs[:at], (name, WILD), *pairs[at + 1 :]]), value))
    if WILD in steps or any(value == WILD for _, value in pairs):
        shapes.append(Shape(_spelled(steps, pairs), path))
    return tuple(shapes)


def any_order(path: str) -> Shape:
    """The shape of a sort order, which is the same on any path and with any values."""
    return Shape(_spelled([TAIL], [(_name(name), WILD) for name, _ in parts_of(path).parameters]), path)


def all_shapes(path: str) -> tuple[Shape, ...]:
    return (any_order(path), *shapes_of(path)) if "?" in path else shapes_of(path)


def fits(path: str, pattern: str) -> bool:
    return any(shape.pattern == pattern for shape in all_shapes(path))


def with_less(path: str) -> dict[str, str]:
    """The URL without one of its parameters, by that one's name, and without its query, by an empty name."""
    bare, _, query = path.partition("?")
    pairs, less = re.split("(?=[&;])", f"&{query}")[1:], {}
    for at, pair in enumerate(pairs[: 2 * _MAX_SUBJECTS] if query else ()):
        rest = "".join(pairs[:at] + pairs[at + 1 :])[1:]
        less[unquote_plus(pair[1:].partition("=")[0])] = f"{bare}?{rest}" if rest else bare
    return less | {"": bare} if len(pairs) > 1 else less


def complexity(path: str) -> int:
    """One for each parameter and one more if its value is a number or a hash, and one for each hash in the path."""
    segments, parameters = parts_of(path)
    hashes = sum(_HASH.fullmatch(segment) is not None for segment in segments)
    return hashes + sum(1 + (_setting(value) == WILD) for _, value in parameters)


def own_names(path: str) -> frozenset[str]:
    """What a page is called by: the last segment, the last one with a number, and the values of its query."""
    segments, parameters = parts_of(path)
    named = [segment for segment in segments if segment]
    values = [*named[-1:] * (not parameters or len(named) > 1), *[each for each in named if _DIGIT.search(each)][-1:]]
    values += [value for _, value in parameters if len(value) > 1]
    names = {name for value in values for name in _names_in(value)[-1:]}
    return frozenset(names | {name.partition(".")[0] for name in names} - {""})


def echoes(path: str, names: frozenset[str]) -> bool:
    """Whether the URL holds one of the names of the page that links to it."""
    parts = parts_of(path).names
    return not names.isdisjoint(parts | {part.partition(".")[0] for part in parts if part.count(".") > 1})


def _names_in(text: str) -> list[str]:
    """A hash is known by its start, since sites shorten it as they please."""
    return [name[:_HASH_CHARS] if _HASH.fullmatch(name) else name for name in _NAME_PART.findall(text)]


def _word(value: str) -> str:
    """One letter is a code, as a number is."""
    is_word = len(value) != 1 and len(value) <= _MAX_WORD_CHARS and value.isprintable() and not _DIGIT.search(value)
    return value.replace(WILD, "%2A") if is_word else WILD


def _setting(value: str) -> str:
    """A switch is a part of the shape. That also keeps a list's first page, which is a copy, from its later ones."""
    return value if value in _SWITCHES else _word(value)


def _name(name: str) -> str:
    return _DIGIT.sub("#", name[:_MAX_WORD_CHARS].replace(WILD, "%2A")) if name.isprintable() else "#"


def _spelled(steps: list[str], pairs: list[tuple[str, str]]) -> str:
    query = "&".join(dict.fromkeys(f"{name}={value}" for name, value in pairs))
    return f"/{'/'.join(steps)}{'?' * bool(query)}{query}"
