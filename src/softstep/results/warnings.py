"""What about this crawl is probably not what its user wanted? Each warning has the cause and the next step.

The closing summary, `status`, the dashboard and the report all show this one list. Its words name no folder, since a
crawl may be moved or shown to others.
"""

from collections import Counter
from collections.abc import Callable

from softstep.model.credentials import LOGIN_WALL
from softstep.model.http import REFUSALS, UNKNOWN_HOST, Cut, Fault
from softstep.model.results import CrawlWarning
from softstep.model.states import PRUNED, Health, Problem, State
from softstep.model.units import show_count
from softstep.model.url import stored_url
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.queries import lookup, problems
from softstep.store.queries.problems import Example, Tally, UnwellHost
from softstep.store.survey import Survey

COMMON_SHARE = 0.1
"""Any large site has a few pages that need a script, say nofollow, or redirect to a login or to another site. Those
are warned of only at a seed, or when they are this share of the pages."""

_IF_COMMON = (Problem.NEEDS_BROWSER, Problem.NEEDS_LOGIN, Problem.NOFOLLOW, Problem.LEFT_SCOPE)
_NEEDS_REPAIR = "needs_repair"
_NEVER_RARE = ("401", "wall", "hook", "stylesheet")
_CAUSES_SHOWN = 4
_AGAIN = "softstep crawl --retry-failed asks again"
_RESUME = "softstep crawl -o CRAWL"
_BLOCKED = (
    "softstep never evades a block or takes a challenge. Ask the site's owner to admit it, or wait and use a longer "
    "--delay"
)
_SEED_ADVICE = {
    "bad certificate": "If you trust its issuer, give that certificate with --ca-file, or else --insecure HOST",
    "challenged": "softstep never takes a challenge. Ask the site's owner to admit it",
    "robots.txt disallows": "softstep always obeys it",
    "non-public": "",
    "": "The same command tries again",
}


def warnings(db: Database, found_in_archive: Survey | None = None) -> list[CrawlWarning]:
    """The gravest first. Call it inside a snapshot."""
    totals, tallies, hosts = meta.totals(db), problems.tallies(db), problems.unwell_hosts(db)
    refusing = [host for host in hosts if host.health == Health.REFUSING]
    found = {}
    for kind, words in _WORDS.items():
        # The example is a seed if there is one, and else of the commonest cause.
        its = sorted((each for each in tallies if each.kind == kind), key=lambda each: (-each.seed, -each.pages))
        count = sum(each.pages for each in its)
        is_rare = kind in _IF_COMMON and count < COMMON_SHARE * meta.fetched(totals)
        if its and (not is_rare or any(each.seed or each.cause in _NEVER_RARE for each in its)):
            example = problems.example(db, its[0])
            found[kind] = CrawlWarning(kind.value, count, words(show_count(count, "page"), its, example), example.url)
    if refusing:
        found[Problem.BLOCKED] = _blocked(db, refusing, found.get(Problem.BLOCKED))
    if deferred := _deferred(db, totals.get(State.DEFERRED, 0), hosts, refusing):
        found[Problem(deferred.kind)] = deferred
    if Problem.HOOK_ERRORS not in found and (raised := meta.recall(db, "hook_errors")):
        message = f"Hooks raised an error {show_count(raised, 'time')} in the last run. Its notes name the line to mend"
        found[Problem.HOOK_ERRORS] = CrawlWarning(
            Problem.HOOK_ERRORS.value, raised, message, meta.recall(db, "first_seed")
        )
    return [*_needs_repair(db, found_in_archive), *(found[kind] for kind in Problem if kind in found)]


def _needs_repair(db: Database, found: Survey | None) -> list[CrawlWarning]:
    """Without a look at the archive, as the last run found it."""
    if meta.recall(db, "repairing"):
        message = "A repair did not end, so these figures are incomplete. Run softstep repair again"
        return [CrawlWarning(_NEEDS_REPAIR, 1, message, "")]
    if found and found.unknown:
        message = (
            f"The database does not know the records of {show_count(len(found.unknown), 'file')}, and may be an older "
            "copy. softstep repair takes them in"
        )
        return [CrawlWarning(_NEEDS_REPAIR, len(found.unknown), message, found.unknown[0].name)]
    lost = {each.file.id for each in found.lost} if found else dict(meta.recall(db, "lost_files") or ()).keys()
    if not lost:
        return []
    message = (
        f"The archive has lost bytes of {show_count(len(lost), 'file')}, so some pages cannot be read. Put the files "
        "back, or run softstep repair, which has those pages fetched again"
    )
    name = next((file.name for file in lookup.warc_files(db) if file.id in lost), "")
    return [CrawlWarning(_NEEDS_REPAIR, len(lost), message, name)]


