"""What follows from a page's answer? Its title and links, or its redirect's target."""

from softstep.crawl.capturing import Body
from softstep.crawl.links import Base, Linker
from softstep.model import media
from softstep.model.reasons import Flag
from softstep.model.reply import Head
from softstep.model.settings import Settings
from softstep.model.url import Url, parse_url
from softstep.model.work import Capture, Commit, Task
from softstep.parse import headers
from softstep.parse.html import FOLLOWED_RELATIONS, MAX_LINKS, Markup
from softstep.policy.scope import MAX_URL_CHARS, is_directory_redirect, root_of

SMALL_BYTES = 65536
"""An unwanted body up to this size is cheaper for both sides to finish than to cut off."""


class Visitor:
    def __init__(self, settings: Settings, linker: Linker) -> None:
        self._scope_name, self._token = settings.scope, settings.token
        self._linker = linker

    def wanted(self, head: Head, start: bytes) -> bool:
        declared = media.declared_type(head.joined("content-type"))[0]
        if declared in media.HTML or head.status >= 300:
            return True
        length = head.first("content-length") or ""
        if length.isascii() and length.isdigit() and len(length) < 9 and int(length) <= SMALL_BYTES:
            return True
        if declared in media.GENERIC and ("content-encoding" in head.headers or len(start) < 16):
            return True
        return media.sniff(declared, start) in media.HTML

    def visit(self, task: Task, url: Url, head: Head, body: Body, capture: Capture, commit: Commit) -> None:
        if (location := headers.location(head)) is not None:
            self._redirect(task, url, location, capture, commit)
            return
        if (
            task.flags & Flag.SEED
            and task.hops
            and self._scope_name != "seeds"
            and not self._linker.scope.contains(url)
        ):
            commit.notices.append(
                f"{task.found_on} redirects to {url.href}, outside the scope. Only that page was fetched; "
                f"to crawl that site, give {url.href} as the seed"
            )
        markup = Markup(body.data, body.charset, self._token) if body.media_type in media.HTML else None
        if markup:
            capture.title = markup.title
            if markup.links_cut:
                capture.note = f"only its first {MAX_LINKS:,} links were read"
        elif capture.note is None and body.media_type:
            stopped = "not downloaded" if capture.truncated else "not parsed"
            capture.note = f"{stopped}: it is {body.media_type}, not HTML"
        if 200 <= head.status < 300:
            self._follow_links(task, url, head, markup, capture, commit)

    def _follow_links(
        self, task: Task, url: Url, head: Head, markup: Markup | None, capture: Capture, commit: Commit
    ) -> None:
        linker = self._linker
        directives = markup.directives if markup else set()
        if "x-robots-tag" in head.headers:
            directives |= headers.robots_directives(head, self._token)
        capture.noindex = "noindex" in directives or "none" in directives
        if "nofollow" in directives or "none" in directives:
            capture.note = capture.note or "its links were not followed: it says nofollow"
            return
        targets = []
        if markup:
            declared = parse_url(markup.base, url.href, markup.encoding) if markup.base else None
            if declared and len(declared.href) > MAX_URL_CHARS:
                capture.note, declared = f"its base URL of more than {MAX_URL_CHARS} characters was ignored", None
            base = Base((declared or url).href, markup.encoding)
            targets = linker.resolve(markup.hrefs, base)
            if markup.canonical and (canonical := linker.resolve([markup.canonical], base)):
                capture.canonical = canonical[0][0].href
        if "link" in head.headers or "refresh" in head.headers:
            hrefs = [href for href, rel in headers.link_relations(head) if not FOLLOWED_RELATIONS.isdisjoint(rel)]
            if refresh := headers.refresh_target(headers.as_url_text(head.first("refresh") or "")):
                hrefs.append(refresh)
            targets += linker.resolve(hrefs, Base(url.href))
        found = linker.follow(task, url, targets, capture)
        commit.found += found
        commit.record_bytes += sum(len(each.url) for each in found)

    def _redirect(self, task: Task, url: Url, location: str, capture: Capture, commit: Commit) -> None:
        target = parse_url(location, url.href)
        if target is None:
            capture.error = "it redirects to something that is no http or https URL"
            return
        capture.redirect_to = target.href
        if task.flags & Flag.SEED and is_directory_redirect(url, target):
            directory = url._replace(path=url.path.partition("?")[0] + "/")
            move = (root_of(url, "prefix"), root_of(directory, "prefix"))
            commit.moved_roots.append(move)
            if self._scope_name == "prefix":
                self._linker.move_root(*move)
        commit.found.append(self._linker.redirect(task, target, capture))
