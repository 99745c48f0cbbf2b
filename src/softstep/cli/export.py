"""`export`."""

import sys
from argparse import ArgumentParser, Namespace

from softstep import open_crawl
from softstep.cli.flags import add_folder
from softstep.cli.terminal import json_line
from softstep.model.errors import UsageError


def export_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument(
        "table", nargs="?", default="pages", choices=["pages", "changes", "rows"], help="what a row is (default: pages)"
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="write to this .jsonl file, not to stdout")
    parser.add_argument("--format", choices=["jsonl"], help="default: by FILE's ending, or else jsonl")


def export(arguments: Namespace) -> int:
    lines = map(json_line, getattr(open_crawl(arguments.folder), arguments.table)())
    if arguments.output in (None, "-"):
        sys.stdout.buffer.writelines(lines)
        return 0
    if not arguments.format and not arguments.output.endswith((".jsonl", ".ndjson")):
        raise UsageError(f"cannot tell the format of {arguments.output}; end its name with .jsonl, or give --format")
    with open(arguments.output, "wb") as file:
        file.writelines(lines)
    return 0
