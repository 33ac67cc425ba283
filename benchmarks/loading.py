"""Reading each format beside its usual library, and drawing a long recording.

Each CSV reading runs in a fresh process, after its imports. Memory is the rise of its peak.
CPU time and memory include those of the worker in which calo reads.
With --data FOLDER, the files of FOLDER/files are checked against its EXPECTED.tsv, and the sets of
FOLDER/uea are read beside aeon.
"""

import argparse
import csv
import json
import multiprocessing
import shutil
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import edfio
import h5py
import netCDF4
import nptdms
import numpy as np
import pandas as pd
import plotly.io as pio
import psutil
import pyarrow as pa
import pyarrow.csv
import scipy.io.arff

from calo_core.base.errors import CaloError
from calo_core.data.loading import load
from calo_core.figures.data.series import case_figure
from tests.instruments import WRITERS
from tests.oversized import OVERSIZED

CHANNELS = 16
# Name: rows, channels, decimals, and pandas' keywords for reading it back.
TABLES = {
    "clean, a tenth": (77_000, 12, 6, {}),
    "clean": (770_000, 12, 6, {}),
    "whole numbers": (1_500_000, 12, 0, {}),
    "wide": (11_000, 1_000, 6, {}),
    "NA in 1% of cells": (770_000, 12, 6, {}),
    "German": (770_000, 12, 6, {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M:%S"}),
}


def write_table(path, name):
    rows, channels, decimals, dialect = TABLES[name]
    rng = np.random.default_rng(0)
    times = pa.array(pd.date_range("2020", periods=rows, freq="min").to_numpy("M8[s]"))
    columns = {"time": pa.compute.strftime(times, dialect.get("date_format", "%Y-%m-%d %H:%M:%S"))}
    for channel in range(channels):
        cells = pa.array(rng.normal(0, 1 if decimals else 200, rows).round(decimals)).cast("string")
        if name.startswith("NA"):
            cells = pa.compute.if_else(rng.random(rows) < 0.01, "NA", cells)
        columns[f"x{channel}"] = pa.compute.replace_substring(
            cells, ".", dialect.get("decimal", ".")
        )
    style = pyarrow.csv.WriteOptions(delimiter=dialect.get("sep", ","), quoting_style="none")
    pyarrow.csv.write_csv(pa.table(columns), path, style)


def read_with_pandas(path, **dialect):
    return pd.read_csv(path, parse_dates=["time"], **dialect)


def usage():
    """Resident bytes and CPU seconds, of this process and its workers."""
    size, seconds = psutil.Process().memory_info().rss, time.process_time()
    for worker in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):
            size += worker.memory_info().rss
            seconds += sum(worker.cpu_times()[:2])
    return size, seconds


def measure(reader, path, keywords):
    """Wall seconds, CPU seconds and the peak rise in resident bytes."""
    path.with_name("first.csv").write_text("a,b\n1,2\n3,5\n")
    load(path.with_name("first.csv"))  # The worker's imports are not counted either.
    done, (size, cpu) = threading.Event(), usage()
    sizes, watching = [size], []

    def watch():
        while not done.wait(0.01):
            sizes.append(usage()[0])
        watching.append(time.thread_time())

    (watcher := threading.Thread(target=watch)).start()
    wall = time.perf_counter()
    reader(path, **keywords)
    wall = time.perf_counter() - wall
    done.set()
    watcher.join()
    return wall, usage()[1] - cpu - watching[0], max(sizes) - size


def best_of(repeats, *task):
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        runs = np.array([pool.apply(measure, task) for _ in range(repeats)])
    return runs[:, 0].min(), runs[:, 1].min(), runs[:, 2].max()


def tables(names, repeats):
    print("| File | MB | calo, s | pandas, s | Ratio | Ratio of CPU time | Memory / file |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name in names:
            write_table(path, name)
            size = path.stat().st_size
            ours = best_of(repeats, load, path, {})
            peer = best_of(repeats, read_with_pandas, path, TABLES[name][-1])
            print(
                f"| {name} | {size / 1e6:.0f} | {ours[0]:.2f} | {peer[0]:.2f} | "
                f"{ours[0] / peer[0]:.2f} | {ours[1] / peer[1]:.2f} | {ours[2] / size:.1f} |",
                flush=True,
            )


def library_reads(path):
    """The same numbers as one matrix of floats, by the format's own library."""
    match path.suffix:
        case ".edf" | ".bdf":
            read = edfio.read_edf if path.suffix == ".edf" else edfio.read_bdf
            return np.array([signal.data for signal in read(path).signals])
        case ".mat" if "old" in path.name:
            return np.ascontiguousarray(scipy.io.loadmat(path)["x"].T)
        case ".mat" | ".h5":
            with h5py.File(path) as file:
                return file["x"][()] if "x" in file else np.array([file[n][()] for n in file])
        case ".nc":
            with netCDF4.Dataset(path) as file:
                return np.array([variable[:] for variable in file.variables.values()])
        case ".tdms":
            return np.array([channel[:] for channel in nptdms.TdmsFile(path)["rig"].channels()])
        case ".jsonl":
            return pd.read_json(path, lines=True, convert_dates=["time"])
        case ".json":
            frame = pd.DataFrame(json.loads(path.read_bytes())["fast"])
            return frame.assign(time=pd.to_datetime(frame["time"]))
        case ".arff":
            return scipy.io.arff.loadarff(path)
    from aeon.datasets import load_from_ts_file

    return load_from_ts_file(str(path))


def formats(repeats):
    print("\n| File | MB | calo, s | Library, s | Ratio of CPU time |\n|---|---|---|---|---|")
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for name, write in (WRITERS | {"new, packed.mat": WRITERS["new.mat"]}).items():
            steps = {"ts": 10_000, "arff": 10_000, "json": 100_000, "jsonl": 100_000}
            shape = CHANNELS, steps.get(name.partition(".")[2], 800_000)
            write(path := Path(folder) / name, rng.normal(size=shape).round(4))
            ours, peer = (
                np.min([measure(reader, path, {}) for _ in range(repeats + 1)], axis=0)
                for reader in (load, library_reads)
            )
            print(
                f"| {name} | {path.stat().st_size / 1e6:.0f} | {ours[0]:.2f} | {peer[0]:.2f} | "
                f"{ours[1] / peer[1]:.2f} |",
                flush=True,
            )
            path.unlink()


def refuse(path):
    with suppress(CaloError):
        load(path)


def oversized():
    print("\n| File | kB | Seconds | Memory, GB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, write in OVERSIZED.items():
            write(path := Path(folder) / name)
            seconds, _, size = best_of(1, refuse, path, {})
            print(
                f"| {name} | {path.stat().st_size / 1e3:.1f} | {seconds:.1f} | {size / 1e9:.1f} |"
            )


def drawing():
    data = load(np.random.default_rng(0).normal(size=(10, 1_000_000)).cumsum(axis=1))
    for _ in range(2):  # The first call imports Plotly's validators.
        start = time.perf_counter()
        sent = pio.to_json(case_figure(data, 0, data.channels).spec(), validate=False)
    seconds = time.perf_counter() - start
    print(f"\n10 x 1,000,000 steps to {len(sent) / 1e6:.1f} MB of figure: {seconds:.2f} s")


def drawing_in_browser():
    """From a click on the Series tab until Chromium holds all ten lines."""
    from playwright.sync_api import sync_playwright

    from tests.browser.driver import Server, Tab

    noise = np.random.default_rng(0).normal(size=(2, 1_000_000, 10))
    table = pd.DataFrame(noise[0].cumsum(axis=0) + 30 * noise[1], columns=list("abcdefghij"))
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server, sync_playwright() as p:
        table.to_parquet(path := Path(folder) / "long.parquet")
        browser = p.chromium.launch(executable_path=shutil.which("chromium"))
        tab = Tab(browser, server.address).go("data").upload(path)
        tab.page.get_by_text("1,000,000 steps, thinned").wait_for()
        seconds = []
        for _ in range(5):
            tab.settle().page.get_by_role("tab", name="Uploads").click()
            tab.settle().page.wait_for_selector(".js-line", state="detached")
            start = time.perf_counter()
            tab.page.get_by_role("tab", name="Series").click()
            tab.page.wait_for_function("document.querySelectorAll('.js-line').length >= 10")
            seconds.append(time.perf_counter() - start)
    print(f"The same from a click to the lines in Chromium: {np.median(seconds):.2f} s")


def real_files(folder):
    print("\n| File | Seconds | Differences from EXPECTED.tsv |\n|---|---|---|")
    with (folder / "EXPECTED.tsv").open(encoding="utf-8") as table:
        for expected in csv.DictReader(table, delimiter="\t"):
            start = time.perf_counter()
            data = load(folder / expected["file"])
            seconds, values = time.perf_counter() - start, np.hstack(data.cases)
            checked = values[data.channels.index(expected["check_channel"])]
            checked, roles = checked[~np.isnan(checked)], data.reading.roles
            found = {
                "time_steps": values.shape[1],
                "channels": "|".join(c for c in data.channels if c not in data.states),
                "time_columns": "|".join(data.reading.settings["time"]),
                "label_column": data.reading.settings["label"] or "",
                "other_columns": "|".join(
                    c
                    for c in roles
                    if roles[c] not in ("channel", "time", "label") or c in data.states
                ),
                "missing_in_channels": np.isnan(values).sum(),
                "valid_in_check_channel": len(checked),
                "first_valid": checked[0],
                "last_valid": checked[-1],
            }
            wrong = [key for key, value in found.items() if str(value) != expected[key]]
            print(f"| {expected['file']} | {seconds:.2f} | {', '.join(wrong) or 'none'} |")


def archive(folder):
    from aeon.datasets import load_from_ts_file

    ours = peer = 0.0
    for path in sorted(folder.glob("*/*.ts")):
        start = usage()[1]
        data = load(path)
        middle = usage()[1]
        cases, _ = load_from_ts_file(str(path))
        ours, peer = ours + middle - start, peer + usage()[1] - middle
        assert np.array_equal(np.hstack(data.cases), np.hstack(list(cases)), equal_nan=True)
    print(f"\n.ts files, same values, CPU time: calo {ours:.2f} s, aeon {peer:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--tables", nargs="*", choices=TABLES, default=list(TABLES))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--browser", action="store_true", help="also time drawing in Chromium")
    parser.add_argument("--no-formats", action="store_true", help="time only CSV files")
    arguments = parser.parse_args()
    tables(arguments.tables, arguments.repeats)
    if not arguments.no_formats:
        formats(arguments.repeats)
        oversized()
    drawing()
    if arguments.browser:
        drawing_in_browser()
    if arguments.data:
        real_files(arguments.data / "files")
        archive(arguments.data / "uea")
