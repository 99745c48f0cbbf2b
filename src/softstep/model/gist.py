"""Do two versions of a page say the same?

One version cannot tell a clock from an opening hour that happens to be now. So a gist keeps each such reading apart,
and it is set aside only when the other version has one in the same place that is right for the same time zone.
"""

from typing import NamedTuple


class Reading(NamedTuple):
    """A date or a time of day that may be a clock's."""

    digest: int
    zones: int
    """A bit for each way in which it could be the present."""


def write_gist(digest: int, readings: dict[int, Reading]) -> str:
    """`digest` is of the whole page, with each reading's mixed in by exclusive or. Readings are by their place."""
    return " ".join([f"{digest:x}", *(f"{place:x}:{it.digest:x}:{it.zones:x}" for place, it in readings.items())])


def same_gist(one: str | None, other: str | None) -> bool:
    if not (one and other):
        return False
    (digest, ours), (other_digest, theirs) = _read(one), _read(other)
    for place in ours.keys() & theirs.keys():
        if ours[place].zones & theirs[place].zones:
            digest ^= ours[place].digest ^ theirs[place].digest
    return digest == other_digest


def _read(gist: str) -> tuple[int, dict[int, Reading]]:
    digest, *readings = gist.split()
    numbers = ([int(part, 16) for part in reading.split(":")] for reading in readings)
    return int(digest, 16), {place: Reading(*rest) for place, *rest in numbers}
