"""A leased host's families: those of the pages that lead to its URLs, and those of its URLs' shapes."""

from softstep.model.traps import ANY, FIRST_SHAPE, MAX_FAMILIES, Family, pattern_of
from softstep.model.url import Url
from softstep.policy.novelty import Shown

MAX_SHAPES = 1000
_SEPARATE_LINEAGES = 2


class HostFamilies:
    def __init__(self, host: int) -> None:
        self.host = host
        self.by_number: dict[int, Family] = {}
        self.by_pattern: dict[str, Family] = {}
        self.shapes: dict[str, Family] = {}
        self.tokens: dict[str, Family] = {}
        self.folders: dict[str, Family] = {}
        """Those in which a file's name has led to a page."""
        self.held_back = False
        self.since_probe = 0
        self.has_plain_content = False
        """A shape without a query has shown content, during this lease."""
        self._last_shape = FIRST_SHAPE - 1

    def add(self, family: Family) -> Family:
        self.by_number[family.number] = family
        if family.number <= MAX_FAMILIES:
            self.by_pattern[family.pattern] = family
        elif family.number >= FIRST_SHAPE:
            self._last_shape = max(self._last_shape, family.number)
            sort = (
                self.folders if family.record.named_as_files else self.tokens if "…" in family.pattern else self.shapes
            )
            sort[family.pattern] = family
        self.held_back |= bool(family.reason or family.ruling)
        return family

    def enrol(self, family: Family) -> bool:
        """Give a shape its number, so that it can be stored. Half of the room is kept for those with a verdict."""
        if self._last_shape - FIRST_SHAPE >= (MAX_SHAPES if family.reason else MAX_SHAPES // 2):
            return False
        family.number = self._last_shape + 1
        self.add(family)
        return True

    def of(self, url: Url) -> Family:
        return self.named(pattern_of(url.path))

    def named(self, pattern: str) -> Family:
        if pattern not in self.by_pattern and len(self.by_pattern) >= MAX_FAMILIES - 1:
            pattern = ANY
        return self.by_pattern.get(pattern) or self.add(Family(self.host, len(self.by_pattern) + 1, pattern))

    def is_scattered(self, family: Family, shown: Shown, doubtful: bool) -> bool:
        """Whether a page's links answer to the shared family, so that a maze gets no fresh allowance for each path."""
        if doubtful or shown not in (Shown.STALE, Shown.THIN, Shown.FAINT) or family.record.led_on:
            return shown is Shown.COPY
        return sum(each.record.led_on for each in self.by_pattern.values()) >= _SEPARATE_LINEAGES

    @property
    def indexable(self) -> int:
        return sum(family.record.indexable for family in self.by_pattern.values())
