"""Reading files in a second process, which is ended once it takes more than their size explains.

A few bytes can ask a library for gigabytes, or for a loop without end, and only a process can be
stopped there. It is watched from outside, as `setrlimit` caps no memory on macOS or Windows. It is
started afresh, as forking is unsafe beside threads, and `multiprocessing` would run the user's
script again.
"""

import atexit
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import psutil

from calo_core.base.errors import CaloError
from calo_core.base.handover import Line, connect, launch, new_window
from calo_core.base.progress import Progress, silent

Result = TypeVar("Result")

MEMORY, SECONDS = 1e9, 5.0
"""Any file may take this much, which keeps a refusal within 2 GB and 10 s, the server included."""
MEMORY_A_BYTE, SECONDS_A_BYTE = 300, 2e-6
"""Reading holds up to three copies of the numbers, so these admit packing to a hundredth."""
SECONDS_A_REPORT = 0.01
"""Progress is reported once a file, and a tiny file was measured to take 1.2 ms."""
_SHARE_OF_FREE_MEMORY = 0.8
"""The rest is left for the other programs, however large the file."""
_SECONDS_BETWEEN_LOOKS = 0.01
"""Memory fills at a few GB a second, so the cap is passed by tens of MB at most."""
_SETTINGS = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1", "OPENBLAS_NUM_THREADS": "1"}
"""Without large pages, 100 MB of bytes cost 40 ms in fresh pages alone. BLAS's threads would spin
while both processes import."""

_idle: dict[int, "_Worker"] = {}
"""By the id of the process that started it: a forked child must not share its parent's pipes."""


def bounded(
    read: Callable[[Progress], Result], name: str, size: int, progress: Progress = silent
) -> Result:
    """What `read(progress)` returns or raises. `name` and `size` are those of its files."""
    worker = _idle.pop(os.getpid(), None)
    if worker is None or worker.process.poll() is not None:
        worker = _Worker()
    try:
        kind, content = worker.run(read, name, size, progress)
    except BaseException:
        worker.stop()
        raise
    if _idle.setdefault(os.getpid(), worker) is not worker:
        worker.stop()
    if kind == "error":
        raise content
    return content


def size_on_disk(paths: Sequence[Path]) -> int:
    """Of files, and of all within folders. What cannot be opened is for the reader to explain."""
    size = 0
    for path in paths:
        with suppress(OSError):
            inside = path.rglob("*") if path.is_dir() else [path]
            size += sum(one.stat().st_size for one in inside if one.is_file())
    return size


@cache
def start_early(module: str) -> None:
    """Have a worker import `module` now, while this process does its own imports."""
    if os.getpid() not in _idle:
        with suppress(OSError):  # It may never be needed.
            _idle[os.getpid()] = _Worker(module)


@atexit.register
def _stop_idle() -> None:
    if worker := _idle.pop(os.getpid(), None):
        worker.stop()


class _Worker:
    def __init__(self, *modules: str) -> None:
        self.process, line = launch(__name__, modules, new_window(), _SETTINGS)
        self.messages: SimpleQueue[tuple[str, Any]] = SimpleQueue()
        threading.Thread(target=self._listen, args=[line], daemon=True).start()

    def _listen(self, line: Line) -> None:
        with suppress(Exception), line.incoming:
            while True:
                self.messages.put(line.receive())
        self.messages.put(("ended", None))

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        assert self.process.stdin
        with suppress(OSError):
            self.process.stdin.close()

    def run(self, read: Callable, name: str, size: int, progress: Progress) -> tuple[str, Any]:
        import cloudpickle

        assert self.process.stdin
        with suppress(OSError):
            cloudpickle.dump(read, self.process.stdin)
            self.process.stdin.flush()
        kind, content = self.messages.get()
        if kind == "ended":
            raise CaloError(f"{sys.executable} could not be started to read {name}. Try again.")
        free = _SHARE_OF_FREE_MEMORY * psutil.virtual_memory().available
        memory = max(MEMORY, min(MEMORY + MEMORY_A_BYTE * size, free))
        seconds, need = SECONDS + SECONDS_A_BYTE * size, "more memory than there is"
        (pid, held, worked), began = content, time.monotonic()
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)  # On Windows, `self.process` may be only its launcher.
            while kind != "ended":
                with suppress(Empty):
                    kind, content = self.messages.get(timeout=_SECONDS_BETWEEN_LOOKS)
                    if kind in ("result", "error"):
                        return kind, content
                    if kind == "progress":
                        seconds += SECONDS_A_REPORT
                        progress(*content)
                holds, works = _usage(process)
                if holds - held > memory:
                    need = f"more than {memory / 1e9:.1f} GB of memory"
                    break
                # A busy machine stretches the one clock, and many cores the other.
                if min(time.monotonic() - began, works - worked) > seconds:
                    need = f"more than {seconds:,.0f} s"
                    break
        raise CaloError(
            f"{name} is damaged, or takes {need} to read, which is the limit for a file of its "
            "size. Save only the data again, uncompressed, or a shorter period of it."
        )


def _usage(process: psutil.Process) -> tuple[int, float]:
    """Resident bytes, and seconds of CPU time."""
    return process.memory_info().rss, sum(process.cpu_times()[:2])


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to act on.
    line = connect()
    while line.incoming.peek(1):
        read = pickle.load(line.incoming)
        line.send("begun", (os.getpid(), *_usage(psutil.Process())))
        try:
            line.send("result", read(lambda *report: line.send("progress", report)))
        except MemoryError:
            return
        except Exception as error:
            if not isinstance(error, CaloError):
                error.add_note(traceback.format_exc())
            line.send("error", error)


if __name__ == "__main__":
    _serve()
