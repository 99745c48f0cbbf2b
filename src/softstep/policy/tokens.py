"""Is this value of a URL a token, which the site makes up for each link and which selects nothing?

It is one if the same URL comes again with another value, shows nothing new, and hands out yet more values. One page
that differs by it proves the opposite, for good. So does one with content whose value there is too short for a token.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from softstep.model.traps import Family, Reason

PROOFS = 3
_TOKEN = re.compile(r"(?:(?<=[?&;])([^=&;?/]{1,40})=|(?<=/))((?=[^/?&;]*[0-9])[\w.~%()+=-]{8,})(?=[/?&;]|$)", re.ASCII)
_WORDY = re.compile(r"[a-z]{3}[-_.][a-z]{3}|\.[a-z]{2,5}$|^[0-9]{4}-[0-9]{2}-|^[a-z]{4,}[0-9]{1,4}$", re.IGNORECASE)
"""A slug, a file's name, a date, or a word with a number."""
_SHORT = re.compile(r"[?&;]([^=&;?/]{1,40})=[^&;]{1,7}(?![^&;])")
_LEAST_IN_PATH = 16


class Slot(NamedTuple):
    """A place in a URL whose value looks as a token would."""

    pattern: str
    start: int
    end: int
    value: str

    @property
    def in_query(self) -> bool:
        return self.pattern.endswith("=*")


def slots_in(target: str) -> Iterator[Slot]:
    # The search is slow, and most URLs have neither a parameter nor room for a token among their folders.
    if target.rfind("/") <= _LEAST_IN_PATH and not ("?" in target or "&" in target or ";" in target):
        return
    for match in _TOKEN.finditer(target):
        name, value, before = match[1], match[2], target[: match.start()]
        if _WORDY.search(value):
            continue
        if name:
            yield Slot(f"/…?{name}=*", match.start(), match.end(), value)
        elif "?" not in before and len(value) >= _LEAST_IN_PATH and match.end() < len(target):
            yield Slot(f"{before}*/…", match.start(), match.end(), value)


def short_slots_in(target: str) -> list[str]:
    """The patterns of the parameters whose values are too short for a token."""
    return [f"/…?{name}=*" for name in _SHORT.findall(target)]


def disprove(family: Family) -> None:
    family.record.debt, family.reason, family.evidence = -1, None, ""


def without(target: str, slot: Slot, stand_in: str = "") -> str:
    """A segment of the path cannot be left out, so one value stands in for all."""
    before, after = target[: slot.start], target[slot.end :]
    if not slot.in_query:
        return before + stand_in + after
    return before + after[1:] if before[-1] == "?" and after else before[:-1] + after


def count_repeat(family: Family, slot: Slot, *, differs: bool, hands_out_more: bool) -> None:
    """A URL has been fetched before with another value."""
    record = family.record
    family.fetched += 1
    if differs:
        disprove(family)
    elif hands_out_more and record.debt >= 0:
        record.barren += 1
        if record.barren >= PROOFS and not family.reason:
            family.reason, record.subjects = Reason.TOKEN, [slot.value]
            family.evidence = (
                f"{record.barren} pages were the same with another value here, and linked to yet more values, so links "
                f"are followed {'without it' if slot.in_query else 'with one value for all'}"
            )
