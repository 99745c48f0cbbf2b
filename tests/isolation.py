"""A test marked `isolated` runs in a process of its own, with loopback alone, its own mounts and its own process ids.

So nothing that it starts can reach the internet, or outlive it. Its fixtures are set up on both sides.
"""

import os
import shutil
import subprocess
import sys

import pytest

_INSIDE = "SOFTSTEP_TEST_IS_ISOLATED"
_USER = [] if os.geteuid() == 0 else ["--map-root-user"]
_ENTER = ["unshare", *_USER, "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-c"]
_ENTER += ['PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && "$@"; exit $?', "sh"]


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if not pyfuncitem.get_closest_marker("isolated") or _INSIDE in os.environ:
        return None
    if not shutil.which("unshare") or subprocess.run([*_ENTER, "true"], capture_output=True).returncode:
        pytest.skip("cannot make network and PID namespaces (it takes unshare, ip and user namespaces)")
    words = [*_ENTER, sys.executable, "-m", "pytest", "-q", "-rs", "-p", "no:cacheprovider", pyfuncitem.nodeid]
    ours = {name: text for name, text in os.environ.items() if not name.startswith("PYTEST_")}
    where = pyfuncitem.config.rootpath
    done = subprocess.run(words, cwd=where, env={**ours, _INSIDE: "1"}, capture_output=True, text=True, timeout=900)
    if done.returncode:
        pytest.fail(done.stdout + done.stderr, pytrace=False)
    if "SKIPPED" in done.stdout:
        pytest.skip(done.stdout.partition("SKIPPED")[2].splitlines()[0])
    return True
