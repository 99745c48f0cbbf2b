"""What does a page cost in a large frontier, beside the last release, and when the frontier does not fit in memory?

A real crawl fetches the seeds, the frontier is filled behind its back, and `softstep crawl` resumes it with default
manners. Pages and times come from the server. Each size is grown from the one before. `--pages` gives the sizes, and
`--only` may name one store.
"""

from collections.abc import Mapping, Sequence

from bench import machine, released
from bench.frontier import cgroup, web
from bench.frontier.crawl import Crawl, Run, begun
from bench.stage import SOFTSTEP
from bench.suites import Options
from bench.verdicts import Verdicts

SMALL, LARGE, HUGE = 1_000_000, 10_000_000, 50_000_000
STORES = ("SQLite", "PostgreSQL")
LEAST_S, S_PER_MILLION = 60, 16
MAX_GROWTH = {(SMALL, LARGE): 1.5, (LARGE, HUGE): 1.3}
MAX_MEMORY_GROWTH, MAX_RESUME_S, MAX_URL_BYTES = 1.2, 5, 200
MAX_SERVER_SHARE, MAX_SQLITE_SHARE, MAX_LOCKED_MS = 1 / 3, 1 / 2, 0.15
CACHED_SHARE = 0.15
COLUMNS = {
    "URLs": ",",
    "Pages": ",",
    "Pages a second": ",.0f",
    "Crawler's CPU a page, ms": ".2f",
    "Database server's, ms": ".2f",
    "Under a shared lock, ms": ".3f",
    "Peak MB": ".0f",
    "First request after, s": ".2f",
    "Bytes a URL": ".0f",
    "Crawler read from disk, MB": ",.0f",
}


def show(label: str, run: Run) -> Run:
    print(f"| {label} | {' | '.join(map(format, run, COLUMNS.values()))} |")
    return run


def seconds_for(size: int, options: Options) -> float:
    """A larger frontier has a larger inbox, which takes longer to fill."""
    return options.seconds or max(LEAST_S, S_PER_MILLION * size / 1e6)


def of_growth(store: str, runs: Mapping[int, Run]) -> dict[str, bool]:
    resume_s, url_bytes = max(run.resume_s for run in runs.values()), runs[max(runs)].url_bytes
    claims = {f"resumes within {MAX_RESUME_S} s ({resume_s:.2f})": resume_s <= MAX_RESUME_S}
    for (small, large), most in MAX_GROWTH.items():
        if small in runs and large in runs:
            cpu, memory = runs[large].cpu_ms / runs[small].cpu_ms, runs[large].peak_mb / runs[small].peak_mb
            step = f"from {small:,} to {large:,} URLs"
            claims[f"{step}, CPU for a page grows by at most {most} times ({cpu:.2f})"] = cpu <= most
            claims[f"{step}, memory is within {MAX_MEMORY_GROWTH} times ({memory:.2f})"] = memory <= MAX_MEMORY_GROWTH
    if store == "SQLite":
        claims[f"at most {MAX_URL_BYTES} bytes a URL ({url_bytes:.0f})"] = url_bytes <= MAX_URL_BYTES
    return claims


def of_gain(store: str, ours: Run, theirs: Run) -> dict[str, bool]:
    if store == "SQLite":
        share = ours.cpu_ms / theirs.cpu_ms
        return {f"CPU for a page is at most half of the release's ({share:.2f})": share <= MAX_SQLITE_SHARE}
    share, locked_ms = ours.database_ms / theirs.database_ms, ours.locked_ms
    return {
        f"the server's CPU for a page is at most a third of the release's ({share:.2f})": share <= MAX_SERVER_SHARE,
        f"at most {MAX_LOCKED_MS} ms a page under a shared lock ({locked_ms:.3f})": locked_ms <= MAX_LOCKED_MS,
    }


def squeeze(crawl: Crawl, free: Run, seconds: float) -> str:
    size_mb = crawl.file.stat().st_size / 1e6
    limit_mb = free.peak_mb + max(CACHED_SHARE * size_mb, 48)
    try:
        with cgroup.limited(int(limit_mb * 1e6)) as group:
            run = show("softstep, small cold cache", crawl.resume(seconds, within=group))
    except cgroup.NoCgroupError as error:
        return f"Not measured: a small page cache. This machine allows no memory cgroup ({error})"
    return (
        f"Small cold cache: {limit_mb:,.0f} MB for the crawler and its page cache, of which the crawler took "
        f"{run.peak_mb:.0f}, with a database of {size_mb:,.0f} MB. It kept {run.pages_per_s / free.pages_per_s:.0%} "
        f"of its rate, at {run.cpu_ms / free.cpu_ms:.2f} times the CPU for a page"
    )


def climb(site: web.Web, store: str, sizes: Sequence[int], options: Options) -> dict[str, bool]:
    print(f"| Crawler | {' | '.join(COLUMNS)} |\n|---{'|--:' * len(COLUMNS)}|")
    runs, claims, note = dict[int, Run](), dict[str, bool](), ""
    with begun(site, [SOFTSTEP], store) as crawl:
        for size in sizes:
            crawl.grow(size)
            runs[size] = show("softstep", crawl.resume(seconds_for(size, options)))
        if store == "SQLite" and sizes[-1] <= LARGE:
            note = f"{squeeze(crawl, runs[sizes[-1]], seconds_for(sizes[-1], options))}.\n"
    if LARGE in runs:
        with released.command() as softstep, begun(site, softstep, store) as crawl:
            for size in sizes[: sizes.index(LARGE) + 1]:
                crawl.grow(size)
                theirs = show(released.COMMIT, crawl.resume(seconds_for(size, options)))
        claims = of_gain(store, runs[LARGE], theirs)
    print(f"\n{note}")
    return claims | of_growth(store, runs)


def run(options: Options) -> bool:
    stores = [store for store in STORES if store.lower() in map(str.lower, options.only)] or STORES
    verdicts = Verdicts()
    with web.serve() as site:
        print(
            f"## A large frontier\n\n- Machine: {machine.describe()}\n- {site.describe()}\n"
            f"- One run for each row, of {S_PER_MILLION} s for a million URLs and at least {LEAST_S} s. Start-up is "
            "included, and so is merging the whole inbox at the end. Nearly all URLs are queued; few are fetched.\n"
            "- SQLite's indexes grew by random inserts. PostgreSQL's were built 70% full, so they are as large as a "
            "crawl's but lie in order on disk; it has its default settings, and begins vacuumed and checkpointed.\n"
        )
        for store in stores:
            with verdicts.part(store):
                verdicts.give(climb(site, store, sorted(set(options.pages or (SMALL, LARGE))), options))
    return verdicts.held
