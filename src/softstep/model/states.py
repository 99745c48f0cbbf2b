"""Where does a URL stand, and what is a host waiting for? The numbers and names are part of the stored format."""

from enum import IntEnum, StrEnum


class State(IntEnum):
    QUEUED = 0
    FETCHED = 1
    FAILED = 2
    DEFERRED = 3
    """Its host is in trouble. It is kept, and queued again later, but no run waits for it."""
    PARKED = 4

    # From 10 to 29: skips that another link to the URL, or other settings, can undo.
    SCOPE = 10
    EXCLUDED = 11
    TYPE = 12
    DEPTH = 13
    URL_LIMIT = 14
    REDIRECT_LIMIT = 15
    QUEUE_FULL = 16
    NO_HTTPS = 17
    SETTING = 18
    NOISE = 19
    HOOK = 20

    # From 30 on: skips that are decided when the URL is selected. No link undoes them.
    ROBOTS = 30
    PRIVATE_ADDRESS = 31
    HOST_LIMIT = 32
    ALIAS = 33
    BLOCKED = 34
    ACTION = 35

    @property
    def label(self) -> str:
        return self.name.lower()


PRUNED = "all its captures were older than"
"""Starts the detail of a page that is DEFERRED because of a prune, and not of its host."""
FIRST_SKIP = 10
FIRST_LATE_SKIP = 30

SKIPS = {
    State.SCOPE: "outside the crawl's scope; --scope widens it",
    State.EXCLUDED: "ruled out by --include or --exclude",
    State.TYPE: "its name says that it is not a type that the crawl downloads; --types adds more",
    State.DEPTH: "deeper than --max-depth",
    State.URL_LIMIT: "the URL is too long, too deep or has too many parameters",
    State.REDIRECT_LIMIT: "at the end of too many redirects in a row",
    State.QUEUE_FULL: "its host's queue was at --max-queue-per-host",
    State.SETTING: "the crawl's settings leave out its kind",
    State.NOISE: "a blocklist names it",
    State.ALIAS: "its host redirects path for path, so the URL it would lead to was queued instead",
    State.BLOCKED: "you blocked its family with softstep traps --block",
    State.ACTION: "it may log out or change something; --follow-actions requests it all the same",
    State.HOOK: "a hook skipped it",
    State.ROBOTS: "robots.txt disallows it",
    State.PRIVATE_ADDRESS: "its host has a non-public address; --allow-private permits it",
    State.HOST_LIMIT: "its host has reached --max-pages-per-host",
    State.NO_HTTPS: "the seed had no scheme and https did not answer, so http was tried",
}


class Problem(StrEnum):
    """Why a crawl's result is probably not what the user wanted. These are the kinds of its warnings."""

    BLOCKED = "blocked"
    DEFERRED = "deferred"
    NEEDS_LOGIN = "needs_login"
    NEEDS_BROWSER = "needs_browser"
    RENDER_CUT = "render_cut"
    RENDER_REFUSED = "render_refused"
    NOFOLLOW = "nofollow"
    LEFT_SCOPE = "left_scope"
    ERRORS = "errors"
    TRUNCATED = "truncated"
    HOOK_ERRORS = "hook_errors"


class Health(StrEnum):
    """What a host's latest replies say of it. policy/health.py decides."""

    WELL = "well"
    DOUBTED = "doubted"
    """Several requests in a row have failed, and it is not known yet whether their pages are to blame."""
    CHECKING = "checking"
    """Its next request is a control, for a page that used to work."""
    DOWN = "down"
    REFUSING = "refusing"


class Kind(IntEnum):
    """Why a URL is requested."""

    PAGE = 0
    ASSET = 1
    CHECK = 2
    SITEMAP = 3
    ROBOTS = 4
    RESOURCE = 5
    """A script, a stylesheet or data that a rendering needs."""
    SHELL = 6
    """Only of a capture: a page as it was served, once a rendering has taken its place."""

    @property
    def is_page(self) -> bool:
        """Whether it counts towards the limits and totals."""
        return self < Kind.SITEMAP


