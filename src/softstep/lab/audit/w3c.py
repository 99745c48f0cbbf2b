"""What does a line of a W3C extended log say, as IIS and CloudFront write it? The last `#Fields` names its columns."""

import re
from urllib.parse import unquote

from softstep.lab.audit.entry import Entry
from softstep.model.errors import UsageError

_NAMES = {
    "date": ("date",),
    "time": ("time",),
    "address": ("c-ip",),
    "status": ("sc-status",),
    "target": ("cs-uri-stem", "cs-uri"),
    "query": ("cs-uri-query",),
    "method": ("cs-method",),
    # CloudFront's cs(Host) is the distribution's name, whichever site was asked for.
    "host": ("x-host-header", "cs-host", "cs(host)", "s-sitename"),
    "agent": ("cs(user-agent)",),
    "forwarded": ("x-forwarded-for", "cs(x-forwarded-for)"),
}
_NEEDED = ("date", "time", "address", "status", "target")
_DIRECTIVE = re.compile(r"#(Fields|Version|Software|Date|Start-Date|End-Date|Remark):(.*)", re.IGNORECASE)
_VALUE = re.compile(r'"((?:[^"]|"")*+)"(?!\S)|(\S+)')
_SPACE = re.compile(r"(?<![+(])\+|\+(?!http)")
"""IIS writes a space as a plus, and leaves a plus as it is. That in a robot's `(+http://...)` is a real one."""


class Columns:
    """Of one file."""

    def __init__(self, file: str) -> None:
        self._file, self._count, self._cloudfront = file, 0, False
        self._places: dict[str, int] = {}

    @property
    def known(self) -> bool:
        return bool(self._count)

    def take_directive(self, text: str) -> bool:
        """Says whether the line was one."""
        if not (directive := _DIRECTIVE.match(text.lstrip())):
            return False
        if directive[1].lower() == "fields":
            names = directive[2].lower().split()
            self._count, self._cloudfront = len(names), any(name.startswith(("x-edge-", "x-host-")) for name in names)
            self._places = {
                what: names.index(name) for what, its in _NAMES.items() for name in reversed(its) if name in names
            }
            if missing := [_NAMES[what][0] for what in _NEEDED if what not in self._places]:
                raise UsageError(
                    f"{self._file} has a #Fields line without {', '.join(missing)}, which an audit needs; "
                    "add that to the fields that the server logs"
                )
        return True

    def entry(self, text: str) -> Entry | None:
        tabbed = "\t" in (text := text.strip(" "))
        values = text.split("\t") if tabbed else text.split()
        if len(values) != self._count:
            values = [quoted.replace('""', '"') or bare for quoted, bare in _VALUE.findall(text)]
        if len(values) != self._count:
            return None
        found = dict.fromkeys(_NAMES, "")
        found.update((what, _bare(values[place])) for what, place in self._places.items())
        if not (found["address"] and found["time"] and re.fullmatch(r"[0-9]{3}|0", found["status"])):
            return None
        target, agent, forwarded = found["target"], found["agent"], found["forwarded"]
        if found["query"] and "?" not in target:
            target += "?" + found["query"]
        if self._cloudfront or tabbed:
            # It escapes the client's own escapes, and in older logs a User-Agent's spaces twice.
            target, agent = target.replace("%25", "%"), unquote(agent.replace("%2520", "%20"))
            forwarded = unquote(forwarded)
        elif " " not in agent:
            agent = _SPACE.sub(" ", agent)
        who, stamp = (found["host"][:300], found["address"][:300]), f"{found['date']}T{found['time']}"[:50]
        return who, stamp, found["method"] or "GET", target, found["status"], (agent, forwarded.replace("+", "")[-500:])


def _bare(value: str) -> str:
    value = value[1:-1] if len(value) > 1 and value[0] == value[-1] == '"' else value
    return "" if value == "-" else value
