import os
import subprocess
import sys
import time

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

from calo_core.base.parallel import job_map

# A plain loop, and threads.
GUESSES = pytest.mark.parametrize("seconds", [0, 1e-3])


@GUESSES
def test_results_keep_their_order(seconds):
    def late(number):
        time.sleep(0.002 * (number % 3))
        return number**2

    assert job_map(late, range(12), seconds) == [number**2 for number in range(12)]
    assert job_map(late, [], seconds) == []


@GUESSES
def test_errors_come_through(seconds):
    with pytest.raises(ZeroDivisionError):
        job_map(lambda number: 1 / number, [1, 0, 2], seconds)


@pytest.mark.filterwarnings("error")
def test_a_cancel_spares_the_remaining_tasks():
    started = []

    def cancel(done, step):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        job_map(lambda n: (started.append(n), time.sleep(0.01)), range(2000), 1e-3, cancel)
    assert 0 < len(started) < 2000


@GUESSES
def test_sums_do_not_depend_on_the_threads_of_blas(seconds):
    rows = np.random.default_rng(0).standard_normal((8, 200_000))
    blas, found = ThreadpoolController().select(user_api="blas"), []
    for threads in (1, 2):
        with blas.limit(limits=threads):
            found.append(job_map(lambda row: row @ row, rows, seconds))
            assert {library["num_threads"] for library in blas.info()} <= {threads}
    assert found[0] == found[1]


def test_processes_end_with_a_parent_that_is_killed():
    script = (
        "import os, time; from calo_core.base.parallel import job_stream;"
        "work = lambda task: (print(os.getpid(), flush=True), time.sleep(60));"
        "list(job_stream(work, [0], processes=2))"
    )
    quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script], **quiet) as parent:
        assert int(parent.stdout.readline()) != parent.pid
        parent.kill()
        parent.wait()
        # The pipe closes when the last process that holds it has ended.
        assert parent.communicate(timeout=30)[0] == b""


def test_a_small_graph_loads_neither_joblib_nor_dask():
    script = (
        "import sys, numpy, calo_core as calo;"
        "calo.discover(numpy.random.default_rng(0).random((4, 500)));"
        "sys.exit(any(name in sys.modules for name in ('joblib', 'distributed')))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_importing_changes_no_variable_and_only_our_workers_rest_their_threads():
    script = (
        "import os; before = dict(os.environ); import calo_core.cli, calo_core.runs.worker;"
        "assert dict(os.environ) == before; from calo_core.base.parallel import job_stream;"
        "read = lambda task: os.environ.get('OMP_WAIT_POLICY');"
        "assert list(job_stream(read, [0], processes=2)) == [(0, 'PASSIVE')] and not read(0)"
    )
    plain = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"}
    assert subprocess.run([sys.executable, "-c", script], env=plain).returncode == 0
