"""Say of each target whether it holds, and keep one part's failure from costing the others."""

import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from bench.machine import CannotRun


class Verdicts:
    def __init__(self) -> None:
        self.held = True

    def give(self, checks: Mapping[str, bool]) -> None:
        for claim, holds in checks.items():
            print(f"- {'Holds' if holds else 'Fails'}: {claim}")
            self.held &= holds
        print()

    @contextmanager
    def part(self, title: str) -> Iterator[None]:
        print(f"### {title}\n")
        try:
            yield
        except Exception as error:
            if not isinstance(error, CannotRun):
                traceback.print_exc()
            self.give({f"this part could not be carried out: {error}": False})
