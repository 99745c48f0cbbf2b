"""How does text reach the user? Whatever came from the web is shown, never obeyed."""

import json
import re
import shlex
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

# Control characters, and those that reorder or break a line.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def safe(text: str) -> str:
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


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
