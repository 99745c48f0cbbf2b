"""`traps`."""

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass

from softstep import Trap, open_crawl
from softstep.cli.flags import add_folder, add_json
from softstep.cli.terminal import quoted, say, show, show_json
from softstep.model.errors import UsageError
from softstep.model.traps import Reason


@dataclass
class _Listing:
    traps: list[Trap]


def _id(text: str) -> str:
    return text.strip().lower()


def traps_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    for flag, effect in (("--allow", "fetch its URLs after all"), ("--block", "exclude its URLs for good")):
        parser.add_argument(flag, metavar="ID", type=_id, action="append", default=[], help=effect)
    add_json(parser)


def traps(arguments: Namespace) -> int:
    crawl, folder = open_crawl(arguments.folder), quoted(arguments.folder)
    if both := set(arguments.allow) & set(arguments.block):
        raise UsageError(f"{both.pop()} cannot be both allowed and blocked")
    named = {*arguments.allow, *arguments.block}
    if named and (unknown := named - {trap.id for trap in crawl.traps()}):  # before any ruling takes effect
        raise UsageError(f"this crawl has no trap {min(unknown)!r}; softstep traps {folder} lists their ids")
    for trap in arguments.allow:
        crawl.allow(trap)
    for trap in arguments.block:
        crawl.block(trap)
    found = crawl.traps()
    if arguments.json:
        show_json(_Listing(found))
    elif found:
        show("", *[line for trap in found for line in _lines(trap)])
    else:
        show("Nothing is held back.")
    if arguments.allow and crawl.status().state != "running":
        say(f"To fetch them: softstep crawl -o {folder}")
    elif not arguments.json and any(trap.ruling is None for trap in found):
        say(f"To fetch one after all: softstep traps {folder} --allow ID. To exclude it for good: --block ID")
    return 0


def _lines(trap: Trap) -> list[str]:
    ruling = f", {trap.ruling}ed by you" if trap.ruling else ""
    if trap.reason == Reason.VIEW and not (trap.parked or ruling):
        return [f"{trap.id}  {trap.host}{trap.pattern}  view: {trap.fetched:,} fetched, none parked"]
    return [
        f"{trap.id}  {trap.host}{trap.pattern}",
        f"  {trap.reason}: {trap.fetched:,} fetched, {trap.parked:,} parked{ruling}",
        *[f"  {trap.evidence}"] * bool(trap.evidence),
        *(f"    {url}" for url in trap.examples),
        "",
    ]
