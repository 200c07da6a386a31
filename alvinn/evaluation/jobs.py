"""Spreads work over cores, or over whatever backend joblib has been given."""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, redirect_stdout
from typing import Any, TypeVar

from sim.errors import check_range

T = TypeVar("T")
MAX_JOBS = 256


def _call(function: Callable[..., T], task: tuple[Any, ...], prints_to_stderr: bool) -> T:
    """Run one task in a worker, which prints to the same stream as its parent process."""
    with redirect_stdout(sys.stderr) if prints_to_stderr else nullcontext():
        return function(*task)


def in_parallel(
    function: Callable[..., T],
    tasks: Sequence[tuple[Any, ...]],
    jobs: int | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Iterator[T]:
    """Yield `function(*task)` for each task, in order. If `jobs` is None, every core is used."""
    from joblib import Parallel, delayed, effective_n_jobs

    if jobs is not None:
        check_range("jobs", jobs, 1, MAX_JOBS, whole=True)
    parallel = Parallel(min(jobs or effective_n_jobs(-1), len(tasks)), return_as="generator", batch_size=1)
    results = parallel(delayed(_call)(function, task, sys.stdout is sys.stderr) for task in tasks)
    try:
        for done, result in enumerate(results, 1):
            progress(done / len(tasks))
            yield result
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns if any work is cancelled
            results.close()  # this stops the workers
