"""Running jobs on threads or on a Dask cluster, with few results in memory at a time."""

from __future__ import annotations

import importlib.metadata
import os
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

from .. import __version__

Item = TypeVar("Item")
Result = TypeVar("Result")


def default_threads() -> int:
    """The cores that this process may use, up to the number that reading files can keep busy."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, 8)


def map_in_order(
    function: Callable[[Item], Result], items: Iterable[Item], client: Any = None, threads: int = 1
) -> Generator[Result, None, None]:
    """Yield ``function(item)`` for each item in order, from a ``dask.distributed`` client or from threads."""
    if client is None and threads == 1:
        yield from map(function, items)
        return
    if client is not None:
        _check_workers(client)
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads) if client is None else None
    try:
        for item in items:
            # Nothing is scattered, so the scheduler can repeat whatever a lost worker held.
            pending.append(pool.submit(function, item) if pool else client.submit(function, item, pure=False))
            # Workers may join while the work goes on.
            if len(pending) > 8 and len(pending) > 3 * (threads if pool else sum(client.nthreads().values())):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
        if pool:
            pool.shutdown()


def _check_workers(client: Any) -> None:
    """Dask waits for ever on a task that no worker can unpack, so look first."""
    versions = client.run(importlib.metadata.version, "openmm_ksmsm", on_error="return")
    for worker, version in versions.items():
        if version != __version__:
            has = version if isinstance(version, str) else "none"
            raise ValueError(f"The Dask workers need openmm_ksmsm {__version__}, but {worker} has {has}.")
    if not versions:
        warnings.warn("The Dask cluster has no workers yet; waiting for them.", stacklevel=2)


def map_on_backend(
    function: Callable[[Item], Result], items: Sequence[Item], backend: Any, n_parts: int
) -> Generator[Result, None, None]:
    """Yield the same from an MDAnalysis backend, which gets the items in up to `n_parts` groups."""
    edges = sorted({len(items) * part // n_parts for part in range(n_parts + 1)})
    groups = [items[start:stop] for start, stop in pairwise(edges)]
    for results in backend.apply(partial(_map_group, function), groups):
        yield from results


def _map_group(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return [function(item) for item in items]
