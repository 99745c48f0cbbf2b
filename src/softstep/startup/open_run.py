"""How does a run begin? With the folder locked, the last run's loose ends tied, and seeds and settings taken in.

A run that is refused leaves its folder as it found it.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any

from softstep.crawl.context import Run
from softstep.crawl.request_log import RequestLog
from softstep.crawl.steps.headers import Identity
from softstep.inputs.blocklist import check_readable, read_blocklist
from softstep.model import media
from softstep.model.errors import UsageError, missing_extra
from softstep.model.progress import Start
from softstep.model.seed import Seed
from softstep.model.url import Url, stored_url
from softstep.net.roots import Roots
from softstep.policy.scope import describe
from softstep.settings.table import Settings
from softstep.startup import join
from softstep.startup.credentials import check_given, read_credentials, unused_cookies
from softstep.startup.intake import Intake, apply_settings, complete, grounds_of, read_scope, take_in
from softstep.startup.saved_settings import SavedSettings
from softstep.startup.seed_spool import by_host
from softstep.store import archive_mark, manifest, startup
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder, connect, note_login
from softstep.store.leases import workers
from softstep.store.session import Membership

_STARTING_S = 10.0
_RAY_NEEDS = "--ray needs a crawl that every node can reach: give --db and --archive, or use softstep move"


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
        raise UsageError("give a URL to crawl, or -o with the folder of a crawl to resume or to join")
    hooks, is_new = None, not folder.holds_crawl()
    if not (url and is_new):
        folder.check_not_orphaned()
    if not first:
        by_url = url and (is_new or folder.location().db)
        (connect(url, writable=False) if url and by_url else folder.open_to_read()).close()
    elif is_new:
        # Before the folder is made. The intervals are checked later, when the remembered ones are known.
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
        undo = stack.enter_context(ExitStack())
        stack.callback(db.close)
        join.await_turn(db, intake.stopped, intake.watcher.noticed)
        resumed = bool(meta.recall(db, "first_seed"))
        # A refusal removes what this run made, unless another run stored a crawl there before we had the lock.
        undo.callback(folder.put_back, folder.location(), unmake=is_new and not (resumed and not db.shared))
        first_seed = _first_seed(folder, db, first, may_add=path is not None and not is_new)
        saved = SavedSettings(folder, db, given, offline=intake.offline)
        settings = saved.settings
        if settings.ray and not intake.offline:
            _check_ray(db, given)
        plugins = given.get("plugin", ()) if intake.offline else settings.plugin
        hooks = hooks or intake.hooks_for(folder.path, plugins, settings.plugins or {})
        if named := {start for hook in hooks.page for start in hook.types} - media.HTML:
            settings = replace(settings, types=(*settings.types, *sorted(named)))
        if intake.offline:
            if not hooks.page:
                raise UsageError("there is no on_page hook to run; give --plugin NAME")
            archive_mark.bind(folder, db, url, given.get("archive"))
            if db.shared:
                join.take_alone(folder, db, "reprocess", needs_every_file=False)
            undo.pop_all()
            start, scope = Start(folder.path, True, "", {}), read_scope(db, settings, [])[0]
            yield Run(folder, db, settings, scope, Identity(Settings(), {}), None, first_seed, start, hooks, None)
            return
        _check(settings, folder)
        check_given(dict(given), settings)
        if settings.follow == "hooks" and not hooks.page:
            raise UsageError("--follow hooks needs an on_page hook that yields page.follow(...); give --plugin NAME")
        logins: dict[str, str] = {}
        identity = Identity(settings, logins, read_credentials(settings))
        if unused := unused_cookies(identity.credentials, first_seed):
            intake.watcher.noticed(unused)
        lists = [read_blocklist(path) for path in settings.blocklist]
        if settings.log and not os.path.lexists(settings.log):
            undo.callback(Path(settings.log).unlink, missing_ok=True)
        log = RequestLog(settings.log) if settings.log else None
        if log:
            stack.callback(log.close)
        archive_mark.bind(folder, db, url, given.get("archive"))

        seeds, recrawl = chain([first], intake.typed, listed) if first else iter(()), intake.recrawl
        if join.take_over(folder, db, saved.earlier, intake.watcher.noticed):
            join.check_archive(db)
            if settings.retry_failed:
                raise UsageError("--retry-failed needs the crawl to itself. Stop it on the other machines first")
            join.check_settings(saved.earlier, saved.settings)
            join.check_seeds(db, seeds, logins)
            saved.check_logins(logins)
            scope, moves = read_scope(db, settings, lists)
            recrawl = join.adopt(db, grounds_of(db, settings, scope), recrawl)
            undo.pop_all()
        else:
            undo.pop_all()
            apply_settings(db, saved.earlier, settings, intake)
            saved.save(first_seed)
            scope, moves = take_in(db, settings, seeds, logins, lists)
            spool.close()
            complete(folder, db, settings, scope, saved, identity, intake)
            manifest.prepare(db, folder.storage)
            join.publish(db, saved.settings, grounds_of(db, settings, scope), recrawl)
        saved.save_own()
        running, shared = meta.recall(db, "run"), db.shared or settings.workers > 1
        membership = Membership(shared, folder.home, running["stamp"], running["began"], moves)
        if db.shared:
            with db.transaction():
                workers.announce(db, membership.home, max(settings.lease, _STARTING_S))
        is_folder = scope.has_narrowed(first_seed) if meta.tally(db, "pages") else None
        words = describe(settings.scope, first_seed, startup.seed_count(db) - 1, is_folder=is_folder)
        start = Start(folder.path, resumed, words, saved.shown())
        db.admit_others()
        yield Run(folder, db, settings, scope, identity, log, first_seed, start, hooks, recrawl, membership)


def _remove_if_empty(path: Path) -> None:
    with suppress(OSError):
        path.rmdir()


def _first_seed(folder: Folder, db: Database, first: Seed | None, *, may_add: bool) -> Url:
    known = meta.recall(db, "first_seed")
    if first and known not in (None, first.url.href) and not may_add and not startup.has_seed(db, first.url):
        if not folder.holds_crawl():
            raise UsageError(f"that database holds a crawl of {known}; give each crawl a database of its own")
        raise UsageError(f"{folder.path} holds a crawl of {known}; give -o with a new folder, or with this one")
    if known:
        return stored_url(known)
    if not first:
        folder.refuse_orphan()
        raise UsageError(f"{'that database' if db.shared else folder.path} has no seeds yet; give a URL to crawl")
    return first.url


def _check_ray(db: Database, given: Mapping[str, Any]) -> None:
    if not (db.shared and (given.get("archive") or meta.recall(db, "archive"))):
        raise UsageError(_RAY_NEEDS)
    if find_spec("ray") is None:
        raise missing_extra("ray", "--ray")


def _check(settings: Settings, folder: Folder) -> None:
    Identity(settings, {})
    for path in settings.blocklist:
        check_readable(path)
    if log := settings.log:
        parent = os.path.dirname(log)
        if os.path.isdir(log) or not (os.path.isdir(parent) or parent == os.path.abspath(folder.path)):
            raise UsageError(f"--log {settings.log}: give the name of a file in a folder that exists")
    if settings.render != "off" and not settings.ray:  # on Ray, each node has its own
        from softstep.browser.program import find

        find(settings.browser)
    Roots(settings.ca_file)
