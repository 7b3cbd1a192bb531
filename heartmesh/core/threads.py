"""Work on several cores, where numpy, scipy and VTK let go of Python's lock."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_MOST_THREADS = 4  # beyond this they only wait for the lock


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    """`OMP_NUM_THREADS` limits these as it does torch's, so that a batch's workers keep to one core each."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(min(int(limit) if limit.isdigit() else core_count(), _MOST_THREADS), 1)


def threaded(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The results in order. After an error or Ctrl-C, nothing more is started."""
    if thread_count() == 1:
        return [*map(work, items)]
    with ThreadPoolExecutor(thread_count()) as pool:
        return [*pool.map(work, items)]


def together(calls: Iterable[Callable[[], Result]]) -> list[Result]:
    return threaded(lambda call: call(), calls)
