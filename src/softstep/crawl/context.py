"""All that a worker is given for a run. `startup` makes it, and `cluster` hands it to each worker."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from softstep.crawl.request_log import RequestLog
from softstep.crawl.steps.headers import Identity
from softstep.hooks.registry import Hooks
from softstep.model.progress import Start
from softstep.model.recrawl import Recrawl
from softstep.model.url import Url
from softstep.policy.scope import Scope
from softstep.settings.table import Settings
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.session import Membership

_Result = TypeVar("_Result")


class Aside(Protocol):
    """Runs a call on the store's thread, between two commits."""

    async def __call__(self, call: Callable[..., _Result], *arguments: object) -> _Result: ...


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
    membership: Membership = field(default_factory=Membership)
