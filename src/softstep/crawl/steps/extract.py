"""Parses an answer: its title and noise go in its capture, and where it leads in an `Extracted`.

It may be a redirect, a sitemap or a feed, a stylesheet, or a page.
"""

from collections import defaultdict
from functools import partial

from softstep.crawl.steps.exchange import Base, Extracted, Fetched, Listed, Sought
from softstep.crawl.steps.resolve import LinkResolver, routes_in
from softstep.model import media
from softstep.model.capture import Capture
from softstep.model.commit import Commit
from softstep.model.frontier import Modified, Task
from softstep.model.http import Head
from softstep.model.states import Flag, Kind
from softstep.model.url import MAX_URL_CHARS, Url, base_of, parse_url, stored_url
from softstep.parse import headers, usage
from softstep.parse.html import FOLLOWED_RELATIONS, MAX_LINKS, Markup
from softstep.parse.noise import glance
from softstep.policy import priority
from softstep.policy.scope import Scope, describe, is_directory_redirect, root_of, same_site
from softstep.settings.table import Settings

NOFOLLOW_NOTE = "its links were not followed: it says nofollow"
_MOST_UNENDORSED = 0.9


class Extractor:
    def __init__(self, settings: Settings, scope: Scope, *, recrawling: bool = False) -> None:
        self._settings, self._token, self._scope, self._recrawling = settings, settings.token, scope, recrawling
        self._resolve, self._finds_assets = LinkResolver().resolve, settings.assets or settings.check_links

    def extract(self, page: Fetched, draft: Commit, sought: Sought | None = None) -> Extracted:
        if (location := headers.location(page.head)) is not None:
            return self._redirect(page, location, draft)
        if page.task.kind == Kind.CHECK:
            return Extracted()
        if listing := self._listing(page, draft):
            return listing
        self._tell_if_astray(page.task, page.url, draft)
        extracted = self._page(page)
        if sought and extracted.links is not None and (base := extracted.base):
            extracted.links += self._resolve(sought.links, base) + routes_in(sought.links, base)
        if sought and self._settings.assets and extracted.base:
            extracted.assets += self._resolve(sought.assets, extracted.base)
        return extracted

    def _page(self, page: Fetched) -> Extracted:
        task, url, head, body, capture = page
        markup, assets, resolve = self._parse(page), self._finds_assets, self._resolve
        if not 200 <= head.status < 300:
            return Extracted()
        if assets and body.media_type == "text/css":
            from softstep.parse.css import css_references

            return Extracted(assets=resolve(css_references(body.data, body.charset), Base(url.href)))
        if assets and body.media_type == "image/svg+xml":
            return Extracted(assets=resolve(Markup(body.data, body.charset, assets=True).assets, Base(url.href)))
        if task.kind != Kind.PAGE and (task.kind == Kind.RESOURCE or not self._scope.would_queue(url)):
            return Extracted()
        # An index has named a page, or a missing sitemap has sent us on to one.
        if task.kind == Kind.SITEMAP and (task.hops or task.depth) and markup:
            capture.kind = Kind.PAGE

        base = _base(url, markup, capture)
        extracted = Extracted(markup, base)
        if markup and assets and task.kind != Kind.ASSET:  # or a site that answers any path would breed them
            extracted.assets, extracted.stylesheets = resolve(markup.assets, base), resolve(markup.stylesheets, base)
        directives = markup.directives if markup else set()
        if "x-robots-tag" in head.headers:
            directives |= headers.robots_directives(head, self._token)
        capture.noindex = "noindex" in directives or "none" in directives
        is_ignored = self._settings.ignore_nofollow and self._scope.is_own_site(url.host)
        if ("nofollow" in directives or "none" in directives) and not is_ignored:
            capture.note = capture.note or NOFOLLOW_NOTE
            extracted.nofollow = bool(markup and markup.hrefs)
            return extracted
        extracted.links = resolve(markup.hrefs, base) if markup else []
        if markup and self._settings.render != "off":
            extracted.links += routes_in(markup.hrefs, base, body.data)
        if markup:
            extracted.unendorsed = partial(self._unendorsed, markup, base)
        if markup and markup.canonical:
            capture.canonical = next((each.href for each, _ in resolve([markup.canonical], base)), None)
        # Only a seed's feeds: many sites have another for the comments on each page.
        if markup and markup.feeds and task.flags & Flag.SEED and self._scope.contains(url):
            extracted.feeds = [feed for feed, _ in resolve(markup.feeds, base) if same_site(feed, url)]
        if "link" in head.headers or "refresh" in head.headers:
            extracted.links += resolve(_header_links(head), Base(url.href))
        if refresh := _refresh(head) or (markup and markup.refresh):
            extracted.refresh = parse_url(refresh, *base)
        return extracted

    def _unendorsed(self, markup: Markup, base: Base) -> set[int]:
        hrefs = markup.nofollow_hrefs()
        is_telling = 0 < len(hrefs) < _MOST_UNENDORSED * len(markup.hrefs)
        return {each.fp for each, _ in self._resolve(hrefs, base)} if is_telling else set()

    def _parse(self, page: Fetched) -> Markup | None:
        task, url, head, body, capture = page
        if body.media_type not in media.HTML:
            if task.kind == Kind.PAGE and body.media_type and not self._scope.wants(body.media_type):
                stopped = "not downloaded" if capture.truncated else "not parsed"
                capture.note = capture.note or f"{stopped}: it is {body.media_type}, not HTML nor among --types"
            return None
        markup = Markup(body.data, body.charset, self._token, assets=self._finds_assets)
        capture.title, capture.usage = markup.title, usage.in_meta(markup.directives, markup.reservations)
        if head.status == 200 and task.kind == Kind.PAGE and not (capture.truncated or capture.error):
            noise = glance(markup, body.data, body.charset, url)
            capture.noise = capture.noise or (noise and noise.value)
        if markup.links_cut:
            capture.note = f"only its first {MAX_LINKS:,} links were read"
        return markup

    def _listing(self, page: Fetched, draft: Commit) -> Extracted | None:
        """The URLs of a sitemap or a feed. None if it is neither."""
        task, url, head, body, capture = page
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
        capture.note, moved_root = listing.note or capture.note, None
        if is_seed:
            capture.kind = Kind.SITEMAP
            source = stored_url(task.found_on) if task.hops and task.found_on else url
            seed = url if same_site(source, url) and self._scope.contains(url) else source
            moved_root = _root_move(seed, "/")
        base, by_lift = Base(url.href), defaultdict[int, list[str]](list)
        for entry in listing.pages:
            if lift := priority.sitemap_lift(entry.priority):
                by_lift[lift].append(entry.href)
            if self._recrawling and entry.modified_at and (target := parse_url(entry.href, url.href)):
                draft.modified.append(Modified(target.host_id, target.fp, entry.modified_at))
        pages = self._resolve([*(entry.href for entry in listing.pages), *listing.alternates], base)
        # Some sites list their other sitemaps as if they were pages.
        nested = {
            each for each, _ in pages if each.path.endswith((".xml", ".xml.gz")) and not self._scope.would_queue(each)
        }
        listed = Listed(
            pages=[target for target in pages if target[0] not in nested] if nested else pages,
            sitemaps=[*(each for each, _ in self._resolve(listing.sitemaps, base)), *sorted(nested)],
            lifts=[(each, lift) for lift, hrefs in by_lift.items() for each, _ in self._resolve(hrefs, base)],
            is_feed=listing.is_feed,
        )
        return Extracted(listed=listed, moved_root=moved_root)

    def _redirect(self, page: Fetched, location: str, draft: Commit) -> Extracted:
        url, target = page.url, parse_url(location, page.url.href)
        if target is None:
            page.capture.error = "it redirects to something that is no http or https URL"
            return Extracted()
        page.capture.redirect_to = target.href
        if page.task.kind == Kind.RESOURCE:  # the browser asks for the next hop itself
            return Extracted()
        if page.task.flags & Flag.SEED and is_directory_redirect(url, target):
            if self._settings.scope == "prefix":
                words = describe("prefix", url, 0, is_folder=True)
                draft.notices.append(f"the seed {url.href} is a folder, so its scope is {words}")
            return Extracted(redirect=target, moved_root=_root_move(url, url.path.partition("?")[0] + "/"))
        return Extracted(redirect=target)

    def _tell_if_astray(self, task: Task, url: Url, draft: Commit) -> None:
        redirected_seed = task.hops and task.flags & Flag.SEED and self._settings.scope != "seeds"
        if redirected_seed and not self._scope.contains(url):
            draft.notices.append(f"{task.found_on} redirects out of the scope; give {url.href} as the seed")


def _root_move(seed: Url, directory: str) -> tuple[int, int]:
    return root_of(seed, "prefix"), root_of(seed._replace(path=directory), "prefix")


def _base(url: Url, markup: Markup | None, capture: Capture) -> Base:
    url = url.document
    if markup is None:
        return Base(url.href)
    if len(markup.base or "") > MAX_URL_CHARS:
        capture.note = f"its base URL of more than {MAX_URL_CHARS} characters was ignored"
    return Base(base_of(markup.base, url.href, markup.encoding), markup.encoding)


def _header_links(head: Head) -> list[str]:
    hrefs = [href for href, relations in headers.link_relations(head) if not FOLLOWED_RELATIONS.isdisjoint(relations)]
    return [*hrefs, refresh] if (refresh := _refresh(head)) else hrefs


def _refresh(head: Head) -> str | None:
    return (value := head.first("refresh")) and headers.refresh_target(headers.as_url_text(value))
