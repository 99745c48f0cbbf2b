"""Does this link belong to the crawl?

Each seed gives one *root*: a fingerprint of its directory, host or domain. A million seeds so take 8 MB.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from softstep.model.domains import registered_domain, without_www
from softstep.model.media import type_by_name, wanted_types
from softstep.model.noise import HostList
from softstep.model.patterns import compile_patterns
from softstep.model.states import Flag, Kind, State
from softstep.model.url import MAX_URL_CHARS, Url, fingerprint, host_id
from softstep.policy.blocklist import Blocklist
from softstep.settings.table import Settings

MAX_PATH_SEGMENTS = 40
MAX_PARAMETERS = 40
MAX_HOPS = 20
MAX_SITEMAP_NESTING = 3

_HARMLESS_CHARS = min(MAX_PATH_SEGMENTS, MAX_PARAMETERS)
_LOWER_HALF = (1 << 32) - 1

Verdict = tuple[Kind, State, str | None]
_PAGE = Kind.PAGE
_QUEUED: Verdict = (Kind.PAGE, State.QUEUED, None)
_CHECKED: Verdict = (Kind.CHECK, State.QUEUED, None)


def root_of(seed: Url, scope: str) -> int:
    seed = seed.document
    if scope == "domain":
        return _root(registered_domain(seed.host), "")
    return _root(without_www(seed.host), seed.path.partition("?")[0].rpartition("/")[0] if scope == "prefix" else "")


def _root(site: str, directory: str) -> int:
    """A site's roots share their upper half, so that one search rules out most links to other sites."""
    whole = host_id(site)
    return whole & ~_LOWER_HALF | fingerprint(site + directory) & _LOWER_HALF if directory else whole


def same_site(one: Url, other: Url) -> bool:
    return without_www(one.host) == without_www(other.host)


def is_directory_redirect(seed: Url, target: Url) -> bool:
    """`/docs` has turned out to be `/docs/`, and not a file in `/`."""
    return same_site(seed, target) and target.path.startswith(seed.path.partition("?")[0] + "/")


def describe(scope: str, seed: Url, others: int, *, is_folder: bool | None = False) -> str:
    """`is_folder`: whether a seed such as `/docs` stands for `/docs/`. None while that is not known."""
    path = seed.path.partition("?")[0]
    parent, _, name = path.rpartition("/")
    prefix = f"pages under {seed.authority}{path if is_folder and name else parent}/"
    if is_folder is None and name and "." not in name:
        prefix += f", or only under {path}/ if the seed redirects there"
    first = {
        "seeds": "the seeds and their redirects alone",
        "prefix": prefix,
        "host": f"all pages of {seed.host}",
        "domain": f"all hosts of {registered_domain(seed.host) if scope == 'domain' else ''}",
        "survey": "any host anywhere, entered at its home page",
    }.get(scope, "any page anywhere")
    more = f", and likewise for {others:,} more seed{'s' * (others > 1)}" if others else ""
    return f"{scope}: {first}{more if scope in ('prefix', 'host', 'domain') else ''}"


