"""Which program is the browser, and with which flags is it cut off from the network?

Answering its requests ourselves is not enough: sockets, WebRTC, pop-ups and shared workers go past that. So no name or
address resolves, WebRTC may send no UDP, and where Linux allows it the browser has a network namespace of its own.
"""

import os
import shutil
import subprocess
from functools import cache

from softstep.model.errors import UsageError

_NAMES = (
    "chromium-headless-shell",
    "chrome-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/opt/google/chrome/chrome",
)
SEALING = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
)
_FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-extensions",
    "--disable-breakpad",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--mute-audio",
    "--password-store=basic",
    "--use-mock-keychain",
    "--js-flags=--max-old-space-size=1024",
)


def find(given: str | None) -> str:
    """The path of the program. Raises UsageError."""
    if found := next(filter(None, map(shutil.which, [given] if given else _NAMES)), None):
        return found
    if given:
        raise UsageError(f"--browser {given}: there is no such program. Give the path of Chromium or Chrome")
    raise UsageError(
        "--render needs a browser, and none was found. Install one (on Debian: apt install chromium-headless-shell; "
        "elsewhere Chromium or Chrome), or give --browser PATH"
    )


def command(program: str, profile: str, agent: str) -> list[str]:
    unsandboxed = ["--no-sandbox"] * (os.geteuid() == 0)  # Chromium's sandbox does not start for root
    own = [f"--user-data-dir={profile}", f"--user-agent={agent}"]
    return [*namespace(), program, *SEALING, *_FLAGS, *unsandboxed, *own]


@cache
def namespace() -> tuple[str, ...]:
    """What runs a program without a network, if anything can. Chromium's sandbox needs another namespace inside it."""
    if not (unshare := shutil.which("unshare")):
        return ()
    words = (unshare, "--net") if os.geteuid() == 0 else (unshare, "--net", "--map-current-user")
    trial = subprocess.run([*words, unshare, "--user", "true"], capture_output=True, check=False)
    return words if trial.returncode == 0 else ()
