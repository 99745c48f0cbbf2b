"""How long do we wait for a database or an object store that is away?"""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from softstep.model.errors import OutageError

_Result = TypeVar("_Result")
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.05, 1.0


class Retry:
    def __init__(self, limit_s: float = 0.0, tell: Callable[[str], None] = lambda _: None) -> None:
        """`tell` hears of each outage once, on the waiting thread."""
        self._limit_s, self._tell = limit_s, tell
        self._ended = threading.Event()

    def end(self) -> None:
        """From any thread."""
        self._ended.set()

    def call(self, attempt: Callable[[], _Result]) -> _Result:
        give_up_at, pause_s = None, _FIRST_PAUSE_S
        while True:
            try:
                return attempt()
            except OutageError as error:
                give_up_at = give_up_at or time.monotonic() + self._limit_s
                if time.monotonic() >= give_up_at or self._ended.wait(pause_s):
                    self.end()
                    raise
                if pause_s == 4 * _FIRST_PAUSE_S:
                    self._tell(str(error).partition(". ")[0] + "; waiting for it")
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
