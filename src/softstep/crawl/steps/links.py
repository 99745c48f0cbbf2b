"""Which of a page's links are news to the frontier?

Most links on a page were on the page before it too. Two bounded caches keep those from being parsed, judged and sent
to the store again. Forgetting costs time only: the store's unique key is what keeps a URL from entering twice.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from softstep.model.capture import Capture, pack
from softstep.model.frontier import USUAL_BAND, Found, Raise, Task
from softstep.model.states import Flag, Kind, State
from softstep.model.url import Url, parse_url, plain_url, stored_url
from softstep.policy.priority import DEEP, INLINK_BANDS, band_of, sitemap_lift
from softstep.policy.scope import MAX_URL_CHARS, Scope
from softstep.settings.table import Settings

if TYPE_CHECKING:
    from softstep.parse.sitemap import Entry

_PARSED_LINKS = 30_000
_COUNTED_LINKS = 150_000
_SEEN_LINKS = 400_000
_HOPS_PER_STYLESHEET = 4
_CACHED_CHARS = 500
_CHARS_PER_PAGE = 8_000_000
"""A long base makes every short link long."""
_STORED_CHARS = MAX_URL_CHARS + 1
"""Enough to stay over the limit."""
_PAGE, _IN_SCOPE = Kind.PAGE, (State.QUEUED, State.DEPTH)  # an enum's members are slow to look up


class Base(NamedTuple):
    """What a page's links are resolved against."""

    href: str
    encoding: str = "utf-8"


class Lineage(NamedTuple):
    """What a page passes on to its links."""

    family: int | None = None
    doubtful: bool = False
    penalty: int = 0


_VOUCHED = Lineage()
_FAMILY = 0x7F << 2
_LINEAGE = _FAMILY | 2


