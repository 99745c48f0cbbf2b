"""A private PostgreSQL and a private S3 server on loopback. The system's own are never touched.

Each raises `Missing` if its program or its client is not installed.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from importlib.util import find_spec
from itertools import count
from pathlib import Path

TOOLS = Path(__file__).parent.parent / ".tools" / "bin"


class Missing(Exception):
    pass


def require(module):
    if not find_spec(module):
        raise Missing(f"{module} is not installed (it is in softstep's test extra)")


def free_ports(number):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(number)]


def _await(is_up, process, log):
    give_up_at = time.monotonic() + 90
    while not is_up():
        assert process.poll() is None and time.monotonic() < give_up_at, log.read_text()[-3000:]
        time.sleep(0.05)


def postgres_programs():
    require("psycopg")
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not found:
        raise Missing("PostgreSQL is not installed (Debian: postgresql)")
    return Path(found).resolve().parent


class Postgres:
    """`trusted` logs in without a password, and `guarded` needs PASSWORD."""

    PASSWORD = "s3cret-w0rd"

    def __init__(self, **settings):
        self._bin, self.folder = postgres_programs(), Path(tempfile.mkdtemp(prefix="softstep-pg-"))
        self._as = {"user": "nobody", "cwd": self.folder} if os.geteuid() == 0 else {}  # it refuses to run as root
        if self._as:
            shutil.chown(self.folder, "nobody")
        self.data, (self.port,), self._names = self.folder / "data", free_ports(1), count()
        words = [self._bin / "initdb", "-U", "trusted", "-E", "UTF8", "--locale=C", "--no-sync", self.data]
        subprocess.run(words, check=True, capture_output=True, **self._as)
        (self.data / "pg_hba.conf").write_text("host all trusted all trust\nhost all guarded all scram-sha-256\n")
        self._settings = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": "", **settings}
        self.start()
        self.sql(f"CREATE ROLE guarded LOGIN PASSWORD '{self.PASSWORD}'")

    def start(self):
        words = [self._bin / "postgres", "-D", self.data, *(f"--{k}={v}" for k, v in self._settings.items())]
        with open(log := self.folder / "log", "ab") as file:
            self.process = subprocess.Popen(words, stdout=file, stderr=file, **self._as)
        ready = [self._bin / "pg_isready", "-q", "-d", self.url("postgres")]
        _await(lambda: subprocess.run(ready).returncode == 0, self.process, log)

    def stop(self, *, crash=False):
        self.process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self.process.wait(60)

    def url(self, name, login="trusted", port=None):
        return f"postgresql://{login}@127.0.0.1:{port or self.port}/{name}"

    def sql(self, statement, url=None):
        import psycopg

        with psycopg.connect(url or self.url("postgres"), autocommit=True, options="-c search_path=softstep") as link:
            cursor = link.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self, owner="trusted"):
        """Gives its URL, without a password."""
        self.sql(f"CREATE DATABASE {(name := f'crawl{next(self._names)}')} OWNER {owner}")
        return self.url(name, owner)

    def close(self):
        if self.process.poll() is None:
            self.stop(crash=True)
        shutil.rmtree(self.folder)


class S3:
    """SeaweedFS. Always run softstep with `environment`, which keeps it from the cloud's metadata address."""

    BUCKET = "crawls"

    def __init__(self):
        require("obstore")
        require("boto3")
        if not (weed := shutil.which("weed") or shutil.which("weed", path=TOOLS)):
            raise Missing("SeaweedFS is not installed (conda-forge: seaweedfs=4.09)")
        self.folder, self._names = Path(tempfile.mkdtemp(prefix="softstep-s3-")), count()
        services = [f"{name}.port{kind}" for name in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        ports = dict(zip(services, free_ports(len(services)), strict=True))
        self.port, self._ports = ports["s3.port"], ports.values()
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": "tester",
            "AWS_SECRET_ACCESS_KEY": "s3cret-key",
            "AWS_REGION": "us-east-1",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        user = {"name": "tester", "credentials": [{"accessKey": "tester", "secretKey": "s3cret-key"}]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [{**user, "actions": ["Admin"]}]}))
        options = {
            **ports,
            "ip": "127.0.0.1",
            "dir": self.folder,
            "s3": "true",
            "s3.config": self.folder / "s3.json",
            "s3.port.iceberg": 0,
            "s3.localSocket": "s3.sock",
            "filer.localSocket": "filer.sock",
            "master.telemetry": "false",
            "master.peers": "none",  # or it waits for an election
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 32,
            "volume.minFreeSpace": "1MiB",
        }
        # It would make seven volumes at once. Version 4.18 also holds uploads back for its first 15 s; 4.09 does not.
        one_volume = {**os.environ, "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
        with open(log := self.folder / "log", "ab") as file:
            words = [weed, "server", *(f"-{name}={value}" for name, value in options.items())]
            self.process = subprocess.Popen(words, stdout=file, stderr=file, cwd=self.folder, env=one_volume)
        _await(self._is_up, self.process, log)

    def _is_up(self):
        try:
            socket.create_connection(("127.0.0.1", self.port)).close()
            for name in ("first", "second"):  # the first makes the bucket and its volume
                self.store().put(name, body := os.urandom(100_000))
            return self.store().get(name).bytes() == body
        except Exception:
            return False

    def store(self, place=None):
        from obstore.store import S3Store

        keys = {"access_key_id": "tester", "secret_access_key": "s3cret-key", "region": "us-east-1"}
        options = {"client_options": {"allow_http": True}, "retry_config": {"max_retries": 0}}
        endpoint = self.environment["AWS_ENDPOINT_URL"]
        return S3Store.from_url(place or f"s3://{self.BUCKET}", endpoint=endpoint, **keys, **options)

    def new_place(self):
        return f"s3://{self.BUCKET}/crawl{next(self._names)}"

    def names(self, place):
        return sorted(each["path"] for each in self.store(place).list().collect())

    def close(self):
        self.process.kill()
        self.process.wait()
        for port in self._ports:
            for leftover in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                leftover.unlink()
        shutil.rmtree(self.folder)
