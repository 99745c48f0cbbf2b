"""`softstep prune`: nothing is removed until the user has said yes."""

import argparse
import sys

import softstep
from softstep.cli.terminal import say, show
from softstep.model.errors import UsageError
from softstep.model.units import show_count, show_size, show_time


def prune_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("crawl", metavar="CRAWL", help="the crawl's folder")
    parser.add_argument(
        "--older-than", default="5y", metavar="AGE", help="an age in d or y, a date or a time (default: 5y)"
    )
    parser.add_argument("--dry-run", action="store_true", help="only say what would go")
    parser.add_argument("--yes", action="store_true", help="do not ask")


def prune(arguments: argparse.Namespace) -> int:
    def confirm(plan: softstep.Pruned) -> bool:
        say(f"This removes {_what(plan)}")
        if arguments.yes:
            return True
        if not (sys.stdin and sys.stdin.isatty()):
            raise UsageError("there is no terminal to ask at; add --yes to remove them")
        say("Remove them for good? [y/N]")
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    pruned = softstep.prune(arguments.crawl, arguments.older_than, dry_run=arguments.dry_run, confirm=confirm)
    if not pruned.captures:
        show(f"No capture is from before {show_time(pruned.before)}.")
    elif arguments.dry_run:
        show(f"Would remove {_what(pruned)}")
    else:
        show(f"Removed {show_count(pruned.captures, 'capture')}." if pruned.done else "Nothing was removed.")
    return 0


def _what(plan: softstep.Pruned) -> str:
    return (
        f"{show_count(plan.captures, 'capture')} ({show_size(plan.record_bytes)}) from before "
        f"{show_time(plan.before)}, keeping {plan.staying:,} and leaving {show_count(plan.pages, 'page')} with none."
    )
