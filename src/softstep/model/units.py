"""How are durations, sizes and times written, by users and for them?"""

import math
import re
from datetime import UTC, datetime

_SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "y": 365.25 * 86400}
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}


def _measure(value: object, units: dict[str, float] | dict[str, int], expected: str) -> float:
    match = re.fullmatch(r"((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([a-z]*)", str(value).strip().lower())
    if not match or match[2] not in units or not math.isfinite(amount := float(match[1]) * units[match[2]]):
        raise ValueError(f"expected {expected}")
    return amount


def parse_duration(value: object) -> float:
    return _measure(value, _SECONDS, "a duration such as 0.5, 90s, 10m, 6h, 30d or 5y")


def parse_size(value: object) -> int:
    return int(_measure(value, _BYTES, "a size such as 500000, 10MB or 10MiB"))


def parse_age(value: object) -> float:
    """For deleting by: in days or years alone, since `6m` could mean minutes or months."""
    return _measure(value, {unit: _SECONDS[unit] for unit in "dy"}, "an age in days or years, such as 180d or 5y")


def parse_time(value: object) -> float:
    """ISO 8601. Without a zone it is UTC, and a date alone is its first moment."""
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(str(value).strip())
    except ValueError:
        raise ValueError("expected a date or a time such as 2030-01-31 or 2030-01-31T12:00:00Z") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def show_duration(seconds: float) -> str:
    for unit, size in (("years", _SECONDS["y"]), ("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{round(seconds, 2):.3g} s"


def show_size(size: float) -> str:
    for power, unit in ((5, "PB"), (4, "TB"), (3, "GB"), (2, "MB"), (1, "kB")):
        if size >= 1000**power:
            return f"{size / 1000**power:.1f} {unit}"
    return f"{size:.0f} B"


def show_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def show_time(at: float) -> str:
    """ISO 8601 in UTC, to the millisecond."""
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"
