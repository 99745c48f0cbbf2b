"""What do the lines of a server's log say? Apache's and nginx's common, combined and virtual-host forms, or JSON.

There are millions, so they are read a block at a time, into columns, and what repeats is worked out once.
"""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple

from softstep.lab.audit.networks import client_behind
from softstep.lab.audit.stamps import moment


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


_Fields = tuple[str | tuple[str, str], str, str, str, str, str, str]
"""Who, time, method, target, status, User-Agent and X-Forwarded-For."""

_NO_FIELDS = ("",) * 7
_REQUEST = re.compile(r'([A-Za-z_-]+) ((?>[^"]*(?= HTTP/)|[^"]*))')
_TEXT = re.compile(
    rf'(.[^\[]{{0,1000}}) \[([^\]]{{9,40}})\] "(?:{_REQUEST.pattern}|)[^"]*+" (\d\d\d) (?:\d+|-)'
    r'(?: "[^"]*+" "([^"]*+)(?:" "([^"]{3,500}+)"|)|\s|$)',
    re.ASCII,
)
_ADDRESS = re.compile(r"\d+(\.\d+){3}(:\d+)?|\[?[0-9a-fA-F]*:[0-9a-fA-F]*:[\w:.%]*(\](:\d+)?)?", re.ASCII)

_NAMES = {
    "time": ("msec", "time_iso8601", "time_local", "timestamp", "@timestamp", "ts", "time", "datetime", "date"),
    "host": ("host", "vhost", "http_host", "server_name", "servername", "virtual_host"),
    "address": ("remote_addr", "client_ip", "remote_ip", "clientip", "remoteip", "remote_host", "client", "ip"),
    "method": ("request_method", "method", "verb"),
    "target": ("request_uri", "uri", "url", "path", "request_path"),
    "query": ("args", "query_string", "query"),
    "status": ("status", "status_code", "response_status", "response"),
    "agent": ("http_user_agent", "user_agent", "useragent", "agent", "ua"),
    "forwarded": ("http_x_forwarded_for", "x_forwarded_for", "forwarded_for", "xff"),
}


def read_lines(texts: list[str]) -> tuple[Lines, list[int]]:
    """The requests, and the positions of the lines that hold none."""
    # With Apache's escapes spelled as nginx's, a quote always ends a field.
    plain = [text.replace("\\\\", r"\x5C").replace('\\"', r"\x22") if "\\" in text else text for text in texts]
    rows = [
        match.groups("") if match else _from_json(text) or _NO_FIELDS
        for match, text in zip(map(_TEXT.match, plain), texts, strict=True)
    ]
    starts, stamps, methods, targets, statuses, agents, forwarded = zip(*rows, strict=True)
    at, who = list(map(moment, stamps)), list(map(_who, starts, forwarded))
    columns: list[Any] = [at, who, methods, targets, statuses, agents]
    if None not in at and all(who):
        return Lines(*columns), []
    good = [None not in each for each in zip(at, who, strict=True)]
    return Lines(*(list(compress(each, good)) for each in columns)), [n for n, ok in enumerate(good) if not ok]


def plain_agent(logged: str) -> str:
    return logged.replace(r"\x22", '"').replace(r"\x5C", "\\") or "-"


@lru_cache(maxsize=1 << 15)
def _who(start: str | tuple[str, str], forwarded: str) -> tuple[str, str] | None:
    """The host and the address, out of `[host[:port]] address identity user`."""
    if isinstance(start, tuple):
        host, address = start
    elif len(words := re.sub(r", *", ",", start).split()) < 3:
        return None
    # A user's name may hold spaces, and an address may have been looked up.
    elif len(words) > 3 and (_ADDRESS.fullmatch(words[1]) or (words[1] != "-" and words[2] == "-")):
        host, address = words[:2]
    else:
        host, address = "", words[0]
    if "," in address:  # X-Forwarded-For was logged in its place
        forwarded, _, address = address.rpartition(",")
    return host.lower(), client_behind(address.strip(), forwarded)


def _from_json(text: str) -> _Fields | None:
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
    return (host, address), stamp, method, target, found["status"], found["agent"], found["forwarded"][-500:]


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
