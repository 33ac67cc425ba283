"""A worker process, and its messages to its parent, with large arrays in them.

A pipe moves 100 MB in 50 ms. Through 16 MB of shared memory, which stay in the CPU's cache, it
takes 6 ms. Sharing a whole array would be as slow as the pipe, for its fresh pages.
"""

import io
import json
import mmap
import os
import pickle
import subprocess
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Any

from calo_core.base.parallel import start_worker

_SLOTS, _SLOT_BYTES = 4, 1 << 22
_LARGE_BYTES = 1 << 17


def launch(
    module: str, imports: Iterable[str], window: list[int], settings: dict[str, str]
) -> tuple[subprocess.Popen[bytes], "Line"]:
    """Run `module`, which must call `connect`. `settings` are defaults for its environment."""
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    process = subprocess.Popen(
        # -P keeps the working folder off the path, where a user's random.py would replace Python's.
        [sys.executable, "-P", "-m", module, str(os.getpid()), json.dumps(window), *imports],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pass_fds=window,
        env=settings | os.environ | {"PYTHONPATH": path},
    )
    return process, Line(process.stdout, process.stdin, window)


def connect() -> "Line":
    """The worker's end, once it is tied to its parent and has made its imports."""
    parent, window, *imports = sys.argv[1:]
    line = Line(sys.stdin.buffer, os.fdopen(os.dup(1), "wb"), json.loads(window))
    os.dup2(2, 1)  # Whatever a library prints must not land among the messages.
    start_worker(int(parent))
    for module in imports:
        import_module(module)
    return line


def new_window() -> list[int]:
    """The descriptor of the shared memory. Only Linux has such memory without a name or a disk."""
    if not hasattr(os, "memfd_create"):
        return []
    os.ftruncate(window := os.memfd_create("calo"), _SLOTS * _SLOT_BYTES)
    return [window]


class Line:
    """One end. `window` is that of `new_window`, and is closed here."""

    def __init__(self, incoming: Any, outgoing: Any, window: list[int]) -> None:
        self.incoming, self.outgoing, self.slots = incoming, outgoing, list[memoryview]()
        for descriptor in window:
            memory = memoryview(mmap.mmap(descriptor, 0))
            self.slots = _pieces([memory])
            os.close(descriptor)

    def send(self, *message: Any) -> None:
        buffers: list[pickle.PickleBuffer] = []
        _Pickler(rest := io.BytesIO(), protocol=5, buffer_callback=buffers.append).dump(message)
        arrays = [buffer.raw() for buffer in buffers]
        pickle.dump((rest.getvalue(), list(map(len, arrays))), self.outgoing)
        piped, shared = self._routes(arrays)
        self.outgoing.writelines(piped)
        self.outgoing.flush()
        for number, piece in enumerate(shared):
            if number >= _SLOTS:
                self._wait()
            self.slots[number % _SLOTS][: len(piece)] = piece
            self._signal()

    def receive(self) -> tuple[str, Any]:
        rest, sizes = pickle.load(self.incoming)
        import numpy as np

        arrays = [np.empty(size, np.uint8).data for size in sizes]
        piped, shared = self._routes(arrays)
        if sum(map(self.incoming.readinto, piped)) < sum(map(len, piped)):
            raise EOFError
        for number, piece in enumerate(shared):
            self._wait()
            piece[:] = self.slots[number % _SLOTS][: len(piece)]
            if number + _SLOTS < len(shared):
                self._signal()
        return pickle.loads(rest, buffers=arrays)

    def _routes(self, arrays: list[memoryview]) -> tuple[list[memoryview], list[memoryview]]:
        """The arrays for the pipe, and the pieces of the others."""
        least = _LARGE_BYTES if self.slots else float("inf")
        return [a for a in arrays if len(a) < least], _pieces(a for a in arrays if len(a) >= least)

    def _signal(self) -> None:
        self.outgoing.write(b".")
        self.outgoing.flush()

    def _wait(self) -> None:
        if not self.incoming.read(1):
            raise EOFError


def _pieces(arrays: Iterable[memoryview]) -> list[memoryview]:
    return [a[at : at + _SLOT_BYTES] for a in arrays for at in range(0, len(a), _SLOT_BYTES)]


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """NumPy would copy dates, and rows that repeat one row, into the pickle itself."""
        import numpy as np

        if type(value) is np.ndarray and value.nbytes > _LARGE_BYTES:
            if value.dtype.kind == "M":
                return np.ndarray.view, (value.view(np.int64), value.dtype)
            if value.ndim > 1 and not value.strides[0]:
                return np.broadcast_to, (value[0], value.shape)
        return NotImplemented
