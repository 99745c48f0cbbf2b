"""Which command was asked for, and what exit code does its end deserve?

0: done, or a limit that the user set was reached. 1: failed. 2: wrong usage or unreadable input. 130: interrupted.
"""

import argparse
import io
import os
import re
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from softstep.cli.terminal import say
from softstep.model.errors import SoftstepError, UsageError, storage_failure, suggestion
from softstep.model.version import __version__
from softstep.settings.locations import masked

# Each command's module has `NAME_arguments(parser)` and `NAME(arguments)`, and is imported only when it runs.
COMMANDS = {
    "crawl": ("crawl", "fetch sites into a WARC archive, or resume doing so"),
    "check": ("check", "find a site's dead links, pictures and anchors, each with the page to mend"),
    "status": ("inspect", "how far a crawl has come, and what it is waiting for"),
    "why": ("inspect", "what became of a URL"),
    "cat": ("inspect", "write a stored page's body"),
    "diff": ("inspect", "how a page's content changed"),
    "traps": ("traps", "what was held back as a trap or a mirror; allow or block it"),
    "verify": ("inspect", "check the archive and the database against each other"),
    "repair": ("repair", "rebuild the database from the archive, and queue what is lost"),
    "search": ("search", "find stored pages by their words"),
    "export": ("export", "write a table of the crawl"),
    "serve": ("serve", "watch and search a crawl in the browser"),
    "report": ("report", "write one HTML file of charts and figures, and print a summary"),
    "recrawl": ("keeping", "revisit the pages that are due, and record what changed"),
    "prune": ("prune", "remove old captures from the archive and the database"),
    "reprocess": ("keeping", "run a plug-in's hooks over the stored pages, with no request"),
    "move": ("move", "carry a crawl to PostgreSQL and object storage"),
    "junkyard": ("junkyard", "serve a tree of a million pages, or a trap, and log who comes"),
    "audit": ("audit", "read a server's log: who crawls it, how hard, and in what way"),
    "simulate": ("simulate", "write the log that a crawler of a known design would leave"),
    "demo": ("demo", "crawl a small built-in web on this machine"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")

    def parse(self, words: Sequence[str]) -> argparse.Namespace:
        arguments, unknown = self.parse_known_intermixed_args(words)
        if unknown and unknown[0].startswith("-"):
            flag = unknown[0].partition("=")[0]
            hint = suggestion(flag, re.findall(r"--[\w-]+", self.format_help()))
            raise UsageError(f"unknown flag {flag}{hint or f'; see {self.prog} --help'}")
        if unknown:
            self.error(f"unexpected argument {re.sub(r'//.*@', '//', unknown[0])!r}")
        return arguments


def main(argv: Sequence[str] | None = None) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = _run(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except SoftstepError as error:
        say(f"softstep: {masked(str(error))}")
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the exit would try to flush it again
        if isinstance(error, BrokenPipeError):
            return 0
        say(f"softstep: {storage_failure(error.filename or 'the output', error)}")
        return 1
    return code


def _run(words: list[str]) -> int:
    if words[:1] == ["help"]:
        words = [*words[1:2], "--help"]
    name = words[0] if words else "--help"
    if name in ("-h", "--help"):
        print(_overview())
        return 0 if words else 2
    if name == "--version":
        print(f"softstep {__version__}")
        return 0
    if name not in COMMANDS:
        hint = "; to crawl it, run softstep crawl URL" if "." in name else suggestion(name, COMMANDS)
        raise UsageError(f"unknown command{'' if '.' in name else f' {name!r}'}{hint or '; see softstep --help'}")
    home, summary = COMMANDS[name]
    module = import_module(f"softstep.cli.{home}")
    parser = _Parser(prog=f"softstep {name}", description=summary[0].upper() + summary[1:] + ".", allow_abbrev=False)
    getattr(module, f"{name}_arguments")(parser)
    return int(getattr(module, name)(parser.parse(words[1:])))


def _overview() -> str:
    lines = [f"  {name:<10} {summary}" for name, (_, summary) in COMMANDS.items()]
    return "\n".join(
        [
            "usage: softstep COMMAND [ARGUMENTS]",
            "",
            "A polite, crash-safe web crawler. Start with: softstep crawl https://example.org/",
            "",
            *lines,
            "",
            "softstep COMMAND --help tells more; softstep --version gives the release.",
        ]
    )
