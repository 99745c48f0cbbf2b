"""A leased host's next URLs: a copy of the best that the store has queued for it.

The store does not mark URLs as taken. So the queue remembers those that it has given out until their outcomes are
committed, and a fresh copy never brings one back.
"""

from collections import deque
from collections.abc import Callable, Iterator

from softstep.model.frontier import LOW_TURN_EVERY, URGENT_BAND, Task
from softstep.model.states import Kind


class HostQueue:
    def __init__(self, *, by_priority: bool = True) -> None:
        self._by_priority = by_priority
        self._tasks: deque[Task] = deque()
        self.stored: deque[Task] = deque()
        """Those that need no request. They are no part of its length."""
        self._uncommitted: set[int] = set()
        self._more_in_store = True
        self._slice = self._low_water = 0

    def __len__(self) -> int:
        return len(self._tasks)

    def __iter__(self) -> Iterator[Task]:
        return iter(self._tasks)

    @property
    def first(self) -> Task:
        return self._tasks[0]

    @property
    def next_band(self) -> int:
        """The better band of the first two. `_arrange` may put a low URL first, which must not slow the host down."""
        tasks = self._tasks
        return min(tasks[0].band, tasks[len(tasks) > 1].band)

    @property
    def uncommitted(self) -> int:
        """How many URLs were given out, and have no committed outcome yet."""
        return len(self._uncommitted)

    @property
    def is_exhausted(self) -> bool:
        """The store has no more either."""
        return not (self._tasks or self.stored or self._more_in_store)

    @property
    def was_full(self) -> bool:
        """The store had as many URLs as were last asked for."""
        return self._low_water > 0

    def is_low(self, least: int = 0) -> bool:
        """It is down to a quarter of its last refill, or to `least`, and the store may have more."""
        return self._more_in_store and len(self._tasks) + len(self.stored) <= max(self._low_water, least)

    def refill(self, tasks: list[Task], asked: int, pages_begun: int) -> None:
        full = len(tasks) >= asked
        self._more_in_store = full or bool(self._uncommitted)
        self._slice, self._low_water = asked, asked // 4 if full else 0
        self._arrange(tasks, pages_begun)

    def move_up(self, raised: list[Task], pages_begun: int) -> None:
        """These have better bands now, whether or not the queue has them."""
        tasks = {task.id: task for task in (*self.stored, *self._tasks)}
        for task in raised:
            if task.id in tasks or len(tasks) < 2 * self._slice:
                tasks[task.id] = task
        self._arrange(list(tasks.values()), pages_begun)

    def _arrange(self, tasks: list[Task], pages_begun: int) -> None:
        # Retries go last, which spaces them out.
        tasks.sort(key=lambda task: (task.tries, task.band, task.depth, task.id))
        queue = self._tasks = deque()
        self.stored.clear()
        for task in tasks:
            if task.id not in self._uncommitted:
                (self.stored if task.needs_no_request else queue).append(task)
        if self._by_priority:
            pages = iter(_with_low_turns([task for task in queue if task.kind == Kind.PAGE], pages_begun))
            self._tasks = deque([next(pages) if task.kind == Kind.PAGE else task for task in queue])

    def bring_forward(self, wanted: Callable[[Task], object], *, from_end: bool = False) -> Task | None:
        """Put a wanted URL first, if there is one."""
        task = next(filter(wanted, reversed(self._tasks) if from_end else self._tasks), None)
        if task is not None:
            self._tasks.remove(task)
            self._tasks.appendleft(task)
        return task

    def pop(self) -> Task:
        return self._tasks.popleft()

    def drop(self, unwanted: Callable[[Task], bool]) -> None:
        self._tasks = deque(task for task in self._tasks if not unwanted(task))

    def sent(self, task: Task) -> None:
        self._uncommitted.add(task.id)

    def withdrawn(self, task: Task) -> None:
        self._uncommitted.remove(task.id)
        self._tasks.appendleft(task)

    def settled(self, task: Task) -> None:
        """Its outcome waits for the next commit, which may queue it again, and its links."""
        self._uncommitted.add(task.id)
        self._more_in_store = True

    def committed(self, task: Task) -> None:
        self._uncommitted.discard(task.id)


def _with_low_turns(pages: list[Task], pages_begun: int) -> list[Task]:
    """So that low bands do not starve, every LOW_TURN_EVERY-th place goes to the worst page.

    Places are counted by the host's pages, so that the share is the same however often the queue is refilled, and
    however many assets lie between them.
    """
    last = len(pages) - 1
    for turn in range(-(pages_begun + 1) % LOW_TURN_EVERY, last, LOW_TURN_EVERY):
        while last > turn and pages[last].tries:
            last -= 1
        if last > turn and pages[last].band > pages[turn].band > URGENT_BAND:
            pages.insert(turn, pages.pop(last))
    return pages
