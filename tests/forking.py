"""Runs the command in a process that is forked with its imports made, since those are most of a small crawl's time."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["forking", "softstep.cli.main", "softstep.cli.crawl", "softstep.api.crawler"])


def _start_up_variables():
    return {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LC_", "LANG", "TZ"))}


_AT_START = _start_up_variables()


def is_faithful():
    """Not if a test has set something that Python reads when it starts."""
    return _start_up_variables() == _AT_START


def run(words, cwd, timeout):
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        process = _PROCESSES.Process(target=_command, args=(words, str(cwd), dict(os.environ), outputs))
        process.start()
        try:
            process.join(timeout)
            if process.exitcode is None:
                raise subprocess.TimeoutExpired(words, timeout)
        finally:
            process.kill()
            process.join()
        return subprocess.CompletedProcess(words, process.exitcode, *(each.read_bytes() for each in outputs))


def _command(words, cwd, environment, outputs):
    from softstep.cli.main import main

    for number, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)
    sys.path.insert(0, cwd)  # as `python -m` does
    sys.argv = ["__main__.py", *words]
    sys.exit(main())
