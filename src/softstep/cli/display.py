"""What does the user see while a crawl runs? A live display on a terminal, and plain lines anywhere else."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from softstep.cli.flags import spell
from softstep.cli.summary import show_queue
from softstep.cli.terminal import quoted, safe, say
from softstep.model.progress import Progress, Start, Watcher
from softstep.model.units import show_count, show_duration
from softstep.settings.table import flag_of

if TYPE_CHECKING:
    from rich.live import Live

FIRST_LINE_S = 2.0
LINE_EVERY_S = 10.0
SHOWN_VALUES = 20


class Display(Watcher):
    def __init__(self) -> None:
        self.folder: Path | None = None
        self._interactive = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._live: Live | None = None
        self._next_line_s = FIRST_LINE_S

    def started(self, start: Start) -> None:
        self.folder = start.folder
        say(f"{'Resuming' if start.resumed else 'Crawling into'} {start.folder}", f"  scope     {start.scope}")
        if flags := [_as_flags(name, value) for name, value in start.settings.items() if name != "plugins"]:
            say(f"  settings  {' '.join(flags)}")

    def noticed(self, message: str) -> None:
        say(f"Note: {message}")

    def progressed(self, progress: Progress) -> None:
        figures = [
            show_count(progress.fetched, "page"),
            f"{progress.pages_per_s:,.1f}/s",
            show_queue(progress.queued, progress.revisits),
            show_count(progress.errors, "error"),
            "time left unknown" if progress.left_s is None else f"about {show_duration(round(progress.left_s))} left",
        ]
        if self._interactive:
            with suppress(OSError):
                self._draw(progress, figures)
        elif progress.elapsed_s >= self._next_line_s:
            self._next_line_s = progress.elapsed_s + LINE_EVERY_S
            say(f"[{progress.elapsed_s:.0f} s] {', '.join(figures)}. Waiting: {progress.waiting_for}")

    def _draw(self, progress: Progress, figures: list[str]) -> None:
        from rich.console import Console, Group
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.text import Text

        if self._live is None:
            self._live = Live(console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False)
            self._live.start()
        done = progress.fetched + progress.failed - progress.revisits
        styles = ("bold", "cyan", "", "red" if progress.errors else "", "")
        line = Text("  ·  ", "dim").join(Text(text, style) for text, style in zip(figures, styles, strict=True))
        bar = Group(ProgressBar(max(done + progress.queued, 1), done, width=60), Text())
        waiting = Text.assemble(("Waiting: ", "yellow"), safe(progress.waiting_for))
        self._live.update(Group(Text(), bar, line, waiting), refresh=True)

    def close(self) -> None:
        if self._live:
            with suppress(OSError):
                self._live.stop()


def _as_flags(name: str, value: object) -> str:
    if value is True:
        return flag_of(name)
    values = value if isinstance(value, tuple) else (value,)
    shown = " ".join(f"{flag_of(name)} {quoted(spell(each))}" for each in values[:SHOWN_VALUES])
    return f"{shown} (and {len(values) - SHOWN_VALUES:,} more)" if len(values) > SHOWN_VALUES else shown
