"""python -m bench [NAME ...]: exit 0 if all checks and targets hold, 1 if one does not, 2 if a run is impossible."""

import argparse
import multiprocessing
import signal
import sys
from pathlib import Path

from bench import machine, suites


def unwind(*_: object) -> None:
    """Once only, so that nothing interrupts the ending of servers and crawlers."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def run_here(name: str, options: suites.Options) -> None:
    try:
        sys.exit(0 if suites.run(name, options) else 1)
    except machine.CannotRun as error:
        print(f"bench: {name}: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


def run_apart(name: str, options: suites.Options) -> int:
    """In a process of its own, so that neither its failure nor its memory counts against the next."""
    process = multiprocessing.get_context("fork").Process(target=run_here, args=(name, options))
    process.start()
    try:
        process.join()
    finally:
        process.terminate()
        process.join()
    return process.exitcode if process.exitcode in (0, 1) else 2


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description="Measure softstep beside its peers.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(suites.names())} (default: all)")
    parser.add_argument("--rounds", type=int, default=3, metavar="N", help="runs behind each median (default: 3)")
    parser.add_argument("--only", default="", metavar="A,B", help="time only these crawlers, such as softstep,lean")
    parser.add_argument(
        "--peers",
        type=Path,
        default=Path(__file__).parent.parent / ".venv-bench/bin/python",
        metavar="PYTHON",
        help="a Python that has bench/requirements.txt (default: the one that `make bench` sets up)",
    )
    parser.add_argument(
        "--pages",
        type=int,
        action="append",
        metavar="N",
        help="a crawl's size for `reading`, `workers` and `frontier`; repeatable",
    )
    parser.add_argument(
        "--seconds", type=float, metavar="S", help="the length of timed runs, as in `hosts` and `https`"
    )
    parser.add_argument(
        "--hosts", type=int, metavar="N", help="the ordinary hosts in `hosts`, `https`, `fairness` and `workers`"
    )
    args = parser.parse_args()
    if unknown := set(args.names) - set(suites.names()):
        parser.error(f"no benchmark named {', '.join(sorted(unknown))}; choose from {', '.join(suites.names())}")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    if args.seconds is not None and not 5 <= args.seconds <= 3600:
        parser.error("--seconds must be from 5 to 3600")
    if args.hosts is not None and not 2 <= args.hosts <= 5000:
        parser.error("--hosts must be from 2 to 5000")
    only = tuple(filter(None, args.only.split(",")))
    options = suites.Options(
        args.rounds, only, args.peers.absolute(), tuple(args.pages or ()), args.seconds, args.hosts
    )

    sys.stdout.reconfigure(line_buffering=True)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, unwind)
    try:
        machine.isolate()
        return max(run_apart(name, options) for name in args.names or suites.names())
    except machine.CannotRun as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