class LinkFilter:
    def __init__(self, settings: Settings, scope: Scope) -> None:
        self._surveying, self._by_priority = settings.scope == "survey", settings.order == "priority"
        self.scope = scope
        self._parsed = defaultdict[str, dict[str, Url]](dict)
        self._parsed_count = 0
        self._seen: dict[int, int] = {}
        """By fingerprint: the least depth offered, then 7 bits of family, one for doubtful and one for in scope."""
        self._inlinks: dict[int, int] = {}
        """By fingerprint, for queued pages alone."""
        self._raises: dict[int, Raise] = {}

    def take_raises(self) -> list[Raise]:
        raises, self._raises = self._raises, {}
        return list(raises.values())

    def move_root(self, old: int, new: int) -> None:
        self.scope.move_root(old, new)
        self._seen.clear()

    def resolve(self, hrefs: Iterable[str], base: Base) -> list[tuple[Url, int]]:
        """The http(s) targets, each with how often the page names it."""
        if self._parsed_count > _PARSED_LINKS:
            self._parsed.clear()
            self._parsed_count = 0
        origin = base.href[: base.href.index("/", 8)]
        folder = base.href.partition("?")[0].rpartition("/")[0] + "/"
        nearby, on_origin, directory = self._parsed[folder], self._parsed[origin], folder[len(origin) :]
        counts = Counter([href.partition("#")[0] for href in hrefs])
        targets, room, added = [], _CHARS_PER_PAGE, 1
        for href, times in counts.items():
            url = nearby.get(href) or on_origin.get(href)
            if url is None:
                if len(href) > 4 * MAX_URL_CHARS:
                    continue
                if (url := plain_url(href, origin, directory) or parse_url(href, *base)) is None:
                    continue
                if (room := room - len(url.href)) < 0:
                    break
                # What an href means may depend on the base's origin, its directory, or the page and its encoding.
                first = href[:1]
                if first > " " and first != "?" and len(href) + len(url.href) < _CACHED_CHARS and href.isascii():
                    if first == "/" or href.startswith(("http://", "https://")):
                        on_origin[href] = url
                    elif ":" not in href:
                        nearby[href] = url
                    added += 1
            targets.append((url, times))
        self._parsed_count += added
        return targets

    def count_unseen(self, page: Url, targets: list[tuple[Url, int]]) -> tuple[int, int]:
        """How many of the page's links on its own host have not been offered yet, and how many are so or doubtful."""
        seen, host, own = self._seen.get, page.host_id, page.fp
        marks = [mark for url, _ in targets if (mark := seen(url.fp, -1)) & 2 and url.host_id == host and url.fp != own]
        return marks.count(-1), len(marks)

    def follow(
        self, task: Task, page: Url, targets: list[tuple[Url, int]], capture: Capture, lineage: Lineage = _VOUCHED
    ) -> list[Found]:
        """Offer a page's links, and record them in its capture."""
        seen, depth = self._seen, task.depth + 1
        if len(seen) > _SEEN_LINKS:
            seen.clear()
        if len(self._inlinks) > _COUNTED_LINKS:
            self._forget_least_linked()
        if self._surveying:
            targets = [(url if url.host_id == page.host_id else stored_url(url.origin), n) for url, n in targets]
        own = (lineage.family or 0) << 2
        # A link is offered again if its path is shorter, or if this page vouches for it where the last did not.
        too_deep, vouches = depth + 1 << 9, not lineage.doubtful
        found, inner, outer = [], dict[int, None](), dict[int, int]()
        links = crawlable = 0
        host, check, inlinks = page.host_id, self.scope.check, self._inlinks if self._by_priority else {}
        bands = {kind: self._band(kind, depth, 0, lineage.penalty) for kind in (_PAGE, Kind.CHECK)}
        for url, times in targets:
            fp, inside = url.fp, url.host_id == host
            mark = seen.get(fp)
            if mark is None or mark >= too_deep or (vouches and mark & _LINEAGE and mark & _LINEAGE != own * inside):
                kind, state, detail = check(url, _PAGE, depth=depth)
                in_scope = kind is _PAGE and state in _IN_SCOPE
                family = lineage.family if inside and in_scope else None
                doubtful = family is not None and not vouches
                where = url.host_id, fp, url.href[:_STORED_CHARS], +kind, 0, +state, bands[kind], depth, 0, task.id
                found.append(Found._make((*where, detail, url.host, family, +doubtful, mark is None)))
                if mark is None:
                    if in_scope:
                        inlinks.setdefault(fp, 0)
                    mark = depth << 9 | (family or 0) << 2 | doubtful << 1 | in_scope
                else:
                    kept = mark & _LINEAGE if doubtful else own if mark & _FAMILY == own and family else 0
                    mark = min(mark >> 9, depth) << 9 | kept | in_scope
                if in_scope or url.href == url.key:  # another spelling may pass where this one did not
                    seen[fp] = mark
            links += times
            if mark & 1:
                crawlable += times
            if inside:
                inner[fp] = None
            else:
                outer[fp] = url.host_id
        seen[page.fp] = min(seen.get(page.fp, too_deep) >> 9, task.depth) << 9 | 1  # fetched: nothing to vouch for
        inner.pop(page.fp, None)
        self._inlinks.pop(page.fp, None)
        if self._inlinks and vouches and not lineage.penalty:
            self._count_inlinks(page.host_id, [*inner, *outer], outer)
        capture.links, capture.crawlable = links, crawlable
        capture.inner_links = pack(inner)
        capture.outer_links = pack([number for fp, host in outer.items() for number in (host, fp)])
        return found

    def _count_inlinks(self, host: int, targets: list[int], other_hosts: dict[int, int]) -> None:
        counts = self._inlinks
        for fp in counts.keys() & targets:
            counts[fp] = count = counts[fp] + 1
            if count in INLINK_BANDS:
                self._raises[fp] = Raise(other_hosts.get(fp, host), fp, INLINK_BANDS[count])

    def _forget_least_linked(self) -> None:
        """They are forgotten as seen too, so that their next link starts a new count."""
        counts, half = self._inlinks, _COUNTED_LINKS // 2
        for fp in sorted(counts, key=counts.__getitem__)[:-half]:
            del counts[fp]
            self._seen.pop(fp, None)
            self._raises.pop(fp, None)

    def weigh(self, found: list[Found], entries: "list[Entry]", base: Base) -> list[Found]:
        """Move what a sitemap led to by the priorities that it gives."""
        hrefs, lifts = defaultdict[int, list[str]](list), dict[int, int]()
        for entry in entries if self._by_priority else ():
            if lift := sitemap_lift(entry.priority):
                hrefs[lift].append(entry.href)
        offered = {each.fp for each in found}
        for lift, group in hrefs.items():
            for url, _ in self.resolve(group, base):
                lifts[url.fp] = lift
                if lift > 0 and url.fp not in offered:
                    self._raises.setdefault(url.fp, Raise(url.host_id, url.fp, USUAL_BAND - lift))
        return [each._replace(band=each.band - lifts[each.fp]) if each.fp in lifts else each for each in found]

    def assets(self, task: Task, targets: list[tuple[Url, int]]) -> list[Found]:
        """They share their page's depth. Each stylesheet on the way counts as several hops."""
        found, hops = [], task.hops + _HOPS_PER_STYLESHEET if task.kind == Kind.ASSET else 0
        for url, _ in targets:
            if ~url.fp not in self._seen:
                self._seen[~url.fp] = 0
                found.append(self.offer(url, Kind.ASSET, depth=task.depth, source=task.id, hops=hops))
        return found

    def sitemaps(self, urls: Iterable[Url], source: int | None, nesting: int = 0) -> list[Found]:
        """A sitemap's depth is the number of indexes above it."""
        return [self.offer(url, Kind.SITEMAP, depth=nesting, source=source) for url in urls]

    def redirect(self, task: Task, target: Url, capture: Capture) -> Found:
        """A redirect's target takes the place of its source: same depth, same band, one more hop."""
        if target.host_id == task.host:
            capture.inner_links = pack([target.fp])
        else:
            capture.outer_links = pack([target.host_id, target.fp])
        return self.in_place_of(task, target)

    def in_place_of(self, task: Task, target: Url) -> Found:
        flags = task.flags & Flag.SEED
        found = self.offer(target, Kind(task.kind), depth=task.depth, source=task.id, hops=task.hops + 1, flags=flags)
        if target.host_id == task.host:
            found = found._replace(family=task.family, doubtful=task.doubtful, fresh=target.fp not in self._seen)
        return found._replace(band=task.band if found.kind == task.kind else found.band)

    def offer(
        self, url: Url, kind: Kind, *, depth: int, source: int | None, hops: int = 0, flags: int = 0, penalty: int = 0
    ) -> Found:
        kind, state, detail = self.scope.check(url, kind, depth=depth, hops=hops, flags=flags)
        band, href = self._band(kind, depth, flags, penalty), url.href[:_STORED_CHARS]
        return Found(url.host_id, url.fp, href, +kind, flags, +state, band, depth, hops, source, detail, url.host)

    def _band(self, kind: Kind, depth: int, flags: int, penalty: int) -> int:
        penalty += depth >= DEEP and kind is _PAGE
        return band_of(kind, depth=depth, flags=flags, penalty=penalty if self._by_priority else 0)
