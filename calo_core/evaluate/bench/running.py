"""`bench`: run every method on every data set with every seed."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from calo_core.base.cluster import current_cluster
from calo_core.base.errors import CaloError, require_choice, require_count
from calo_core.base.progress import Progress, silent, within
from calo_core.data.wording import counted, listed
from calo_core.evaluate.bench import papers
from calo_core.evaluate.bench.cells import Cell, Result, warm_up
from calo_core.evaluate.bench.dispatch import run_cells
from calo_core.evaluate.bench.entries import (
    CLASSIFICATION,
    DISCOVERY,
    REGRESSION,
    TASKS,
    Entry,
    find_leads,
    read_entries,
    tasks_of,
)
from calo_core.evaluate.bench.grid import Grid
from calo_core.evaluate.bench.methods import USUAL_METHODS, Method, choose_methods
from calo_core.evaluate.bench.store import Store

_MOST_CELLS = 1_000_000
_LACKS = {
    CLASSIFICATION: "has no class labels. Name their column, or give TRAIN and TEST files",
    DISCOVERY: "has no true links. List them beside it, in a file NAME.truth.csv",
}


def bench(
    sources: Any = (),
    methods: Any = None,
    seeds: int | Iterable[int] = 1,
    *,
    task: str | None = None,
    paper_table: int | None = None,
    reading: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    timed: int = 0,
    store: str | Path | Literal[False] | None = None,
    fresh: bool = False,
    progress: Progress = silent,
    **settings: Any,
) -> Grid:
    """Score methods on data sets. Each cell is stored as it ends, and is not run again.

    Args:
        sources: Folders, files, catalogue names, Datasets, or simulations such as
            "simulated:kind=lorenz96,count=5". A dict of them names their suites.
        methods: Names such as "default" or "te:max_lag=3", estimators of aeon or scikit-learn, and
            functions `(data, seed, **settings)`. A dict of them gives their labels. A function
            returns a CausalGraph, (D, D) scores, an accuracy, or a dict of measures.
        seeds: How many, counted from 0; or the seeds themselves.
        task: "classification" or "discovery". None takes it from the methods or the data.
        paper_table: 2 or 3, to repeat that table of the CaLoNet paper on the sets that are here.
        reading: Keywords of `load`, for every source.
        jobs: How many cells run at once, without a cluster. None chooses.
        timed: Above 0, cells run alone in this process, and their time is the best of so many runs.
        store: The folder for finished cells. None is in the user's data folder; False keeps none.
        fresh: Run the stored cells again.
        progress: Called with the share done and a few words. It cancels by raising.
        settings: For every method: the keywords of `discover`, or `device` and `threads`.
    """
    numbers = _seeds(seeds)
    require_count("timed", timed, 0)
    require_count("jobs", 1 if jobs is None else jobs)
    if timed and (current_cluster() or (jobs or 1) > 1):
        raise CaloError("Timed cells run one at a time on this machine. Give no cluster or jobs.")
    chosen = [] if methods is None else choose_methods(methods, settings)
    leads, notes = find_leads(sources, reading or {}), list[str]()
    if paper_table is not None:
        leads, notes = papers.leads_for(paper_table, leads if sources else None, reading or {})
        own = {
            method.label: method for method in choose_methods(papers.METHODS[paper_table], settings)
        }
        chosen = list((own | {method.label: method for method in chosen}).values())
    task = _task_of(chosen, task)
    needs = CLASSIFICATION if task == REGRESSION else task
    if needs and any(lead.task == needs for lead in leads):
        leads = [lead for lead in leads if lead.task in (needs, None)]
    if not leads:
        raise CaloError("There is no data set to run on. Name a folder, a file or a simulation.")
    if (size := len(leads) * max(len(chosen), 1) * len(numbers)) > _MOST_CELLS:
        raise CaloError(f"A grid may have {_MOST_CELLS:,} cells, not {size:,}. Split it.")
    kept = None if store is False else Store(store)

    entries = read_entries(leads, within(progress, 0, 0.02))
    task = task or _task_in(entries)
    entries = [_fit_for(needs or task, entry) for entry in entries]
    if not any(entry.data for entry in entries):
        raise CaloError(entries[0].problem)
    chosen = chosen or choose_methods(USUAL_METHODS[task], settings)
    cells = [Cell(task, e, m, seed, timed) for e in entries for m in chosen for seed in numbers]
    results, resumed = _settle(cells, kept, fresh, jobs, within(progress, 0.02, 1))
    rows = [
        {"suite": cell.entry.suite, "data": cell.entry.name, "method": cell.method.label}
        | {"seed": cell.seed, **results[cell].measures, "error": results[cell].error}
        for cell in cells
    ]
    table = pd.DataFrame(rows)
    table["error"] = table.pop("error")
    published = papers.published_for(entries, paper_table)
    identities = {method.label: method.identity for method in chosen}
    notes += [*_reading_notes(entries), *papers.notes_on(published)]
    return Grid(task, table, published, identities, resumed, notes)


def _reading_notes(entries: Sequence[Entry]) -> list[str]:
    """What reading left out or mended, each thing once, with the sets that it befell."""
    sets: dict[str, list[str]] = {}
    for entry in entries:
        for note in entry.data.changes if entry.data and entry.data.reading else ():
            sets.setdefault(note, []).append(entry.name)
    return [f"{listed(names, 3)}: {note}" for note, names in sets.items()]


def _settle(
    cells: Sequence[Cell], store: Store | None, fresh: bool, jobs: int | None, progress: Progress
) -> tuple[dict[Cell, Result], int]:
    """Every cell's result, and how many came from the store."""
    results, resumed = {}, 0
    for cell in cells:
        if cell.entry.data is None:
            results[cell] = Result(error=cell.entry.problem)
        elif store and not fresh and (stored := store.recall(cell)):
            results[cell], resumed = stored, resumed + 1
    waiting = [cell for cell in cells if cell not in results]
    progress(len(results) / len(cells), f"Running {counted(len(waiting), 'cell')}")
    for method in dict.fromkeys(cell.method for cell in waiting if cell.timed):
        warm_up(method, cells[0].task)
    with closing(run_cells(waiting, jobs)) as arriving:
        for cell, result in arriving:
            if store:
                store.keep(cell, result)
            results[cell] = result
            ending = "failed" if result.error else "done"
            step = f"{len(results):,} of {len(cells):,} cells; {cell} {ending}"
            progress(len(results) / len(cells), step)
    return results, resumed


