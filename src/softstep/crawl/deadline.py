"""Until when may this worker send? By a clock that nobody can set, and that runs on while the machine sleeps."""

import math
import time

_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def steady_time() -> float:
    return time.clock_gettime(_CLOCK)


class Deadline:
    def __init__(self) -> None:
        self._at = -math.inf

    def move_to(self, at: float) -> None:
        self._at = at

    def expire(self) -> None:
        self._at = -math.inf

    @property
    def passed(self) -> bool:
        return steady_time() >= self._at
