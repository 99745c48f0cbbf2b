"""What does a run bring, and how are its seeds and settings taken into the crawl? Only a run that is alone does it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from softstep.crawl.recrawl import prepare
from softstep.crawl.steps.headers import Identity
from softstep.crawl.steps.request import downloaded_types
from softstep.crawl.stored_pages import find_assets, find_links_behind_nofollow
from softstep.hooks.registry import Hooks
from softstep.model.noise import HostList
from softstep.model.progress import Watcher
from softstep.model.recrawl import Recrawl
from softstep.model.seed import Seed
from softstep.model.states import REST_S, Flag, Kind, State
from softstep.model.url import stored_url
from softstep.policy.scope import Scope, root_of
from softstep.settings.table import Settings
from softstep.startup.saved_settings import SavedSettings
from softstep.store import startup
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.frontier import priority
from softstep.store.inbox.merging import merge_all
from softstep.store.retry_failed import retry_failed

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
    "follow",
    "follow_actions",
    "render",
)
_RESOLVING = ("dns", "resolve", "proxy")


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


def apply_settings(db: Database, earlier: Settings, settings: Settings, intake: Intake) -> None:
    startup.try_again(db, REST_S)
    if settings.retry_failed:
        retry_failed(db)
    startup.change_gaps(db, earlier, settings)
    if settings.order == "bfs" != earlier.order:
        merge_all(db, earlier)
        priority.flatten(db)
    if any(getattr(settings, name) != getattr(earlier, name) for name in _RESOLVING):
        startup.forget_addresses(db)
    if intake.list_name:
        meta.remember(db, "unfinished_list", intake.list_name)
    elif unfinished := meta.recall(db, "unfinished_list"):
        intake.watcher.noticed(f"only some of the seeds from {unfinished} were loaded; give -i again for the rest")


def complete(
    folder: Folder,
    db: Database,
    settings: Settings,
    scope: Scope,
    saved: SavedSettings,
    identity: Identity,
    intake: Intake,
) -> None:
    """What is left to do once the seeds are in."""
    if intake.list_name and not intake.stopped():
        meta.remember(db, "unfinished_list", None)
    if not (intake.list_name and intake.stopped()):
        saved.check_logins(identity.logins)
    if meta.recall(db, "has_assets") != (assets := settings.assets or (settings.check_links and "checked")):
        if assets:
            find_assets(db, folder.storage, settings, scope)
        meta.remember(db, "has_assets", assets)
    if bool(meta.recall(db, "ignores_nofollow")) != settings.ignore_nofollow:
        if settings.ignore_nofollow:
            find_links_behind_nofollow(db, folder.storage, settings, scope, identity)
        meta.remember(db, "ignores_nofollow", settings.ignore_nofollow)
    if (rendered := meta.recall(db, "renders") or "off") != "off" or settings.render != "off":
        _queue_for_rendering(db, settings, rendered)
    if intake.recrawl:
        prepare(db, settings, intake.recrawl)


def _queue_for_rendering(db: Database, settings: Settings, earlier_mode: str) -> None:
    from softstep.store.captures import renderings

    if settings.render != earlier_mode and (settings.render == "always" or earlier_mode == "off"):
        renderings.queue_stored(db)
    meta.remember(db, "renders", settings.render)
    if settings.retry_failed and settings.render != "off":
        renderings.queue_incomplete(db)


def read_scope(db: Database, settings: Settings, lists: list[HostList]) -> tuple[Scope, int]:
    """With the number of the last moved root that it has taken in."""
    with db.snapshot():
        scope = Scope(settings, startup.roots(db), lists)
        if settings.scope == "prefix":
            for move in startup.root_moves(db):
                scope.move_root(*move)
        return scope, meta.tally(db, "root_moves")


def grounds_of(db: Database, settings: Settings, scope: Scope) -> str:
    """All that decides what belongs in the frontier."""
    return repr([startup.seed_count(db), scope.blocklist.digest(), *(getattr(settings, name) for name in _JUDGING)])


def _differ_only_in_seeds(earlier: str, grounds: str) -> bool:
    """Seeds are never taken away, and their number comes first."""
    return earlier.partition(",")[2] == grounds.partition(",")[2]


def take_in(
    db: Database, settings: Settings, seeds: Iterable[Seed], logins: dict[str, str], lists: list[HostList]
) -> tuple[Scope, int]:
    """Add the seeds, and judge the frontier again if they or the settings have changed what belongs in it."""
    if meta.recall(db, "roots_for") != settings.scope:
        meta.remember(db, "roots_for", None)
        startup.reroot(db, lambda href: root_of(stored_url(href), settings.scope))
        meta.remember(db, "roots_for", settings.scope)
    has_links, seeds = meta.tally(db, "captures") > 0, iter(seeds)
    while batch := list(islice(seeds, _SEEDS_AT_ONCE)):
        batch += [seed.with_route() for seed in batch if seed.route and settings.render != "off"]
        logins.update((seed.url.authority, seed.login) for seed in batch if seed.login)
        startup.add_seeds(
            db,
            [
                startup.SeedRow(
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

    def check(url: startup.Standing) -> tuple[Kind, State, str | None]:
        return scope.check(stored_url(url.url), Kind(url.kind), depth=url.depth, hops=url.hops, flags=url.flags)

    grounds = grounds_of(db, settings, scope)
    if (earlier := meta.recall(db, "judged_by")) != grounds:
        if has_links or State.PRIVATE_ADDRESS in meta.totals(db):
            meta.remember(db, "judged_by", None)
            wider = _differ_only_in_seeds(earlier or "", grounds)
            merge_all(db, settings)
            startup.recheck(db, check, wider=wider)
            if not wider:
                startup.requeue_stopped_downloads(db, downloaded_types(settings))
        meta.remember(db, "judged_by", grounds)
    return scope, moves
