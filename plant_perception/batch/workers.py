"""Running tasks in this process, on local processes or on a Dask cluster, all through one executor interface."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import islice

from threadpoolctl import threadpool_limits

from plant_perception.batch.work import Outcome, Task, run
from plant_perception.errors import InputError

AHEAD = 4  # tasks in hand for each worker
TICK = 0.2  # s between reports of progress

Pool = Callable[[], AbstractContextManager[tuple[Executor, int]]]  # opens an executor, and says how many work in it


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def choose_pool(workers: int, scheduler: str | None) -> Pool:
    return partial(_cluster, scheduler) if scheduler else partial(_processes, workers) if workers > 1 else _this_process


def outcomes(tasks: Sequence[Task], pool: Pool, on_tick: Callable[[Sequence[Task]], None]) -> Iterator[Outcome]:
    """Yield each task's outcome, in order. After a worker dies, the first unfinished task runs alone."""
    waiting = deque(tasks)
    alone = False
    while waiting:
        with pool() as (executor, workers):
            futures: deque[Future[Outcome]] = deque()
            try:
                while waiting:
                    limit = 1 if alone else AHEAD * workers
                    futures.extend(
                        [executor.submit(_run_on_one_thread, task) for task in islice(waiting, len(futures), limit)]
                    )
                    while not wait([futures[0]], TICK).done:
                        on_tick(list(islice(waiting, len(futures))))
                    outcome = _outcome(futures.popleft(), waiting[0])
                    waiting.popleft()
                    alone = False
                    yield outcome
            except BrokenExecutor:
                if alone:
                    yield _died(waiting.popleft())
                alone = not alone


def _outcome(future: Future[Outcome], task: Task) -> Outcome:
    error = future.exception()
    if error is None or isinstance(error, BrokenExecutor):
        return future.result()
    if type(error).__name__ == "KilledWorker":  # Dask has retried already
        return _died(task)
    return Outcome(fault=InputError(f"{task.path}: its worker failed with {error!r}."))


def _died(task: Task) -> Outcome:
    advice = "If memory ran out, use fewer --workers, or split the input."
    return Outcome(fault=InputError(f"{task.path}: its worker died, and so did the next. {advice}"))


def _run_on_one_thread(task: Task) -> Outcome:
    """Libraries that split sums over threads round differently, and tables must not depend on the workers."""
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)
    return run(task)


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep BLAS and PyTorch to one thread each, here and in the workers, whether they are loaded yet or not."""
    before, torch = os.environ.get("OMP_NUM_THREADS"), sys.modules.get("torch")
    threads = torch.get_num_threads() if torch else int(before or cores())
    os.environ["OMP_NUM_THREADS"] = "1"
    try:
        with threadpool_limits(1):
            yield
    finally:
        os.environ.pop("OMP_NUM_THREADS")
        os.environ.update({"OMP_NUM_THREADS": before} if before else {})
        if "torch" in sys.modules:
            sys.modules["torch"].set_num_threads(threads)


@contextmanager
def _this_process() -> Iterator[tuple[Executor, int]]:
    executor = ThreadPoolExecutor(1)
    try:
        yield executor, 1
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _processes(workers: int) -> Iterator[tuple[Executor, int]]:
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, multiprocessing.get_context(_start_method()), _serve_parent) as executor:
        try:
            yield executor, workers
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            raise


def _start_method() -> str:
    """A fork starts with everything imported, but is safe only on Linux, without other threads and before CUDA."""
    torch = sys.modules.get("torch")
    safe = sys.platform == "linux" and threading.active_count() == 1 and not (torch and torch.cuda.is_initialized())
    return "fork" if safe else "spawn"


def _serve_parent() -> None:
    """Leave Ctrl-C to the coordinator, and end when it does, even if it is killed."""

    def follow() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, int]]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            "--scheduler needs Dask. Install it with `pip install 'plant-perception[cluster]'`."
        ) from error
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there ({error}). Check --scheduler.") from error
    with client:
        yield client.get_executor(pure=False), max(sum(client.nthreads().values()), 1)
