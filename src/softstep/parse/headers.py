"""What do a response's headers ask of us?"""

import re
from datetime import UTC

from softstep.model.http import Head

REDIRECTS = frozenset({301, 302, 303, 307, 308})
MAX_WAIT_S = 1e9
# Directives that take a value, and so look like the name of a robot in `X-Robots-Tag: name: nofollow`.
_VALUED = ("unavailable_after", "max-snippet", "max-image-preview", "max-video-preview")


def as_url_text(value: str) -> str:
    """Browsers read a header's raw bytes as UTF-8, and escape those that are not."""
    if value.isascii():
        return value
    text = value.encode("latin-1").decode("utf-8", "surrogateescape")
    return re.sub("[\udc80-\udcff]", lambda match: f"%{ord(match[0]) - 0xDC00:02X}", text)


def location(head: Head) -> str | None:
    value = head.first("location") if head.status in REDIRECTS else None
    return None if value is None else as_url_text(value)


def retry_after_s(head: Head, *, now: float) -> float:
    """RFC 9110, 10.2.3. A date is measured against the server's own Date, so that a wrong clock shortens nothing."""
    waits = [0.0]
    for value in head.headers.get("retry-after", "").splitlines():
        if re.fullmatch(r"[0-9]+(\.[0-9]*)?", value):
            waits.append(float(value))
        elif (until := http_date(value)) is not None:
            waits.append(until - (http_date(head.first("date") or "") or now))
    return min(max(waits), MAX_WAIT_S)


def http_date(value: str) -> float | None:
    from email.utils import parsedate_to_datetime

    try:
        moment = parsedate_to_datetime(value)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None


def robots_directives(head: Head, token: str) -> set[str]:
    """The words of X-Robots-Tag that are for every robot or for us."""
    words: set[str] = set()
    for line in head.headers.get("x-robots-tag", "").lower().splitlines():
        ours = True
        for part in line.split(","):
            if (match := re.match(r"\s*([a-z][\w.-]*)\s*:(.*)", part)) and match[1] not in _VALUED:
                ours, part = match[1] in (token.lower(), "robots"), match[2]
            if ours and ":" not in part:
                words.update(part.split())
    return words


def refresh_target(value: str) -> str | None:
    """The URL of a Refresh header or meta element (HTML, "shared declarative refresh steps")."""
    match = re.match(r"\s*[\d.]++(?=[\s;,])\s*[;,]?\s*(?:url\s*=\s*)?(.+)", value, re.IGNORECASE | re.DOTALL)
    if not match:
        return None
    target = match[1]
    return (target[1:].partition(target[0])[0] if target[0] in "'\"" else target).strip(" \t\n;") or None


def link_relations(head: Head) -> list[tuple[str, list[str]]]:
    """Each target of the Link header with its relations (RFC 8288, 3), unless it says that it is no HTML."""
    found = []
    for target, parameters in re.findall(r'<([^<>]*)>((?:[^,"<]|"[^"]*")*+)', head.joined("link")):
        rel = re.search(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;]*))', parameters, re.IGNORECASE)
        if re.search(r';\s*type\s*=\s*"?(?![^\s;"]*html)[a-z]', parameters, re.IGNORECASE):
            continue
        found.append((as_url_text(target), (rel[1] or rel[2] or "").lower().split() if rel else []))
    return found
