"""`move`."""

from argparse import ArgumentParser, Namespace

import softstep
from softstep.cli.flags import add_folder
from softstep.cli.progress import progress_bar
from softstep.cli.terminal import quoted, say, show
from softstep.model.units import show_count


def move_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--db", metavar="URL", help="an empty PostgreSQL database")
    parser.add_argument("--archive", metavar="URL|PATH", help="s3://BUCKET/PREFIX or a shared folder")


def move(arguments: Namespace) -> int:
    with progress_bar("Copying the archive") as progress:
        moved = softstep.move(arguments.folder, db=arguments.db, archive=arguments.archive, progress=progress)
    if moved.archive:
        show(f"The archive ({show_count(moved.files, 'file')}) is now in {moved.archive}.")
    if moved.db:
        show(f"The database is now in {moved.db}.")
    if not (moved.archive or moved.db):
        show("The crawl is there already.")
    folder = quoted(arguments.folder)
    say(
        "Next:",
        f"  softstep verify {folder}",
        *(f"  then delete the earlier copy in {quoted(place)}" for place in moved.left_behind),
        f"  softstep crawl -o {folder}",
    )
    return 0
