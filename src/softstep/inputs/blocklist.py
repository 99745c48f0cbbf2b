"""Which hosts does a blocklist name? It is a hosts file, or has a bare domain on each line."""

import os
import re
from array import array
from collections.abc import Iterator
from typing import NoReturn

from softstep.inputs.text_file import saved_lines
from softstep.model.errors import UsageError
from softstep.model.noise import HostList
from softstep.model.url import host_id, parse_url

_COMMENT = re.compile(r"(?:^|[\s,;])[\"']?(?:#|!|//).*|(?<=\w)#(?![#@?$]).*")
_FIELD = re.compile(r"[^\s,;\"'“”‘’\u200b]+")
_ADDRESS = re.compile(r"[\d.]+|[\da-f]*:[\da-f]*:[\w:.%]*")
_PLAIN = re.compile(r"(?:[a-z0-9_-]+\.)+[a-z][a-z0-9-]*")
_DRESSED = re.compile(r"(?:https?://|\|\||\*?\.)?([\w.-]+?)\.?(?::\d+)?[/^]?")
_PARTS = 256


def check_readable(path: str) -> None:
    if os.path.isdir(path) or not os.access(path, os.R_OK):
        raise UsageError(f"--blocklist {path}: no such readable file; give the list again, or --blocklist none")


def read_blocklist(path: str) -> HostList:
    check_readable(path)
    parts = [array("q") for _ in range(_PARTS)]  # sorted one by one: a list of all would take five times the memory
    with open(path, "rb") as file:
        for number, line in enumerate(saved_lines(file, path), 1):
            for host in _hosts(line, path, number):
                key = host_id(host)
                parts[(key >> 56) + _PARTS // 2].append(key)
    hosts = array("q")
    for part in parts:
        hosts.extend(sorted(set(part)))
    return HostList(os.path.basename(path), hosts)


def _hosts(line: str, path: str, number: int) -> Iterator[str]:
    fields = _FIELD.findall(_COMMENT.sub("", line.lower()))
    if not fields or fields[0].startswith(("[adblock", "sep=")):
        return
    if _ADDRESS.fullmatch(fields[0]) and len(fields) > 1:
        # A hosts file also names the machine itself.
        fields = [name for name in fields[1:] if "." in name and name not in ("localhost.localdomain", "0.0.0.0")]
    elif fields in (["domain"], ["domains"], ["host"], ["hosts"], ["hostname"], ["localhost"]):
        return
    for field in fields:
        if _PLAIN.fullmatch(field):
            yield field
        elif (match := _DRESSED.fullmatch(field)) and "." in match[1] and (url := parse_url(f"http://{match[1]}/")):
            yield url.host
        else:
            _refuse(field, path, number)


def _refuse(field: str, path: str, number: int) -> NoReturn:
    raise UsageError(
        f"--blocklist {path}, line {number}: {field[:80]!r} is no host name. Expected lines such as ads.example or "
        "0.0.0.0 ads.example; for paths and patterns use --exclude"
    )
