"""`repair`."""

from argparse import ArgumentParser, Namespace

import softstep
from softstep.cli.flags import add_folder, add_json
from softstep.cli.progress import progress_bars
from softstep.cli.terminal import quoted, say, show, show_json
from softstep.model.units import show_count


def repair_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "It sends no request and deletes nothing. The old database is set aside."
    add_folder(parser)
    parser.add_argument("--dry-run", action="store_true", help="only say what it would do")
    parser.add_argument("--db", metavar="URL", help="the crawl's PostgreSQL database, if the folder does not know it")
    parser.add_argument("--archive", metavar="URL|PATH", help="the crawl's archive, if the folder does not know it")
    add_json(parser)


def repair(arguments: Namespace) -> int:
    with progress_bars() as progress:
        result = softstep.repair(
            arguments.folder, dry_run=arguments.dry_run, db=arguments.db, archive=arguments.archive, progress=progress
        )
    if arguments.json:
        show_json(result)
    else:
        show(*_lines(result))
    folder = quoted(arguments.folder)
    if result.needed and result.done:
        say("Next:", f"  softstep crawl -o {folder}")
    elif result.needed:
        say(f"Nothing was changed. To do it: softstep repair {folder}")
    return 0


def _lines(result: "softstep.Repaired") -> list[str]:
    held = f"{show_count(result.records, 'usable answer')} in {show_count(result.files, 'file')}"
    if not result.needed:
        return [f"Nothing to repair: the database agrees with the archive's {held}."]
    lines = {
        "archive": held,
        "database": f"{'was' if result.done else 'is'} {result.database}",
        "restored": result.restored and f"{show_count(result.restored, 'capture')} from the archive",
        "lost": result.lost and f"{show_count(result.lost, 'capture')}, whose bytes are gone",
        "queued": result.queued and f"{show_count(result.queued, 'URL')}, to be fetched again",
        "set aside": result.set_aside and f"the old database, in {result.set_aside}",
    }
    return [
        "Repaired." if result.done else "A repair would do this:",
        *(f"  {name:<9} {text}" for name, text in lines.items() if text),
        *(f"  note      {note}" for note in result.notes),
    ]
