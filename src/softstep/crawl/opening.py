"""How does a run begin? With the folder locked, the last run's loose ends tied, and seeds and settings taken in.

Whatever can be refused is refused before anything is written.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any

from softstep.crawl import joining, recrawling, rereading
from softstep.crawl.hooks import Hooks
from softstep.crawl.identity import Identity
from softstep.crawl.memory import Memory
from softstep.crawl.request_log import RequestLog
from softstep.crawl.requests import downloaded_types
from softstep.crawl.seed_spool import by_host
from softstep.model import media
from softstep.model.errors import UsageError, missing_extra
from softstep.model.history import Recrawl
from softstep.model.noise import HostList
from softstep.model.progress import Start, Watcher
from softstep.model.reasons import Flag, Kind, State
from softstep.model.seed import Seed
from softstep.model.settings import Settings
from softstep.model.url import Url, stored_url
from softstep.parse.blocklist import check_readable, read_blocklist
from softstep.policy.pace import REST_S
from softstep.policy.scope import Scope, describe, root_of
from softstep.store import bands, binding, facts, opening, roster
from softstep.store.database import Database
from softstep.store.folder import Folder, connect, note_login
from softstep.store.session import Terms

_SEEDS_AT_ONCE = 4096
_JUDGING = (
    "types",
    "assets",
    "check_links",
    "no_sitemaps",
    "scope",
    "include",
    "exclude",
    "max_depth",
    "host_limit",
    "traps",
    "max_queue_per_host",
    "allow_private",
    "token",
)
_STARTING_S = 10.0
_RAY_NEEDS = "--ray needs a crawl that every node can reach: give --db and --archive, or use softstep move"
_RESOLVING = ("dns", "resolve", "proxy")


@dataclass(frozen=True)
class Run:
    folder: Folder
    db: Database
    settings: Settings
    scope: Scope
    identity: Identity
    log: RequestLog | None
    first_seed: Url
    start: Start
    hooks: Hooks
    recrawl: Recrawl | None
    terms: Terms = field(default_factory=Terms)
    logins: dict[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Intake:
    typed: Iterator[Seed]
    listed: Iterator[Seed]
    list_name: str | None
    stopped: Callable[[], bool]
    watcher: Watcher
    hooks_for: Callable[[Path, Iterable[str], Mapping[str, Any]], Hooks]
    """Loads plug-ins by name, with their options."""
    recrawl: Recrawl | None = None
    offline: bool = False
    """Only hooks are to run, on what is stored."""

    def until_stopped(self, seeds: Iterator[Seed]) -> Iterator[Seed]:
        return takewhile(lambda _: not self.stopped(), seeds)


@contextmanager
def open_run(path: str | os.PathLike[str] | None, given: Mapping[str, Any], intake: Intake) -> Iterator[Run]:
    first = next(intake.typed, None) or next(intake.listed, None)
    url = given.get("db") and note_login(given["db"])
    given = {**given, "db": url}
    if path is not None:
        folder = Folder(path)
    elif first:
        folder = Folder(f"{first.url.host.strip('[]').replace(':', '-')[:200]}.crawl")
    else:
        raise UsageError("give a URL to crawl, or -o with the folder of a crawl to resume")
    hooks, is_new = None, not folder.holds_crawl()
    if not first:
        (connect(url, writable=False) if url and is_new else folder.open_to_read()).close()
    elif is_new:
        _check(Settings(**{**given, "min_interval": 0.001}), folder)
        if given.get("ray") and not url:
            raise UsageError(_RAY_NEEDS)
        if not url:  # or the crawl may be there already, and remember its plug-ins
            hooks = intake.hooks_for(folder.path, given.get("plugin", ()), given.get("plugins") or {})
    with ExitStack() as stack:
        spool = stack.enter_context(ExitStack())
        listed = intake.until_stopped(spool.enter_context(by_host(intake.until_stopped(intake.listed))))
        if not os.path.exists(folder.path):
            stack.callback(_remove_if_empty, folder.path)
        db = folder.open_to_write(beside=given.get("log"), url=url)
        stack.callback(folder.unlock)
        stack.callback(db.close)
        joining.await_turn(db, intake.stopped, intake.watcher.noticed)
        resumed = bool(facts.recall(db, "first_seed"))
        first_seed = _first_seed(folder, db, first, may_add=path is not None and not is_new)
        memory = Memory(folder, db, given, offline=intake.offline)
        settings = memory.settings
        if settings.ray and not intake.offline:
            _check_ray(db, given)
        binding.bind(folder, db, url, given.get("archive"))
        plugins = given.get("plugin", ()) if intake.offline else settings.plugin
        hooks = hooks or intake.hooks_for(folder.path, plugins, settings.plugins or {})
        if named := {start for hook in hooks.page for start in hook.types} - media.HTML:
            settings = replace(settings, types=(*settings.types, *sorted(named)))
        if intake.offline:
            if not hooks.page:
                raise UsageError("there is no on_page hook to run; give --plugin NAME")
            if db.shared:
                joining.take_alone(folder, db, "reprocess")
            start, scope = Start(folder.path, True, "", {}), read_scope(db, settings, [])[0]
            yield Run(folder, db, settings, scope, Identity(Settings(), {}), None, first_seed, start, hooks, None)
            return
        _check(settings, folder)
        lists = [read_blocklist(path) for path in settings.blocklist]
        log = RequestLog(settings.log) if settings.log else None
        if log:
            stack.callback(log.close)

        logins: dict[str, str] = {}
        seeds, recrawl = chain([first], intake.typed, listed) if first else iter(()), intake.recrawl
        if joining.take_over(folder, db, memory.earlier):
            joining.check_settings(memory.earlier, memory.settings)
            joining.check_seeds(db, seeds, logins)
            memory.check_logins(logins)
            scope, moves = read_scope(db, settings, lists)
            recrawl = joining.adopt(db, _grounds(db, settings, scope), recrawl)
        else:
            _apply_settings(db, memory.earlier, settings, intake)
            memory.save(first_seed)
            scope, moves = _take_in(db, settings, seeds, logins, lists)
            spool.close()
            _complete(folder, db, settings, scope, memory, logins, intake)
            joining.publish(db, memory.settings, _grounds(db, settings, scope), recrawl)
        memory.save_own()
        running, shared = facts.recall(db, "run"), db.shared or settings.workers > 1
        terms = Terms(shared, folder.home, running["stamp"], running["began"], moves)
        if db.shared:
            with db.transaction():
                roster.announce(db, terms.home, max(settings.lease, _STARTING_S))
        words = describe(settings.scope, first_seed, opening.seed_count(db) - 1)
        start = Start(folder.path, resumed, words, memory.shown())
        db.admit_others()
        identity = Identity(settings, logins)
        yield Run(folder, db, settings, scope, identity, log, first_seed, start, hooks, recrawl, terms, logins)


def _remove_if_empty(path: Path) -> None:
    with suppress(OSError):
        path.rmdir()


def _first_seed(folder: Folder, db: Database, first: Seed | None, *, may_add: bool) -> Url:
    known = facts.recall(db, "first_seed")
    if first and known not in (None, first.url.href) and not may_add and not opening.has_seed(db, first.url):
        if not folder.holds_crawl():
            raise UsageError(f"that database holds a crawl of {known}; give each crawl a database of its own")
        raise UsageError(f"{folder.path} holds a crawl of {known}; give -o with a new folder, or with this one")
    if known:
        return stored_url(known)
    if not first:
        raise UsageError(f"{folder.path} has no seeds yet; give a URL to crawl")
    return first.url


def _check_ray(db: Database, given: Mapping[str, Any]) -> None:
    if not (db.shared and (given.get("archive") or facts.recall(db, "archive"))):
        raise UsageError(_RAY_NEEDS)
    if find_spec("ray") is None:
        raise missing_extra("ray", "--ray")


def _apply_settings(db: Database, earlier: Settings, settings: Settings, intake: Intake) -> None:
    opening.try_again(db, REST_S)
    opening.change_gaps(db, earlier, settings)
    if settings.order == "bfs" != earlier.order:
        bands.flatten(db)
    if any(getattr(settings, name) != getattr(earlier, name) for name in _RESOLVING):
        opening.forget_addresses(db)
    if intake.list_name:
        facts.remember(db, "unfinished_list", intake.list_name)
    elif unfinished := facts.recall(db, "unfinished_list"):
        intake.watcher.noticed(f"only some of the seeds from {unfinished} were loaded; give -i again for the rest")


def _complete(
    folder: Folder,
    db: Database,
    settings: Settings,
    scope: Scope,
    memory: Memory,
    logins: dict[str, str],
    intake: Intake,
) -> None:
    """What is left to do once the seeds are in."""
    if intake.list_name and not intake.stopped():
        facts.remember(db, "unfinished_list", None)
    if not (intake.list_name and intake.stopped()):
        memory.check_logins(logins)
    if facts.recall(db, "has_assets") != settings.assets:
        if settings.assets:
            rereading.find_assets(db, folder.shelf, settings, scope)
        facts.remember(db, "has_assets", settings.assets)
    if intake.recrawl:
        recrawling.prepare(db, settings, intake.recrawl)


def _check(settings: Settings, folder: Folder) -> None:
    Identity(settings, {})
    for path in settings.blocklist:
        check_readable(path)
    if log := settings.log:
        parent = os.path.dirname(log)
        if os.path.isdir(log) or not (os.path.isdir(parent) or parent == os.path.abspath(folder.path)):
            raise UsageError(f"--log {settings.log}: give the name of a file in a folder that exists")
    if settings.ca_file:
        try:
            with open(settings.ca_file, "rb") as file:
                readable = b"CERTIFICATE-----" in file.read()
        except OSError as error:
            raise UsageError(f"--ca-file {settings.ca_file}: {error.strerror}") from None
        if not readable:
            raise UsageError(f"--ca-file {settings.ca_file} holds no certificate in PEM form")


def read_scope(db: Database, settings: Settings, lists: list[HostList]) -> tuple[Scope, int]:
    """With the number of the last moved root that it has taken in."""
    with db.snapshot():
        scope = Scope(settings, opening.roots(db), lists)
        if settings.scope == "prefix":
            for move in opening.root_moves(db):
                scope.move_root(*move)
        return scope, facts.tally(db, "root_moves")


def _grounds(db: Database, settings: Settings, scope: Scope) -> str:
    """All that decides what belongs in the frontier."""
    return repr([opening.seed_count(db), scope.blocklist.digest(), *(getattr(settings, name) for name in _JUDGING)])


def _take_in(
    db: Database, settings: Settings, seeds: Iterable[Seed], logins: dict[str, str], lists: list[HostList]
) -> tuple[Scope, int]:
    """Add the seeds, and judge the frontier again if they or the settings have changed what belongs in it."""
    if facts.recall(db, "roots_for") != settings.scope:
        facts.remember(db, "roots_for", None)
        opening.reroot(db, lambda href: root_of(stored_url(href), settings.scope))
        facts.remember(db, "roots_for", settings.scope)
    has_links, seeds = facts.tally(db, "captures") > 0, iter(seeds)
    while batch := list(islice(seeds, _SEEDS_AT_ONCE)):
        logins.update((seed.url.authority, seed.login) for seed in batch if seed.login)
        opening.add_seeds(
            db,
            [
                opening.SeedRow(
                    s.url,
                    root_of(s.url, settings.scope),
                    Flag.GUESSED_SCHEME * s.guessed_scheme,
                    s.typed,
                    s.weight if settings.order == "priority" else None,
                )
                for s in batch
            ],
        )
    scope, moves = read_scope(db, settings, lists)

    def judge(url: opening.Standing) -> tuple[Kind, State, str | None]:
        return scope.judge(stored_url(url.url), Kind(url.kind), depth=url.depth, hops=url.hops, flags=url.flags)

    grounds = _grounds(db, settings, scope)
    if facts.recall(db, "judged_by") != grounds:
        if has_links or State.PRIVATE_ADDRESS in facts.totals(db):
            facts.remember(db, "judged_by", None)
            opening.rejudge(db, judge)
            opening.requeue_stopped_downloads(db, downloaded_types(settings))
        facts.remember(db, "judged_by", grounds)
    return scope, moves
