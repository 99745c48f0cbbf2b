"""The public face of crawling."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

from softstep.api.run import Runner
from softstep.hooks.registry import SCRIPT, Hook, Hooks, stop_wanted
from softstep.inputs.seeds import list_name, open_list
from softstep.model import media
from softstep.model.errors import SoftstepError, UsageError
from softstep.model.log import warn
from softstep.model.patterns import compile_patterns
from softstep.model.progress import Summary, Watcher
from softstep.model.recrawl import Recrawl
from softstep.model.seed import Seed, read_seed, without_login
from softstep.model.units import parse_age
from softstep.settings import values
from softstep.settings.table import DEFAULTS, Settings, read_settings
from softstep.startup.intake import Intake
from softstep.store.folder import Folder

if TYPE_CHECKING:
    from softstep.api.repair import Repaired
    from softstep.hooks.page import Event, Link, Page
    from softstep.results.check.site import Check

PageHook = TypeVar("PageHook", bound="Callable[[Page], Any]")
LinkHook = TypeVar("LinkHook", bound="Callable[[Link], Any]")
EventHook = TypeVar("EventHook", bound="Callable[[Event], Any]")
Names = str | Iterable[str]


class Crawler:
    """Crawls into `folder`, which defaults to `HOST.crawl` after the first seed.

    Settings have the names of the command's flags, with underscores. The crawl remembers them.
    Hooks may be async. They run on the crawl's event loop, so make a slow one async or hand its work to a thread.
    With `workers` or `ray`, each worker gets a copy of them, so they must yield what they want to keep.
    """

    def __init__(self, folder: str | os.PathLike[str] | None = None, **settings: object) -> None:
        self.folder = None if folder is None else Path(folder).expanduser()
        """Known by the time that a plug-in's `setup` is called."""
        self._hooks = Hooks()
        self._given = read_settings(settings)
        self._runner = Runner(folder, self._given, _hooks_in_worker)

    @overload
    def on_page(self, hook: PageHook, /) -> PageHook: ...
    @overload
    def on_page(
        self, /, *, url: Names | None = None, type: Names = "text/html", tag: str | None = None
    ) -> Callable[[PageHook], PageHook]: ...
    def on_page(
        self, hook: Any = None, /, *, url: Names | None = None, type: Names = "text/html", tag: str | None = None
    ) -> Any:
        """Register a hook for 2xx answers. It yields dicts, which become rows, and `page.follow(...)`.

        `url` is a pattern as for `include`, and `type` a name as for `types`. Naming a type has it downloaded.
        """
        try:
            patterns = tuple(map(values.pattern, _each(url or ())))
            matcher = compile_patterns(patterns)
            names = ["html" if name == "text/html" else values.media_type(name) for name in _each(type)]
        except ValueError as error:
            raise UsageError(f"on_page: {error}") from None
        types = tuple(start for name in names for start in media.starts_of(name))
        return self._register(self._hooks.page, hook, url=matcher, types=types, tag=tag, patterns=patterns)

    @overload
    def on_link(self, hook: LinkHook, /) -> LinkHook: ...
    @overload
    def on_link(self, /) -> Callable[[LinkHook], LinkHook]: ...
    def on_link(self, hook: Any = None, /) -> Any:
        """Register a hook for links about to be queued. It returns nothing, `Skip(reason)` or the link."""
        return self._register(self._hooks.link, hook)

    @overload
    def on_event(self, hook: EventHook, /) -> EventHook: ...
    @overload
    def on_event(self, /) -> Callable[[EventHook], EventHook]: ...
    def on_event(self, hook: Any = None, /) -> Any:
        """Register a hook for what happens to URLs, called once it is committed."""
        return self._register(self._hooks.event, hook)

    def _register(self, hooks: list[Hook], function: Any, **filters: Any) -> Any:
        def add(function: Any) -> Any:
            if not callable(function):
                raise UsageError(f"a hook is a function, not {function!r}; a pattern goes in url=")
            hook = Hook(function, self._hooks.owner, **filters)
            kept = [earlier for earlier in hooks if not hook.supersedes(earlier)]
            if len(kept) < len(hooks):
                warn(f"the hook {hook.name} replaces an earlier one of that name; rename it if both should run")
            hooks[:] = [*kept, hook]
            return function

        return add if function is None else add(function)

    def run(
        self,
        *seeds: Names,
        input: str | os.PathLike[str] | None = None,
        column: str | int | None = None,
        watcher: Watcher | None = None,
    ) -> Summary:
        """Crawl until there is nothing left or a limit is reached. Without seeds, resume.

        `input` is a file of further seeds (`-` for stdin), and `column` the name or number of its column of URLs.
        Ctrl-C and SIGTERM commit what is done and then raise KeyboardInterrupt. Raises UsageError or StorageError.
        """
        return self._runner.run(self._intake(watcher, seeds, input, column))

    async def arun(
        self,
        *seeds: Names,
        input: str | os.PathLike[str] | None = None,
        column: str | int | None = None,
        watcher: Watcher | None = None,
    ) -> Summary:
        """As `run`, on the caller's event loop. Cancelling it commits what is done."""
        return await self._runner.arun(self._intake(watcher, seeds, input, column))

    def recrawl(
        self, *, all: bool = False, watch: bool = False, keep: str | None = None, watcher: Watcher | None = None
    ) -> Summary:
        """Revisit the pages that are due, or `all`, and follow new links.

        With `watch` it goes on until stopped, and prunes what is older than `keep`, such as "5y", if that is given.
        """
        return self._runner.run(self._intake(watcher, recrawl=_recrawl(all, watch, keep)))

    async def arecrawl(
        self, *, all: bool = False, watch: bool = False, keep: str | None = None, watcher: Watcher | None = None
    ) -> Summary:
        return await self._runner.arun(self._intake(watcher, recrawl=_recrawl(all, watch, keep)))

    def check(
        self,
        *seeds: Names,
        ignore: Names = (),
        watcher: Watcher | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> "Check":
        """Crawl a site afresh, asking about all that it refers to, and give what `Crawl.check` finds.

        `delay` holds for the site alone. Without a folder, the crawl is deleted afterwards.
        Raises SoftstepError if no seed could be fetched.
        """
        from tempfile import TemporaryDirectory

        from softstep.model.faults import read_kinds
        from softstep.results.crawl import open_crawl
        from softstep.results.warnings import no_seed_message

        ignored, given = read_kinds(ignore, "--ignore"), {"check_links": True, "try_sitemaps": True, **self._given}
        if "delay" in given and "site_delay" not in given:
            given |= {"site_delay": given["delay"], "delay": DEFAULTS["delay"]}
        is_known = self.folder is not None and Folder(self.folder).holds_crawl()
        kept = self.folder, self._runner
        with TemporaryDirectory(prefix="softstep-") as scratch:
            self._runner = Runner(self.folder or Path(scratch, "check.crawl"), given, _hooks_in_worker)
            try:
                again = _recrawl(True, False, None) if is_known else None
                summary = self._runner.run(self._intake(watcher, seeds, recrawl=again))
            finally:
                self.folder, self._runner = kept
            if summary.failure:
                raise SoftstepError(no_seed_message(summary.failure))
            return open_crawl(summary.folder).check(ignore=ignored, progress=progress)

    def reprocess(self, *, watcher: Watcher | None = None) -> Summary:
        """Run the `on_page` hooks over the stored pages, with no request, and replace their rows."""
        return self._runner.run(self._intake(watcher, offline=True))

    async def areprocess(self, *, watcher: Watcher | None = None) -> Summary:
        return await self._runner.arun(self._intake(watcher, offline=True))

    def repair(self, *, dry_run: bool = False) -> "Repaired":
        """As `softstep.repair`, for this crawler's folder, database and archive."""
        from softstep.api.repair import repair

        if self.folder is None:
            raise UsageError("give the folder of the crawl to repair")
        return repair(self.folder, dry_run=dry_run, db=self._given.get("db"), archive=self._given.get("archive"))

    def stop(self) -> None:
        """End the run cleanly, from a hook or any thread."""
        self._runner.stop()

    def __reduce__(self) -> tuple[object, ...]:
        """A hook that names its crawler takes it along to the workers."""
        return stand_in, (self.folder,)

    def _intake(
        self,
        watcher: Watcher | None,
        typed: Iterable[Names] = (),
        path: str | os.PathLike[str] | None = None,
        column: str | int | None = None,
        *,
        recrawl: Recrawl | None = None,
        offline: bool = False,
    ) -> Intake:
        watcher = watcher or Watcher()
        if path is None and column is not None:
            raise UsageError("--column picks a column of a seed list; give the list with -i")
        listed = iter(()) if path is None else open_list(path, None if column is None else str(column), watcher.noticed)
        return Intake(
            typed=iter([_seed(str(text)) for each in typed for text in _each(each)]),
            listed=listed,
            list_name=None if path is None else list_name(path),
            stopped=lambda: self._runner.stopped,
            watcher=watcher,
            hooks_for=self._hooks_for,
            recrawl=recrawl,
            offline=offline,
        )

    def _hooks_for(self, folder: Path, names: Iterable[str], settings: Mapping[str, Mapping[str, Any]]) -> Hooks:
        """This crawler's own hooks, and those that its plug-ins register for one run."""
        own, self._hooks = self._hooks, self._hooks.copy()
        self.folder = folder
        try:
            for name in dict.fromkeys(names):
                from softstep.hooks import loader

                self._hooks.owner = loader.short_name(name)
                loader.set_up(name, self, settings.get(self._hooks.owner, {}))
            self._hooks.owner = SCRIPT
            return self._hooks
        finally:
            self._hooks = own


class _StandIn(Crawler):
    def stop(self) -> None:
        stop_wanted.set()


def stand_in(folder: Path | None, hooks: Hooks | None = None) -> Crawler:
    """What hooks and plug-ins get for their crawler in a worker's own process."""
    crawler = _StandIn(folder)
    crawler._hooks = hooks or Hooks()
    return crawler


def _hooks_in_worker(folder: Path, own: Hooks, settings: Settings) -> Hooks:
    return stand_in(folder, own)._hooks_for(folder, settings.plugin, settings.plugins or {})


def _each(names: Names) -> Iterable[str]:
    return [names] if isinstance(names, str) else names


def _seed(text: str) -> Seed:
    try:
        return read_seed(text, typed=True)
    except ValueError as error:
        raise UsageError(f"cannot crawl {without_login(text)!r}: {error}") from None


def _recrawl(everything: bool, watch: bool, keep: str | None) -> Recrawl:
    if keep is not None and not watch:
        raise UsageError("--keep goes with --watch; to remove old captures once, use softstep prune")
    try:
        return Recrawl(everything, watch, None if keep is None else parse_age(keep))
    except ValueError as error:
        raise UsageError(f"--keep {keep!r}: {error}") from None
