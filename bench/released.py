"""Run the last release beside this tree, so that both are measured on one machine in one run.

Its source comes from this clone's history, and it uses this environment's packages.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.machine import CannotRun

COMMIT = "5768938"


@contextmanager
def command() -> Iterator[list[str]]:
    """The words that stand for its `softstep`."""
    with tempfile.TemporaryDirectory(prefix="bench-release-") as folder:
        words = ["git", "-C", str(Path(__file__).parent.parent), "archive", COMMIT, "src"]
        if (source := subprocess.run(words, capture_output=True)).returncode:
            raise CannotRun(f"this clone lacks the release {COMMIT}. Fetch its history:\n  git fetch --unshallow")
        subprocess.run(["tar", "-x", "-C", folder], input=source.stdout, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
        yield ["env", f"PYTHONPATH={folder}/src", str(Path(sys.executable).with_name("softstep"))]
