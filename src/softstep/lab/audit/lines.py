"""What do the lines of a server's log say? The common, combined and virtual-host forms, JSON, or W3C's columns.

There are millions, so they are read a block at a time, into columns, and what repeats is worked out once.
"""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple

from softstep.lab.audit.entry import Entry
from softstep.lab.audit.networks import client_behind
from softstep.lab.audit.stamps import moment
from softstep.lab.audit.trailing import Trailing, read_trailing
from softstep.lab.audit.w3c import Columns


class Lines(NamedTuple):
    at: Sequence[float]
    who: Sequence[tuple[str, str]]
    """The host and the address."""
    method: Sequence[str]
    target: Sequence[str]
    """Empty if the client sent nothing that makes sense."""
    status: Sequence[str]
    agent: Sequence[str]
    """As logged; see `plain_agent`."""


_NO_ENTRY = ("", "", "", "", "", "")
_REQUEST = re.compile(r'([A-Za-z_-]+) ((?>[^"]*(?= HTTP/)|[^"]*))')
_TEXT = re.compile(
    rf'(.[^\[]{{0,1000}}) \[([^\]]{{9,40}})\] "(?:{_REQUEST.pattern}|)[^"]*+" (\d\d\d) (?:\d+|-)'
    r"(\s.*|$)",
    re.ASCII,
)
_ADDRESS = re.compile(r"\d+(\.\d+){3}(:\d+)?|\[?[0-9a-fA-F]*:[0-9a-fA-F]*:[\w:.%]*(\](:\d+)?)?", re.ASCII)

_NAMES = {
    # Traefik's `time` is when the line was written.
    "time": (
        *("startutc", "startlocal", "msec", "time_iso8601", "time_local"),
        *("timestamp", "@timestamp", "ts", "time", "datetime", "date"),
    ),
    "host": ("host", "vhost", "http_host", "server_name", "servername", "virtual_host", "requesthost", "requestaddr"),
    "address": (
        *("remote_addr", "client_ip", "remote_ip", "clientip", "remoteip", "remote_host"),
        *("clienthost", "clientaddr", "client", "ip"),
    ),
    "method": ("request_method", "method", "verb", "requestmethod"),
    "target": ("request_uri", "uri", "url", "path", "request_path", "requestpath"),
    "query": ("args", "query_string", "query"),
    "status": ("status", "status_code", "response_status", "downstreamstatus", "response"),
    "agent": ("http_user_agent", "user_agent", "useragent", "request_user_agent", "agent", "ua"),
    "forwarded": ("http_x_forwarded_for", "x_forwarded_for", "request_x_forwarded_for", "forwarded_for", "xff"),
}


def read_lines(texts: list[str], columns: Columns) -> tuple[Lines, list[int]]:
    """The requests, and the positions of the lines that should hold one and do not. `columns` is the file's own."""
    # With Apache's escapes spelled as nginx's, a quote always ends a field.
    plain = [text.replace("\\\\", r"\x5C").replace('\\"', r"\x22") if "\\" in text else text for text in texts]
    rows = [
        match.groups("") if match else _other_entry(text, columns)
        for match, text in zip(map(_TEXT.match, plain), texts, strict=True)
    ]
    starts, stamps, methods, targets, statuses, ends = zip(*(row or _NO_ENTRY for row in rows), strict=True)
    agents, forwarded, hosts = zip(*map(_trailing, ends), strict=True)
    at, who = list(map(moment, stamps)), list(map(_who, starts, forwarded, hosts))
    found: list[Any] = [at, who, methods, targets, statuses, agents]
    if None not in at and None not in agents and all(who):
        return Lines(*found), []
    good = [None not in each for each in zip(at, who, agents, strict=True)]
    bad = [n for n, ok in enumerate(good) if not ok and rows[n] is not None]
    return Lines(*(list(compress(each, good)) for each in found)), bad


