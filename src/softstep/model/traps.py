"""What is remembered of a family of URLs on one host, and of a host's other names?"""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from softstep.model.url import fingerprint

MAX_FAMILIES = 64
"""For one host. URLs of any further pattern share the last."""
MIRROR = 127
"""The number of the family that is all of a mirror's URLs."""
OVERGROWN = 126
"""The number of the family that flags a host with more URLs than the links into it justify."""
ANY = "/*"
SCATTERED = "/…"
"""The pattern of the family of what exact copies lead to, and barren pages under many patterns."""
ALIAS_SAMPLES = 3
"""An alias is believed after so many."""

_DIGITS = re.compile(r"[0-9]+")
_NUMBERED = re.compile(r"[A-Za-z_-]{0,12}#(?:\.[a-z]{2,5})?")


class Reason(StrEnum):
    BARREN = "barren"
    BREEDING = "breeding"
    MIRROR = "mirror"
    OVERGROWN = "overgrown"


class Ruling(StrEnum):
    """The user's word, which outranks ours."""

    ALLOW = "allow"
    BLOCK = "block"


@dataclass(slots=True)
class Record:
    """The running evidence. policy/traps.py says what each figure means."""

    fertile_run: int = 0
    alert: int = 0
    debt: float = 0.0
    barren: int = 0
    spawned: int = 0
    renewal: float = 0.0
    led_on: bool = False
    future_pages: int = 0
    largest: int = 0
    window_pages: int = 0
    window_bred: int = 0
    next_trial: int = 0
    population: float = 0.0
    pending: int = 0
    uniform: bool = False
    on_trial: bool = False
    dives: dict[str, list[float]] = field(default_factory=dict)
    landings: list[list[float]] = field(default_factory=list)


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
