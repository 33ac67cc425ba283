"""Background jobs: a function runs in a worker process, and outlives clicks and refreshes.

Jobs belong to the process that starts them and end with it. Arguments and results pass through
pipes between our own two processes. Only a job's outcome is written down, for the next server.
"""

import json
import pickle
import secrets
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

from calo_core.base.errors import CaloError
from calo_core.base.folders import home, in_home, write_atomically
from calo_core.base.handover import Line, launch

State = Literal["running", "done", "failed", "cancelled", "interrupted"]
MAX_RUNNING = 8
_FINISHED_KEPT = 16

_jobs: dict[str, "Job"] = {}
_spares: list[tuple[subprocess.Popen[bytes], Line]] = []
_lock = threading.Lock()


class Job:
    def __init__(self, worker: subprocess.Popen[bytes], line: Line, task: bytes) -> None:
        self.id = secrets.token_hex(8)
        self.state: State = "running"
        self.done = 0.0
        self.step = "Starting"
        self.published: list[Any] = []
        """What the function has passed to `worker.publish` so far."""
        self.saved: str | None = None
        """The last text among those: the id of what the function has put on the disk."""
        self.about: dict[str, str] = {}
        """For its starter to note what it works on."""
        self.result: Any = None
        self.error = ""
        self.pid = worker.pid
        self._worker = worker
        self._first_report: tuple[float, float] | None = None
        self._listener = threading.Thread(target=self._listen, args=(line, [task]), daemon=True)
        self._listener.start()

    @property
    def seconds_left(self) -> float | None:
        """From the pace since the first report, which leaves out the time to start."""
        if self._first_report is None:
            return None
        since, done_then = self._first_report
        elapsed, gained = time.monotonic() - since, self.done - done_then
        return elapsed / gained * (1 - self.done) if elapsed > 1 and gained > 0 else None

    def cancel(self) -> None:
        if self.state == "running":
            self.state = "cancelled"
            self._worker.kill()

    def wait(self, seconds: float | None = None) -> None:
        self._listener.join(seconds)

    def _listen(self, line: Line, task: list[bytes]) -> None:
        try:
            with suppress(OSError, EOFError, pickle.UnpicklingError), line.incoming:
                with line.outgoing:
                    line.outgoing.write(task.pop())
                while self.state == "running":
                    self._receive(*line.receive())
        finally:
            if self.state == "running":
                self.state = "interrupted"
            self._worker.kill()
            self._write_outcome()
            self._worker.wait()

    @property
    def outcome(self) -> tuple[State, str]:
        """Its state and error, were it to end now. With its work saved, a stop loses nothing."""
        if self.state in ("running", "interrupted"):
            return "done" if self.saved else "interrupted", ""
        return self.state, self.error

    def _write_outcome(self) -> None:
        with suppress(CaloError):  # A full disk must not fail the job.
            write_atomically(home("jobs") / self.id, json.dumps(self.outcome).encode())

    def _receive(self, kind: str, content: Any) -> None:
        if kind == "progress":
            self.done, self.step = content
            if self._first_report is None and self.done > 0:
                self._first_report = time.monotonic(), self.done
        elif kind == "published":
            self.published.append(content)
            if isinstance(content, str):
                self.saved = content
                self._write_outcome()
        elif kind == "result":
            self.result, self.state = content, "done"
        else:
            self.error, self.state = content, "failed"


def start(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Job:
    """Run `function(*args, progress=..., **keywords)`, which must be importable, in a worker."""
    task = pickle.dumps((function, args, keywords), protocol=5)
    with _lock:
        finished = [job.id for job in _jobs.values() if job.state != "running"]
        if len(_jobs) - len(finished) >= MAX_RUNNING:
            raise CaloError(f"{MAX_RUNNING} jobs are running. Wait for one, or cancel one.")
        for id in finished[:-_FINISHED_KEPT]:
            del _jobs[id]
        spare = _spares.pop() if _spares else None
        job = Job(*(spare if spare and spare[0].poll() is None else _launch()), task)
        _jobs[job.id] = job
    return job


def find(id: str) -> Job | None:
    """None for a job of an earlier server, or one that finished long ago."""
    return _jobs.get(id)


def outcome(id: str) -> tuple[State, str]:
    """How a job ended, and its error, even if an earlier server ran it."""
    if job := find(id):
        return job.outcome
    try:
        state, error = json.loads(in_home("jobs", id).read_bytes())
    except (OSError, ValueError):
        return "interrupted", ""
    return state, error


def prepare(*modules: str) -> None:
    """Have a worker import `modules` now, so that the next job starts seconds sooner."""
    with _lock:
        if not _spares and all(job.state != "running" for job in _jobs.values()):
            _spares.append(_launch(*modules))


def _launch(*modules: str) -> tuple[subprocess.Popen[bytes], Line]:
    return launch("calo_core.runs.worker", modules, [], {})
