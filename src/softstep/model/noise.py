"""What is worthless, or says nothing new? The names are part of the stored format."""

from array import array
from enum import StrEnum
from typing import NamedTuple


class Noise(StrEnum):
    EMPTY = "empty"
    PARKED_DOMAIN = "parked_domain"
    LINK_FARM = "link_farm"
    SOFT_404 = "soft_404"
    VIEW = "view"


NOISES = {
    Noise.EMPTY: "it shows nothing without scripts",
    Noise.PARKED_DOMAIN: "it is a parked domain's page",
    Noise.LINK_FARM: "it is a link farm",
    Noise.SOFT_404: "it is a not-found page in spite of its status",
    Noise.VIEW: "it is another view of content that has a page of its own",
}


class Marks(NamedTuple):
    noise: str | None = None
    near_duplicate_of: str | None = None
    duplicate_of: str | None = None


class HostList(NamedTuple):
    """One `--blocklist`. A million names take 8 MB."""

    name: str
    hosts: "array[int]"
    """Their fingerprints, sorted."""


class Sketch(NamedTuple):
    """What is kept of a page's text, to compare it with others."""

    heading: int
    shingles: bytes
    bands: list[int]
    gist: int | None
    """The same for pages that differ only in their numbers, or in naming their own address. Short pages only."""
