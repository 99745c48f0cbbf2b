"""Does a URL match a user's pattern?

Only `*` is special. A pattern that starts with `/` matches the start of the path, one that starts with `re:` is a
regular expression searched for in the URL, and any other matches the whole URL.
"""

import re
from collections.abc import Callable, Iterable

from softstep.model.url import Url

Matcher = Callable[[Url], str | None]


def compile_patterns(patterns: Iterable[str]) -> Matcher | None:
    """A function that names the first pattern to match, or None if there are no patterns."""
    tests = [(pattern, pattern.startswith("/"), _compile(pattern)) for pattern in patterns]

    def first_match(url: Url) -> str | None:
        # Both spellings are tried, so that neither an escape nor a tracking parameter gets a URL past a pattern.
        for pattern, on_path, test in tests:
            if any(map(test, (url.target, url.path) if on_path else (url.href, url.key))):
                return pattern
        return None

    return first_match if tests else None


def _compile(pattern: str) -> Callable[[str], object]:
    if pattern.startswith("re:"):
        return re.compile(pattern[3:]).search
    escaped = re.sub(r"[^!-~]", lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), pattern)
    first, *rest = map(re.escape, (escaped + "*" if pattern.startswith("/") else escaped).split("*"))
    if not rest:
        return re.compile(first).fullmatch
    # Atomic groups keep the match linear, whatever URL a site invents.
    return re.compile(first + "".join(f"(?>.*?{part})" for part in rest[:-1]) + f".*{rest[-1]}").fullmatch
