"""What has the crawl held back, and on what evidence?"""

from softstep.model.errors import UsageError
from softstep.model.results import Trap
from softstep.model.traps import Ruling
from softstep.store.db.protocol import Database
from softstep.store.frontier import traps as stored_traps

_EXAMPLES = 3


def traps(db: Database) -> list[Trap]:
    with db.snapshot():
        found = [
            Trap(
                family.id,
                host,
                family.pattern,
                family.reason or "cleared",
                family.fetched,
                parked,
                stored_traps.examples(db, family, _EXAMPLES),
                family.evidence,
                family.ruling,
            )
            for family, host, parked in list(stored_traps.judged(db))
        ]
    return sorted(found, key=lambda trap: (-trap.parked, trap.host, trap.id))


def rule(db: Database, trap: str, ruling: Ruling) -> None:
    family = next((family for family, _, _ in list(stored_traps.judged(db)) if family.id == trap.strip().lower()), None)
    if family is None:
        raise UsageError(f"this crawl has no trap {trap!r}; softstep traps lists their ids")
    stored_traps.rule(db, family, ruling)
