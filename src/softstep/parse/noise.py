"""Is this page worthless: empty, a parked domain, a link farm, or a not-found page that answered 200?

`glance` runs for every page of a crawl, so it reads the text only of one whose size, title or links give cause.
Every verdict needs the page to have little of its own to say.
"""

import re

from turbohtml import Document

from softstep.model.noise import Noise
from softstep.model.url import Url
from softstep.parse.blocks import Text, text_of
from softstep.parse.html import Markup

_SMALL_BYTES = 4096
_PARKING_BYTES = 100_000
_NOTICE_WORDS = 80
_PARKING_WORDS = 200
_FARM_HOSTS = 50
_SAMPLED_LINKS = 8

_NOT_FOUND = (
    r"(?:(?:page|file|article|product|post|item|document|content) )?(?:was )?not found|no such (?:page|file)|"
    r"(?:this |that |the )?page (?:does not|doesn.t) exist|"
    r"(?:this |that |the )?page (?:cannot|can.t|could not) be found|"
    r"nothing (?:was )?found|(?:seite )?nicht gefunden|page (?:introuvable|non trouvée)|página no encontrada|"
    r"página não encontrada|pagina non trovata|pagina niet gevonden|nie znaleziono strony|страница не найдена|"
    r"ページが見つかりません|页面不存在|页面未找到|找不到页面"
)
_TITLE_HINT = re.compile(r"found|404|exist|such|gefunden|trouv|trova|encontrada|gevonden|znalez|найдена|見つ|页面")
_NOTICE = re.compile(rf"\W*(?:(?:oops|sorry|error|404)\W*)*(?:{_NOT_FOUND})\W*(?:(?:error|404)\W*)*")
_APOLOGY = re.compile(
    r"\W*(?:(?:oops|sorry|we.re sorry|but)\W+)*(?:(?:the|this|that) (?:requested )?(?:page|url)\b.{0,60}"
    r"(?:(?:not|n.t) (?:be )?found|(?:not|n.t) exist|no longer exists)|we (?:could ?n.t|can.t|cannot) find th\w+ page)"
)
_TITLE_PARTS = re.compile(r"\s[-–—·»]\s|[|:]")
_PARKED = re.compile(
    r"\W*(?:(?:this (?:domain|web ?page)(?: name)?|(?:the domain (?:name )?)?[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}) "
    r"(?:is|may be|might be|has been) (?:for sale|parked|available for (?:sale|purchase))|this domain has expired|"
    r"(?:buy|purchase) this domain|diese domain (?:steht zum verkauf|kaufen)|ce (?:nom de )?domaine est [àa] vendre)"
)
_SPAM = re.compile(
    r"\b(?:casinos?|viagra|cialis|payday|porn|xxx|escorts?|replica|backlinks?|betting|slots|poker|pills|cheap|loans)\b"
)
_LINK_TEXT = re.compile(rb"[^>\s]</[aA]>")


def glance(markup: Markup, body: bytes, charset: str | None, url: Url) -> Noise | None:
    """Leaves the markup as it is."""
    title, size = (markup.title or "").lower(), len(body)
    suspect = (
        (size <= _SMALL_BYTES and not _LINK_TEXT.search(body))
        or (_TITLE_HINT.search(title) and ("404" in title or _is_notice(title)))
        or (size <= _PARKING_BYTES and _may_be_parked(title, body, url))
        or _links_scatter(markup.hrefs)
    )
    text = text_of(Markup(body, charset)) if suspect and markup.tree is not None else None
    return noise_of(text) if text else None


def noise_of(text: Text) -> Noise | None:
    if not text.blocks:
        return None if text.shows_more else Noise.EMPTY
    if text.own_words <= _PARKING_WORDS:
        lines = [line[:300].lower() for line in (text.title, *text.blocks)]
        if any(map(_PARKED.match, lines)):
            return Noise.PARKED_DOMAIN
        if text.own_words <= _NOTICE_WORDS and _says_not_found(text, lines):
            return Noise.SOFT_404
    return Noise.LINK_FARM if _is_farm(text) else None


def _is_notice(title: str) -> bool:
    return any(_NOTICE.fullmatch(part) for part in _TITLE_PARTS.split(title[:200]))


def _says_not_found(text: Text, lines: list[str]) -> bool:
    if _is_notice(lines[0]) or _is_notice(text.heading.lower()):
        return True
    # Under a heading of its own, such a sentence is a quotation. And 404 alone may be an item's number.
    if text.heading and not re.fullmatch(r"(?:\W|oops|sorry|error|404)+", text.heading[:40].lower()):
        return False
    labels = {label.lower() for _, label in text.links}
    return any(
        _APOLOGY.match(line) or _NOTICE.fullmatch(line) for line in [x for x in lines[1:] if x not in labels][:3]
    )


def _may_be_parked(title: str, body: bytes, url: Url) -> bool:
    if url.path != "/" and "domain" not in title and "for sale" not in title:
        return False
    lower = body.lower()
    return b"for sale" in lower or b"parked" in lower or b" domain" in lower


def _host_of(href: str) -> str:
    return href.partition("//")[2].partition("/")[0] if href.startswith(("http", "//")) else ""


def _links_scatter(hrefs: list[str]) -> bool:
    if len(hrefs) < _FARM_HOSTS:
        return False
    sample = hrefs[:: len(hrefs) // _SAMPLED_LINKS]
    return len({_host_of(href) for href in sample if "//" in href}) > _SAMPLED_LINKS / 2


def may_be_farm(tree: Document) -> bool:
    return _links_scatter([link.attr("href") or "" for link in tree.select("a[href*='//']")])


def _is_farm(text: Text) -> bool:
    """An honest directory links to as many hosts, but calls each by its own name, or says something about it."""
    if len(text.links) < _FARM_HOSTS:
        return False
    labels = {host: label.lower() for href, label in text.links if (host := _host_of(href))}
    if len(labels) < max(_FARM_HOSTS, len(text.links) / 4):
        return False
    words = " ".join(labels.values()).split()
    if text.own_words > len(words) / 2:
        return False
    stuffed = len(set(labels.values())) > len(labels) / 4 and len(set(words)) < len(labels) / 4
    return stuffed or sum(bool(_SPAM.search(label)) for label in labels.values()) > len(labels) / 3
