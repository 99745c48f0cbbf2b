"""How does text reach the user? Whatever came from the web is shown, never obeyed."""

import json
import shlex
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from softstep.model.escape import safe as safe


def say(*lines: str) -> None:
    """Messages, to stderr. Losing the terminal does not stop a crawl."""
    with suppress(OSError):
        print("\n".join(map(safe, lines)), file=sys.stderr, flush=True)


def show(*lines: str) -> None:
    """Results, to stdout."""
    print("\n".join(map(safe, lines)))


def show_json(record: Any) -> None:
    print(json.dumps(asdict(record), indent=2))


def quoted(path: Path | str) -> str:
    return shlex.quote(str(path))