def _blocked(db: Database, hosts: list[UnwellHost], of_pages: CrawlWarning | None) -> CrawlWarning:
    kept, example = sum(host.queued + host.deferred for host in hosts), problems.waiting_example(db, hosts[0].id)
    message = (
        f"{_named(hosts[0].name, len(hosts))} refused softstep{_why(example)}, so {show_count(kept, 'URL')} had to be "
        f"kept for later. {_BLOCKED}. {_RESUME} then goes on"
    )
    return CrawlWarning(Problem.BLOCKED.value, kept + (of_pages.count if of_pages else 0), message, example.url)


def _deferred(db: Database, total: int, unwell: list[UnwellHost], refusing: list[UnwellHost]) -> CrawlWarning | None:
    """With the URLs of hosts that are failing now, which a run may have been stopped in the middle of."""
    failing = [host for host in unwell if host.health != Health.REFUSING and host.queued]
    count = total - sum(host.deferred for host in refusing) + sum(host.queued for host in failing)
    if not count:
        return None
    blocked = {host.id for host in refusing}
    largest = lookup.largest_hosts(db, State.DEFERRED, len(blocked) + 1) if total else []
    host = next((host for host, _ in largest if host not in blocked), None) or failing[0].id
    example, row = problems.waiting_example(db, host), lookup.host_row(db, host)
    assert row is not None
    if (example.detail or "").startswith(LOGIN_WALL):
        message = (
            f"On {row.name}, {example.detail}, so {show_count(count, 'URL')} had to be kept for later. No login page "
            f"was stored. Give fresh --cookies, or --login, and {_RESUME} goes on"
        )
        return CrawlWarning(Problem.NEEDS_LOGIN.value, count, message, example.url)
    if (example.detail or "").startswith(PRUNED):
        message = f"{show_count(count, 'URL')} must be fetched again, for example after a prune. {_RESUME} does that"
        return CrawlWarning(Problem.DEFERRED.value, count, message, example.url)
    reason = _why(example).replace(f"({row.name} ", "(it ", 1)
    message = (
        f"{show_count(count, 'URL')} could not be fetched yet, for example on {row.name}{reason}. "
        f"Nothing is lost: {_RESUME} tries again, once any pause that the site asked for is over"
    )
    return CrawlWarning(Problem.DEFERRED.value, count, message, example.url)


def _named(first: str, count: int) -> str:
    return first if count == 1 else f"{first} and {show_count(count - 1, 'more host')}"


def _why(example: Example) -> str:
    return f" ({example.detail})" if example.detail else ""


def _causes(tallies: list[Tally]) -> Counter[str]:
    causes = Counter[str]()
    for each in tallies:
        causes[each.cause] += each.pages
    return causes


def _errors(pages: str, tallies: list[Tally], example: Example) -> str:
    causes = _causes(tallies)
    named = [f"{n:,} {'answered ' * cause.isdigit()}{cause}" for cause, n in causes.most_common(_CAUSES_SHOWN)]
    steps = ["softstep export CRAWL broken lists those that pages still link to"]
    if any(not cause.startswith("4") or cause in map(str, (*REFUSALS, 408, 429)) for cause in causes):
        steps.append(f"{_AGAIN} for those whose error may pass")
    if Fault.CERTIFICATE in causes:
        steps.append("--ca-file or --insecure HOST accepts a certificate")
    if tallies[0].seed and tallies[0].cause == UNKNOWN_HOST:
        steps.append(unknown_host_advice(stored_url(example.url).host))
    return (
        f"{pages} ended in an error: {', '.join(named)}{', and more' * (len(causes) > len(named))}. {'; '.join(steps)}"
    )


def no_seed_message(failure: str) -> str:
    advice = next(text for sign, text in _SEED_ADVICE.items() if sign in failure)
    if UNKNOWN_HOST in failure:
        advice = "Next, " + unknown_host_advice(stored_url(failure.partition(": ")[0]).host)
    return f"no seed could be fetched. {failure}. {advice}".rstrip(". ")


def unknown_host_advice(host: str) -> str:
    other = host.removeprefix("www.") if host.startswith("www.") else f"www.{host}"
    return f"check the spelling of {host}, try {other}, or give --dns or --resolve"


