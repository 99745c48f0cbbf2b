"""Which hooks are registered, and how is one called?

Whatever a hook does, the crawl goes on: an exception is reported once for each place, with the user's own line.
"""

import asyncio
import inspect
import os
import threading
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

from softstep.model.patterns import Matcher
from softstep.model.url import Url
from softstep.settings.table import Settings

SCRIPT = ""
"""The owner of hooks that belong to no plug-in."""

STOP_GRACE_S = 2.0
stop_wanted = threading.Event()
"""In a worker's own process: a hook has called `Crawler.stop`."""

_CALLERS = tuple(os.path.join(Path(__file__).parents[1], package, "") for package in ("api", "crawl", "hooks"))
"""Our packages that call the user's code. Their frames are left out of its errors."""


class Hook(NamedTuple):
    function: Callable[[Any], Any]
    owner: str
    url: Matcher | None = None
    types: tuple[str, ...] = ()
    tag: str | None = None
    patterns: tuple[str, ...] = ()
    """What `url` was made from."""

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", repr(self.function))

    @property
    def _code(self) -> CodeType | None:
        return getattr(inspect.unwrap(self.function), "__code__", None)

    @property
    def definition(self) -> str:
        """Tells two hooks of one name apart."""
        code = self._code
        return f"in {self.name}" + (f", defined at {code.co_filename}, line {code.co_firstlineno}" if code else "")

    def supersedes(self, earlier: "Hook") -> bool:
        """Whether this is `earlier` defined anew, as by a notebook's cell that is run again.

        A name alone does not tell. Hooks with other filters are distinct, as are closures and lambdas, those that one
        loop defines, and those on different lines of one file.
        """
        new, old = self._code, earlier._code
        if not (new and old and inspect.isfunction(self.function)) or new is old or "<" in new.co_qualname:
            return False
        return (
            self.owner == earlier.owner == SCRIPT
            and (self.patterns, self.types, self.tag) == (earlier.patterns, earlier.types, earlier.tag)
            and (self.function.__module__, new.co_qualname) == (earlier.function.__module__, old.co_qualname)
            and (new.co_filename != old.co_filename or new.co_firstlineno == old.co_firstlineno)
        )

    def takes(self, url: Url, media_type: str, tag: str | None) -> bool:
        return media_type.startswith(self.types) and self.tag in (None, tag) and (not self.url or bool(self.url(url)))


@dataclass
class Hooks:
    page: list[Hook] = field(default_factory=list)
    link: list[Hook] = field(default_factory=list)
    event: list[Hook] = field(default_factory=list)
    owner: str = SCRIPT
    """Whose hooks are being registered."""
    errors: Counter[str] = field(default_factory=Counter)
    _give_up_at: float | None = None
    _waiting: asyncio.Timeout | None = None

    @property
    def hurried(self) -> bool:
        return self._give_up_at is not None

    def hurry(self) -> None:
        """The run is to stop, so whatever is under `unless_stopped` has little time left. Call it on the loop."""
        if self._give_up_at is None:
            self._give_up_at = asyncio.get_running_loop().time() + STOP_GRACE_S
            if self._waiting:
                self._waiting.reschedule(self._give_up_at)

    @asynccontextmanager
    async def unless_stopped(self) -> AsyncIterator[None]:
        """Leaves the block early if the run is stopping and a hook keeps it waiting."""
        with suppress(TimeoutError):
            try:
                async with asyncio.timeout_at(self._give_up_at) as self._waiting:
                    yield
            finally:
                self._waiting = None

    def copy(self) -> "Hooks":
        return Hooks(self.page[:], self.link[:], self.event[:])

    @property
    def row_owners(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(hook.owner for hook in self.page))

    def blame(self, hook: Hook, error: BaseException, url: str, notices: list[str]) -> str:
        """Returns a short note for the page. Ctrl-C, or a cancellation from outside the hook, is raised again."""
        task = asyncio.current_task()
        assert task is not None
        if isinstance(error, KeyboardInterrupt):
            # It ends the loop, so nobody awaits this task, and asyncio would print its traceback.
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
            raise error
        if isinstance(error, asyncio.CancelledError) and task.cancelling():
            raise error
        place = users_line(error) or hook.definition
        self.errors[place] += 1
        if self.errors[place] == 1:
            advice = ". The page is stored; mend the hook and reprocess" if hook in self.page else ""
            notices.append(
                f"the hook {hook.name} raised {type(error).__name__}: {str(error)[:300]} on {url}, {place}{advice}"
            )
        return f"the hook {hook.name} raised {type(error).__name__} {place}"


HookLoader = Callable[[Path, Hooks, Settings], Hooks]
"""In a worker's own process: from the crawl's folder, the script's hooks and the settings, all the hooks to run."""


def users_line(error: BaseException) -> str | None:
    """The deepest line in the file that the call entered, which may have gone on into libraries."""
    import traceback

    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((*_CALLERS, "<frozen")) and f"{os.sep}importlib{os.sep}" not in frame.filename
    ]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    return f"at {own[-1].filename}, line {own[-1].lineno}: {own[-1].line}" if own else None


async def call(hook: Hook, argument: object) -> Any:
    result = hook.function(argument)
    return await result if inspect.isawaitable(result) else result


async def collect(hook: Hook, argument: object) -> list[Any]:
    """All that it yields or returns, whether it is a function, a generator or the async form of either."""
    result = await call(hook, argument)
    if inspect.isasyncgen(result):
        return [item async for item in result]
    return list(result) if isinstance(result, Iterable) and not isinstance(result, Mapping | str | bytes) else [result]
