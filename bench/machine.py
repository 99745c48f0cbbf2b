"""What does this machine offer, and can a benchmark be cut off from its network?"""

import os
import platform
import shutil
import socket
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path


class CannotRun(Exception):
    """A benchmark could not be carried out. The message says why."""


def program(name: str) -> str | None:
    # Debian keeps nginx in /usr/sbin, which is not on an ordinary user's PATH.
    return shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin")


def require(packages: Mapping[str, str | Path]) -> None:
    """Stop unless each Debian package's program (a name) or file (a Path) is there."""
    missing = [
        package
        for package, sign in packages.items()
        if not (sign.exists() if isinstance(sign, Path) else program(sign))
    ]
    if missing:
        raise CannotRun(f"some Debian packages are missing. Install them:\n  sudo apt-get install {' '.join(missing)}")


def isolated() -> bool:
    # A fresh namespace can hold the kernel's idle tunnel devices, so judge by routes rather than by devices.
    devices = {name for _, name in socket.if_nameindex()} - {"lo"}
    tables = (Path("/proc/net/route"), Path("/proc/net/ipv6_route"))
    return not any(devices & set(table.read_text().split()) for table in tables if table.exists())


def isolate() -> None:
    """Start this command again in a network namespace with loopback alone, where the system allows one."""
    if sys.platform != "linux":
        raise CannotRun("the benchmarks need Linux")
    if isolated():
        return
    unshare, ip = program("unshare"), program("ip")
    if unshare and ip:
        user = [] if os.geteuid() == 0 else ["--map-root-user"]
        enter = [unshare, *user, "--net", "sh", "-c", '"$0" link set lo up && exec "$@"', ip]
        if subprocess.run([*enter, "true"], capture_output=True).returncode == 0:
            os.execv(unshare, [*enter, sys.executable, *sys.orig_argv[1:]])
    print("bench: no network namespace is available; each crawler's own scope keeps it on loopback", file=sys.stderr)


def first_line(*command: str | Path) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=60)
    if done.returncode:
        raise CannotRun(f"`{' '.join(map(str, command))}` failed:\n{done.stdout.strip()}")
    return done.stdout.strip().partition("\n")[0]


def debian_version(package: str) -> str:
    try:
        return first_line("dpkg-query", "--show", "--showformat=${Version}", package)
    except (OSError, CannotRun):
        return "(version unknown)"


def describe() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
    memory_gb = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    network = "loopback alone" if isolated() else "not isolated"
    return (
        f"{cpu}, {len(os.sched_getaffinity(0))} cores, {memory_gb:.0f} GB, Linux {platform.release()}, "
        f"load {os.getloadavg()[0]:.1f}; network: {network}"
    )
