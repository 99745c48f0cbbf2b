"""Makes the parts that a worker's scheduler and its pipeline share. A repair needs the same ones."""

from typing import TYPE_CHECKING, NamedTuple

from softstep.crawl.batch import Batch
from softstep.crawl.steps.actions import ActionGuard
from softstep.crawl.steps.aliases import AliasDetector
from softstep.crawl.steps.headers import Identity
from softstep.crawl.steps.links import LinkFilter
from softstep.crawl.steps.traps import TrapDetector
from softstep.policy.scope import Scope
from softstep.settings.table import Settings

if TYPE_CHECKING:
    from softstep.crawl.steps.session.keeper import SessionKeeper


class Parts(NamedTuple):
    links: LinkFilter
    traps: TrapDetector
    aliases: AliasDetector
    actions: ActionGuard
    session: "SessionKeeper | None"

    @classmethod
    def of(cls, settings: Settings, identity: Identity, scope: Scope, batch: Batch) -> "Parts":
        links = LinkFilter(settings, scope)
        traps = TrapDetector(settings, batch, links)
        return cls(
            links,
            traps,
            AliasDetector(settings, batch, links, traps),
            ActionGuard(settings, identity, scope, links),
            _session(settings, identity, scope) if identity.has_credentials else None,
        )


def _session(settings: Settings, identity: Identity, scope: Scope) -> "SessionKeeper":
    from softstep.crawl.steps.session.keeper import SessionKeeper

    return SessionKeeper(settings, identity, scope)
