import subprocess
import sys
import time

import psutil
import pytest

from calo_core.base.errors import CaloError
from calo_core.runs import jobs
from calo_core.runs.worker import publish

WORK = """
import time
from calo_core.base.errors import CaloError

def add(a, b, tell, progress):
    print("noise on standard output")
    progress(0.5, "Half")
    tell("first")
    return a + b

def save_then_wait(tell, progress):
    tell("its id")
    time.sleep(60)

def refuse(progress):
    raise CaloError("Too few rows.")

def wait(progress):
    progress(0.1, "Waiting")
    time.sleep(60)
"""


@pytest.fixture
def work(tmp_path, monkeypatch):
    (tmp_path / "job_work.py").write_text(WORK)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(jobs, "_spares", [])
    return __import__("job_work")


def until(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def test_a_prepared_worker_reports_and_returns(work):
    jobs.prepare("json")
    job = jobs.start(work.add, 1, b=2, tell=publish)
    job.wait()
    assert (job.state, job.result, job.step, job.published) == ("done", 3, "Half", ["first"])
    assert jobs.find(job.id) is job and not psutil.pid_exists(job.pid)


def test_a_problem_with_the_input_arrives_as_its_message(work):
    job = jobs.start(work.refuse)
    job.wait()
    assert (job.state, job.error) == ("failed", "Too few rows.")


def test_cancelled_and_killed_jobs_are_told_apart_and_harm_no_other(work):
    cancelled, killed, other = (jobs.start(work.wait) for _ in range(3))
    assert until(lambda: killed.step == "Waiting")
    cancelled.cancel()
    psutil.Process(killed.pid).kill()
    cancelled.wait(), killed.wait()
    assert [job.state for job in (cancelled, killed, other)] == [
        "cancelled",
        "interrupted",
        "running",
    ]
    other.cancel()


def test_a_job_stopped_after_saving_its_work_counts_as_done_on_the_next_server(work, monkeypatch):
    saved, unsaved = jobs.start(work.save_then_wait, publish), jobs.start(work.wait)
    monkeypatch.setattr(jobs, "_jobs", {})
    assert until(lambda: jobs.outcome(saved.id) == ("done", ""))
    assert jobs.outcome(unsaved.id) == ("interrupted", "")
    for job in (saved, unsaved):
        job.cancel()
        job.wait()


def test_too_many_jobs_are_refused(work, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_RUNNING", 1)
    monkeypatch.setattr(jobs, "_jobs", {})
    job = jobs.start(work.wait)
    with pytest.raises(CaloError, match="cancel one"):
        jobs.start(work.wait)
    job.cancel()


def test_a_worker_ends_with_a_killed_server(work):
    script = (
        "import job_work, time; from calo_core.runs import jobs\n"
        "job = jobs.start(job_work.wait)\n"
        "while job.step != 'Waiting': time.sleep(0.02)\n"
        "print(job.pid, flush=True); job.wait()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as server:
        worker = psutil.Process(int(server.stdout.readline()))
        server.kill()
    assert until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
