"""What does one line of a server's log say? Apache's and nginx's common, combined and virtual-host forms, or JSON."""

import json
import re
from calendar import timegm
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

Line = tuple[float, str, str, str, str, int, str]
"""Time, host, address, method, target, status and User-Agent. A plain tuple, since there are millions."""

_QUOTED = r'[^"\\]*(?:\\.[^"\\]*)*'
_TEXT = re.compile(
    rf'([^\[]+) \[([^\]]+)\] "({_QUOTED})" (\d{{3}}) (?:\d+|-)(?: "{_QUOTED}" "({_QUOTED})(?:"|$)| |$)', re.ASCII
)
_STAMP = re.compile(r"(\d\d?)/(\w{3})/(\d{4})[: ](\d\d):(\d\d):(\d\d(?:\.\d+)?)(?: ?([-+])(\d\d):?(\d\d))?", re.ASCII)
_MONTHS = {name: n for n, name in enumerate("jan feb mar apr may jun jul aug sep oct nov dec".split(), 1)}  # noqa: SIM905
_ADDRESS = re.compile(r"\d+(\.\d+){3}(:\d+)?|\[?[0-9a-fA-F]*:[0-9a-fA-F]*:[\w:.%]*(\](:\d+)?)?", re.ASCII)
_LATEST = 253_402_300_799  # the end of the year 9999

_NAMES = {
    "time": ("msec", "time_iso8601", "time_local", "timestamp", "@timestamp", "ts", "time", "datetime", "date"),
    "host": ("host", "vhost", "http_host", "server_name", "servername", "virtual_host"),
    "address": ("remote_addr", "remote_ip", "client_ip", "clientip", "remoteip", "remote_host", "client", "ip"),
    "method": ("request_method", "method", "verb"),
    "target": ("request_uri", "uri", "url", "path", "request_path"),
    "query": ("args", "query_string", "query"),
    "status": ("status", "status_code", "response_status", "response"),
    "agent": ("http_user_agent", "user_agent", "useragent", "agent", "ua"),
}


def read_line(text: str) -> Line | None:
    if match := _TEXT.match(text):
        start, stamp, request, status, agent = match.groups()
        if (at := _moment(stamp)) is None or (who := _who(start)) is None:
            return None
        return at, *who, *_request(request), int(status), agent or "-"
    return _from_json(text) if text.lstrip().startswith("{") else None


@lru_cache(maxsize=1 << 16)
def _who(start: str) -> tuple[str, str] | None:
    """The host and the address, out of `[host[:port]] address identity user`."""
    words = start.split()
    if len(words) < 3:
        return None
    # A user's name may hold spaces, and an address may have been looked up.
    has_host = len(words) > 3 and (_ADDRESS.fullmatch(words[1]) or (words[1] != "-" and words[2] == "-"))
    if has_host:
        return words[0].lower(), words[1]
    return "", words[0].removesuffix(",")


def _request(request: str) -> tuple[str, str]:
    """Both are empty if the client sent nothing that makes sense."""
    method, _, rest = request.partition(" ")
    target, found, _ = rest.rpartition(" HTTP/")
    return (method, target if found else rest) if rest else ("", "")


@lru_cache(maxsize=4096)
def _moment(stamp: str) -> float | None:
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
            moment = datetime.fromisoformat(stamp)
            at = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, KeyError, OverflowError):
        return None
    return at if 0 <= at < _LATEST else None


def _from_json(text: str) -> Line | None:
    try:
        fields = _flat(json.loads(text.replace("\\x", "\\u00") if "\\x" in text and not _is_json(text) else text))
    except (ValueError, RecursionError):
        return None
    found = {what: next((fields[name] for name in names if fields.get(name)), "") for what, names in _NAMES.items()}
    method, target = _request(fields.get("request", ""))
    if not target:
        method, target = found["method"] or "GET", found["target"] or fields.get("request", "")
        if found["query"] not in ("", "-") and "?" not in target:
            target += "?" + found["query"].removeprefix("?")
    host, address = found["host"], found["address"]
    if not address and _ADDRESS.fullmatch(host):  # Apache's %h
        host, address = "", host
    at = _moment(found["time"].strip("[]"))
    if at is None or not address or not re.fullmatch(r"[0-9]{3}", found["status"]):
        return None
    return at, host.lower(), address, method, target, int(found["status"]), found["agent"] or "-"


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
