"""Does softstep work on the oldest SQLite and PostgreSQL that it names? The store's tests run again, on those."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from softstep.store.db import sqlite

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="swaps a library with LD_PRELOAD")]

ROOT = Path(__file__).parents[3]
OLDEST = ROOT / ".tools-oldest"
TESTS = [
    "tests/store",
    "tests/test_stored_crawls.py::test_it_opens_verifies_and_resumes",
    "tests/results/test_report.py",
]


def installed(path):
    if not (OLDEST / path).exists():
        pytest.skip(f"{OLDEST / path} is not installed (.ci/run takes it from conda-forge)")
    return OLDEST / path


def output(*words, **variables):
    done = subprocess.run(words, cwd=ROOT, env={**os.environ, **variables}, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_store_works_on_the_oldest_databases(tmp_path):
    from softstep.store.db.postgres import connection

    library, programs = installed("sqlite/lib/libsqlite3.so.0"), installed("postgresql/bin")
    # Python's module names functions that the old library lacks. Its usual library, loaded second, supplies those.
    usual = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if "/libsqlite3" in line}
    if not usual:
        pytest.skip("this Python has SQLite built in")
    # PostgreSQL runs as nobody, who may not be able to enter the checkout.
    with tempfile.TemporaryDirectory(prefix="softstep-oldest-") as folder:
        os.chmod(folder, 0o755)
        programs = shutil.copytree(programs.parent, Path(folder, "postgresql"), symlinks=True) / "bin"
        variables = {"LD_PRELOAD": f"{library} {usual.pop()}", "PATH": f"{programs}:{os.environ['PATH']}"}
        version = output(sys.executable, "-c", "import sqlite3; print(*sqlite3.sqlite_version_info[:2])", **variables)
        assert tuple(map(int, version.split())) == sqlite.LEAST_VERSION
        assert f" {connection.LEAST_VERSION}." in output("initdb", "--version", **variables)
        options = ["-q", "-p", "no:cacheprovider", "-m", "not slow", f"--basetemp={tmp_path / 'inner'}"]
        assert "skipped" not in output(sys.executable, "-m", "pytest", *options, *TESTS, **variables)