def why_unread(text: str) -> str:
    """In brackets, where more can be said than that the line is in no known form."""
    if (match := _TEXT.match(text)) and read_trailing(match[6]) is None:
        return "(cannot tell which field is the User-Agent) "
    return "(a W3C line that no #Fields line above it fits) " * bool(re.match(r"\d{4}-\d\d-\d\d\s[\d:]{8}\s\w", text))


def _other_entry(text: str, columns: Columns) -> Entry | None:
    """None for a directive."""
    if columns.take_directive(text):
        return None
    return _from_json(text) or (columns.entry(text) if columns.known else None) or _NO_ENTRY


@lru_cache(maxsize=4096)
def _trailing(end: str | tuple[str, str]) -> tuple[str | None, str, str]:
    return Trailing(*end) if isinstance(end, tuple) else read_trailing(end) or (None, "", "")


def plain_agent(logged: str) -> str:
    return logged.replace(r"\x22", '"').replace(r"\x5C", "\\") or "-"


@lru_cache(maxsize=1 << 15)
def _who(start: str | tuple[str, str], forwarded: str, later_host: str) -> tuple[str, str] | None:
    """The host and the address, out of `[host[:port]] address identity user`."""
    if isinstance(start, tuple):
        host, address = start
    elif len(words := re.sub(r", *", ",", start).split()) < 3:
        return None
    elif len(words) > 4 and words[-2] == "-" and _ADDRESS.fullmatch(words[-3]):  # after syslog's or Docker's prefix
        host, address = words[-4] * bool(re.fullmatch(r"[\w.-]+\.[a-z]+(:\d+)?", words[-4])), words[-3]
    elif len(words) > 3 and words[2] == "-" != words[1] and _ADDRESS.fullmatch(words[0]) and not _has_address(words[1]):
        address, host = words[:2]
    # A user's name may hold spaces, and an address may have been looked up.
    elif len(words) > 3 and (_ADDRESS.fullmatch(words[1]) or (words[1] != "-" and words[2] == "-")):
        host, address = words[:2]
    else:
        host, address = "", words[0]
    if "," in address:  # X-Forwarded-For was logged in its place
        forwarded, _, address = address.rpartition(",")
    return (host or later_host).lower(), client_behind(address.strip(), forwarded)


def _has_address(word: str) -> bool:
    return bool(_ADDRESS.fullmatch(word.rpartition(",")[2]))


def _from_json(text: str) -> Entry | None:
    if not text.lstrip().startswith("{"):
        return None
    try:
        fields = _flat(json.loads(text.replace("\\x", "\\u00") if "\\x" in text and not _is_json(text) else text))
    except (ValueError, RecursionError):
        return None
    found = {what: next(filter(None, map(fields.get, names)), "") for what, names in _NAMES.items()}
    request = fields.get("request", "")
    if match := _REQUEST.match(request.replace('"', "%22")):
        method, target = match.groups()
    else:
        method, target = found["method"] or "GET", found["target"] or request
        if not target.startswith(("/", "http", "*")):
            target = ""
        elif found["query"] not in ("", "-") and "?" not in target:
            target += "?" + found["query"].removeprefix("?")
    host, address = found["host"][:300], found["address"][:300]
    if not address and _ADDRESS.fullmatch(host):  # Apache's %h
        host, address = "", host
    if not address or not re.fullmatch(r"[0-9]{3}|0", found["status"]):  # Caddy's 0: the client hung up
        return None
    stamp, target = found["time"].strip("[]")[:50], target.replace("\n", "%0A")
    return (host, address), stamp, method, target, found["status"], (found["agent"], found["forwarded"][-500:])


def _is_json(text: str) -> bool:
    """Apache, and nginx unless told otherwise, write escapes that JSON lacks."""
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def _flat(record: dict[str, Any]) -> dict[str, str]:
    """Nested fields come up to the top, where none has their name."""
    fields: dict[str, str] = {}
    nested = []
    for name, value in record.items():
        value = value[0] if isinstance(value, list) and value else value
        if isinstance(value, dict):
            nested.append(value)
        elif value is not None:
            fields[name.lower().replace("-", "_")] = str(value)
    for inner in nested:
        fields = _flat(inner) | fields
    return fields
