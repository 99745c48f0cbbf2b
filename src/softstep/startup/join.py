"""Does this run start the crawl, or join one that other machines are running?

Only a run that is alone may change the crawl. One that joins takes its settings, seeds and purpose as they are.
"""

import os
import time
from collections.abc import Callable, Iterable
from hashlib import sha256

from softstep.model.errors import StorageError, UsageError
from softstep.model.recrawl import Recrawl
from softstep.model.seed import Seed
from softstep.settings.table import OPTIONS, Settings, flag_of, read_settings
from softstep.startup.saved_settings import MAY_DIFFER
from softstep.store import startup, survey
from softstep.store.archive.finisher import finish_for, release_claims
from softstep.store.archive.storage import Directory
from softstep.store.archive.writer import sweep
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.leases import workers

_ADVICE = "Stop it on every machine first; one that died counts as running until its lease ends"


def await_turn(db: Database, stopped: Callable[[], bool], tell: Callable[[str], None]) -> None:
    """Machines open the crawl one at a time."""
    waited = 0
    while not db.exclude_others():
        if stopped():
            raise UsageError("stopped while another softstep had the crawl to itself")
        if (waited := waited + 1) == 30:
            tell("another softstep is opening, pruning or moving the crawl; waiting for it")
        time.sleep(0.1)


def take_alone(folder: Folder, db: Database, purpose: str, *, needs_every_file: bool = True) -> None:
    """Have the crawl to ourselves until the database is closed, with every file finished."""
    exclude_workers(folder, db, purpose)
    if (lost := survey.protect(db, folder.storage, folder.path)) and needs_every_file:
        raise StorageError(f"cannot {purpose} {folder.path}: {survey.loss_in_words(lost, folder.path)}")
    finish_for(db, folder.storage)


def exclude_workers(folder: Folder, db: Database, purpose: str) -> None:
    for _ in range(20):
        if alone := db.exclude_others():
            break
        time.sleep(0.1)
    with db.transaction():  # one, or a worker whose lease has run out could renew it in between
        if not alone or (db.shared and workers.others_at_work(db, folder.home)):
            raise UsageError(f"cannot {purpose} {folder.path} while another machine is using it. {_ADVICE}")
        workers.evict_dead(db, folder.home, Settings(**read_settings(meta.recall(db, "settings") or {})))


def take_over(folder: Folder, db: Database, earlier: Settings, tell: Callable[[str], None]) -> bool:
    """Evict the workers that are known to be dead. Returns whether any others are at work."""
    with db.transaction():
        workers.evict_dead(db, folder.home, earlier)
        if workers.others_at_work(db, folder.home):
            return True
        release_claims(db)
    if lost := survey.protect(db, folder.storage, folder.path):
        tell(survey.loss_in_words(lost, folder.path))
    if (left := [[each.file.id, each.left] for each in lost]) != (meta.recall(db, "lost_files") or []):
        meta.remember(db, "lost_files", left)
    if isinstance(folder.storage, Directory):  # an upload is slow, and left to the workers
        finish_for(db, folder.storage)
    sweep(db, folder.storage)
    return False


def _agreed(settings: Settings) -> dict[str, object]:
    """A plug-in's file may be in another folder on each machine."""
    agreed = {name: getattr(settings, name) for name in OPTIONS if name not in MAY_DIFFER}
    return {**agreed, "plugin": sorted(map(os.path.basename, settings.plugin))}


def publish(db: Database, settings: Settings, grounds: str, recrawl: Recrawl | None) -> None:
    stamp = sha256(repr((_agreed(settings), grounds, recrawl, meta.recall(db, "mark"))).encode()).hexdigest()
    meta.remember(db, "run", {"stamp": stamp, "began": db.now(), "recrawl": recrawl})


def check_archive(db: Database) -> None:
    """A copy of the first folder has the crawl's mark, but would write to an archive of its own."""
    if not meta.recall(db, "archive"):
        raise UsageError(f"cannot join that crawl: its archive is inside the folder that is running it. {_ADVICE}")


def check_settings(earlier: Settings, settings: Settings) -> None:
    theirs = _agreed(earlier)
    if changed := [name for name, mine in _agreed(settings).items() if mine != theirs[name]]:
        raise UsageError(f"cannot change {flag_of(changed[0])} while other machines run the crawl. {_ADVICE}")


def check_seeds(db: Database, seeds: Iterable[Seed], logins: dict[str, str]) -> None:
    for seed in seeds:
        if not startup.has_seed(db, seed.url):
            raise UsageError(f"cannot add the seed {seed.url.href} while other machines run the crawl. {_ADVICE}")
        if seed.login:
            logins[seed.url.authority] = seed.login


def adopt(db: Database, grounds: str, wanted: Recrawl | None) -> Recrawl | None:
    """Gives the recrawl that is under way, if it is one."""
    if meta.recall(db, "judged_by") != grounds:
        raise UsageError("cannot join: this machine's blocklist, or the types that its hooks name, are not the crawl's")
    running = Recrawl(*fields) if (fields := meta.recall(db, "run")["recrawl"]) else None
    if wanted and (not running or wanted not in (running, Recrawl())):
        raise UsageError(f"cannot start this recrawl while other machines run the crawl. {_ADVICE}")
    return running
