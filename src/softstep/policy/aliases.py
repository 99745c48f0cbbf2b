"""Is this origin just another name for a site that we know?

An *alias* redirects path for path. It is believed after a few samples, for each section that was sampled, and one
other answer disproves it. A *mirror* serves the same pages at the same paths.
"""

import re
from hashlib import sha256

from softstep.model.traps import ALIAS_SAMPLES, Alias
from softstep.model.url import Url, stored_url

MAX_SECTIONS = 8
RECHECK_EVERY = 100
"""One URL in so many is still requested, in case the alias has ended."""

_COMPARED_BYTES = 100_000
LIKENESSES_PER_HOST = 100
_AUTHORITY = re.compile(rb"//[\w-]+[.:][\w.:-]+")


def observe(alias: Alias | None, url: Url, target: Url | None, *, has_pages: bool) -> Alias | None:
    """What is known of the origin after one more page. `has_pages`: its host has given answers of its own."""
    mapped = target is not None and target.path == url.path and target.origin != url.origin
    if alias is None:
        # A host that has served pages of its own is no alias, though its http side may be one for its https side.
        if not target or target.origin == url.origin or (has_pages and target.host != url.host):
            return None
        if not mapped and url.path != "/":
            return None
        alias = Alias(url.origin, url.host_id, target.origin, 0, "")
    if alias.samples < 0 or (url.path == "/" and target and not mapped):  # home pages often go elsewhere
        return alias
    if not (target and mapped and target.origin == alias.target):
        return alias._replace(samples=-1)
    sections = sorted({*alias.sections.split(), _section(url)})[:MAX_SECTIONS]
    return alias._replace(samples=alias.samples + 1, sections=" ".join(sections))


def applies(alias: Alias, url: Url) -> bool:
    sections = alias.sections.split()
    sampled = len(sections) >= MAX_SECTIONS or _section(url) in sections
    return alias.samples >= ALIAS_SAMPLES and sampled and url.fp % RECHECK_EVERY != 0


def leads_away(alias: Alias) -> bool:
    """Whether all its answers so far were redirects to another host."""
    return alias.samples >= 0 and stored_url(alias.target + "/").host_id != alias.host


def likeness(body: bytes, digest: str) -> int:
    """The same for a page and its mirror's copy, whether or not the mirror writes its own name into the links."""
    if len(body) > _COMPARED_BYTES:  # dear to rewrite, and few sites have only large pages
        return int(digest[:15], 16)
    return int.from_bytes(sha256(_AUTHORITY.sub(b"//", body)).digest()[:8], signed=True)


def _section(url: Url) -> str:
    first, slash, _ = url.path.partition("?")[0][1:].partition("/")
    return "/" + re.sub(r"\d+", "#", first[:40]) if slash else "/"
