"""Spreading work over this machine's cores, or over a cluster's."""

import atexit
import gc
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import cache, partial
from typing import Any, TypeVar

from calo_core.base.cluster import current_cluster
from calo_core.base.errors import WorkerDied
from calo_core.base.progress import Progress, silent

Task = TypeVar("Task")
Result = TypeVar("Result")

_WORTH_THREADS = 2e-4
"""Seconds a task."""
_WORTH_A_POOL = 4e-3
"""Seconds in all: ten times what it costs to start and end the threads."""


def core_count() -> int:
    """The cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_map(
    work: Callable[[Task], Result],
    tasks: Sequence[Task],
    progress: Progress = silent,
    step: str = "",
    threads: int | None = None,
) -> list[Result]:
    """Run `work`, which should release the GIL, on `threads` or every core, in the tasks' order.

    Each call has its own threads. numba's `parallel=True` would abort the process when two
    browser tabs compute at once on a machine without OpenMP or TBB.
    """
    pool, results = ThreadPoolExecutor(threads or core_count()), []
    try:
        for result in (pool.map if len(tasks) > 1 and threads != 1 else map)(work, tasks):
            results.append(result)
            progress(len(results) / len(tasks), step)
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def spread(
    kernel: Callable[[int, int], object],
    n_jobs: int,
    seconds: float,
    progress: Progress = silent,
    step: str = "",
) -> None:
    """Call `kernel(first, last)` on ranges that cover `n_jobs` like jobs.

    `seconds` is a rough guess at the whole work on one core. Tiny work is not worth a thread,
    and long work is cut finely enough for progress to move and for a cancel to be noticed.
    """
    if seconds < _WORTH_A_POOL or n_jobs < 2:
        kernel(0, n_jobs)
        progress(1.0, step)
        return
    parts = min(max(2 * core_count(), int(seconds / 0.1)), n_jobs)
    thread_map(
        lambda part: kernel(n_jobs * part // parts, n_jobs * (part + 1) // parts),
        range(parts),
        progress,
        step,
    )


def job_map(
    work: Callable[[Task], Result],
    tasks: Sequence[Task],
    seconds_each: float,
    progress: Progress = silent,
    step: str = "",
) -> list[Result]:
    """As `thread_map`, but on the cluster when within `cluster(address)`.

    `work` may be a closure, and all that it holds is then sent along. It must return its result,
    change nothing else, and draw random numbers only from a seed of its task's own.
    `seconds_each` is a rough guess, by which short work is spared threads.
    """
    progress(0, step)
    alike = partial(_with_one_blas_thread, work)
    if scheduler := current_cluster():
        results = {}
        with closing(scheduler.stream(alike, tasks, batched=True)) as arriving:
            for index, result in arriving:
                results[index] = result
                progress(len(results) / len(tasks), step)
        return [results[index] for index in range(len(tasks))]
    with one_blas_thread():
        if seconds_each < _WORTH_THREADS:
            return [work(task) for task in tasks]
        return thread_map(alike, tasks, progress, step)


def job_stream(
    work: Callable[[Task], Result], tasks: Sequence[Task], *, processes: int
) -> Generator[tuple[int, Result], None, None]:
    """Each task's place and result as it arrives. Closing it cancels the rest.

    For long tasks that hold the GIL or may crash: they run one by one in joblib's `processes`, or
    on the cluster's workers.
    """
    if scheduler := current_cluster():
        yield from scheduler.stream(work, tasks, batched=False)
        return
    from joblib import Parallel, delayed

    from calo_core.base.packing import call_packed, pack

    arriving = Parallel(
        max(processes, 2),  # With one, joblib would run them in this process.
        return_as="generator_unordered",
        batch_size=1,
        initializer=start_worker,
        initargs=(os.getpid(),),
        backend="loky",
    )(delayed(call_packed)(pack(partial(_numbered, work, *place))) for place in enumerate(tasks))
    try:
        for result in arriving:  # noqa: UP028 (`yield from` would close it before the filter is set)
            yield result
    except BrokenExecutor as error:
        raise WorkerDied("The process that ran it died, perhaps for lack of memory.") from error
    finally:
        # joblib warns of cancelled tasks, but cancelling is what closing is for.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            arriving.close()


def tune_own_process() -> None:
    """For processes that are our own, before they import the engine.

    By default torch's threads spin between operations. Beside a busy browser or another worker,
    that makes training several times slower. And importing makes a million objects and no garbage:
    hunting for it then, and again on exit, takes a fifth of a command's time.
    """
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def start_worker(parent: int) -> None:
    """Tie this process to its parent. Were that killed, it would otherwise linger."""
    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            # A killed parent that nobody has collected yet still has its id.
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    tune_own_process()
    threading.Thread(target=watch, daemon=True).start()


def _numbered(work: Callable[[Task], Result], index: int, task: Task) -> tuple[int, Result]:
    return index, work(task)


def _with_one_blas_thread(work: Callable[[Task], Result], task: Task) -> Result:
    with one_blas_thread():
        return work(task)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS rounds differently on several threads, so a task gets one wherever it runs."""
    blas = _blas("scipy.linalg" in sys.modules)
    # Some builds have one limit for the whole process. Whoever set it must be the one to lift it.
    limited = all(library.num_threads == 1 for library in blas.lib_controllers)
    with nullcontext() if limited else blas.limit(limits=1):
        yield


@cache
def _blas(with_scipy: bool) -> Any:
    """The libraries that are loaded. Looking takes milliseconds; scipy brings a second one."""
    import numpy  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
