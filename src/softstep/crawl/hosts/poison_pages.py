"""How is a page that kills its worker found, and set aside?

After a worker is lost, its hosts' next URLs go one at a time, and each try is committed before it is made. A URL that
was in flight when a worker died gets a *strike*. It is tried again with fewer other suspects in flight each time, and
at last alone, so that a harmless page is never set aside with the one that kills.
"""

from dataclasses import dataclass

from softstep.model.lease import HostRecord

MOST_STRIKES = 3
SET_ASIDE = f"its worker died on each of {MOST_STRIKES} tries, so it was set aside"
_SIDE_BY_SIDE = {1: 16, 2: 1}
"""How many suspects may be in flight at once, by the strikes that they have."""


@dataclass(slots=True, eq=False)
class PoisonCheck:
    """One host's. The first three fields are as in `HostRecord`."""

    careful: int
    suspect: int | None
    strikes: int
    counted_in: int | None = None
    """The number of the commit that counts the try that is under way."""

    @classmethod
    def of(cls, record: HostRecord) -> "PoisonCheck":
        return cls(record.careful, record.suspect, record.strikes)

    def condemns(self, url: int) -> bool:
        return url == self.suspect and self.strikes >= MOST_STRIKES and self.counted_in is None

    def passed(self, url: int) -> None:
        if url == self.suspect:
            self.careful, self.suspect, self.strikes, self.counted_in = max(self.careful - 1, 0), None, 0, None

    def withdraw(self) -> bool:
        """Take back a try that will not be made. Returns whether there was one."""
        if self.counted_in is None:
            return False
        self.strikes, self.counted_in = self.strikes - 1, None
        return True


class PoisonChecks:
    def __init__(self) -> None:
        self._under_way: dict[int, list[PoisonCheck]] = {strikes: [] for strikes in _SIDE_BY_SIDE}

    def begin(self, poison_check: PoisonCheck, url: int, next_commit: int) -> bool:
        """Count a try of this URL, if it may have one now."""
        strikes = poison_check.strikes if url == poison_check.suspect else 0
        if (others := self._under_way.get(strikes)) is not None:
            others[:] = [each for each in others if each.counted_in is not None and each.strikes == strikes + 1]
            if len(others) >= _SIDE_BY_SIDE[strikes]:
                return False
            others.append(poison_check)
        poison_check.suspect, poison_check.strikes, poison_check.counted_in = url, strikes + 1, next_commit
        return True
