"""python -m bench [NAME ...]: exit 0 if all checks and targets hold, 1 if one does not, 2 if a run is impossible."""

import argparse
import signal
import sys
from pathlib import Path

from bench import machine, suites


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
        "--pages", type=int, action="append", metavar="N", help="a crawl's size for `reading` and `workers`; repeatable"
    )
    args = parser.parse_args()
    if unknown := set(args.names) - set(suites.names()):
        parser.error(f"no benchmark named {', '.join(sorted(unknown))}; choose from {', '.join(suites.names())}")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    only = tuple(filter(None, args.only.split(",")))
    options = suites.Options(args.rounds, only, args.peers.absolute(), tuple(args.pages or ()))

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, so that servers and crawlers are ended
    try:
        machine.isolate()
        held = [suites.run(name, options) for name in args.names or suites.names()]
    except machine.CannotRun as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
