"""Using every core without torch's own threads, which wait for each other after each operation."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import torch

from calo_core.base.devices import threads_for, torch_threads
from calo_core.base.parallel import Result, Task, core_count, one_blas_thread, thread_map
from calo_core.base.progress import Progress, silent

_MOST_WORKERS = 8
"""Each holds a batch in memory, and more would mostly queue for the interpreter."""


@dataclass(frozen=True)
class Workers:
    """Threads that work without gradients. Tasks must not draw from torch's random generator."""

    count: int

    def map(
        self,
        work: Callable[[Task], Result],
        tasks: Sequence[Task],
        progress: Progress = silent,
        step: str = "",
    ) -> list[Result]:
        progress(0, step)
        return thread_map(torch.no_grad()(work), tasks, progress, step, self.count)

    @contextmanager
    def meanwhile(
        self, work: Callable[["Workers", Progress], Result], progress: Progress
    ) -> Iterator[Callable[[], Result]]:
        """Do `work` on the other cores during the block. It yields a way to await the result.

        With one worker, the work is done when its result is asked for. `progress` is only called
        from this thread.
        """
        if self.count == 1:
            yield partial(work, self, progress)
            return
        abandoned, latest = threading.Event(), (0.0, "")

        def report(done: float, step: str) -> None:
            nonlocal latest
            latest = done, step
            if abandoned.is_set():
                raise CancelledError

        def result() -> Result:
            while not wait([future], 0.1).done:
                progress(*latest)
            return future.result()

        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(work, Workers(self.count - 1), report)
            try:
                yield result
            finally:
                abandoned.set()


@contextmanager
def working_on(device: torch.device, values: int) -> Iterator[Workers]:
    """Share out the threads that torch may use, for batches of `values` numbers.

    A GPU is fed by the calling thread alone.
    """
    cores, threads = min(torch.get_num_threads(), core_count()), threads_for(values)
    with torch_threads(threads), one_blas_thread():
        yield Workers(min(cores // threads, _MOST_WORKERS) if device.type == "cpu" else 1)