def _truncated(pages: str, tallies: list[Tally], _: Example) -> str:
    words = {
        Cut.LENGTH.value: "at the size limit, which --max-size raises",
        Cut.TIME.value: "at the time limit, which --timeout raises",
        Cut.DISCONNECT.value: "by a dropped connection",
    }
    causes = _causes(tallies)
    named = "; ".join(f"{n:,} {words.get(cause, cause)}" for cause, n in causes.most_common())
    steps = ["softstep recrawl --all fetches the large ones again"] * (Cut.LENGTH in causes)
    steps += [f"{_AGAIN} for what time or the connection cut"] * (causes.keys() != {Cut.LENGTH})
    return f"{pages} could not be stored whole: {named}. {'; '.join(steps)}"


def _render_cut(pages: str, tallies: list[Tally], _: Example) -> str:
    from softstep.model.rendering import LIMITS, Limit

    causes = _causes(tallies)
    named = "; ".join(f"{n:,} {LIMITS[Limit(cause)]}" for cause, n in causes.most_common())
    again = ". softstep crawl --retry-failed tries those that time or a crash cut"
    return (
        f"The rendering of {pages} was cut short: {named}. Each keeps what it had shown by then"
        f"{again * (Limit.TIME in causes or Limit.CRASH in causes)}"
    )


def _render_refused(pages: str, tallies: list[Tally], example: Example) -> str:
    from softstep.model.rendering import REASONS, Refusal

    causes = _causes(tallies)
    named = "; ".join(f"{n:,} made requests {REASONS[Refusal(cause)]}" for cause, n in causes.most_common())
    return (
        f"Content may be missing on {pages} whose scripts did not get all that they asked for: {named}. The example "
        f"asked for {example.detail}. softstep why tells this for each page{f'; {_AGAIN}' * (Refusal.FAILED in causes)}"
    )


def _left_scope(pages: str, tallies: list[Tally], example: Example) -> str:
    if tallies[0].cause == "stylesheet":
        return (
            f"--exclude left out a stylesheet of {pages}, such as {example.detail}, so they will not replay as they "
            "looked. Narrow the pattern: it holds for assets too"
        )
    if tallies[0].cause == "hook":
        return (
            f"On {pages}, a hook yielded a link that is outside the scope, such as {example.detail}. To follow only "
            "what hooks yield, use --follow hooks with a --scope that holds those links"
        )
    what = {
        "seed": f"A seed redirects to {example.detail}, outside the scope, so only that page was fetched",
        "links": f"A seed links only to pages outside the scope, such as {example.detail}",
    }.get(tallies[0].cause, f"{pages} led out of the scope by a redirect, for example to {example.detail}")
    return f"{what}. To crawl there, give that URL as a seed, or widen --scope"


def _needs_login(pages: str, tallies: list[Tally], example: Example) -> str:
    if tallies[0].cause == "wall":
        return (
            f"{pages} asked for a login although we had a session, and the login page was not stored. The account "
            f"may lack the rights, or the session may have ended. With a better one, {_AGAIN}"
        )
    sign = {"401": "answered 401", "form": "is a login form"}.get(tallies[0].cause, f"redirects to {example.detail}")
    return (
        f"{pages} asked for a login: the example {sign}. Give --login, --cookies, or "
        "user:password@ in the seed, and then use softstep recrawl --all"
    )


_WORDS: dict[Problem, Callable[[str, list[Tally], Example], str]] = {
    Problem.BLOCKED: lambda pages, tallies, example: (
        f"The site refused {pages} ({example.detail or f'answered {tallies[0].cause}'}). {_BLOCKED}. Then {_AGAIN}"
    ),
    Problem.NEEDS_LOGIN: _needs_login,
    Problem.NEEDS_BROWSER: lambda pages, *_: (
        f"{pages} had a script and next to no text, so the content is probably drawn by JavaScript, which was not "
        f"run. {_RESUME} --render auto runs it, on the stored pages too"
    ),
    Problem.RENDER_CUT: _render_cut,
    Problem.RENDER_REFUSED: _render_refused,
    Problem.NOFOLLOW: lambda pages, *_: (
        f"{pages} said nofollow, so the links there were not followed. If the site is yours or you have "
        "its owner's leave, run the crawl again with --ignore-nofollow"
    ),
    Problem.LEFT_SCOPE: _left_scope,
    Problem.ERRORS: _errors,
    Problem.TRUNCATED: _truncated,
    Problem.HOOK_ERRORS: lambda pages, _, example: (
        f"A hook raised an error on {pages}{_why(example)}. The pages are stored: mend the hook, and then use "
        "softstep reprocess"
    ),
}
