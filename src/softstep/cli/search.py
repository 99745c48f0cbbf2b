"""`search`."""

import os
import sys
from argparse import ArgumentParser, Namespace

from softstep import Hit, UsageError, open_crawl
from softstep.cli.flags import add_folder, add_json
from softstep.cli.progress import progress_bar
from softstep.cli.terminal import safe, say, show_json
from softstep.cluster.tuning import tune_reader
from softstep.model.units import show_count


def search_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("query", metavar="QUERY", nargs="+", help='words, "a phrase", site:example.org, -unwanted')
    parser.add_argument("-n", type=int, default=10, metavar="N", help="how many hits to show (default: 10)")
    add_json(parser)
    parser.epilog = "Quote a query that has a phrase or an exclusion: softstep search CRAWL '\"write ahead\" -replica'"


def search(arguments: Namespace) -> int:
    tune_reader()
    if arguments.n < 0:
        raise UsageError(f"-n {arguments.n}: give 0 or more")
    crawl = open_crawl(arguments.folder)
    with progress_bar("Indexing") as progress:
        found = crawl.search(" ".join(arguments.query), arguments.n, progress=progress)
    if arguments.json:
        show_json(found)
        return 0
    styled = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    for hit in found.hits:
        print(*hit_lines(hit, styled=styled), "", sep="\n")
    sys.stdout.flush()
    if found.total > len(found.hits):
        say(f"{len(found.hits):,} of {show_count(found.total, 'matching page')}; -n shows more")
    elif found.total:
        say(show_count(found.total, "matching page"))
    else:
        say("No page matches." if crawl.status().fetched else "No page matches: this crawl has fetched none yet.")
    return 0


def hit_lines(hit: Hit, *, styled: bool) -> list[str]:
    """The only escapes in them are ours."""

    def style(code: str, text: str) -> str:
        return f"\x1b[{code}m{safe(text)}\x1b[0m" if styled else safe(text)

    snippet, at = "", 0
    for start, end in hit.highlights:
        snippet += safe(hit.snippet[at:start]) + style("1;33", hit.snippet[start:end])
        at = end
    snippet += safe(hit.snippet[at:])
    return [style("1", hit.title or "(no title)"), f"  {style('36', hit.url)}", *([f"  {snippet}"] if snippet else [])]
