"""Where a command puts its one HTML file."""

import os
from pathlib import Path

from softstep.cli.terminal import quoted
from softstep.model.errors import UsageError, storage_failure
from softstep.results.export.part_files import clear_stale, overwriting


def checked_html_path(given: Path, flag: str) -> Path:
    """Call it before the work, so that none is lost."""
    path = given.expanduser()
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise UsageError(f"{flag} {quoted(path)}: expected the name of a file that ends in .html")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise UsageError(f"{quoted(path.parent)} is not a folder that can be written to; choose another with {flag}")
    return path


def write_html(path: Path, html: str) -> None:
    """An earlier file stays until the new one is whole."""
    clear_stale(path.parent)
    try:
        with overwriting(path) as file:
            file.write(html.encode())
    except OSError as error:
        raise storage_failure(path, error) from error
