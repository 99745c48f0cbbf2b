"""When was it? A log's time as Apache and nginx write it, in ISO 8601, or as a count since 1970."""

import re
from calendar import timegm
from datetime import UTC, datetime
from functools import lru_cache

_STAMP = re.compile(r"(\d\d?)/(\w{3})/(\d{4})[: ](\d\d):(\d\d):(\d\d(?:\.\d+)?)(?: ?([-+])(\d\d):?(\d\d))?", re.ASCII)
_MONTHS = {name: n for n, name in enumerate("jan feb mar apr may jun jul aug sep oct nov dec".split(), 1)}  # noqa: SIM905
_LATEST = 253_402_300_799  # the end of the year 9999
_SECONDS = {f":{n:02} ": n for n in range(61)}


@lru_cache(maxsize=4096)
def moment(stamp: str) -> float | None:
    """In seconds since 1970. Without a zone it is taken for UTC."""
    if (second := _SECONDS.get(stamp[17:21])) is None:
        return _parse(stamp)
    minute = _parse(f"{stamp[:17]}:00{stamp[20:]}")  # so that a minute's lines share the slow part
    return None if minute is None else minute + second


@lru_cache(maxsize=4096)
def _parse(stamp: str) -> float | None:
    try:
        if match := _STAMP.fullmatch(stamp):
            day, month, year, hour, minute, second, sign, zone_hours, zone_minutes = match.groups()
            whole = datetime(int(year), _MONTHS[month.lower()], int(day), int(hour), int(minute))
            zone_s = int(f"{sign}1") * (3600 * int(zone_hours) + 60 * int(zone_minutes)) if sign else 0
            at = timegm(whole.timetuple()) + float(second) - zone_s
        elif re.fullmatch(r"\d{9,19}(\.\d+)?", stamp, re.ASCII):
            at = float(stamp)
            while at > 1e11:  # in thousandths or finer
                at /= 1000
        else:
            read = datetime.fromisoformat(stamp)
            at = (read if read.tzinfo else read.replace(tzinfo=UTC)).timestamp()
    except (ValueError, KeyError, OverflowError):
        return None
    return at if 0 <= at < _LATEST else None
