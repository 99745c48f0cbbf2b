"""Checks a stored site in one pass over its pages. What needs them all, such as an anchor, is settled after it."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from http import HTTPStatus

from softstep.model import faults, media
from softstep.model.faults import Finding, SiteFault, Unchecked
from softstep.model.noise import Noise
from softstep.model.states import Flag, Kind, Problem, State
from softstep.model.units import show_time
from softstep.model.url import stored_url
from softstep.parse.anchors import is_found
from softstep.results.bodies import Bodies
from softstep.results.check.broken import Broken, Ends, ends_of
from softstep.results.check.fates import REASONS, REFUSED, UNREACHED, Fates
from softstep.results.check.references import References, references_of
from softstep.results.status import status
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder
from softstep.store.queries import lookup, targets
from softstep.store.queries.site_graph import Node, SiteGraph, Wish, open_site_graph
from softstep.store.queries.targets import Source

_ANCHOR, _MALFORMED = "anchor", "malformed"
_FEED, _FEED_BYTES = re.compile(rb"<(?:rss|feed|rdf:RDF)[\s>]"), 4096
_REASONS = REASONS | {
    _ANCHOR: "the page is there, but was not downloaded or needs a browser, so its #anchor is unknown",
    _MALFORMED: "it is no valid URL, so no browser can follow it either",
}
_CUT_SHORT = {State.DEPTH.label, State.HOST_LIMIT.label, State.QUEUE_FULL.label}
_HIDING_LINKS = (Problem.NEEDS_BROWSER, Problem.NOFOLLOW)
_OF_ANY_HOST = (Problem.BLOCKED, Problem.DEFERRED, Problem.NEEDS_LOGIN)
"""Where these warnings are of other sites alone, the unchecked links say all."""
_PHRASES = {each.value: each.phrase for each in HTTPStatus}
_INDEX = re.compile(r"^https?://(?:www\.)?|/(?:index\.\w+)?(?=\?|$)")


@dataclass(frozen=True)
class Check(faults.Check):
    def html(self) -> str:
        """One document that needs no other file, no script and no network."""
        from softstep.results.check.document import document

        return document(self)


def check(
    folder: Folder, db: Database, ignored: Collection[SiteFault], progress: Callable[[int, int], None] | None
) -> Check:
    now, last, seed = status(db, folder), lookup.last_capture(db), meta.recall(db, "first_seed")
    with open_site_graph() as graph:
        checker = _Checker(graph, Fates(db), Bodies(db, folder))
        for source in targets.sources(db):
            checker.take(source)
            if progress:
                progress(source.capture.id, last)
        found = [*checker.findings, *_dead_anchors(graph), *_duplicate_titles(graph)]
        notes = list(filter(None, [checker.bodies.losses.message("the check leaves out {}")]))
        own = checker.own_reasons
        is_partial = not own.isdisjoint((State.QUEUED.label, UNREACHED)) or bool(REFUSED in own and now.deferred)
        unsaid = (Problem.ERRORS, Problem.LEFT_SCOPE, *(() if is_partial or REFUSED in own else _OF_ANY_HOST))
        warnings = [each for each in now.warnings if each.kind not in unsaid]
        if is_partial or _CUT_SHORT & now.skipped.keys() or any(each.kind in _HIDING_LINKS for each in warnings):
            notes.append("Orphans were not looked for, since some of the site's pages or links were not read")
        else:
            detail = "a sitemap lists it, but no links lead to it"
            found += [Finding(SiteFault.ORPHAN.value, url, sitemap, detail) for url, sitemap in graph.orphans()]
        tallies = graph.targets()
    order = list(SiteFault)
    return Check(
        name=stored_url(seed).authority if seed else folder.path.absolute().name,
        checked_at=show_time(checker.last_at) if checker.last_at else None,
        pages=checker.pages,
        targets=sum(count for reason, count, _ in tallies if reason is None),
        findings=sorted(
            (each for each in found if each.kind not in ignored),
            key=lambda each: (order.index(SiteFault(each.kind)), each.url, each.source),
        ),
        unchecked=[Unchecked(reason, count, _REASONS[reason], url) for reason, count, url in tallies if reason],
        notes=notes,
        warnings=warnings,
    )


class _Checker:
    def __init__(self, graph: SiteGraph, fates: Fates, bodies: Bodies) -> None:
        self._graph, self._fates, self.bodies = graph, fates, bodies
        self.findings: list[Finding] = []
        self.pages, self.last_at = 0, 0.0
        self.own_reasons: set[str | None] = set()
        """Why links within a site went unchecked."""

    def take(self, source: Source) -> None:
        capture = source.capture
        references = references_of(capture, self.bodies)
        ends = ends_of(source, references, self._fates)
        self.findings += [
            Finding(each.kind, each.target, each.source, _told(each)) for each in ends.broken(capture.url)
        ]
        self.findings += _chains(capture.url, ends)
        self._graph.add_targets({each.target: each.verdict.unchecked for each in (*ends.links, *ends.assets)})
        origin = stored_url(capture.url).origin + "/"
        self.own_reasons.update(each.verdict.unchecked for each in ends.links if each.hops[-1].startswith(origin))
        if references:
            self.findings += [
                Finding(SiteFault.MIXED_CONTENT.value, url.href, capture.url, "it is loaded over HTTP")
                for url in references.insecure()
            ]
            self._graph.add_targets(dict.fromkeys(references.malformed(), _MALFORMED))
        if source.kind == Kind.PAGE:
            self._take_page(source, references, ends)
        elif source.kind == Kind.SITEMAP and (start := self.bodies.read(capture, _FEED_BYTES)):
            is_feed = _FEED.search(start.data)
            self._graph.add_listed(capture.url, () if is_feed else (each.end for each in ends.links))

    def _take_page(self, source: Source, references: References | None, ends: Ends) -> None:
        capture, url = source.capture, stored_url(source.capture.url)
        self.pages += capture.content_type in media.HTML
        self.last_at = max(self.last_at, capture.at)
        is_whole = bool(references and references.is_whole_page and capture.status == 200)
        if is_whole and not capture.title and not capture.duplicate_of:
            self.findings.append(Finding(SiteFault.MISSING_TITLE.value, capture.url, capture.url, "it has no title"))
        is_own = capture.canonical is None or stored_url(capture.canonical).path == url.path
        is_final = bool(references and references.markup and not references.markup.refresh)
        counts = is_final and is_own and not source.noindex and capture.noise != Noise.VIEW
        node = Node(
            url.fp,
            capture.url,
            capture.digest,
            is_start=bool(source.flags & Flag.SEED) or url.path == "/",
            is_own=is_own,
            is_whole=is_whole,
            title=f"{url.authority} {capture.title}" if counts and capture.title else None,
        )
        self._graph.add_page(node, {each.end for each in ends.links}, references.anchors() if references else None)
        wishes = []
        for target, fragments in references.places() if references else ():
            fate = self._fates.of_url(target)
            if not (fate.verdict.is_broken or fate.verdict.unchecked):
                wishes.append((fate.end, Wish(capture.url, fate.target, fragments)))
        self._graph.add_wishes(wishes)


def _told(link: Broken) -> str:
    """Why it is broken, in words."""
    answer = link.status and f"{link.status} {_PHRASES.get(link.status, '')}".strip()
    return "; ".join(filter(None, [answer or None, link.error]))


def _chains(source: str, ends: Ends) -> Iterator[Finding]:
    for each in (*ends.links, *ends.assets):
        if len(each.hops) > 2 and not each.verdict.is_broken:
            detail = f"{len(each.hops) - 1} redirects: {' -> '.join(each.hops[1:])}"
            yield Finding(SiteFault.REDIRECT_CHAIN.value, each.target, source, detail)


def _dead_anchors(graph: SiteGraph) -> Iterator[Finding]:
    for wish, anchors in graph.wishes():
        missing = [each for each in wish.fragments if not is_found(each, anchors or ())]
        if anchors is None:
            graph.add_targets({f"{wish.url}#{each}": _ANCHOR for each in missing})
            continue
        for each in missing:
            detail = "the page has no such anchor"
            yield Finding(SiteFault.BROKEN_ANCHOR.value, f"{wish.url}#{each}", wish.source, detail)


def _duplicate_titles(graph: SiteGraph) -> Iterator[Finding]:
    for first, *others in graph.namesakes():
        seen, title = _names_of(first), (first.title or "").partition(" ")[2]
        for page in others:
            if seen.isdisjoint(_names_of(page)):
                yield Finding(SiteFault.DUPLICATE_TITLE.value, first.url, page.url, f'both have the title "{title}"')
            seen |= _names_of(page)


def _names_of(page: Node) -> set[str | None]:
    """Pages that share one are not told apart: `/` and `/index.html`, or two that a script has yet to draw."""
    return {page.digest if page.is_whole else None, _INDEX.sub("", page.url)}
