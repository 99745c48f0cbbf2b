"""`traps`."""

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass

from softstep import Trap, open_crawl
from softstep.cli.flags import add_folder, add_json
from softstep.cli.terminal import quoted, say, show, show_json
from softstep.model.errors import UsageError


@dataclass
class _Listing:
    traps: list[Trap]


def traps_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--allow", metavar="ID", action="append", default=[], help="fetch its URLs after all")
    parser.add_argument("--block", metavar="ID", action="append", default=[], help="exclude its URLs for good")
    add_json(parser)


def traps(arguments: Namespace) -> int:
    crawl, folder = open_crawl(arguments.folder), quoted(arguments.folder)
    if both := set(arguments.allow) & set(arguments.block):
        raise UsageError(f"{both.pop()} cannot be both allowed and blocked")
    for trap in arguments.allow:
        crawl.allow(trap)
    for trap in arguments.block:
        crawl.block(trap)
    found = crawl.traps()
    if arguments.json:
        show_json(_Listing(found))
    else:
        show("", *[line for trap in found for line in _lines(trap)]) if found else show("Nothing is held back.")
    if arguments.allow and crawl.status().state != "running":
        say(f"To fetch them: softstep crawl -o {folder}")
    elif not arguments.json and any(trap.ruling is None for trap in found):
        say(f"To fetch one after all: softstep traps {folder} --allow ID. To exclude it for good: --block ID")
    return 0


def _lines(trap: Trap) -> list[str]:
    ruling = f", {trap.ruling}ed by you" if trap.ruling else ""
    return [
        f"{trap.id}  {trap.host}{trap.pattern}",
        f"  {trap.reason}: {trap.fetched:,} fetched, {trap.parked:,} parked{ruling}",
        *[f"  {trap.evidence}"] * bool(trap.evidence),
        *(f"    {url}" for url in trap.examples),
        "",
    ]
