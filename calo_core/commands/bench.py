"""`calo bench`."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from calo_core.base.cluster import cluster
from calo_core.base.errors import CaloError, require_choice
from calo_core.base.folders import write_atomically
from calo_core.base.progress import Progress
from calo_core.commands.console import AsJson, more_lines, print_blocks, print_json, progress_line
from calo_core.commands.options import SCHEDULER, Paths, option, output_option
from calo_core.commands.outputs import check_outputs

if TYPE_CHECKING:
    from calo_core.evaluate.bench.grid import Grid

_FORMATS = (".csv", ".html", ".zip")
_MOST_SENTENCES = 8
_OUTPUT = (
    "Every cell as .csv, tables and figures as .html, or all, with images, as .zip. Repeatable."
)


def bench(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="DATA",
            help="Folders of TRAIN and TEST files, or of NAME.csv beside NAME.truth.csv; single "
            "files; catalogue names; or simulations, such as simulated:kind=lorenz96,count=5.",
        ),
    ] = None,
    methods: Annotated[
        list[str] | None,
        option(
            "NAME",
            "Repeatable. To classify: default, paper, their ablations, minirocket or "
            "multirocket-hydra; or any estimator by its import path, as in sklearn.svm.SVC:C=10. "
            "To discover: te, var, net-te, sat, sat-paper, or the peers "
            "pcmci+ and varlingam, with any settings as in te:estimator=ksg,max_lag=3. "
            "[default: default and minirocket; te, var and net-te]",
            *("--method", "-m"),
        ),
    ] = None,
    seeds: Annotated[int, option("COUNT", "Seeds, counted from 0. [default: 1]", min=1)] = 1,
    paper_table: Annotated[
        int | None, option("2|3", "Repeat this table of the CaLoNet paper on the sets present.")
    ] = None,
    task: Annotated[
        str | None, option("NAME", "classification or discovery. [default: by methods or data]")
    ] = None,
    max_lag: Annotated[int | None, option("STEPS", "For every discovery method.")] = None,
    device: Annotated[str | None, option("NAME", "auto, cuda, mps or cpu, to classify.")] = None,
    read: Annotated[
        str, option("SETTINGS", "How to read the files, as in label=activity,window=128.")
    ] = "",
    download: Annotated[
        bool, typer.Option("--download", help="Fetch UEA sets that are not on this machine.")
    ] = False,
    measure: Annotated[
        str | None,
        option("NAME", "What to show and test. [default: accuracy; f1, with precision and auroc]"),
    ] = None,
    by: Annotated[
        str | None, option("ROW", "A row for each data, family or suite. [default: data; family]")
    ] = None,
    output: Annotated[Paths, output_option(_OUTPUT)] = None,
    jobs: Annotated[
        int | None, option("COUNT", "Cells at once on this machine. [default: one a core]", min=1)
    ] = None,
    timed: Annotated[
        int, option("RUNS", "Run each cell alone, and take its best time of so many.", min=0)
    ] = 0,
    scheduler: Annotated[str | None, option("ADDRESS", SCHEDULER)] = None,
    store: Annotated[
        Path | None, option("FOLDER", "For finished cells. [default: in your data folder]")
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Run stored cells again.")] = False,
    as_json: AsJson = False,
) -> None:
    """Compare methods on many data sets, beside the published figures.

    Each cell is stored as it ends: after an interruption, the same command goes on from there.
    The exit code is 1 if any cell failed.

    Example: calo bench BasicMotions JapaneseVowels --seeds 3 -o results.html
    """
    from calo_core.evaluate.bench import running
    from calo_core.evaluate.bench.entries import DISCOVERY, files_of
    from calo_core.evaluate.bench.grid import GROUPINGS
    from calo_core.evaluate.bench.recipes import keywords_in

    for path in output or []:
        if path.suffix.lower() not in _FORMATS:
            raise CaloError(f"Cannot write {path}. Name a .csv, .html or .zip file.")
    check_outputs(output or [], files_of(sources or []))
    require_choice("--by", by or GROUPINGS[0], GROUPINGS)
    names = [n for text in methods or [] for n in ([text] if ":" in text else text.split(","))]
    call: dict[str, Any] = {"sources": sources, "methods": names, "seeds": seeds, "task": task}
    call |= {"paper_table": paper_table, "max_lag": max_lag, "device": device}
    call |= {"reading": keywords_in(read) | ({"download": True} if download else {})}
    call = {keyword: value for keyword, value in call.items() if value not in (None, [], {})}
    with cluster(scheduler), progress_line() as line, _with_clock(line) as progress:
        how: dict[str, Any] = {"jobs": jobs, "timed": timed, "store": store, "fresh": fresh}
        grid = running.bench(**call, **how, progress=progress)

    by = by or ("family" if grid.task == DISCOVERY else "data")
    if as_json:
        print_json(_summary(grid, measure, by))
    else:
        print_blocks(*_blocks(grid, measure, by))
    _write(output or [], grid, measure, by, call)
    if failed := len(grid.failures):
        raise CaloError(
            f"{failed:,} of {len(grid.cells):,} cells failed. The others are stored, so the same "
            "command tries only those again."
        )


@contextmanager
def _with_clock(show: Progress) -> Iterator[Progress]:
    """A cell may take minutes, so on a terminal a clock shows that the work goes on."""
    if not sys.stderr.isatty():
        yield show
        return
    latest, started, ended = (0.0, "Starting"), time.monotonic(), threading.Event()

    def note(done: float, step: str) -> None:
        nonlocal latest
        latest = done, step

    def tick() -> None:
        while not ended.wait(0.2):
            clock = timedelta(seconds=int(time.monotonic() - started))
            # A line that wraps cannot be written over.
            show(latest[0], f"{clock} {latest[1]}"[: shutil.get_terminal_size().columns - 6])

    ticker = threading.Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield note
    finally:
        ended.set()
        ticker.join()


def _summary(grid: "Grid", asked: str | None, by: str) -> dict[str, Any]:
    measure = grid.measure(asked)
    comparison = grid.compare(measure)
    return {
        "task": grid.task,
        "measure": measure,
        "table": grid.table(measure, by).to_dict("index"),
        "tables": {name: grid.table(name, by).to_dict("index") for name in grid.shown(asked)},
        "pairs": comparison.pairs,
        "ranks": comparison.ranks.to_dict(),
        **{name: getattr(grid, name) for name in ("cells", "settings", "resumed", "notes")},
    }


def _blocks(grid: "Grid", measure: str | None, by: str) -> list[list[str]]:
    from calo_core.figures.bench import benchmark

    comparisons = [grid.compare(name) for name in grid.shown(measure)]
    comparison, width = comparisons[0], shutil.get_terminal_size((120, 0)).columns
    first, *others = (
        benchmark.summary_table(grid, each, by)
        .rename_axis(index=None, columns=each.measure)
        .to_string(line_width=width, col_space=6)
        .splitlines()
        for each in comparisons
    )
    tests = comparison.sentences()
    tests = [*tests[:_MOST_SENTENCES], *more_lines(len(tests) - _MOST_SENTENCES)]
    stored = f" ({grid.resumed:,} of {len(grid.cells):,} cells were stored)" * bool(grid.resumed)
    failures = [f"Failed: {sentence}" for sentence in benchmark.failure_sentences(grid)]
    title, remarks = benchmark.grid_title(grid) + stored, benchmark.remarks(grid, comparisons)
    return [[title], first, tests, *others, remarks, failures]


def _write(
    paths: list[Path], grid: "Grid", measure: str | None, by: str, call: dict[str, Any]
) -> None:
    from calo_core.data.spreadsheets import csv_bytes
    from calo_core.figures.bench.benchmark import grid_report

    if not paths:
        return
    # Only files are drawn, and a desktop's own backend would open windows for them.
    os.environ["MPLBACKEND"] = "agg"
    report = grid_report(grid, measure, by, call)
    writers = {".csv": lambda: csv_bytes(grid.cells), ".html": report.html, ".zip": report.zip}
    for path in paths:
        write_atomically(path, writers[path.suffix.lower()]())
