"""Which of a page's links are news to the frontier? Each is checked against the scope, and given its band.

Most links on a page were on the page before it too. A bounded cache keeps those from being checked and sent to the
store again. Forgetting costs time only: the store's unique key is what keeps a URL from entering twice.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from softstep.crawl.steps.exchange import Extracted, Fetched, Listed, Targets
from softstep.model.capture import Capture, pack
from softstep.model.commit import Commit
from softstep.model.frontier import BANDS, LAST_BAND, USUAL_BAND, Found, Raise, Task, new_found
from softstep.model.states import Flag, Kind, State
from softstep.model.url import MAX_URL_CHARS, Url, stored_url
from softstep.policy.priority import DEEP, FROM_NOISE, INLINK_BANDS, SUSPECT, band_of
from softstep.policy.scope import Scope
from softstep.settings.table import Settings

_COUNTED_LINKS = 150_000
_SEEN_LINKS = 400_000
_HOPS_PER_STYLESHEET = 4
_STORED_CHARS = MAX_URL_CHARS + 1
"""Enough to stay over the limit."""
_PAGE, _IN_SCOPE = Kind.PAGE, (State.QUEUED, State.DEPTH)  # an enum's members are slow to look up


class Doubt(NamedTuple):
    """What a link's own shape says of it."""

    flags: int = 0
    penalty: int = 0
    is_page: bool = False
    """Even if its name is a file's."""


class Lineage(NamedTuple):
    """What a page passes on to its links."""

    family: int | None = None
    doubtful: bool = False
    penalty: int = 0
    doubt: Callable[[Url], Doubt] | None = None
    """For the links on its own host."""
    flags: int = 0


_VOUCHED, NO_DOUBT = Lineage(), Doubt()
# What is remembered of a link is packed into one number, its *mark*, since there are hundreds of thousands.
_IN_SCOPE_BIT, _DOUBTFUL_BIT, _FAMILY_SHIFT, _DEPTH_SHIFT = 1, 2, 2, 9
_FAMILY = 0x7F << _FAMILY_SHIFT
_LINEAGE = _FAMILY | _DOUBTFUL_BIT
_NEVER_OFFERED = 1 << 40 << _DEPTH_SHIFT


def _doubt_in_feed(url: Url) -> Doubt:
    """A wiki's feed names the diffs of its articles. Fetched before those, they would pass for the content."""
    return Doubt(penalty=SUSPECT) if "&" in url.path else NO_DOUBT


