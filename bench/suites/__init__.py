"""Which benchmarks are there?

Each file here is one, under the file's name. It defines `run(options: Options) -> bool`, which prints Markdown on
stdout and says whether its checks and targets hold.
"""

import importlib
import pkgutil
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    rounds: int
    only: tuple[str, ...]  # contestants to time; empty means all
    peers: Path  # a Python that has bench/requirements.txt
    pages: tuple[int, ...] = ()  # sizes of crawl; empty means the usual ones
    seconds: float | None = None  # the length of timed runs
    hosts: int | None = None  # in a generated web


def names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def run(name: str, options: Options) -> bool:
    return bool(importlib.import_module(f"{__name__}.{name}").run(options))
