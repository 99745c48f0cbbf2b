"""Debian's headless Chromium, driven by Playwright, in a network namespace that has loopback alone.

    def visit(tab, path):                 # at the top level of a test module; runs inside the namespace
        tab.goto(f"file://{path}")
        assert tab.title() == "Report"
        return browser.overflow(tab)

    def test_it(tmp_path):
        assert browser.run(visit, tmp_path / "report.html") == 0

Arguments and the result are pickled. Servers under test must be started by the function, since the namespace sees
no others. `tab` is a Playwright page; `tab.asked` lists the URLs that it requested, and `tab.complaints` its script
errors, console errors and dialogs.
"""

import contextlib
import functools
import importlib.util
import inspect
import os
import pickle
import runpy
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 390, "height": 844}
_QUIET = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
_ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"',
    "sh",
]


def run(function, *arguments, timeout=180):
    """Returns `function(tab, *arguments)`. Skips the test where the browser cannot be isolated."""
    import pytest

    if reason := _missing():
        pytest.skip(reason)
    with tempfile.TemporaryDirectory() as folder:
        errand = Path(folder, "errand")
        errand.write_bytes(pickle.dumps((inspect.getfile(function), function.__name__, arguments)))
        words = [*_ISOLATED, sys.executable, __file__, errand]
        with open(Path(folder, "output"), "w+", errors="replace") as output:
            process = subprocess.Popen(words, stdout=output, stderr=output, start_new_session=True)
            try:
                process.wait(timeout)
            except subprocess.TimeoutExpired:
                print(f"No end after {timeout} s", file=output, flush=True)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)  # with any server that the function left running
            output.seek(0)
            assert process.wait() == 0, output.read()
        return pickle.loads(errand.read_bytes())


def overflow(tab):
    """By how many pixels the page scrolls sideways."""
    return tab.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")


def _chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@functools.cache
def _missing():
    if not _chromium():
        return "chromium is not on PATH"
    if not importlib.util.find_spec("playwright"):
        return "playwright is not installed"
    if not shutil.which("unshare") or subprocess.run([*_ISOLATED, "true"], capture_output=True).returncode:
        return "cannot make a network namespace (it takes unshare, ip and user namespaces)"
    return None


def _inside(errand):
    from playwright.sync_api import sync_playwright

    file, name, arguments = pickle.loads(errand.read_bytes())
    function = runpy.run_path(file)[name]
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=_chromium(), args=[f"--{x}" for x in _QUIET.split()])
        tab = chromium.new_page(viewport=DESKTOP)
        tab.set_default_timeout(60_000)
        tab.asked, tab.complaints = [], []
        tab.on("request", lambda request: tab.asked.append(request.url))
        tab.on("pageerror", lambda error: tab.complaints.append(str(error)))
        tab.on("console", lambda line: line.type == "error" and tab.complaints.append(line.text))
        tab.on("dialog", lambda dialog: (tab.complaints.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        errand.write_bytes(pickle.dumps(function(tab, *arguments)))
        chromium.close()


if __name__ == "__main__":
    _inside(Path(sys.argv[1]))
