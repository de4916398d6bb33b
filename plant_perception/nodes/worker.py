"""The thread that does a node's work, so that its callbacks never wait."""

import threading
import time
from collections import deque
from collections.abc import Callable

TICK = 0.2  # s
LEAST_SIZE = 2000  # bytes that a waiting job costs, whatever it holds


class Worker:
    """Runs jobs in order, and `tick` whenever it has caught up."""

    def __init__(self, tick: Callable[[], None], on_error: Callable[[Exception], None]) -> None:
        self.backlog = 0  # bytes
        self._tick, self._on_error = tick, on_error
        self._jobs: deque[tuple[Callable[[], object], int]] = deque()
        self._changed, self._closing = threading.Condition(), False
        self._thread = threading.Thread(target=self._run, name="worker", daemon=True)
        self._thread.start()

    @property
    def idle(self) -> bool:
        return not self.backlog

    def submit(self, job: Callable[[], object], size: int = 0, limit: float = float("inf")) -> bool:
        """Queue a job, unless others wait and together they would hold over `limit` bytes."""
        size += LEAST_SIZE
        with self._changed:
            if self.backlog and self.backlog + size > limit:
                return False
            self._jobs.append((job, size))
            self.backlog += size
            self._changed.notify()
        return True

    def close(self) -> None:
        """Finish the jobs that wait, and stop."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        ticked = time.monotonic()
        while self._jobs or not self._closing:
            with self._changed:
                self._changed.wait_for(lambda: self._jobs or self._closing, TICK)
            if self._jobs:
                job, size = self._jobs.popleft()
                self._attempt(job)
                with self._changed:
                    self.backlog -= size
            if not self._jobs and time.monotonic() > ticked + TICK:
                self._attempt(self._tick)
                ticked = time.monotonic()

    def _attempt(self, job: Callable[[], object]) -> None:
        try:
            job()
        except Exception as error:  # one bad message never ends a run
            self._on_error(error)
