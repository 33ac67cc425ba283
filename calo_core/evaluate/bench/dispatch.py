"""Where a grid's cells run: in this process, in several, or on the cluster."""

import time
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import closing

import psutil

from calo_core.base.cluster import current_cluster
from calo_core.base.errors import WorkerDied
from calo_core.base.parallel import core_count, job_stream
from calo_core.evaluate.bench.cells import Cell, Result, run_cell
from calo_core.evaluate.bench.entries import DISCOVERY

Arrivals = Generator[tuple[Cell, Result], None, None]

_WORTH_PROCESSES = 10.0
"""Seconds of work. A new process spends two of them on imports."""
_BYTES_TO_TRAIN, _BYTES_TO_DISCOVER = 2**30, 2**29
_COPIES_OF_THE_DATA = 6


def run_cells(cells: Sequence[Cell], jobs: int | None) -> Arrivals:
    """Each cell with its result, as it finishes. `jobs` is how many run at once on this machine."""
    waiting = deque(cells)
    if not cells:
        return
    if cells[0].timed:
        jobs = 1
    elif current_cluster():
        jobs = 2
    elif jobs is None:
        jobs = usual_jobs(cells)
        if cells[0].task == DISCOVERY:
            yield from _while_quick(waiting)
    if jobs == 1:
        yield from ((cell, run_cell(cell)) for cell in waiting)
    else:
        yield from _elsewhere(list(waiting), jobs)


def usual_jobs(cells: Sequence[Cell]) -> int:
    """One a core, as far as memory allows; one in all where they would share a GPU."""
    methods = {cell.method for cell in cells if cell.method.task not in (DISCOVERY, None)}
    if devices := {method.identity["device"] for method in methods} - {"cpu"}:
        from calo_core.base.devices import choose_device

        if any(choose_device(device).name != "cpu" for device in devices):
            return 1
    threads = max((method.identity["threads"] for method in methods), default=1)
    sets = {cell.entry.data for cell in cells if cell.entry.data}
    largest = max(sum(case.nbytes for case in data.cases) for data in sets)
    each = _BYTES_TO_DISCOVER if cells[0].task == DISCOVERY else _BYTES_TO_TRAIN
    room = psutil.virtual_memory().available // (each + _COPIES_OF_THE_DATA * largest)
    return max(1, min(core_count() // threads, room, len(cells)))


def _while_quick(waiting: deque[Cell]) -> Arrivals:
    """Run cells here, until those that are left look worth starting processes for."""
    # A method's first cell also loads it, and says little about the next.
    seconds: dict[object, list[float]] = {}
    while waiting:
        cell, started = waiting.popleft(), time.perf_counter()
        result = run_cell(cell)
        seconds.setdefault(cell.method, []).append(time.perf_counter() - started)
        yield cell, result
        spent = sum(sum(own[1:]) + max(own[0] - 3, 0) for own in seconds.values())
        expected = spent / sum(map(len, seconds.values())) * len(waiting)
        if spent > 1 and expected > _WORTH_PROCESSES and len(waiting) > 1:
            return


def _elsewhere(cells: list[Cell], jobs: int) -> Arrivals:
    """When a process dies, each cell that it may have been running is tried on its own."""
    waiting = dict.fromkeys(cells)
    while waiting:
        batch = list(waiting)
        try:
            with closing(job_stream(run_cell, batch, processes=jobs)) as arriving:
                for index, result in arriving:
                    del waiting[batch[index]]
                    yield batch[index], result
        except WorkerDied as death:
            for cell in death.tasks or list(waiting)[:jobs]:
                del waiting[cell]
                try:
                    [(_, result)] = job_stream(run_cell, [cell], processes=jobs)
                except WorkerDied as again:
                    result = Result(error=str(again))
                yield cell, result