class LinkFilter:
    def __init__(self, settings: Settings, scope: Scope) -> None:
        self._surveying, self._by_priority = settings.scope == "survey", settings.order == "priority"
        self.scope, self._has_roots_to_move = scope, settings.scope == "prefix"
        self._seen: dict[int, int] = {}
        """Marks by fingerprint: the least depth offered, the family, and whether it is doubtful and in scope."""
        self._inlinks: dict[int, int] = {}
        """By fingerprint, for queued pages alone."""
        self._raises: dict[int, Raise] = {}

    def take_raises(self) -> list[Raise]:
        raises, self._raises = self._raises, {}
        return list(raises.values())

    def move_root(self, old: int, new: int) -> None:
        if self._has_roots_to_move:
            self.scope.move_root(old, new)
            self._seen.clear()

    def offer_all(self, page: Fetched, extracted: Extracted, lineage: Lineage, draft: Commit) -> None:
        """Put all that the page leads to in the draft, each as queued or as skipped with a reason."""
        task, capture = page.task, page.capture
        if extracted.moved_root:
            draft.moved_roots.append(extracted.moved_root)
            self.move_root(*extracted.moved_root)
        found = self.assets(task, extracted.assets) + self.sitemaps(extracted.feeds, task.id)
        if extracted.redirect:
            found.append(self._redirect(task, extracted.redirect, capture))
        elif extracted.listed:
            found += self._listed(page, extracted.listed)
        elif extracted.links is not None:
            is_copy = capture.canonical not in (None, page.url.href)  # it says so, and so its links may be too
            penalty = lineage.penalty + is_copy + FROM_NOISE * bool(capture.noise)
            found += self._follow(task, page.url, extracted.links, capture, lineage._replace(penalty=penalty))
        draft.found += found
        draft.record_bytes += sum([len(each.url) for each in found])

    def knows(self, fp: int) -> bool:
        return fp in self._seen

    def note_known(self, urls: Iterable[Url]) -> None:
        """The store has these already. They are still offered if a page links to them."""
        for url in urls:
            self._seen.setdefault(url.fp, _NEVER_OFFERED)

    def unseen(self, page: Url, targets: Targets) -> tuple[list[Url], int]:
        """The page's links on its own host that have not been offered yet, and how many are so or doubtful."""
        seen, host, own = self._seen, page.host_id, page.fp
        onward = [
            url for url, _ in targets if seen.get(url.fp, -1) & _DOUBTFUL_BIT and url.host_id == host and url.fp != own
        ]
        return [url for url in onward if url.fp not in seen], len(onward)

    def _follow(
        self, task: Task, page: Url, targets: Targets, capture: Capture, lineage: Lineage = _VOUCHED
    ) -> list[Found]:
        """Offer a page's links, and record them in its capture."""
        seen, depth, source = self._seen, task.depth + 1, task.id
        if len(seen) > _SEEN_LINKS:
            seen.clear()
        if len(self._inlinks) > _COUNTED_LINKS:
            self._forget_least_linked()
        if self._surveying:
            targets = [(url if url.host_id == page.host_id else stored_url(url.origin), n) for url, n in targets]
        own = (lineage.family or 0) << _FAMILY_SHIFT
        # A link is offered again if its path is shorter, or if this page vouches for it where the last did not.
        too_deep, vouches = depth + 1 << _DEPTH_SHIFT, not lineage.doubtful
        found, inner, outer = [], dict[int, None](), dict[int, int]()
        links = crawlable = 0
        host, check, inlinks = page.host_id, self.scope.check, self._inlinks if self._by_priority else {}
        bands = {kind: self._band(kind, depth, 0, lineage.penalty) for kind in (_PAGE, Kind.CHECK)}
        for url, times in targets:
            fp, inside = url.fp, url.host_id == host
            mark = seen.get(fp)
            if mark is None or mark >= too_deep or (vouches and mark & _LINEAGE and mark & _LINEAGE != own * inside):
                kind, state, detail = check(url, _PAGE, depth=depth, flags=lineage.flags)
                doubt = lineage.doubt(url) if inside and lineage.doubt else NO_DOUBT
                if doubt.is_page and state is State.TYPE:
                    kind, state, detail = check(url._replace(path=url.path.replace(".", "-")), _PAGE, depth=depth)
                in_scope = kind is _PAGE and state in _IN_SCOPE
                family = lineage.family if inside and in_scope else None
                doubtful = family is not None and not vouches
                band = min(bands[kind] + doubt.penalty * self._by_priority, LAST_BAND)
                head = url.host_id, fp, url.href[:_STORED_CHARS], +kind, doubt.flags | lineage.flags, +state, band
                found.append(new_found((*head, depth, 0, source, detail, url.host, family, +doubtful, mark is None)))
                # Its mark keeps the least depth, and a family only while no page outside that family links to it.
                if mark is None:
                    if in_scope and not doubt.penalty:
                        inlinks.setdefault(fp, 0)
                    mark = depth << _DEPTH_SHIFT | (family or 0) << _FAMILY_SHIFT | doubtful * _DOUBTFUL_BIT | in_scope
                else:
                    kept = mark & _LINEAGE if doubtful else own if mark & _FAMILY == own and family else 0
                    mark = min(mark >> _DEPTH_SHIFT, depth) << _DEPTH_SHIFT | kept | in_scope
                if in_scope or url.href == url.key:  # another spelling may pass where this one did not
                    seen[fp] = mark
            links += times
            if mark & _IN_SCOPE_BIT:
                crawlable += times
            if inside:
                inner[fp] = None
            else:
                outer[fp] = url.host_id
        # The page itself is fetched, so it has no lineage left that another page could clear.
        own_depth = min(seen.get(page.fp, too_deep) >> _DEPTH_SHIFT, task.depth)
        seen[page.fp] = own_depth << _DEPTH_SHIFT | _IN_SCOPE_BIT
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

    def _listed(self, page: Fetched, listed: Listed) -> list[Found]:
        task, url, capture = page.task, page.url, page.capture
        lineage = Lineage(doubt=_doubt_in_feed if listed.is_feed else None)
        if capture.kind is _PAGE:  # a feed that a page links to
            return self._follow(task, url, listed.pages, capture, lineage) + self.sitemaps(listed.sitemaps, task.id, 1)
        for each, _ in listed.pages:  # the store must hear of it, even if a page has led there before
            self._seen.pop(each.fp, None)
        found = self._follow(task._replace(depth=0), url, listed.pages, capture, lineage._replace(flags=Flag.LISTED))
        return self._lifted(found, listed.lifts) + self.sitemaps(listed.sitemaps, task.id, task.depth + 1)

    def _lifted(self, found: list[Found], lifts: list[tuple[Url, int]]) -> list[Found]:
        """Move what a sitemap led to by the priorities that it gives."""
        if not self._by_priority:
            return found
        offered, by_fp = {each.fp for each in found}, {url.fp: lift for url, lift in lifts}
        for url, lift in lifts:
            if lift > 0 and url.fp not in offered:
                self._raises.setdefault(url.fp, Raise(url.host_id, url.fp, USUAL_BAND - lift))
        return [each._replace(band=each.band - by_fp[each.fp]) if each.fp in by_fp else each for each in found]

    def assets(self, task: Task, targets: Targets) -> list[Found]:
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

    def _redirect(self, task: Task, target: Url, capture: Capture) -> Found:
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
        return found._replace(band=task.band % BANDS if found.kind == task.kind else found.band)

    def offer(
        self, url: Url, kind: Kind, *, depth: int, source: int | None, hops: int = 0, flags: int = 0, penalty: int = 0
    ) -> Found:
        kind, state, detail = self.scope.check(url, kind, depth=depth, hops=hops, flags=flags)
        band, href = self._band(kind, depth, flags, penalty), url.href[:_STORED_CHARS]
        return Found(url.host_id, url.fp, href, +kind, flags, +state, band, depth, hops, source, detail, url.host)

    def _band(self, kind: Kind, depth: int, flags: int, penalty: int) -> int:
        penalty += depth >= DEEP and kind is _PAGE
        return band_of(kind, depth=depth, flags=flags, penalty=penalty if self._by_priority else 0)
