"""Each feature as a command and in Python, on a usual input and on one ten times as large.

A command's time includes starting Python and importing. Both are the best of two runs.
"""

import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from os import environ
from pathlib import Path

import calo_core as calo
from benchmarks.dashboard import chain_csv
from tests.labelled import as_csv, bumps


def best(work):
    times = []
    for _ in range(2):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return f"{min(times):.2f}"


def command(words):
    line = [sys.executable, "-m", "calo_core.cli", *shlex.split(words)]
    return best(lambda: subprocess.run(line, check=True, capture_output=True))


def timings(scale):
    chain_csv(".", 10, 2000 * scale).rename("stream.csv")
    as_csv(bumps(40 * scale), Path("cases.csv"))
    stream, cases = calo.load("stream.csv"), calo.load("cases.csv")
    chain_csv(".", 10, 200 * scale).rename("incident.csv")
    graph = calo.discover(stream)
    start = str(stream.times[0][1500])
    model = calo.CaLoNetClassifier(random_state=0)
    features = {
        "inspect stream.csv": lambda: calo.load("stream.csv"),
        "graph stream.csv -o links.csv": lambda: calo.discover(stream),
        "graph stream.csv --method sat": lambda: calo.fit_sat(stream),
        "effects stream.csv --source 'sensor 0'": lambda: calo.effects(stream, graph, "sensor 0"),
        f"impact stream.csv --outcome 'sensor 1' --start '{start}'": lambda: calo.impact(
            stream, "sensor 1", start
        ),
        "forecast stream.csv": lambda: calo.forecast(stream, graph).table(),
        "causes stream.csv": lambda: calo.root_causes(stream),
        "spectra stream.csv": lambda: calo.spectral_links(stream, graph),
        "causes incident.csv --normal stream.csv": lambda: calo.root_causes("incident.csv", stream),
        "report stream.csv": None,
        "train cases.csv --no-baseline -o run.zip": lambda: model.fit(cases.cases, cases.labels),
        "predict run.zip cases.csv": lambda: model.predict(cases.cases),
        "explain run.zip cases.csv --pick all -o maps.npz": lambda: calo.grad_cam(
            model, cases.cases
        ),
    }
    return {words: (command(words), best(call) if call else "") for words, call in features.items()}


def main():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        environ["CALO_HOME"] = folder
        print("| `calo` | Command, s | Python, s | Command at 10×, s | Python at 10×, s |")
        print(f"|---|--:|--:|--:|--:|\n| `--help` | {command('--help')} | | | |", flush=True)
        usual, large = timings(1), timings(10)
        for words in usual:
            print(f"| `{words}` | {' | '.join((*usual[words], *large[words]))} |")


if __name__ == "__main__":
    main()
