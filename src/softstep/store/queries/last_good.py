"""Which capture stands for a page? Its last good one, or its latest if none was good.

A capture is good if it tells what the page is, or that it is gone. An error, a block or a body that broke off does not,
nor does the shell of a page that has been rendered before.
This goes by each capture's own columns, since released versions took a body that broke off for a good one.
"""

from softstep.model.http import Cut
from softstep.store.db.protocol import Database, value

BROKEN_OFF = (Cut.TIME, Cut.DISCONNECT)


def is_good(capture: str) -> str:
    """SQL, never NULL, of the capture with this alias."""
    cuts = ", ".join(f"'{cut}'" for cut in BROKEN_OFF)
    return f"""coalesce({capture}.status IN (404, 410) OR {capture}.status < 400 AND {capture}.basis IS NULL
        AND coalesce({capture}.truncated, '') NOT IN ({cuts}), false)"""


def standing(latest: str) -> str:
    """SQL: the id of the capture that stands for a page, given that of its latest."""
    step = f"SELECT tried.id, {is_good('tried')}, tried.warc, coalesce(tried.basis, tried.previous)"
    return f"""CASE WHEN (SELECT {is_good("tried")} FROM capture AS tried WHERE tried.id = {latest}) THEN {latest}
        ELSE coalesce((WITH RECURSIVE history(id, good, warc, earlier) AS (
            {step} FROM capture AS tried WHERE tried.id = {latest} UNION ALL
            {step} FROM history CROSS JOIN capture AS tried WHERE NOT history.good AND tried.id = history.earlier
        ) SELECT history.id FROM history WHERE history.good AND history.warc IS NOT NULL), {latest}) END"""


def stands(capture: str, latest: str) -> str:
    """SQL: whether the capture with this alias stands for its page. Most are told without reading another row."""
    is_latest, good = f"{capture}.id = {latest}", is_good(capture)
    return f"""CASE WHEN {is_latest} AND {good} THEN true
        WHEN {is_latest} OR {good} THEN {capture}.id = {standing(latest)} ELSE false END"""


def as_of(db: Database, capture: int) -> int:
    """The capture that stood for the page when this one was its latest."""
    return value(db, f"SELECT {standing('c.id')} FROM capture AS c WHERE c.id = ?", capture) or capture
