"""Which of a worker's pages are read from the archive next? Its hosts take turns.

A host's first page goes ahead alone, since the others would mostly wait for the same scripts. So does each sample,
since it decides about the pages after it.
"""

import time
from collections.abc import Callable, Coroutine
from weakref import WeakSet

from softstep.crawl.hosts.host import LeasedHost
from softstep.crawl.rendering.job import Job, Means
from softstep.crawl.steps.sampling import Call
from softstep.model.frontier import Task

MAX_JOBS = 64
"""Those without a tab hold only their page."""
JOBS_PER_HOST = 3


class Renderer:
    def __init__(
        self,
        means: Means,
        in_background: Callable[[Coroutine[None, None, None]], None],
        ended: Callable[[LeasedHost], None],
    ) -> None:
        self._means, self._in_background, self._ended = means, in_background, ended
        self._line: dict[LeasedHost, None] = {}
        self._warmed = WeakSet[LeasedHost]()
        self.jobs = 0

    @property
    def awaited_hosts(self) -> list[int]:
        return list(self._means.resources.awaited_hosts)

    def committed(self, *, limit_reached: bool) -> None:
        self._means.resources.committed(limit_reached=limit_reached)

    def line_up(self, host: LeasedHost) -> None:
        self._line.setdefault(host)

    def start_jobs(self) -> None:
        while self._line and self.jobs < MAX_JOBS:
            del self._line[host := next(iter(self._line))]
            has_room = not host.leaving and host.renderings < (JOBS_PER_HOST if host in self._warmed else 1)
            if has_room and (task := self._means.selector.select_stored(host, time.monotonic())):
                host.rendering_begun(task)
                self.jobs += 1
                self._in_background(self._work(host, task))
                self.line_up(host)

    async def close(self) -> None:
        await self._means.browsers.close()

    async def _work(self, host: LeasedHost, task: Task) -> None:
        await (job := Job(self._means, host, task)).work()
        (self._warmed.add if job.call >= Call.LIKELY else self._warmed.discard)(host)
        self.jobs -= 1
        host.rendering_ended()
        self._ended(host)
