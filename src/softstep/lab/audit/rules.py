"""What does the site's robots.txt ask of a visitor? Read without the crawler's own code, so that it can judge that."""

import fnmatch
import math
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import NamedTuple

from softstep.inputs.text_file import saved_lines
from softstep.model.errors import UsageError

_FIELDS = {
    **dict.fromkeys(("user-agent", "user agent", "useragent"), "agent"),
    **dict.fromkeys(("disallow", "dissallow", "dissalow", "disalow", "diasllow", "disallaw"), "disallow"),
    **dict.fromkeys(("crawl-delay", "crawl delay"), "delay"),
    "allow": "allow",
}
_RECORD = re.compile(rf"\s*({'|'.join(_FIELDS)})(?:\s*:|\s)([^#]*)", re.IGNORECASE | re.ASCII)
_TO_RESPELL = re.compile(r"%([0-9A-Fa-f]{2})|[^!-~]|\*")
_NO_OCTET = re.compile("[\ud800-\udc7f\udd00-\udfff]")
"""Lone surrogates that stand for no byte, which a JSON log can hold."""
_STAR = "\u2217"
"""Stands for a star that is no wildcard."""


class _Rule(NamedTuple):
    length: int
    allows: bool
    names_query: bool
    matches: Callable[[str], object]


class _Group:
    """All that the file says to one name."""

    def __init__(self) -> None:
        self.paths: list[tuple[str, bool]] = []
        """Each with whether it is allowed."""
        self.delay_s: float | None = None

    def add(self, field: str, value: str) -> None:
        if field == "delay":
            with suppress(ValueError):
                if 0 <= float(value) < math.inf:
                    self.delay_s = float(value)
        elif value:
            self.paths.append((value, field == "allow"))
            if field == "allow" and value.endswith("/index.html"):  # it is its folder's own page
                self.paths.append((value.removesuffix("index.html") + "$", True))

    @cached_property
    def _rules(self) -> list[_Rule]:
        """The longest first, and of two as long the Allow (RFC 9309, 2.2.2)."""
        return sorted((_rule(*each) for each in self.paths), key=lambda rule: (rule.length, rule.allows), reverse=True)

    @cached_property
    def _starts(self) -> tuple[str, ...]:
        """What a forbidden URL begins with for certain."""
        return tuple({re.split(r"[*?]", _glob(path))[0] for path, allows in self.paths if not allows})

    def forbids(self, target: str) -> bool:
        target = _spelled(target)
        if not target.startswith(self._starts):  # the full test is slow, and most URLs begin like no rule
            return False
        plain = _with_plain_query(target)
        deciding = next((rule for rule in self._rules if rule.matches(plain if rule.names_query else target)), None)
        return deciding is not None and not deciding.allows


class Rules:
    def __init__(self, path: str) -> None:
        try:
            with open(path, "rb") as file:
                lines = list(saved_lines(file, path, keep_bytes=True))
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from None
        text = "\n".join(lines)
        if re.search(r"^\s*[^#\s]", text, re.MULTILINE) and not re.search(r"(?im)^\s*(user-agent|sitemap)\s*:", text):
            raise UsageError(f"{path} is not a robots.txt: it has no User-agent line")
        self._groups = _groups(lines)
        self._group = lru_cache(maxsize=4096)(self._find_group)

    def _find_group(self, agent: str) -> _Group:
        """The group that names a whole word of the User-Agent, outside its URLs."""
        words = re.findall(r"[\w.-]+", re.sub(r"\+?https?://\S+|\S+@\S+", " ", agent.lower()))
        return self._groups[max((name for name in self._groups if name in words), key=len, default="*")]

    def forbids(self, agent: str, target: str) -> bool:
        return target.startswith("/") and self._group(agent).forbids(target) and target.split("?")[0] != "/robots.txt"

    def crawl_delay_s(self, agent: str) -> float | None:
        return self._group(agent).delay_s


def _groups(lines: list[str]) -> dict[str, _Group]:
    groups = {"*": _Group()}
    addressed: set[_Group] = set()
    naming = False
    for record in filter(None, map(_RECORD.match, lines)):
        field, value = _FIELDS[record[1].lower()], record[2].strip()
        if field == "agent":
            if not naming:
                addressed, naming = set(), True
            if name := re.match(r"[\w.-]+|\*(?!\S)", value.lower()):
                addressed.add(groups.setdefault(name[0], _Group()))
        else:
            naming = naming and field == "delay"  # only a rule ends the list of names (2.2.4)
            for group in addressed:
                group.add(field, value)
    return groups


def _spelled(text: str) -> str:
    """One spelling for each octet: itself if it is visible ASCII, and else its escape. An escaped slash stays one."""
    if text.isascii() and text.isprintable() and "%" not in text and "*" not in text and " " not in text:
        return text
    octets = _NO_OCTET.sub("\ufffd", text).encode(errors="surrogateescape")
    return _TO_RESPELL.sub(_respell, octets.decode("latin-1"))


def _respell(found: re.Match[str]) -> str:
    octet = int(found[1], 16) if found[1] else ord(found[0])
    if 0x20 < octet < 0x7F and octet != ord("/"):
        return _STAR if octet == ord("*") else chr(octet)
    return _escape(octet)


def _escape(octet: int) -> str:
    """As long as `%XX`, but in characters of its own, so that no rule can match a part of it."""
    return f"\u0200{chr(0x100 + octet)}\u0201"


def _with_plain_query(spelled: str) -> str:
    """In a query, `%2F` is a slash like any other."""
    path, mark, query = spelled.partition("?")
    return path + mark + query.replace(_escape(ord("/")), "/")


def _glob(path: str) -> str:
    return _with_plain_query("*".join(map(_spelled, path.removesuffix("$").split("*"))))


def _rule(path: str, allows: bool) -> _Rule:
    glob, anchored = _glob(path), path.endswith("$")
    # fnmatch makes an expression that does not backtrack, however many stars there are.
    expression = fnmatch.translate(re.sub(r"[?[]", r"[\g<0>]", glob) + "*" * (not anchored))
    return _Rule(len(glob) + anchored, allows, "?" in glob, re.compile(expression).match)
