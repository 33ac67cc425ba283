"""The process in which one background job runs. See `jobs`."""

import os
import pickle
import signal
import sys
import threading
import time
import traceback
from importlib import import_module
from typing import Any, BinaryIO

from calo_core.base.errors import CaloError
from calo_core.base.parallel import start_worker

_SECONDS_BETWEEN_REPORTS = 0.05
_pipes: list[BinaryIO] = []
_lock = threading.Lock()


def publish(content: Any) -> None:
    """Pass this to a job's function as a callback: `content` arrives in `Job.published`."""
    _send("published", content)


def _send(kind: str, content: Any) -> None:
    message = pickle.dumps((kind, content), protocol=5)
    with _lock:
        for pipe in _pipes:
            pipe.write(message)
            pipe.flush()


def main(server: str, *modules: str) -> None:
    # Whatever a library prints must not land among the messages.
    _pipes.append(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    start_worker(int(server))
    for module in modules:
        import_module(module)
    if not sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        return

    reported = 0.0

    def progress(done: float, step: str) -> None:
        nonlocal reported
        if time.monotonic() - reported > _SECONDS_BETWEEN_REPORTS:
            reported = time.monotonic()
            _send("progress", (float(done), step))

    try:
        function, args, keywords = pickle.load(sys.stdin.buffer)
        _send("result", function(*args, progress=progress, **keywords))
    except CaloError as error:
        _send("error", str(error))
    except MemoryError:
        _send("error", "This machine ran out of memory. Choose fewer channels or cases.")
    except Exception as error:
        traceback.print_exc()
        _send("error", f"The job stopped on an unexpected error: {error!r}.")


if __name__ == "__main__":
    # Run as the module that `publish` is imported from, so that both share the pipe.
    import_module("calo_core.runs.worker").main(*sys.argv[1:])
