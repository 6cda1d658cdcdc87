"""Running a kernel's parts on several threads.

The parts are fixed by the data's shape and write to memory of their own, so the number of
threads never changes a result.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(os.cpu_count(), "hullsight-kernel")


def run_parts(kernel: Callable[..., None], parts: int, threads: int, *arguments: object) -> None:
    """Calls `kernel(first, last, *arguments)` on ranges that together cover all parts."""
    count = max(min(threads, parts), 1)
    ranges = [(parts * index // count, parts * (index + 1) // count) for index in range(count)]
    if count > 1:
        kernel(0, 0, *arguments)  # does nothing but compile, which is best done by one thread
    others = [_pool(os.getpid()).submit(kernel, *span, *arguments) for span in ranges[1:]]
    try:
        kernel(*ranges[0], *arguments)
    finally:
        for other in others:
            other.result()
