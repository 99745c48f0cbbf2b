"""Real applications, built and served by the scripts in applications/sites. Use them in `isolated` tests alone.

Building takes a while. To keep the builds between runs, set SITES_CACHE to a folder that every user may read.
"""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from unittest import SkipTest

SCRIPTS = Path(__file__).parent / "applications" / "sites"
PYTHON = Path(os.environ.get("SITES_VENV", Path(__file__).parents[1] / ".venv-sites"), "bin", "python")
PASSWORD = "softstep-test-pw"
NEEDS = {
    "mediawiki": ["/usr/share/mediawiki", "/usr/bin/php"],
    "dokuwiki": ["/usr/share/dokuwiki", "/usr/bin/php"],
    "apache": ["/usr/sbin/apache2", "/usr/lib/cgit", "/usr/share/doc/apache2-doc/manual"],
    "django": [PYTHON],
    "machina": [PYTHON],
    "mkdocs": [PYTHON],
    "trac": [PYTHON],
}
_PORT = 8100
_REQUEST = re.compile(r"\b(GET|HEAD|POST) (/\S*)")


class Application(NamedTuple):
    folder: Path
    script: Path

    def url(self, target="/"):
        return f"http://127.0.0.1:{_PORT}{target}"

    def log(self):
        """The method and the target of each request."""
        return _REQUEST.findall((self.folder / "access.log").read_text(errors="replace"))

    def targets(self):
        return [target for _, target in self.log()]

    def words(self, verb):
        return ["env", f"PY={PYTHON}", "bash", self.script, verb, self.folder, str(_PORT)]

    def run(self, verb):
        subprocess.run(self.words(verb), check=True, stdout=subprocess.DEVNULL, timeout=600)


@contextlib.contextmanager
def serving(name, fresh=False):
    """A test that changes the site takes a `fresh` one."""
    if missing := [each for each in NEEDS[name] if not Path(each).exists()]:
        raise SkipTest(f"{missing[0]} is missing. The first lines of applications/sites/{name}.sh say what to install")
    if name == "apache" and Path("/proc/self/uid_map").read_text().split()[2] == "1":
        raise SkipTest("Apache changes its user, which takes the real root")
    with tempfile.TemporaryDirectory() as scratch:
        os.chmod(scratch, 0o755)
        site = Application(
            Path(scratch if fresh else os.environ.get("SITES_CACHE", scratch), name), SCRIPTS / f"{name}.sh"
        )
        if not (site.folder / "built").exists():
            shutil.rmtree(site.folder, ignore_errors=True)
            site.run("build")
            (site.folder / "built").touch()
        (site.folder / "access.log").write_text("")
        server = subprocess.Popen(site.words("serve"), start_new_session=True)
        try:
            _await_port(server)
            yield site
        finally:
            os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def _await_port(server):
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", _PORT)) == 0:
                return
        time.sleep(0.1)
    raise AssertionError("the application did not start")