class Flag:
    """Bits that a URL carries. Plain numbers, because they are tested for every link."""

    SEED = 1
    """A seed, or where a seed's redirects lead."""
    GUESSED_SCHEME = 2
    COUNTED = 4
    """Already charged to the page limits."""
    REVIVED = 8
    """Already given its one second request, to get out of a redirect loop."""
    LABELLED = 32
    """Hooks have seen it with its label."""
    PROBE = 16
    """Let through although its family is held back."""
    LISTED = 64
    """A sitemap or a hook names it, so it is never taken for a view."""
    ECHO = 128
    """It holds the name of a page that links to it."""
    NOFOLLOW = 256
    """A link to it says rel=nofollow, where the page's other links do not."""
    ACTION = 512
    """The text of a link to it says that it logs out or changes something."""
    LOGGED_IN = 1024
    """It has offered to log out, so a later run can tell when the site takes us for a stranger."""
    RENDER = 2048
    """It is queued to be read from the archive, and rendered if it needs that. It is not requested again."""
    UNREAD = 4096
    """Nor have its links and its text been seen yet, by the trap detector or by hooks."""
    STORED = 8192
    """It has been in the state FETCHED and is still in the archive, so it counts as fetched in any other state too."""


SLOW_FACTOR = 2.0
"""`Wait.SLOW` lasts so many times as long as the answer took."""
MAX_SLOW_GAP_S = 30.0
SILENT_S = 3.0
"""A request that has taken this long is what its host waits for, whatever its pace."""
REST_S = 3600.0
"""How long a host in trouble is left alone, and the longest pause that a run waits out."""


class Wait(StrEnum):
    DELAY = "delay"
    IP_DELAY = "ip_delay"
    CRAWL_DELAY = "crawl_delay"
    RETRY_AFTER = "retry_after"
    RATE_LIMIT = "rate_limit"
    ERRORS = "errors"
    SLOW = "slow"
    RATE = "rate"
    CONCURRENCY = "concurrency"
    DNS = "dns"
    ROBOTS = "robots"
    ANSWERS = "answers"
    STORE = "store"
    SCHEDULE = "schedule"
    BROWSER = "browser"
    SILENCE = "silence"

    @property
    def is_sites_wish(self) -> bool:
        return self in (Wait.CRAWL_DELAY, Wait.RETRY_AFTER, Wait.RATE_LIMIT)


_WAITS = {
    Wait.DELAY: "{host} gets {gap} of rest after each answer, to be polite; --delay changes that",
    Wait.IP_DELAY: "{host} shares its address with other hosts, which together get a request every {gap}; "
    "--ip-delay changes that",
    Wait.CRAWL_DELAY: "robots.txt of {host} asks for {gap} between requests (Crawl-delay); no flag shortens that",
    Wait.RETRY_AFTER: "{host} asked for a pause of {gap} (Retry-After); no flag shortens that",
    Wait.RATE_LIMIT: "{host} has a quota that asks for {gap} between requests (RateLimit); no flag shortens that",
    Wait.ERRORS: "{host} is failing, so it gets {gap} to recover",
    Wait.SLOW: "{host} answers slowly, so it gets {gap} of rest after each answer",
    Wait.RATE: "the whole crawl sends a request every {gap}; --rate changes that",
    Wait.CONCURRENCY: "as many requests are in flight as --concurrency allows",
    Wait.DNS: "the address of {host} is being looked up",
    Wait.ROBOTS: "robots.txt of {host} has moved to another host, and is being fetched there",
    Wait.ANSWERS: "answers from {host}; --per-host sets how many requests it gets at once",
    Wait.SCHEDULE: "the next page is due in {gap}; --min-interval and --max-interval bound that",
    Wait.BROWSER: "pages of {host} are being rendered, or wait for their scripts and data",
    Wait.SILENCE: "{host} has not answered for {gap}; --timeout sets how long a request may take",
    Wait.STORE: "results are being written to disk",
}


def explain_wait(wait: Wait, host: str, gap_s: float) -> str:
    from softstep.model.units import show_duration

    return _WAITS[wait].format(host=host, gap=show_duration(gap_s))