def _seeds(seeds: Any) -> Sequence[int]:
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        require_count("seeds", seeds)
        return range(int(seeds))
    given = list(dict.fromkeys(seeds))
    require_count("The number of seeds", len(given))
    for seed in given:
        require_count("Each seed", seed, 0)
    return [int(seed) for seed in given]


def _task_of(methods: Sequence[Method], task: str | None) -> str | None:
    if task is not None:
        require_choice("task", task, TASKS)
    task = task or next((method.task for method in methods if method.task), None)
    if others := [method.label for method in methods if method.task not in (task, None)]:
        raise CaloError(f"A grid for {task} cannot run {listed(others)}. Use a grid for each task.")
    return task


def _task_in(entries: Sequence[Entry]) -> str:
    tasks = {task for entry in entries if entry.data for task in tasks_of(entry.data)}
    if len(tasks) > 1:
        raise CaloError(
            "There are both class labels and true links here. Name the methods to run, or the "
            "task: classification or discovery."
        )
    if not tasks:
        raise CaloError(
            entries[0].problem
            or f"{entries[0].name} has nothing to score against. For classification it needs "
            "class labels; for discovery, its true links in a file NAME.truth.csv beside it."
        )
    return tasks.pop()


def _fit_for(task: str, entry: Entry) -> Entry:
    if entry.data is None or task in tasks_of(entry.data):
        return entry
    return replace(entry, data=None, problem=f"{entry.name} {_LACKS[task]}.")
