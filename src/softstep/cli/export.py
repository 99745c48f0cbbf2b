"""`export`."""

import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from contextlib import nullcontext

from softstep import open_crawl
from softstep.cli.flags import add_folder
from softstep.cli.progress import progress_bar
from softstep.cli.terminal import say
from softstep.cluster.tuning import tune_reader
from softstep.model.units import show_count
from softstep.parse.usage import USES
from softstep.results.export.fields import CHUNK_CHARS, OF_VERSIONS, ON_REQUEST, TABLES
from softstep.results.export.writing import FORMATS

_UNITS = {"markdown": "page", "mirror": "file", "sitemap": "URL"}


def export_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    add = parser.add_argument
    add("table", nargs="?", default="pages", metavar="TABLE", help=f"{', '.join(TABLES)} (default: pages)")
    add("-o", "--output", metavar="FILE", help="write to this file, not to stdout; for markdown and mirror, a folder")
    add("--format", metavar="F", help=f"{', '.join(FORMATS)} (default: by FILE's ending, or else jsonl)")
    add(
        "--fields",
        metavar="A,B",
        help=f"just these, or with +A the usual ones too. Pages have, on request: {', '.join(ON_REQUEST)}. "
        f"Changes have: {', '.join(OF_VERSIONS)}",
    )
    add("--since", metavar="TIME", help="only what was fetched from this date or time on")
    add(
        "--clean",
        action=BooleanOptionalAction,
        help="last good captures that are 200s, no copy and no noise (default for markdown and chunks)",
    )
    add("--select", metavar="CSS", help="take what this selects for a page's content")
    add("--use", metavar="USE", help=f"leave out pages whose site says no to this use: {', '.join(USES)}")
    add("--sync", action="store_true", help="for markdown: write only what changed, and remove pages that are gone")
    add("--chunk-size", type=int, metavar="CHARS", help=f"for chunks (default: {CHUNK_CHARS})")
    add("--at", metavar="TIME", help="for mirror: the site as it was at this date or time")


def export(arguments: Namespace) -> int:
    tune_reader()
    crawl, to_stdout = open_crawl(arguments.folder), arguments.output in (None, "-")
    # A bar would garble rows that go to the same terminal.
    with nullcontext(None) if to_stdout and sys.stdout.isatty() else progress_bar("Exporting") as progress:
        count = crawl.export(
            sys.stdout.buffer if to_stdout else arguments.output,
            arguments.table,
            format=arguments.format,
            fields=arguments.fields,
            since=arguments.since,
            clean=arguments.clean,
            select=arguments.select,
            use=arguments.use,
            sync=arguments.sync,
            chunk_size=arguments.chunk_size,
            progress=progress,
            at=arguments.at,
        )
    sys.stdout.flush()
    if arguments.table == "broken":
        unchecked = crawl.unchecked()
        advice = "; softstep check says why" if unchecked else ""
        say(f"{show_count(count, 'broken link')}; {show_count(unchecked, 'target')} went unchecked{advice}")
    elif not to_stdout and sys.stderr.isatty():
        advice = "; open index.html there" if arguments.format == "mirror" else ""
        say(f"Wrote {show_count(count, _UNITS.get(arguments.format, 'record'))} to {arguments.output}{advice}")
    return 0