class Scope:
    def __init__(self, settings: Settings, sorted_roots: Iterable[int], lists: Sequence[HostList] = ()) -> None:
        self.blocklist = Blocklist(lists, built_in=not settings.no_builtin_blocklist)
        self._settings = settings
        self._roots = array("q", sorted_roots)
        self._moved: Counter[int] = Counter()
        self._is_under_root = lru_cache(maxsize=4096)(self._find_root_above)
        self._is_all_open = lru_cache(maxsize=1 << 14)(self._find_all_open)
        self._types = wanted_types(settings.types)
        self._include = compile_patterns(settings.include)
        self._exclude = compile_patterns(settings.exclude)

    def has_narrowed(self, seed: Url) -> bool:
        """Whether the seed has turned out to be a directory."""
        return self._moved[root_of(seed._replace(path=seed.path.partition("?")[0] + "/"), "prefix")] > 0

    def move_root(self, old: int, new: int) -> None:
        if self._is_root(old):
            self._moved[old] -= 1
        self._moved[new] += 1
        self._is_under_root.cache_clear()
        self._is_all_open.cache_clear()

    def check(self, url: Url, kind: Kind, *, depth: int, hops: int = 0, flags: int = 0) -> Verdict:
        """What the URL is to be requested as, and QUEUED or the reason to skip it.

        Depth comes last, so that a shorter path alone can undo that skip.
        """
        settings, path = self._settings, url.path
        # A short cut, since most links are short, lead to a page, and stay on a host that nothing restricts.
        # A new rule below must also be tested here, or in `_find_all_open` if it depends on the host alone.
        usual = kind is _PAGE and not hops and self._is_all_open(url.host)
        if (
            usual
            and len(url.href) <= MAX_URL_CHARS
            and not _excess(url)
            and path != "/robots.txt"
            and not ("." in path and type_by_name(path))
        ):
            return _QUEUED
        if kind is Kind.CHECK:
            kind = Kind.PAGE
        if hops > MAX_HOPS:
            return kind, State.REDIRECT_LIMIT, None
        if len(url.href) > MAX_URL_CHARS and (hops or not flags & Flag.SEED):
            return kind, State.URL_LIMIT, f"more than {MAX_URL_CHARS} characters"
        if flags & Flag.SEED:
            return kind, State.QUEUED, None
        outside = kind is Kind.PAGE and not self.contains(url)
        if outside and not settings.check_links:
            return kind, State.SCOPE, None
        if self._exclude and (pattern := self._exclude(url)):
            return kind, State.EXCLUDED, f"--exclude {pattern}"
        if entry := self._listed(url, kind):
            return kind, State.NOISE, entry
        if url.path == "/robots.txt":
            return kind, State.TYPE, "text/plain"  # it is fetched for its rules anyway
        if excess := _excess(url):
            return kind, State.URL_LIMIT, excess
        if kind is Kind.ASSET and settings.check_links and not settings.assets:
            # The site's stylesheets are read, since they name more. Any file without a telling name may be one.
            is_read = self.is_own_site(url.host) and type_by_name(path) in (None, "text/css")
            return (kind, State.QUEUED, None) if is_read else _CHECKED
        if kind is not Kind.PAGE:
            return kind, *self._check_anywhere(kind, depth)
        if outside:
            return _CHECKED
        if settings.follow == "hooks" and not (hops or flags & Flag.LISTED):
            return kind, State.SETTING, "no hook has yielded it, and --follow is hooks"
        if self._include and not self._include(url):
            return _CHECKED if settings.check_links else (kind, State.EXCLUDED, "no --include matches")
        if (media := type_by_name(url.document.path)) and not media.startswith(self._types):
            return _CHECKED if settings.check_links else (kind, State.TYPE, media)
        if settings.max_depth is not None and depth > settings.max_depth:
            return kind, State.DEPTH, None
        return kind, State.QUEUED, None

    def _find_all_open(self, host: str) -> bool:
        settings, scope = self._settings, self._settings.scope
        if self._include or self._exclude or settings.max_depth is not None or self.blocklist.names(host):
            return False
        if settings.follow == "hooks":
            return False
        if scope in ("prefix", "host", "domain"):
            site = registered_domain(host) if scope == "domain" else without_www(host)
            return self._has_roots(site) and self._is_root(_root(site, ""))  # a moved root opens no new site
        return scope != "seeds"

    def _listed(self, url: Url, kind: Kind) -> str | None:
        """No list takes a seed's own site away, and the built-in one leaves alone what replay needs."""
        users = self.blocklist.users_entry(url)
        is_spared = kind in (Kind.SITEMAP, Kind.ROBOTS) or (kind is Kind.ASSET and self._settings.assets)
        entry = users or (None if is_spared else self.blocklist.built_in_entry(url))
        if entry is None:
            return None
        site = without_www(url.host)
        if self._settings.scope == "domain":
            site = registered_domain(url.host)
            if users and len(users.host) > len(site):  # one host of the domain, and so surely meant
                return users.detail
        return None if self._has_roots(site) else entry.detail

    def _has_roots(self, site: str) -> bool:
        least = host_id(site) & ~_LOWER_HALF
        at = bisect_left(self._roots, least)
        return at < len(self._roots) and self._roots[at] <= least | _LOWER_HALF

    def _check_anywhere(self, kind: Kind, depth: int) -> tuple[State, str | None]:
        """Assets, resources and sitemaps serve a page or a site that is in scope, and so may be anywhere."""
        settings = self._settings
        if kind is Kind.ASSET:
            return (State.QUEUED, None) if settings.assets else (State.SETTING, "an asset, without --assets")
        if kind is Kind.RESOURCE:
            return (State.SETTING, "a script's, without --render") if settings.render == "off" else (State.QUEUED, None)
        unasked = (settings.no_sitemaps or settings.follow == "hooks") and not depth
        if settings.scope == "seeds" or settings.max_depth == 0 or unasked:
            return State.SETTING, "a sitemap"
        if depth > MAX_SITEMAP_NESTING:
            return State.URL_LIMIT, f"a sitemap under more than {MAX_SITEMAP_NESTING} indexes"
        return State.QUEUED, None

    def is_own_site(self, host: str) -> bool:
        """A seed's host or its `www.` twin, or with `--scope domain` any of its domain."""
        return self._has_roots(registered_domain(host) if self._settings.scope == "domain" else without_www(host))

    def delay_for(self, host: str) -> float:
        settings = self._settings
        return settings.site_delay if settings.site_delay is not None and self.is_own_site(host) else settings.delay

    def wants(self, media_type: str) -> bool:
        return media_type.startswith(self._types)

    def would_queue(self, url: Url) -> bool:
        return self.check(url, Kind.PAGE, depth=0, flags=Flag.LISTED) == _QUEUED

    def contains(self, url: Url) -> bool:
        scope = self._settings.scope
        if scope == "prefix":
            site, path = without_www(url.host), url.path.partition("#")[0].partition("?")[0][:MAX_URL_CHARS]
            if not self._has_roots(site):
                return False
            return self._is_under_root(site, path.rpartition("/")[0]) or self._is_root(_root(site, path))
        if scope in ("host", "domain"):
            return self._is_root(root_of(url, scope))
        return scope != "seeds"

    def _find_root_above(self, site: str, directory: str) -> bool:
        while not self._is_root(_root(site, directory)):
            directory, slash, _ = directory.rpartition("/")
            if not slash:
                return False
        return True

    def _is_root(self, root: int) -> bool:
        return bisect_right(self._roots, root) - bisect_left(self._roots, root) + self._moved.get(root, 0) > 0


def _excess(url: Url) -> str | None:
    if len(url.path) < _HARMLESS_CHARS:
        return None
    path, _, query = url.path.partition("?")
    if path.count("/") > MAX_PATH_SEGMENTS:
        return f"more than {MAX_PATH_SEGMENTS} path segments"
    if query.count("&") >= MAX_PARAMETERS:
        return f"more than {MAX_PARAMETERS} parameters"
    return None
