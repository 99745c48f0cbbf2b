"""Hold a command's memory, with its page cache, under a limit.

The cgroup is a new one inside this process's own, so every limit that holds for the benchmark holds for the command.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


class NoCgroupError(Exception):
    pass


@dataclass(frozen=True)
class Cgroup:
    path: Path

    @property
    def entering(self) -> list[str]:
        """What to put before a command."""
        return ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(self.path / "cgroup.procs")]


def _own() -> tuple[Path, str]:
    """With the name of the limit's file, which differs between versions 1 and 2."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    places = {controller: place.lstrip("/") for _, controllers, place in lines for controller in controllers.split(",")}
    if "memory" in places:
        return Path("/sys/fs/cgroup/memory", places["memory"]), "memory.limit_in_bytes"
    return Path("/sys/fs/cgroup", places.get("", "")), "memory.max"


@contextmanager
def limited(limit_bytes: int) -> Iterator[Cgroup]:
    try:
        parent, limit = _own()
        (path := parent / f"softstep-bench-{os.getpid()}").mkdir()
    except OSError as error:
        raise NoCgroupError(error) from error
    try:
        try:
            with (path / limit).open("r+") as file:
                file.write(str(limit_bytes))
        except OSError as error:
            raise NoCgroupError(error) from error
        yield Cgroup(path)
    finally:
        path.rmdir()


def drop_cache_of(path: Path) -> None:
    """Pages that are cached already are charged to whoever read them first, and so would escape the limit."""
    with path.open("rb") as file:
        os.fsync(file)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
