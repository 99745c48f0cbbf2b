"""What can a user set?

This one table gives the flags, the config file's names and the Python arguments.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from softstep.model.errors import UsageError, suggestion
from softstep.model.version import __version__
from softstep.settings import locations, values


class Option(NamedTuple):
    group: str
    metavar: str | None
    """None for a switch."""
    read: values.Reader
    help: str
    clearable: bool
    """Whether `none` means no limit, or the system's own."""


def _option(
    group: str, default: object, metavar: str | None, read: values.Reader, help: str, *, limit: bool = False
) -> Any:
    option = Option(group, metavar, read, help, clearable=limit or default is None or default == ())
    return field(default=default, metadata={"option": option})


UNSET = -1
"""The default of a limit that depends on the scope."""
SURVEY_PAGES = 500

_KEEPING, _NO_FLAG = "recrawling", ""
_WHAT, _LIMITS, _MANNERS = "what to fetch", "limits", "manners"
_IDENTITY, _NETWORK, _OUTPUT = "identity", "network", "output"
_MANY, _LOGIN, _SCRIPTS = "many workers", "logging in", "running scripts"
_MAY_HOLD_SECRETS = ("header", "proxy", "plugins", "db", "archive", "login_password", "login_field")
MAX_WORKERS = 1024
LEAST_LEASE_S = 2.0


