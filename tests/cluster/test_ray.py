"""Runs on_ray.py where Ray can do no harm.

Ray probes cloud metadata and outside routes when it starts, so it gets a network namespace with loopback alone.
A PID namespace ends all of its processes with the test. FAULT_SEEDS=1-20 kills more nodes; RAY_ARGS goes to pytest.
"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import servers

# Root of the namespaces raises loopback and reaps orphans. The tests run as another user, as PostgreSQL demands.
_INSIDE = 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && unshare --map-user=1000 --map-group=1000 "$@"; exit $?'
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-c", _INSIDE, "sh"]


@pytest.mark.slow
def test_on_a_cluster_of_two_nodes(tmp_path):
    try:
        servers.require("ray")
        servers.postgres_programs()
    except servers.Missing as reason:
        pytest.skip(str(reason))
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("cannot make network and PID namespaces (it takes unshare, ip and user namespaces)")
    words = [sys.executable, "-m", "pytest", Path(__file__).with_name("on_ray.py"), "-p", "no:cacheprovider"]
    words += ["-p", "no_skips", "--tb=short", "-rN", "--basetemp", tmp_path / "t"]
    words += shlex.split(os.environ.get("RAY_ARGS", ""))
    ours = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "RAY_"))}
    limit_s = None if "FAULT_SEEDS" in os.environ else 900  # each step inside has a limit of its own
    code = subprocess.run([*ISOLATED, *words], env={**ours, "CI": "true"}, timeout=limit_s).returncode
    assert code == 0, "see the captured output"


@pytest.mark.parametrize("given", ["nothing", "db", "archive"])
def test_ray_is_refused_without_a_database_and_an_archive(softstep, serve, request, given, tmp_path, monkeypatch):
    # Should the refusal ever fail, this keeps Ray from starting outside a namespace.
    (tmp_path / "ray.py").write_text("raise SystemExit('Ray was imported')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    site, flags = serve({}), []
    if given != "nothing":
        flags = [f"--{given}", request.getfixturevalue("postgres").new_database() if given == "db" else tmp_path / "a"]
    done = softstep.crawl(site.url(), "--ray", "127.0.0.2:1", *flags, code=2)
    assert "give --db and --archive" in done.stderr
    assert site.log == []
