"""One running browser. It ends by itself when our end of its pipe closes, so none outlives a kill."""

import asyncio
import fcntl
import os
import shutil
import signal
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from softstep.browser import program
from softstep.browser.devtools import CallError, DevTools
from softstep.model.errors import SoftstepError
from softstep.model.rendering import MAX_MEMORY_BYTES

START_S, _END_S = 60.0, 3.0
_WATCH_EVERY_S, _CENSUS_EVERY = 0.1, 10
_PROFILE = "softstep-browser-"
_READS, _WRITES = 3, 4
"""The descriptors that Chromium takes for its pipes."""


class Chromium:
    def __init__(self, process: int, profile: Path, claim: int, devtools: DevTools) -> None:
        self._process, self._profile, self._claim, self.devtools = process, profile, claim, devtools
        self._renderers: dict[int, Callable[[], None] | None] = {}
        """By process id: what to call if it takes too much memory."""
        self.opening = asyncio.Lock()
        """Tabs open one at a time, so that each knows the new renderer for its own."""
        self._ending: asyncio.Future[None] | None = None
        self._watching = asyncio.create_task(self._watch())

    @classmethod
    async def start(cls, given: str | None, agent: str) -> Self:
        path, loop = program.find(given), asyncio.get_running_loop()
        _sweep_profiles()
        profile = Path(tempfile.mkdtemp(prefix=_PROFILE))
        claim = _claim(profile)
        (its_reading, writing), (reading, its_writing) = os.pipe(), os.pipe()
        ends = [open(writing, "wb", 0), open(reading, "rb", 0)]  # noqa: SIM115
        process = _spawn(program.command(path, str(profile), agent), its_reading, its_writing, profile)
        outgoing, _ = await loop.connect_write_pipe(asyncio.Protocol, ends[0])
        _, devtools = await loop.connect_read_pipe(lambda: DevTools(outgoing), ends[1])
        browser = cls(process, profile, claim, devtools)
        try:
            async with asyncio.timeout(START_S):
                await devtools.call("Browser.getVersion")
        except (CallError, TimeoutError):
            said = (profile / "log").read_text(errors="replace").strip().splitlines()
            browser.close()
            cause = next((line for line in said if "FATAL" in line), said[-1] if said else "it gave no reason")
            raise SoftstepError(
                f"the browser {path} did not start ({cause[:400]}). Give Chromium or Chrome with --browser, or use "
                "--render off. Its sandbox needs user namespaces, or on Debian the package chromium-sandbox"
            ) from None
        except asyncio.CancelledError:
            browser.close()
            raise
        return browser

    async def take_census(self, on_excess: Callable[[], None] | None = None) -> list[int]:
        """Note the renderers. It gives the new ones, which are those of the tab that gives `on_excess`."""
        found = (await self.devtools.call("SystemInfo.getProcessInfo"))["processInfo"]
        known = self._renderers
        self._renderers = {it["id"]: known.get(it["id"], on_excess) for it in found if it["type"] == "renderer"}
        return list(self._renderers.keys() - known.keys())

    async def _watch(self) -> None:
        """A limit on the heap does not hold for buffers. A tab is told first, and a renderer that goes on is killed."""
        with suppress(CallError):
            while True:
                for _ in range(_CENSUS_EVERY):
                    await asyncio.sleep(_WATCH_EVERY_S)
                    for process, on_excess in list(self._renderers.items()):
                        self._weigh(process, on_excess)
                async with self.opening:
                    await self.take_census()

    def _weigh(self, process: int, on_excess: Callable[[], None] | None) -> None:
        if (size := resident_bytes(process)) > MAX_MEMORY_BYTES and on_excess:
            on_excess()
        with suppress(OSError):
            if size > MAX_MEMORY_BYTES * (2 if on_excess else 1) and os.getpgid(process) == self._process:
                os.kill(process, signal.SIGKILL)

    def close(self) -> None:
        """Await `ended` to see it through."""
        if not self._ending:
            self._watching.cancel()
            self.devtools.hang_up()
            self._ending = asyncio.get_running_loop().run_in_executor(None, self._see_off)

    async def ended(self) -> None:
        if self._ending:
            await asyncio.shield(self._ending)

    def _see_off(self) -> None:
        """It gets a moment to end its own processes."""
        give_up_at = time.monotonic() + _END_S
        with suppress(ChildProcessError, ProcessLookupError, PermissionError):
            while not (has_ended := os.waitpid(self._process, os.WNOHANG)[0]) and time.monotonic() < give_up_at:
                time.sleep(0.01)
            if not has_ended:
                os.killpg(self._process, signal.SIGKILL)
                os.waitpid(self._process, 0)
        shutil.rmtree(self._profile, ignore_errors=True)
        os.close(self._claim)


def resident_bytes(process: int) -> int:
    """Its own. Nothing, if it has ended or this is not Linux."""
    with suppress(OSError):
        _, resident, shared, *_ = map(int, Path(f"/proc/{process}/statm").read_text().split())
        return (resident - shared) * os.sysconf("SC_PAGE_SIZE")
    return 0


def is_at_work(process: int) -> bool:
    """Whether any of its threads runs, or waits for a core. Not if it has ended or this is not Linux."""
    with suppress(OSError):
        states = (each.read_bytes().rpartition(b") ")[2] for each in Path(f"/proc/{process}/task").glob("*/stat"))
        return any(state.startswith(b"R") for state in states)
    return False


def starved_s(process: int) -> float:
    """How long it has waited for a core. Nothing, if it has ended or this is not Linux."""
    with suppress(OSError):
        return int(Path(f"/proc/{process}/schedstat").read_text().split()[1]) / 1e9
    return 0.0


def _spawn(command: list[str], reading: int, writing: int, profile: Path) -> int:
    """In a session of its own, so that Ctrl-C reaches us alone. The descriptors are closed here."""
    passed = [fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, _WRITES + 1) for each in (reading, writing)]
    actions: list[tuple[object, ...]] = [
        (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
        (os.POSIX_SPAWN_OPEN, 1, str(profile / "log"), os.O_WRONLY | os.O_CREAT, 0o600),
        (os.POSIX_SPAWN_DUP2, 1, 2),
        (os.POSIX_SPAWN_DUP2, passed[0], _READS),
        (os.POSIX_SPAWN_DUP2, passed[1], _WRITES),
    ]
    try:
        return os.posix_spawn(command[0], command, os.environ, file_actions=actions, setsid=True)
    except OSError as error:
        shutil.rmtree(profile)
        raise SoftstepError(f"cannot start the browser {command[0]}: {error.strerror}") from error
    finally:
        for each in (reading, writing, *passed):
            os.close(each)


def _claim(profile: Path) -> int:
    """A lock that ends with us. A process id would mean nothing in another container with the same folder."""
    held = os.open(profile, os.O_RDONLY)
    try:
        fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(held)
        raise
    return held


def _sweep_profiles() -> None:
    """Those of runs that were killed. A profile gets its log only once it is claimed."""
    for profile in Path(tempfile.gettempdir()).glob(f"{_PROFILE}*"):
        with suppress(OSError):
            if (profile / "log").exists():
                os.close(_claim(profile))
                shutil.rmtree(profile, ignore_errors=True)
