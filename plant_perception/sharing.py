"""Sharing the work on a large scene among threads. The pieces don't depend on how many there are, nor do results."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain
from typing import Any, TypeVar

from plant_perception.errors import InputError

BATCH = 48  # plants that are worked on together

Each = Callable[..., Iterator[Any]]  # `map`, or that of a pool of threads
Item = TypeVar("Item")
Answer = TypeVar("Answer")


@contextmanager
def on_threads(threads: int) -> Iterator[Each]:
    if threads < 1:
        raise InputError(f"`threads` can't be {threads}; give 1 or more")
    with ThreadPoolExecutor(threads) as pool:
        yield pool.map if threads > 1 else map


def in_batches(work: Callable[[Sequence[Item]], list[Answer]], items: Sequence[Item], each: Each) -> list[Answer]:
    batches = [items[start : start + BATCH] for start in range(0, len(items), BATCH)]
    return list(chain.from_iterable(each(work, batches)))
