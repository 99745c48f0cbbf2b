"""What exactly is sent for a selection, and how much of the answer do we want?"""

import sys
from functools import partial
from typing import TYPE_CHECKING

from softstep.crawl.hosts import cookies
from softstep.crawl.hosts.dns import UNSEEN
from softstep.crawl.hosts.host import LeasedHost
from softstep.crawl.steps.exchange import LoginStep, Selection, jars_for
from softstep.crawl.steps.headers import Identity
from softstep.model import media
from softstep.model.http import MAX_PARSED_BYTES, Head, Request
from softstep.model.states import Flag, Kind
from softstep.model.url import stored_url
from softstep.net.proxy import Proxies
from softstep.parse import robots
from softstep.settings.table import Settings

if TYPE_CHECKING:
    from softstep.crawl.steps.session.keeper import SessionKeeper

SMALL_BYTES = 65536
"""An unwanted body up to this size is cheaper for both sides to finish than to cut off."""

_ASSET_TYPES = ("text/css", "text/javascript", "application/javascript", "image/", "font/")


def downloaded_types(settings: Settings) -> tuple[str, ...]:
    return media.wanted_types(settings.types) + (_ASSET_TYPES if settings.assets else ())


class RequestBuilder:
    def __init__(
        self, settings: Settings, identity: Identity, proxies: Proxies, session: "SessionKeeper | None" = None
    ) -> None:
        self._identity, self._proxies, self._session = identity, proxies, session
        self._max_bytes = settings.max_size or sys.maxsize
        self._insecure = frozenset(settings.insecure)
        types = downloaded_types(settings)
        self._wanted = partial(_is_wanted, types)
        self._wanted_of_seed = partial(_is_wanted, types + media.LISTINGS)

    def build(self, host: LeasedHost, selection: Selection) -> Request:
        url, kind, task, _, login = selection
        shown, secret = self._identity.headers(url, kind, task.found_on if task else None, host.seed_scheme)
        request = Request(
            url, host.address, shown, self._max_bytes, secret, cookies=cookies.lines_in(jars_for(host, selection))
        )
        if login:
            _add_login(request, login)
        if task and task.headers:
            from softstep.crawl.steps import script_headers

            is_trusted = (
                self._session and self._session.covers(url.host) and (url.href[4] == "s" or host.seed_scheme != "https")
            )
            script_headers.add_to(
                request, task.headers, self._session.secrets() if self._session and is_trusted else []
            )
        if url.host in self._insecure:
            request.insecure = url.origin.startswith("https:")
        if proxy := self._proxies.of(url.origin, url.host):
            request.proxy, request.address = proxy, ""
        elif host.address.startswith(UNSEEN):  # a robots.txt hop to a scheme that has no proxy
            request.proxy, request.address = self._proxies.either(), ""
        if task and (earlier := task.earlier) and earlier.digest and earlier.status == 200 and kind is not Kind.CHECK:
            # Exactly as they came (RFC 9110, 13.1).
            validators = {"If-None-Match": earlier.etag, "If-Modified-Since": earlier.last_modified}
            request.validators = [f"{name}: {value}".encode("latin-1") for name, value in validators.items() if value]
        if login:
            return request
        if kind is Kind.ROBOTS or task is None:  # a control needs no more either
            request.max_bytes = robots.MAX_BYTES
        elif kind is Kind.PAGE and task.flags & Flag.SEED:
            request.wanted = self._wanted_of_seed
            if media.type_by_name(url.path) in media.LISTINGS and "sitemap" in url.path.lower():
                request.max_bytes = max(self._max_bytes, MAX_PARSED_BYTES)
        elif kind is Kind.PAGE:
            request.wanted = self._wanted
        elif kind is Kind.SITEMAP:
            request.max_bytes = MAX_PARSED_BYTES
        elif kind is Kind.CHECK:
            request.method = "GET" if task.tries else "HEAD"  # some servers refuse HEAD
            request.wanted = lambda *_: False
        return request


def _add_login(request: Request, step: LoginStep) -> None:
    """Sites check these against forgery, so they are sent whatever `--referer` says."""
    if step.form and step.referer:
        request.method, (content_type, request.body) = "POST", step.form
        others = [line for line in request.headers if not line.startswith("Referer:")]
        origin = stored_url(step.referer).origin
        request.headers = [*others, f"Referer: {step.referer}", f"Origin: {origin}", f"Content-Type: {content_type}"]


def _is_wanted(types: tuple[str, ...], head: Head, start: bytes) -> bool:
    declared = media.declared_type(head.joined("content-type"))[0]
    if declared.startswith(types) or head.status >= 300:
        return True
    length = head.first("content-length") or ""
    if length.isascii() and length.isdigit() and len(length) < 9 and int(length) <= SMALL_BYTES:
        return True
    if declared in media.GENERIC and ("content-encoding" in head.headers or len(start) < 16):
        return True
    return media.sniff(declared, start).startswith(types)
