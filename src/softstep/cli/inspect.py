"""`status`, `why`, `cat`, `diff` and `verify`."""

import sys
from argparse import ArgumentParser, Namespace

from softstep import open_crawl
from softstep.cli.flags import add_folder, add_json
from softstep.cli.summary import status_lines
from softstep.cli.terminal import quoted, safe, say, show, show_json
from softstep.model.units import show_count


def status_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    add_json(parser)


def status(arguments: Namespace) -> int:
    found = open_crawl(arguments.folder).status()
    if arguments.json:
        show_json(found)
    else:
        waits = [f"  waiting   {note.host}, {show_count(note.urls, 'URL')}: {note.reason}" for note in found.waiting]
        show(f"{arguments.folder}: {found.state}", *status_lines(found), *waits)
    return 0


def why_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("url", metavar="URL")
    add_json(parser)


def why(arguments: Namespace) -> int:
    found = open_crawl(arguments.folder).why(arguments.url)
    if arguments.json:
        show_json(found)
    else:
        source = [f"  found on {found.found_on}"] if found.found_on else []
        show(found.url, f"  {found.state}: {found.detail}", *source)
    return 0


def cat_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("url", metavar="URL")
    parser.add_argument(
        "--at", metavar="TIME", help="the version that was the latest then; a date means its end, in UTC"
    )
    parser.add_argument("--rendered", action="store_true", help="the page as the browser drew it, not as it was served")


def cat(arguments: Namespace) -> int:
    crawl = open_crawl(arguments.folder)
    if sys.stdout.isatty():
        lines = (
            crawl.body(arguments.url, arguments.at, rendered=arguments.rendered).decode(errors="replace").splitlines()
        )
        print("\n".join(safe(line.expandtabs()) for line in lines))
    else:
        sys.stdout.buffer.writelines(crawl.stream(arguments.url, arguments.at, rendered=arguments.rendered))
    found = None if arguments.at else crawl.why(arguments.url, compare=False)
    if found and found.last_good_at and found.state == "queued" and found.reason == "browser":
        say(f"Note: its latest visit waits to be rendered, so this is the capture of {found.last_good_at}")
    elif found and found.last_good_at:
        say(f"Note: the latest request failed, so this is the capture of {found.last_good_at}; softstep why tells more")
    elif found and found.reason in ("redirect", "truncated"):
        say(f"Note: it {found.detail}")
    return 0


def diff_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    add = parser.add_argument
    add("url", metavar="URL")
    add("--from", dest="start", metavar="TIME", help="the version of then (default: the one before the latest change)")
    add("--to", metavar="TIME", help="the version of then (default: the latest); a date means its end, in UTC")
    add("--select", metavar="CSS", help="take what this selects for the content")


def diff(arguments: Namespace) -> int:
    found = open_crawl(arguments.folder).diff(arguments.url, arguments.start, arguments.to, select=arguments.select)
    sys.stdout.writelines("\t".join(map(safe, line.split("\t"))) + "\n" for line in found.split("\n")[:-1])
    return 0


verify_arguments = status_arguments


def verify(arguments: Namespace) -> int:
    found = open_crawl(arguments.folder).verify()
    if arguments.json:
        show_json(found)
    else:
        show(*found.problems, f"{'ok' if found.ok else 'DAMAGED'}: {show_count(found.records, 'sound record')}")
    if not found.ok:
        say(f"To make the database and the archive agree: softstep repair {quoted(arguments.folder)}")
    return 0 if found.ok else 1
