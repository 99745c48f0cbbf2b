"""What does a robots.txt allow us? (RFC 9309)

Rules and URLs are compared as the octets that they stand for, however these are escaped. Matching never backtracks,
so no file can make it slow.
"""

import math
import re
from typing import NamedTuple
from urllib.parse import unquote

from softstep.parse import usage

MAX_BYTES = 1 << 20
"""Twice the 500 KiB that section 2.5 asks for."""
MAX_HOPS = 5
MAX_SITEMAPS = 1000
MAX_CRAWL_DELAY_S = 1e9

_LINE = re.compile(
    r"\s*(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<disallow>diss?all?[oa]w|diasllow)"
    r"|(?P<delay>crawl[- ]delay)|(?P<sitemap>site-?maps?)"
    r"|(?P<usage>content-usage)|(?P<signal>content-signals?))(?:\s*:|\s)",
    re.IGNORECASE,
)
_TERMS = {"usage": usage.content_usage, "signal": usage.content_signal}
_PATH_FIRST = re.compile(r"(/[^ \t]*)?[ \t]*(.*)")
_SLASH_ESCAPE = re.compile("%2[Ff]")
_ESCAPED_SLASH = "\u0100"
"""Stands for `%2F`, which separates no folders. It is no octet, so nothing else equals it."""
_NEEDS_ESCAPE = re.compile("[^!-~]")


class Rule(NamedTuple):
    line: int
    field: str
    value: str


class _Pattern(NamedTuple):
    """A rule as octets."""

    start: str
    after_stars: list[str]
    anchored: bool
    names_query: bool
    rule: Rule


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


class RobotsTerms:
    """Our group's Content-Usage and Content-Signal lines. For each of the two, the longest path that matches holds."""

    def __init__(self, lines: list[Rule]) -> None:
        said: dict[str, dict[str, int]] = {field: {} for field in _TERMS}
        for _, field, value in lines:
            path, statement = _PATH_FIRST.split(value, 1)[1:3]
            said[field][path or ""] = said[field].get(path or "", 0) | _TERMS[field](statement)
        self._fields: list[list[tuple[int, _Pattern, int]]] = []
        for field, by_path in said.items():
            patterns = ((_pattern(Rule(0, field, path)), byte) for path, byte in by_path.items())
            self._fields.append(sorted(((_precedence(each)[0], each, byte) for each, byte in patterns), reverse=True))

    def usage(self, target: str) -> int:
        """`target` is a path with its query."""
        exact, said = _octets(target), 0
        for patterns in self._fields:
            longest = 0
            for length, (start, after_stars, anchored, names_query, _), byte in patterns:
                if length < longest:
                    break
                octets = _loosened(exact) if names_query else exact
                if octets.startswith(start) and _rest_matches(octets, len(start), after_stars, anchored):
                    longest, said = length, said | byte
        return usage.Source.ROBOTS_TXT.saying(said)


class Robots:
    def __init__(self, text: str, token: str) -> None:
        self.sitemaps: list[str] = []
        ours = self._our_lines(text, token.lower())
        self.crawl_delay_s = max((_seconds(rule.value) for rule in ours if rule.field == "delay"), default=0.0)
        self.terms = RobotsTerms(lines) if (lines := [rule for rule in ours if rule.field in _TERMS]) else None
        rules = [rule for rule in ours if rule.field in ("allow", "disallow") and rule.value]
        if not any(rule.field == "disallow" for rule in rules):
            rules = []
        rules += [_folder_of(rule) for rule in rules if rule.field == "allow" and rule.value.endswith("/index.html")]
        self._patterns = sorted(map(_pattern, rules), key=_precedence, reverse=True)
        # Most URLs begin like no plain rule. One call tells, and leaves only the rules with a star to try.
        self._plain_starts = tuple(pattern.start for pattern in self._patterns if not pattern.after_stars)
        self._starred = [pattern for pattern in self._patterns if pattern.after_stars]

    def allows(self, target: str) -> bool:
        """`target` is a path with its query."""
        return not self._patterns or self.deciding_rule(target) is None

    def deciding_rule(self, target: str) -> Rule | None:
        """The Disallow line that keeps us from `target`: the longest rule that matches, if it is one (2.2.2)."""
        exact = _octets(target)
        loose = _loosened(exact)
        patterns = self._patterns if loose.startswith(self._plain_starts) else self._starred
        for start, after_stars, anchored, names_query, rule in patterns:
            octets = loose if names_query else exact
            if octets.startswith(start) and _rest_matches(octets, len(start), after_stars, anchored):
                return None if rule.field == "allow" or target.partition("?")[0] == "/robots.txt" else rule
        return None

    def _our_lines(self, text: str, token: str) -> list[Rule]:
        """The lines of all groups that name us, or else of all groups for `*` (2.2.1)."""
        groups: dict[str, list[Rule]] = {}
        agents: set[str] = set()
        latest: set[str] = set()
        has_rules = has_terms = False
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
                if has_terms or not agents:
                    latest, has_terms = set(), False
                if name := _group_name(value.lower(), token):
                    agents.add(name)
                    latest.add(name)
                    groups.setdefault(name, [])
            elif field in _TERMS:
                # It ends the list of names for other terms. For Disallow it must not, as RFC 9309 does not know it.
                has_terms = True
                for name in latest:
                    groups[name].append(Rule(number, field, value))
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


def _octets(text: str) -> str:
    """One character for each octet, whether it is written out or escaped, and whether or not it is UTF-8."""
    if "%" not in text and text.isascii():
        return text
    return _ESCAPED_SLASH.join(
        unquote(part.encode(errors="replace").decode("latin-1"), "latin-1") for part in _SLASH_ESCAPE.split(text)
    )


def _loosened(octets: str) -> str:
    """In a query, a slash is the same with or without its escape (2.2.2, figure 4)."""
    if _ESCAPED_SLASH not in octets:
        return octets
    path, mark, query = octets.partition("?")
    return path + mark + query.replace(_ESCAPED_SLASH, "/")


def _folder_of(rule: Rule) -> Rule:
    """A folder's index.html is the folder's own page, so a site that allows the one allows the other."""
    return rule._replace(value=rule.value.removesuffix("index.html") + "$")


def _pattern(rule: Rule) -> _Pattern:
    # Stars and the anchor are read before the escapes, since `%2A` and `%24` mean the characters themselves (2.2.3).
    pieces, names_query = [], False
    for piece in map(_octets, rule.value.removesuffix("$").split("*")):
        pieces.append(piece.replace(_ESCAPED_SLASH, "/") if names_query else _loosened(piece))
        names_query = names_query or "?" in piece
    return _Pattern(pieces[0], pieces[1:], rule.value.endswith("$"), names_query, rule)


def _precedence(pattern: _Pattern) -> tuple[int, bool]:
    """The longest rule wins, and of two as long the Allow (2.2.2).

    It is measured as a URL would spell it with the fewest escapes, so two spellings of a rule are equally long.
    """
    octets = "*".join([pattern.start, *pattern.after_stars])
    return len(octets) + 2 * len(_NEEDS_ESCAPE.findall(octets)) + pattern.anchored, pattern.rule.field == "allow"


def _rest_matches(octets: str, at: int, after_stars: list[str], anchored: bool) -> bool:
    # Each piece takes its earliest place, which leaves the most room for the others.
    for piece in after_stars:
        if (at := octets.find(piece, at)) < 0:
            return False
        at += len(piece)
    if not anchored:
        return True
    return octets.endswith(after_stars[-1]) if after_stars else at == len(octets)
