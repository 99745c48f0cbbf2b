"""How far has a long step come? A bar on a terminal, an occasional line elsewhere, and nothing if it is quick."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from softstep.cli.terminal import say

QUIET_S = 1.0
LINE_EVERY_S = 10.0


@contextmanager
def progress_bar(label: str, clock: Callable[[], float] = time.monotonic) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with the work done, and all of it."""
    on_terminal = sys.stderr.isatty()
    due_at = clock() + (QUIET_S if on_terminal else LINE_EVERY_S)
    draw: Callable[[int, int], None] | None = None

    def progress(done: int, total: int) -> None:
        nonlocal due_at, draw
        if draw is None and done < total and clock() >= due_at:
            if on_terminal:
                draw = stack.enter_context(_bar(label))
            else:
                due_at = clock() + LINE_EVERY_S
                say(f"{label}: {100 * done // total}%")
        if draw:
            draw(done, total)

    with ExitStack() as stack:
        yield progress


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """For work in several steps. Gives a function to call with a step's name, its work done, and all of it."""
    with ExitStack() as stack:

        @cache
        def bar(step: str) -> Callable[[int, int], None]:
            stack.close()
            return stack.enter_context(progress_bar(step))

        yield lambda step, done, total: bar(step)(done, total)


@contextmanager
def _bar(label: str) -> Iterator[Callable[[int, int], None]]:
    from rich.console import Console
    from rich.progress import Progress

    # Results may be on their way to stdout meanwhile, and must stay there.
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label)
        yield lambda done, total: bar.update(task, completed=done, total=total)
