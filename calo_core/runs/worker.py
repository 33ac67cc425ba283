"""The process in which one background job runs. See `jobs`."""

import pickle
import signal
import threading
import time
import traceback
from importlib import import_module
from typing import Any

from calo_core.base.errors import CaloError
from calo_core.base.handover import Line, connect

_SECONDS_BETWEEN_REPORTS = 0.05
_lines: list[Line] = []
_lock = threading.Lock()


def publish(content: Any) -> None:
    """Pass this to a job's function as a callback: `content` arrives in `Job.published`."""
    _send("published", content)


def _send(kind: str, content: Any) -> None:
    with _lock:
        for line in _lines:
            line.send(kind, content)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _lines.append(line := connect())
    if not line.incoming.peek(1):
        return

    reported = 0.0

    def progress(done: float, step: str) -> None:
        nonlocal reported
        if time.monotonic() - reported > _SECONDS_BETWEEN_REPORTS:
            reported = time.monotonic()
            _send("progress", (float(done), step))

    try:
        function, args, keywords = pickle.load(line.incoming)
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
    import_module("calo_core.runs.worker").main()
