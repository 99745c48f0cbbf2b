"""The public face of pruning. What the user is told will go is what goes: the crawl is locked in between."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from datetime import datetime

from softstep.model.errors import UsageError
from softstep.model.units import parse_age, parse_time
from softstep.startup import join
from softstep.store.folder import Folder
from softstep.store.retention import expiry
from softstep.store.retention.prune import prune_before


@dataclass(frozen=True, slots=True)
class Pruned:
    """What a prune removed, or would remove."""

    before: float
    """In seconds since 1970."""
    captures: int
    pages: int
    """Those left with no capture."""
    record_bytes: int
    """The size of those captures' records. Less is freed where a later capture takes over a payload."""
    staying: int
    done: bool = False


def prune(
    folder: str | os.PathLike[str],
    older_than: str | datetime = "5y",
    *,
    dry_run: bool = False,
    confirm: Callable[[Pruned], bool] | None = None,
) -> Pruned:
    """Remove the captures made before a date or a time, or older than an age such as "90d" or "5y".

    `confirm` is shown what would go, if anything would, and may decline. Raises UsageError if the crawl is running,
    unless this is a dry run.
    """
    before, home = _cutoff(older_than), Folder(folder)
    with ExitStack() as stack:
        db = stack.enter_context(closing(home.open_to_read()))
        if not dry_run:
            if home.in_use():
                raise UsageError(
                    f"{home.path} is in use by another softstep. Stop it first, "
                    "or have it prune as it goes: softstep recrawl CRAWL --watch --keep 5y"
                )
            stack.callback(home.unlock)
            db.close()
            db = stack.enter_context(closing(home.open_to_write()))
            join.take_alone(home, db, "prune")
        plan = Pruned(before, *expiry.expired(db, before))
        if dry_run or (plan.captures and confirm and not confirm(plan)):
            return plan
        prune_before(db, home.storage, before)
    return replace(plan, done=True)


def _cutoff(older_than: str | datetime) -> float:
    with suppress(ValueError):
        return max(time.time() - parse_age(older_than), 0)
    with suppress(ValueError):
        return max(parse_time(older_than), 0)
    ambiguous = "m could mean minutes or months; " if str(older_than).strip().lower().endswith("m") else ""
    raise UsageError(
        f"--older-than {older_than!r}{' is ambiguous' if ambiguous else ''}: {ambiguous}"
        "expected an age in days or years, a date or a time, such as 180d, 5y, 2030-01-31 or 2030-01-31T12:00:00Z"
    )
