"""What has the crawl held back, and on what evidence?"""

from softstep.model.errors import UsageError
from softstep.model.family import Ruling
from softstep.model.status import Trap
from softstep.store import families
from softstep.store.database import Database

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
                families.examples(db, family, _EXAMPLES),
                family.evidence,
                family.ruling,
            )
            for family, host, parked in list(families.judged(db))
        ]
    return sorted(found, key=lambda trap: (-trap.parked, trap.host, trap.id))


def rule(db: Database, trap: str, ruling: Ruling) -> None:
    family = next((family for family, _, _ in list(families.judged(db)) if family.id == trap.strip().lower()), None)
    if family is None:
        raise UsageError(f"this crawl has no trap {trap!r}; softstep traps lists their ids")
    families.rule(db, family, ruling)
