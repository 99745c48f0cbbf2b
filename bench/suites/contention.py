"""How much of six workers' time in PostgreSQL goes on waiting for each other, beside the last release?

The web of `frontier`, but each page has 80 links to new URLs on other hosts, so that nearly every link is for a host
that another worker holds. It is crawled once from a frontier so small that links are merged at once, and then from one
in which they gather in the inbox. The share is that of the time in which a statement is under way.
"""

from bench import machine, released
from bench.frontier import web
from bench.frontier.crawl import Run, begun
from bench.stage import SOFTSTEP
from bench.suites import Options
from bench.verdicts import Verdicts

WORKERS, LINKS = 6, web.Links(known=0, new=0, elsewhere=80)
SECONDS_BY_SIZE = {10_000: 10, 2_000_000: 40}
MAX_WAITING = 0.2


def crawl(site: web.Web, label: str, softstep: list[str], options: Options) -> list[Run]:
    runs = []
    with begun(site, softstep, "PostgreSQL") as stored:
        for size, seconds in SECONDS_BY_SIZE.items():
            stored.grow(size)
            runs.append(run := stored.resume(options.seconds or seconds, f"--workers={WORKERS}"))
            cells = f"{run.urls:,} | {run.pages_per_s:,.0f} | {run.database_ms:.2f} | {run.waiting_share:.0%}"
            print(f"| {label} | {cells} |")
    return runs


def run(options: Options) -> bool:
    verdicts = Verdicts()
    with web.serve(LINKS) as site:
        print(f"## Waiting for locks\n\n- Machine: {machine.describe()}\n- {site.describe()}\n")
        with verdicts.part(f"{WORKERS} workers on PostgreSQL"):
            print(f"| Crawler | URLs | Pages a second | Server's CPU a page, ms | Waiting |\n|---{'|--:' * 4}|")
            waiting = max(each.waiting_share for each in crawl(site, "softstep", [SOFTSTEP], options))
            if options.only != ("softstep",):
                with released.command() as softstep:
                    crawl(site, released.COMMIT, softstep, options)
            print()
            verdicts.give({f"under {MAX_WAITING:.0%} of the time is waiting ({waiting:.0%})": waiting < MAX_WAITING})
    return verdicts.held
