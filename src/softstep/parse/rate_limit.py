"""How long a gap spreads what is left of a site's quota over its window? (draft-ietf-httpapi-ratelimit-headers)

    RateLimit: "burst";r=50;t=30                      what remains, and the seconds until there is more
    RateLimit: "burst";a=50;w=30                      the same, in the names of later drafts
    RateLimit: limit=100, remaining=50, reset=30      earlier drafts
    RateLimit-Remaining, RateLimit-Reset              the first drafts; also with X- in front, and with a moment

What is malformed is ignored.
"""

import re
from collections.abc import Iterator
from typing import Any

from softstep.model.http import Head
from softstep.parse.headers import MAX_WAIT_S, http_date

_PREFIXES = ("ratelimit", "x-ratelimit", "x-rate-limit")
_NAMES = frozenset({"ratelimit", *(f"{prefix}-remaining" for prefix in _PREFIXES)})
_LEAST_MOMENT_S, _LEAST_MOMENT_MS = 1e9, 1e12
"""A larger reset is counted from 1970."""


def has_quota(head: Head) -> bool:
    return not _NAMES.isdisjoint(head.headers)


def quota_gap_s(head: Head, *, now: float) -> float:
    """With nothing left, that is the whole window."""
    if (head.first("age") or "0") != "0":  # from a cache, and so out of date
        return 0.0
    quotas: list[tuple[Any, Any]] = [*_structured(head), *_separate(head, now)]
    gaps = [window_s / max(left, 1) for left, window_s in quotas if _is_count(left) and _is_count(window_s)]
    return float(min(max(gaps, default=0), MAX_WAIT_S))


def _is_count(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and value >= 0


def _structured(head: Head) -> Iterator[tuple[Any, Any]]:
    policies = _field(head, "ratelimit-policy", "list") or ()
    other_units = [name for name, about in policies if about.get("qu", "requests") not in ("requests", "request")]
    for name, about in _field(head, "ratelimit", "list") or ():
        if name not in other_units:
            yield about.get("r", about.get("a")), about.get("t", about.get("w"))
    if members := _field(head, "ratelimit", "dictionary"):
        yield members.get("remaining", [None])[0], members.get("reset", [None])[0]


def _field(head: Head, name: str, shape: str) -> Any:
    if name not in head.headers:
        return None
    import http_sf

    try:
        return http_sf.parse(head.joined(name).encode("latin-1"), tltype=shape)
    except ValueError:
        return None


def _separate(head: Head, now: float) -> Iterator[tuple[float | None, float | None]]:
    for prefix in _PREFIXES:
        left, reset = _number(head.first(f"{prefix}-remaining")), _number(head.first(f"{prefix}-reset"))
        if reset and reset >= _LEAST_MOMENT_S:
            reset /= 1000 if reset >= _LEAST_MOMENT_MS else 1
            reset -= http_date(head.first("date") or "") or now  # so that a wrong clock shortens nothing
        yield left, reset


def _number(text: str | None) -> float | None:
    return float(text) if text and re.fullmatch(r"[0-9]{1,15}(\.[0-9]+)?", text) else None
