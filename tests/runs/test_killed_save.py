import subprocess
import sys

import pytest

import calo_core as calo
from calo_core.evaluate.record import Settings
from calo_core.evaluate.run import train_and_test
from calo_core.runs import saved
from tests.labelled import bumps

# Saves a copy of a run, and is killed halfway through the given file.
KILLED = """
import sys, psutil
from pathlib import Path
from calo_core.runs import saved

id, moment = sys.argv[1:]
record = (saved.run_folder(id) / saved.RECORD).read_bytes()
record = record.replace(b'"created": "2', b'"created": "3')
weights = (saved.run_folder(id) / saved.WEIGHTS).read_bytes()

def die(path, content):
    with path.open("wb") as file:
        file.write(content[: len(content) // 2] if path.name == moment else content)
    if path.name == moment:
        print("killed while saving", flush=True)
        psutil.Process().kill()

Path.write_bytes = die
saved._store(record, weights)
"""


@pytest.mark.parametrize("moment", [saved.WEIGHTS, saved.RECORD])
def test_a_kill_while_saving_leaves_earlier_runs_whole(moment):
    run = train_and_test(bumps(), Settings(epochs=1, device="cpu", folds=1))
    id = saved.save_run(run)
    process = subprocess.run([sys.executable, "-c", KILLED, id, moment], capture_output=True)
    assert b"killed while saving" in process.stdout, process.stderr
    assert list(saved.saved_runs()) == [id]
    assert calo.load_run(id).predict(bumps()).equals(run.predict(bumps()))
    assert saved.save_run(train_and_test(bumps(seed=1), run.record.settings)) in saved.saved_runs()
