import contextlib
import io
import json
import os
import signal
import subprocess
import sys

import forking
import pytest
import servers
from isolation import pytest_pyfunc_call  # noqa: F401
from web import Site

from softstep.cli.main import main


def pytest_configure():
    # A shell starts a background job with Ctrl-C ignored, and the commands that we interrupt would inherit that.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def no_proxy_from_the_environment(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def no_aws_account_from_the_environment(monkeypatch):
    for name in list(os.environ):
        if name.startswith("AWS_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture
def serve():
    """Starts `web.Site`s, and closes them after the test."""
    sites = []

    def start(routes, **options):
        sites.append(Site(routes, **options))
        return sites[-1]

    yield start
    for site in sites:
        site.close()


def _started(server):
    try:
        return contextlib.closing(server())
    except servers.Missing as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="session")
def postgres():
    """Shared by many tests. One that stops its server starts its own."""
    with _started(servers.Postgres) as server:
        yield server


@pytest.fixture(scope="session")
def s3_server():
    with _started(servers.S3) as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    return s3_server


class Command:
    """The real command, in a process of its own, working in the test's folder. Its crawl is `self.folder`."""

    def __init__(self, cwd):
        self.cwd, self.folder = cwd, cwd / "test.crawl"
        self.started = []

    def words(self, *words):
        return [sys.executable, "-m", "softstep", *map(str, words)]

    def __call__(self, *words, code=0, timeout=90, **options):
        if options or not forking.is_faithful():
            done = subprocess.run(self.words(*words), cwd=self.cwd, capture_output=True, timeout=timeout, **options)
        else:
            done = forking.run(list(map(str, words)), self.cwd, timeout)
            done.args = self.words(*words)
        done.raw = done.stdout
        done.stdout, done.stderr = done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
        assert "Traceback" not in done.stderr, done.stderr
        assert code is None or done.returncode == code, done.stderr
        return done

    def start(self, *words, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        self.started.append(subprocess.Popen(self.words(*words), cwd=self.cwd, **options))
        return self.started[-1]

    def crawl(self, *words, **options):
        """Without a delay, unless the words give one."""
        return self("crawl", "-o", self.folder, "--delay", "0", *words, **options)

    def read(self, *words, code=0):
        """The output of a command that only reads. In this process, since start-up would be most of its time."""
        output, handler = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), signal.getsignal(signal.SIGTERM)
        with contextlib.chdir(self.cwd), contextlib.redirect_stdout(output):
            ended = main(list(map(str, words)))
        signal.signal(signal.SIGTERM, handler)
        assert code in (None, ended)
        return output.detach().getvalue().decode()

    def json(self, command, *words, **options):
        return json.loads(self.read(command, self.folder, *words, "--json", **options))

    def export(self, *words):
        return [json.loads(line) for line in self.read("export", self.folder, *words).split("\n") if line]

    def pages(self, *words):
        return {row["url"]: row for row in self.export(*words)}


@pytest.fixture
def softstep(tmp_path):
    command = Command(tmp_path)
    yield command
    for process in command.started:
        process.kill()
        process.communicate()
