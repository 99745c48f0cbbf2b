"""Whose turn is it under `--rate`? Time by the store's clock is cut into slots, and each is given out once."""

import math
import time

from softstep.model.lease import SlotChooser, Slots
from softstep.store.db import meta
from softstep.store.db.protocol import Database

LEAST_SLOT_S = 0.005
"""At higher rates, a slot holds several requests."""
_LEAD_S = 0.02
_HORIZON_S = 1.0
_FAIR_S = 0.6
"""Beyond the horizon, a worker may still book its share of this much."""


def book(db: Database, worker: int, workers: int, rate: float, choose: SlotChooser) -> Slots:
    """Call it inside a transaction."""
    before = time.monotonic()
    now = db.now()
    to_local = (before + time.monotonic()) / 2 - now
    requests = math.ceil(rate * LEAST_SLOT_S)
    slot_s = requests / rate
    first = math.ceil((now + _LEAD_S) / slot_s)
    booked = meta.recall(db, "slots")
    owners: dict[int, int] = dict(booked["owners"]) if booked and booked["slot_s"] == slot_s else {}
    owners = {number: owner for number, owner in owners.items() if number >= first}
    mine = sorted(number for number, owner in owners.items() if owner == worker)
    horizon, share = (now + _HORIZON_S) / slot_s, math.ceil(_FAIR_S / slot_s / workers)
    free: dict[float, int] = {}
    number, beyond = first, 0
    while number <= horizon or beyond < share - len(mine):
        if number not in owners:
            free[number * slot_s + to_local] = number
            beyond += number > horizon
        number += 1
    times = choose([number * slot_s + to_local for number in mine], list(free), requests)
    times = [at for place, at in enumerate(times) if free[at] <= horizon or len(mine) + place < share]
    if times:
        owners.update((free[at], worker) for at in times)
        meta.remember(db, "slots", {"slot_s": slot_s, "owners": list(owners.items())})
    return Slots(times, requests)
