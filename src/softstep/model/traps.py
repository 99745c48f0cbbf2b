"""What is remembered of a family of URLs on one host, and of a host's other names?"""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from softstep.model.url import fingerprint

MAX_FAMILIES = 64
"""The most families that one host has. URLs of any further pattern share the family `ANY`."""
MIRROR = 127
"""The number of the family that is all of a mirror's URLs."""
OVERGROWN = 126
"""The number of the family that flags a host with more URLs than the links into it justify."""
FIRST_SHAPE = 128
"""Families from this number on hold the URLs of one shape, whichever page led to them."""
ANY = "/*"
"""The pattern of the family for URLs that have no more specific one."""
SCATTERED = "/…"
"""The pattern of the one family that answers for a host's copies, and for barren pages spread over many patterns."""
ALIAS_SAMPLES = 3
"""An alias is believed after this many redirects that keep the path."""

_DIGITS = re.compile(r"[0-9]+")
_NUMBERED = re.compile(r"[A-Za-z_-]{0,12}#(?:\.[a-z]{2,5})?")


class Reason(StrEnum):
    BARREN = "barren"
    BREEDING = "breeding"
    VIEW = "view"
    TOKEN = "token"
    MIRROR = "mirror"
    OVERGROWN = "overgrown"


class Ruling(StrEnum):
    """The user's word, which outranks ours."""

    ALLOW = "allow"
    BLOCK = "block"


@dataclass(slots=True)
class Record:
    """The running evidence on a family, which policy/traps.py gathers and judges.

    It is stored as JSON with the names of the fields as keys, so renaming one would lose it in stored crawls.
    """

    fertile_run: int = 0
    """How many examined pages in a row were rich in new content. After a long run, pages are only sampled."""
    alert: int = 0
    """How many more pages must show something new before the family may be sampled again."""
    debt: float = 0.0
    """Rises with each doubtful page that is barren, and falls with each that shows something new."""
    barren: int = 0
    """How many pages have added to the debt since it was last zero."""
    spawned: int = 0
    """How many new URLs those pages led to."""
    renewal: float = 0.0
    """The moving average of new URLs for each of those pages."""
    led_on: bool = False
    """Whether any of its barren pages has led to a new URL."""
    future_pages: int = 0
    """How many pages had new text under a URL dated far in the future."""
    indexable: int = 0
    """How many of its first pages did not say noindex."""
    subjects: list[str] = field(default_factory=list)
    """For a shape: what its latest views were about."""
    signs: dict[str, int] = field(default_factory=dict)
    """For a shape: how many of its views had each sign."""
    with_content: int = 0
    """For a shape: how many of its samples had content of their own."""
    samples: list[int] = field(default_factory=list)
    """For a shape: the ids of the pages that become noise if it is parked. They are its views and its first pages."""
    example: str = ""
    """For a shape: the path of its latest view."""
    named_as_files: int = 0
    """For a folder: how many of its pages have a file's name. Negative once such a name has led to a file."""
    window_pages: int = 0
    """Pages fetched since the last check for breeding."""
    window_bred: int = 0
    """How many new URLs the pages since that check led to."""
    next_trial: int = 0
    """The value of `Family.fetched` at which to check for breeding again. 0 before the first check."""
    population: float = 0.0
    """The largest estimate of its size on which a survey has acquitted it. 0 if none has."""
    pending: int = 0
    """How many of its URLs were waiting at the last survey that was large enough to judge by."""
    uniform: bool = False
    """Whether, in that survey, its pages had about the same number of children."""
    on_trial: bool = False
    """Whether it is waiting for its dives to end."""
    dives: dict[str, list[float]] = field(default_factory=dict)
    """Each dive under way, as [steps, width, size], by the fingerprint of the page that it fetches next."""
    landings: list[list[float]] = field(default_factory=list)
    """Each finished dive of this trial, as [steps, size, bottomless]. policy/traps.py explains both lists."""


@dataclass(slots=True, eq=False)
class Family:
    host: int
    number: int
    pattern: str
    fetched: int = 0
    reason: str | None = None
    """Why its URLs are held back, if they are."""
    evidence: str = ""
    ruling: str | None = None
    origin: str | None = None
    """For a mirror: where the original is."""
    record: Record = field(default_factory=Record)

    @property
    def id(self) -> str:
        return f"{fingerprint(f'{self.host} {self.number}') & 0xFFFFFFFFFF:010x}"


class Brood(NamedTuple):
    """A fetched page of a family, and the still unfetched URLs of that family that it links to."""

    url: str
    own: list[str]
    """Those first found on this page."""
    shared: list[str]
    """Those first found on a page that is no sibling of this one."""


class Survey(NamedTuple):
    """What the store knows of a family's unfetched part."""

    host: int
    number: int
    pending: int
    broods: list[Brood]


class Alias(NamedTuple):
    """An origin that seems to redirect, path for path, to another."""

    origin: str
    host: int
    target: str
    samples: int
    """Negative once it has answered otherwise."""
    sections: str
    """The first directories that were sampled, separated by spaces."""


class Likeness(NamedTuple):
    """A page as it would be on any host."""

    host: int
    path: int
    content: int
    origin: str


def pattern_of(path: str) -> str:
    """A URL's first path segment with its digits masked, and its last if that is just a number with a label."""
    path, mark, _ = path.partition("?")
    first, slash, rest = path[1:].partition("/")
    masked = _DIGITS.sub("#", first[:60])
    if not slash:
        return f"/{masked}?*" if mark else f"/{masked}" if _NUMBERED.fullmatch(masked) else ANY
    last = _DIGITS.sub("#", rest.rpartition("/")[2][:40])
    return f"/{masked}/*{last}" if "#" in last and _NUMBERED.fullmatch(last) else f"/{masked}/*"
