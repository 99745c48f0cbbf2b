"""What does a robots.txt allow us? (RFC 9309)

Protego matches the rules. The choice of group is made here, because Protego passes over `User-agent: name/1.0`
and lets the group `soft` match `softstep`.
"""

import math
import re
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from protego import Protego

MAX_BYTES = 1 << 20
"""Twice the 500 KiB that section 2.5 asks for."""
MAX_SITEMAPS = 1000
MAX_CRAWL_DELAY_S = 1e9

_LINE = re.compile(
    r"\s*(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<disallow>diss?all?[oa]w|diasllow)"
    r"|(?P<delay>crawl[- ]delay)|(?P<sitemap>site-?maps?))(?:\s*:|\s)",
    re.IGNORECASE,
)


class Rule(NamedTuple):
    line: int
    field: str
    value: str


def robots_text(body: bytes, *, cut: bool = False) -> str:
    """The file as text. Bytes that are not UTF-8 become escapes, which is how they appear in URLs."""
    if cut:  # half a rule could allow more than the whole one
        body = body[: max(body.rfind(b"\n"), body.rfind(b"\r"), 0)]
    if body[:2] in (b"\xff\xfe", b"\xfe\xff"):
        return body.decode("utf-16", "replace").replace("\0", "")
    for mark in (b"\xef\xbb\xbf", b"\xef\xbb", b"\xef"):
        body = body.removeprefix(mark)
    text = body.decode("utf-8", "surrogateescape").replace("\0", "")
    return re.sub("[\udc80-\udcff]", lambda match: f"%{ord(match[0]) - 0xDC00:02X}", text)


class Robots:
    def __init__(self, text: str, token: str) -> None:
        self.sitemaps: list[str] = []
        ours = self._our_lines(text, token.lower())
        self.crawl_delay_s = max((_seconds(rule.value) for rule in ours if rule.field == "delay"), default=0.0)
        self._rules = [rule for rule in ours if rule.field != "delay" and rule.value]
        self._matcher = _matcher(self._rules) if any(rule.field == "disallow" for rule in self._rules) else None

    def allows(self, target: str) -> bool:
        """`target` is a path with its query."""
        return self._matcher is None or _passes(self._matcher, target)

    def deciding_rule(self, target: str) -> Rule | None:
        """The Disallow line that keeps us from `target`: the longest that matches (2.2.2)."""
        if self.allows(target):
            return None
        disallows = sorted((rule for rule in self._rules if rule.field == "disallow"), key=lambda r: -len(r.value))
        return next((rule for rule in disallows if not _passes(_matcher([rule]), target)), None)

    def _our_lines(self, text: str, token: str) -> list[Rule]:
        """The lines of all groups that name us, or else of all groups for `*` (2.2.1)."""
        groups: dict[str, list[Rule]] = {}
        agents: set[str] = set()
        has_rules = False
        for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
            if not (match := _LINE.match(line)) or not (field := match.lastgroup):
                continue
            value = line[match.end() :].partition("#")[0].strip()
            if field == "sitemap":
                if value and len(self.sitemaps) < MAX_SITEMAPS:
                    self.sitemaps.append(value)
            elif field == "agent":
                if has_rules:
                    agents, has_rules = set(), False
                if name := _group_name(value.lower(), token):
                    agents.add(name)
                    groups.setdefault(name, [])
            else:
                # Only a rule ends a group's list of names (2.2.4); a Crawl-delay is for the names before it.
                has_rules = has_rules or field != "delay"
                for name in agents:
                    groups[name].append(Rule(number, field, value))
        return groups.get(token, groups.get("*", []))


def _group_name(value: str, token: str) -> str | None:
    if value.split()[:1] == ["*"]:
        return "*"
    return token if value.startswith(token) and not re.match(r"[a-z_-]", value[len(token) :]) else None


def _seconds(value: str) -> float:
    match = re.match(r"[0-9]*[.,]?[0-9]+(?:[eE][-+]?[0-9]+)?", value)
    seconds = float(match[0].replace(",", ".")) if match else 0.0
    return min(seconds, MAX_CRAWL_DELAY_S) if math.isfinite(seconds) else MAX_CRAWL_DELAY_S


def _matcher(rules: list[Rule]) -> "Protego":
    from protego import Protego

    return Protego.parse("\n".join(["user-agent: *", *(f"{rule.field}: {rule.value}" for rule in rules)]))


def _passes(matcher: "Protego", target: str) -> bool:
    return matcher.can_fetch(f"http://host{target}", "*")
