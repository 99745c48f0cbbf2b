"""What follows from an answer? A redirect's target, a page's links, a stylesheet's assets, a sitemap's URLs."""

from softstep.crawl.steps.capture import Body
from softstep.crawl.steps.links import Base, Lineage, LinkFilter
from softstep.crawl.steps.traps import TrapDetector
from softstep.model import media
from softstep.model.capture import Capture
from softstep.model.commit import Commit
from softstep.model.domains import without_www
from softstep.model.frontier import Found, Modified, Task
from softstep.model.http import Head
from softstep.model.states import Flag, Kind, State
from softstep.model.url import Url, parse_url, stored_url
from softstep.parse import headers
from softstep.parse.html import FOLLOWED_RELATIONS, MAX_LINKS, Markup
from softstep.parse.noise import glance
from softstep.policy import priority
from softstep.policy.scope import MAX_URL_CHARS, is_directory_redirect, root_of
from softstep.settings.table import Settings


class Extractor:
    def __init__(
        self,
        settings: Settings,
        link_filter: LinkFilter,
        trap_detector: TrapDetector | None,
        *,
        recrawling: bool = False,
    ) -> None:
        self._recrawling = recrawling
        self._settings, self._token, self._link_filter, self._trap_detector = (
            settings,
            settings.token,
            link_filter,
            trap_detector,
        )
        self._types = media.wanted_types(settings.types)

    def visit(self, task: Task, url: Url, head: Head, body: Body, capture: Capture, commit: Commit) -> None:
        if (location := headers.location(head)) is not None:
            found = self._redirect(task, url, location, capture, commit)
        elif task.kind == Kind.CHECK:
            return
        elif (listed := self._listing(task, url, head, body, capture, commit)) is not None:
            found = listed
        else:
            self._tell_if_astray(task, url, commit)
            found = self._page(task, url, head, body, capture)
        if self._trap_detector:
            self._trap_detector.steer(task, found)
        commit.found += found
        commit.record_bytes += sum([len(each.url) for each in found])

    def miss(self, task: Task) -> None:
        """The task has ended without an answer."""
        if self._trap_detector:
            self._trap_detector.steer(task, [])

    def _page(self, task: Task, url: Url, head: Head, body: Body, capture: Capture) -> list[Found]:
        link_filter, assets, markup = self._link_filter, self._settings.assets, None
        if body.media_type in media.HTML:
            markup = Markup(body.data, body.charset, self._token, assets=assets)
            capture.title = markup.title
            if head.status == 200 and task.kind == Kind.PAGE and not (capture.truncated or capture.error):
                noise = glance(markup, body.data, body.charset, url)
                capture.noise = noise and noise.value
            if markup.links_cut:
                capture.note = f"only its first {MAX_LINKS:,} links were read"
        elif task.kind == Kind.PAGE and body.media_type and not body.media_type.startswith(self._types):
            stopped = "not downloaded" if capture.truncated else "not parsed"
            capture.note = capture.note or f"{stopped}: it is {body.media_type}, not HTML nor among --types"
        if not 200 <= head.status < 300:
            return []
        if assets and body.media_type == "text/css":
            from softstep.parse.css import css_references

            return link_filter.assets(
                task, link_filter.resolve(css_references(body.data, body.charset), Base(url.href))
            )
        if task.kind != Kind.PAGE and link_filter.scope.check(url, Kind.PAGE, depth=0)[:2] != (Kind.PAGE, State.QUEUED):
            return []
        if task.kind == Kind.SITEMAP and task.hops and markup:  # a missing sitemap, sent on to a real page
            capture.kind = Kind.PAGE

        found, base = [], _base(url, markup, capture)
        if markup and assets and task.kind != Kind.ASSET:  # or a site that answers any path would breed them
            found += link_filter.assets(task, link_filter.resolve(markup.assets, base))
        directives = markup.directives if markup else set()
        if "x-robots-tag" in head.headers:
            directives |= headers.robots_directives(head, self._token)
        capture.noindex = "noindex" in directives or "none" in directives
        if "nofollow" in directives or "none" in directives:
            capture.note = capture.note or "its links were not followed: it says nofollow"
            return found
        targets = []
        if markup:
            targets = link_filter.resolve(markup.hrefs, base)
            if markup.canonical and (canonical := link_filter.resolve([markup.canonical], base)):
                capture.canonical = canonical[0][0].href
            # Only a seed's feeds: many sites have another for the comments on each page.
            if task.flags & Flag.SEED and markup.feeds and link_filter.scope.contains(url):
                feeds = [feed for feed, _ in link_filter.resolve(markup.feeds, base) if _same_site(feed, url)]
                found += link_filter.sitemaps(feeds, task.id)
        if "link" in head.headers or "refresh" in head.headers:
            targets += link_filter.resolve(_header_links(head), Base(url.href))
        lineage = Lineage()
        if self._trap_detector:
            lineage = self._trap_detector.examine(task, url, markup, capture, *link_filter.count_unseen(url, targets))
        if capture.canonical and capture.canonical != url.href:  # it says that it is a copy, so its links may be too
            lineage = lineage._replace(penalty=lineage.penalty + 1)
        if capture.noise:
            lineage = lineage._replace(penalty=lineage.penalty + priority.FROM_NOISE)
        return found + link_filter.follow(task, url, targets, capture, lineage)

    def _listing(
        self, task: Task, url: Url, head: Head, body: Body, capture: Capture, commit: Commit
    ) -> list[Found] | None:
        """The URLs of a sitemap or a feed. None if it is neither."""
        is_seed = task.flags & Flag.SEED
        if task.kind != Kind.SITEMAP and (
            (body.media_type in media.HTML and not (is_seed and body.data[:5] == b"<?xml"))
            or not (is_seed or (task.kind == Kind.PAGE and body.media_type.endswith("xml")))
        ):
            return None
        from softstep.parse.sitemap import read_sitemap

        listing = read_sitemap(body.data) if 200 <= head.status < 300 else None
        if listing is None:
            return None
        capture.note = listing.note or capture.note
        if is_seed:
            capture.kind = Kind.SITEMAP
            source = stored_url(task.found_on) if task.hops and task.found_on else url
            seed = url if _same_site(source, url) and self._link_filter.scope.contains(url) else source
            self._move_root(seed, seed._replace(path="/"), commit)
        link_filter, base = self._link_filter, Base(url.href)
        nested = [each for each, _ in link_filter.resolve(listing.sitemaps, base)]
        pages = link_filter.resolve([entry.href for entry in listing.pages], base)
        commit.modified += [
            Modified(target.host_id, target.fp, entry.modified_at)
            for entry in (listing.pages if self._recrawling else ())
            if entry.modified_at and (target := parse_url(entry.href, url.href))
        ]
        if capture.kind is Kind.PAGE:
            return link_filter.follow(task, url, pages, capture) + link_filter.sitemaps(nested, task.id, 1)
        return link_filter.weigh(
            link_filter.follow(task._replace(depth=0), url, pages, capture), listing.pages, base
        ) + link_filter.sitemaps(nested, task.id, task.depth + 1)

    def _redirect(self, task: Task, url: Url, location: str, capture: Capture, commit: Commit) -> list[Found]:
        target = parse_url(location, url.href)
        if target is None:
            capture.error = "it redirects to something that is no http or https URL"
            return []
        capture.redirect_to = target.href
        if task.flags & Flag.SEED and is_directory_redirect(url, target):
            self._move_root(url, url._replace(path=url.path.partition("?")[0] + "/"), commit)
        return [self._link_filter.redirect(task, target, capture)]

    def _move_root(self, seed: Url, meant: Url, commit: Commit) -> None:
        move = (root_of(seed, "prefix"), root_of(meant, "prefix"))
        commit.moved_roots.append(move)
        if self._settings.scope == "prefix":
            self._link_filter.move_root(*move)

    def _tell_if_astray(self, task: Task, url: Url, commit: Commit) -> None:
        redirected_seed = task.hops and task.flags & Flag.SEED and self._settings.scope != "seeds"
        if redirected_seed and not self._link_filter.scope.contains(url):
            commit.notices.append(
                f"{task.found_on} redirects to {url.href}, outside the scope. Only that page was fetched; "
                f"to crawl that site, give {url.href} as the seed"
            )


def _base(url: Url, markup: Markup | None, capture: Capture) -> Base:
    if markup is None:
        return Base(url.href)
    declared = parse_url(markup.base, url.href, markup.encoding) if markup.base else None
    if declared and len(declared.href) > MAX_URL_CHARS:
        capture.note, declared = f"its base URL of more than {MAX_URL_CHARS} characters was ignored", None
    return Base((declared or url).href, markup.encoding)


def _header_links(head: Head) -> list[str]:
    hrefs = [href for href, relations in headers.link_relations(head) if not FOLLOWED_RELATIONS.isdisjoint(relations)]
    if refresh := headers.refresh_target(headers.as_url_text(head.first("refresh") or "")):
        hrefs.append(refresh)
    return hrefs


def _same_site(one: Url, other: Url) -> bool:
    return without_www(one.host) == without_www(other.host)