@dataclass(frozen=True, repr=False, eq=False)
class Settings:
    scope: str = _option(
        _WHAT,
        "prefix",
        "SCOPE",
        values.choice("seeds", "prefix", "host", "domain", "web", "survey"),
        "seeds, prefix (under the seed's directory), host, domain, web, or survey (hosts by their home pages)",
    )
    include: tuple[str, ...] = _option(
        _WHAT, (), "GLOB", values.pattern, "fetch only URLs that match: /path*, a whole URL with *, or re:REGEX"
    )
    exclude: tuple[str, ...] = _option(_WHAT, (), "GLOB", values.pattern, "leave out URLs that match")
    blocklist: tuple[str, ...] = _option(
        _WHAT, (), "FILE", values.path, "leave out the hosts in this hosts file or list of domains"
    )
    no_builtin_blocklist: bool = _option(
        _WHAT, False, None, values.switch, "also follow links to known adverts, trackers and share buttons"
    )
    types: tuple[str, ...] = _option(
        _WHAT,
        (),
        "TYPE,...",
        values.media_type,
        "beside HTML: pdf, image, video, audio, document, a media type or all",
    )
    assets: bool = _option(_WHAT, False, None, values.switch, "also the stylesheets, scripts, images and fonts")
    check_links: bool = _option(_WHAT, False, None, values.switch, "ask whether other links, pictures and scripts work")
    no_sitemaps: bool = _option(_WHAT, False, None, values.switch, "ignore the sitemaps that robots.txt names")
    follow: str = _option(
        _WHAT, "links", "WHAT", values.choice("links", "hooks"), "links, or hooks to queue only what hooks yield"
    )
    ignore_nofollow: bool = _option(_WHAT, False, None, values.switch, "on the seeds' hosts, follow links all the same")
    order: str = _option(_WHAT, "priority", "ORDER", values.choice("priority", "bfs"), "priority or bfs")
    traps: str = _option(
        _WHAT, "park", "MODE", values.choice("park", "report", "off"), "park, report (judge, but fetch on) or off"
    )

    max_pages: int | None = _option(_LIMITS, None, "N", values.count(1), "pages in the whole crawl")
    max_pages_per_host: int | None = _option(_LIMITS, UNSET, "N", values.count(1), "pages from one host", limit=True)
    max_depth: int | None = _option(_LIMITS, None, "N", values.count(0), "links away from a seed")
    max_time: float | None = _option(_LIMITS, None, "TIME", values.positive_duration, "length of this run")
    max_queue_per_host: int | None = _option(
        _LIMITS, 2_000_000, "N", values.count(1), "URLs queued for one host", limit=True
    )
    max_size: int | None = _option(
        _LIMITS, 10_000_000, "SIZE", values.size, "one body, before and after decoding", limit=True
    )
    timeout: float | None = _option(_LIMITS, 30.0, "TIME", values.positive_duration, "one whole request", limit=True)
    retries: int = _option(_LIMITS, 2, "N", values.count(0), "further tries after a network error or 5xx")
    retry_failed: bool = _option(
        _LIMITS,
        False,
        None,
        values.switch,
        "ask again for what failed, was refused or was cut by the network",
    )

    delay: float = _option(_MANNERS, 1.0, "TIME", values.duration, "least rest for a host after each answer")
    ip_delay: float | None = _option(
        _MANNERS, None, "TIME", values.duration, "least time between requests to one address (a quarter of --delay)"
    )
    per_host: int = _option(_MANNERS, 1, "N", values.count(1), "requests in flight to a host; above 1 needs --delay 0")
    rate: float | None = _option(_MANNERS, None, "N", values.rate, "requests a second in the whole crawl")
    concurrency: int = _option(_MANNERS, 256, "N", values.count(1), "requests in flight in one worker")

    user_agent: str = _option(_IDENTITY, f"softstep/{__version__}", "TEXT", values.text, "the User-Agent header")
    contact: str | None = _option(
        _IDENTITY, None, "URL|EMAIL", values.text, "where site owners can reach you; added to the User-Agent"
    )
    robots_token: str | None = _option(
        _IDENTITY, None, "NAME", values.token, "our name in robots.txt (the product in --user-agent)"
    )
    referer: str = _option(_IDENTITY, "parent", "parent|none|URL", values.referer, "the Referer header")
    header: tuple[str, ...] = _option(
        _IDENTITY, (), "'K: V'", values.header, "sent to the seeds' hosts only; a value env:NAME reads a variable"
    )

    login: str | None = _option(_LOGIN, None, "URL", values.url, "fill in the form with a password field at this URL")
    login_user: str | None = _option(_LOGIN, None, "NAME", values.text, "the user name for that form")
    login_password: str | None = _option(
        _LOGIN, None, "env:VAR", values.password, "the variable that holds the password (asked for on a terminal)"
    )
    login_field: tuple[str, ...] = _option(
        _LOGIN, (), "NAME=VALUE", values.form_field, "another field of that form; a value env:NAME reads a variable"
    )
    cookies: str | None = _option(_LOGIN, None, "FILE", values.path, "a cookies.txt, or Playwright's storage state")
    follow_actions: bool = _option(
        _LOGIN, False, None, values.switch, "also request links that log out or change something"
    )

    allow_private: bool = _option(_NETWORK, False, None, values.switch, "also fetch from non-public addresses")
    dns: tuple[str, ...] = _option(_NETWORK, (), "ADDR[:PORT]", values.name_server, "a name server to ask")
    resolve: tuple[str, ...] = _option(
        _NETWORK, (), "HOST=ADDR", values.fixed_address, "a fixed address for a host, or for *.domain"
    )
    proxy: str | None = _option(
        _NETWORK, None, "URL", values.proxy, "a proxy, or direct (http_proxy, https_proxy, all_proxy, no_proxy)"
    )
    ca_file: str | None = _option(_NETWORK, None, "FILE", values.path, "the certificate authorities to trust")
    insecure: tuple[str, ...] = _option(_NETWORK, (), "HOST", values.host, "accept any certificate from this host")

    min_interval: float = _option(_KEEPING, 3600.0, "TIME", values.positive_duration, "between visits to a page")
    max_interval: float = _option(_KEEPING, 2592000.0, "TIME", values.positive_duration, "between visits to a page")

    plugin: tuple[str, ...] = _option(
        _OUTPUT, (), "NAME", values.plugin, "images, monitor, an installed plug-in, a module or a .py file"
    )
    plugins: Mapping[str, Any] | None = _option(_NO_FLAG, None, "", values.plugin_options, "their options")
    log: str | None = _option(_OUTPUT, None, "FILE", values.path, "append a JSON line for each request")
    warc_size: int = _option(_OUTPUT, 1_000_000_000, "SIZE", values.size, "start a new WARC file at this size")

    workers: int = _option(_MANY, 1, "N", values.count(1), "worker processes")
    db: str | None = _option(_MANY, None, "URL", locations.database, "keep the crawl in PostgreSQL, or join it there")
    archive: str | None = _option(_MANY, None, "URL|PATH", locations.archive, "s3://BUCKET/PREFIX or a shared folder")
    ray: str | None = _option(_MANY, None, "ADDRESS", values.text, "run the workers on this Ray cluster")
    lease: float = _option(_MANY, 30.0, "TIME", values.duration, "how long a silent worker keeps its hosts")

    render: str = _option(
        _SCRIPTS, "off", "MODE", values.choice("off", "auto", "always"), "off, auto (the pages that need it) or always"
    )
    browser: str | None = _option(_SCRIPTS, None, "PATH", values.program, "Chromium or Chrome, if it is not found")
    render_timeout: float = _option(
        _SCRIPTS, 15.0, "TIME", values.positive_duration, "one page in the browser, without its waits for answers"
    )

    site_delay: float | None = _option(
        _MANNERS, None, "TIME", values.duration, "in place of --delay, for the seeds' own hosts"
    )
    try_sitemaps: bool = _option(_WHAT, False, None, values.switch, "also look for a sitemap.xml beside each seed")

    def __post_init__(self) -> None:
        if self.workers > MAX_WORKERS:
            raise UsageError(f"--workers: at most {MAX_WORKERS:,}; one for each core is enough")
        if self.lease < LEAST_LEASE_S:
            raise UsageError(f"--lease: at least {LEAST_LEASE_S:g}s, or healthy workers would lose their hosts")
        if self.min_interval > self.max_interval:
            raise UsageError("--min-interval is longer than --max-interval")
        if self.per_host > 1 and min(self.delays_s) > 0:
            raise UsageError("--per-host above 1 needs --delay 0, which is for servers of your own")

    @property
    def ip_gap_s(self) -> float:
        return self.ip_gap_for(self.delay)

    def ip_gap_for(self, delay_s: float) -> float:
        """After a request to a host that has this delay."""
        return delay_s / 4 if self.ip_delay is None else self.ip_delay

    @property
    def own_delay_s(self) -> float:
        """For the seeds' own hosts."""
        return self.delay if self.site_delay is None else self.site_delay

    @property
    def delays_s(self) -> tuple[float, float]:
        return self.delay, self.own_delay_s

    @property
    def host_limit(self) -> int | None:
        if self.max_pages_per_host == UNSET:
            return SURVEY_PAGES if self.scope == "survey" else None
        return self.max_pages_per_host

    @property
    def agent(self) -> str:
        return f"{self.user_agent} (+{self.contact})" if self.contact else self.user_agent

    @property
    def token(self) -> str:
        """Our name in robots.txt (RFC 9309, 2.2.1)."""
        if self.robots_token:
            return self.robots_token
        match = re.search(r"compatible;\s*([\w.-]+)", self.user_agent) or re.match(r"([\w.-]+)", self.user_agent)
        return match[1] if match and match[1].lower() not in ("mozilla", "msie", "opera") else "softstep"


OPTIONS: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(Settings)}
DEFAULTS: dict[str, object] = {each.name: each.default for each in fields(Settings)}


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def read_settings(given: Mapping[str, object]) -> dict[str, Any]:
    """Check names and values, from any source, and give them their one spelling."""
    return {name: _read(name, value) for name, value in given.items()}


def _read(name: str, value: object) -> object:
    if name not in OPTIONS:
        raise UsageError(f"unknown setting {name!r}{suggestion(name, OPTIONS)}")
    option, repeatable = OPTIONS[name], DEFAULTS[name] == ()
    values = list(value) if repeatable and isinstance(value, list | tuple | set | frozenset) else [value]
    if name == "max_pages_per_host" and value is UNSET:
        return value
    if option.clearable and [str(each).lower() for each in values] == ["none"]:
        return () if repeatable else None
    if name == "types":
        values = [part for each in values for part in str(each).split(",") if part.strip()]
    read = []
    for each in values:
        try:
            read.append(option.read(each))
        except ValueError as error:
            shown = "" if name in _MAY_HOLD_SECRETS else locations.masked(f" {each!r}")
            raise UsageError(f"{flag_of(name)}{shown}: {error}") from None
    return tuple(read) if repeatable else read[0]
