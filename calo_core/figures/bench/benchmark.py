"""A benchmark grid in words, tables and figures."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from calo_core.data.wording import counted, listed
from calo_core.evaluate.bench.comparison import FEWEST_SETS, Comparison
from calo_core.evaluate.bench.grid import Grid, row_name
from calo_core.figures.answer import Answer, Figures
from calo_core.figures.bench.ranking import critical_difference_figure, scatter_figure
from calo_core.figures.report.document import Report

_MOST_SCATTERS = 6


def grid_title(grid: Grid) -> str:
    sets = len(grid.cells[["suite", "data"]].drop_duplicates())
    sizes = (
        (sets, "data set"),
        (len(grid.methods), "method"),
        (grid.cells["seed"].nunique(), "seed"),
    )
    return f"{grid.task.capitalize()}: {' × '.join(counted(*size) for size in sizes)}"


def summary_table(grid: Grid, comparison: Comparison, by: str) -> pd.DataFrame:
    """The grid's table as text; below it, each method's mean and wins over the data sets."""
    measure = comparison.measure
    table, whole = grid.table(measure, by), grid.table(measure)
    if len(table) > 1:
        table = pd.concat([table, whole[table.columns].mean().to_frame("Mean").T])
    digits = 4 if measure.endswith("seconds") else 3
    text = table.map(lambda x: "-" if pd.isna(x) else f"{x:.{digits}f}")
    if len(whole) > 1 and table.shape[1] > 1:
        text = pd.concat([text, comparison.wins[table.columns].map(str).to_frame("Times best").T])
    return text.rename_axis(by)


def remarks(grid: Grid, comparisons: Sequence[Comparison]) -> list[str]:
    """What a reader needs in order not to misread the tables and the tests of the first."""
    comparison, said, seen = comparisons[0], [], []
    for each in comparisons:
        counts = grid.table(each.measure).count()
        short = counts[(counts > 0) & (counts < counts.max())]
        fewer = listed(f"{name} ({count})" for name, count in short.items()) if short.size else ""
        if fewer and fewer not in seen:
            which = "The" if each is comparison else f"For {each.measure}, the"
            said.append(f"{which} means of {fewer} cover fewer than {counts.max()} data sets.")
        seen.append(fewer)
    if untested := len(comparison.pairs) - len(comparison.tests):
        which = f" for {counted(untested, 'pair')}" if len(comparison.tests) else ""
        said.append(
            f"There is no test{which}: Wilcoxon's cannot tell methods apart on fewer than "
            f"{FEWEST_SETS} data sets."
        )
    return said + grid.notes


def failure_sentences(grid: Grid) -> list[str]:
    """One for each distinct problem."""
    sentences = []
    for error, cells in grid.failures.groupby("error", sort=False):
        names = dict.fromkeys(map(row_name, cells["suite"], cells["data"]))
        sentences.append(f"{listed(cells['method'].unique())} on {listed(names, 3)}: {error}")
    return sentences


def grid_report(grid: Grid, measure: str | None, by: str, call: Mapping[str, Any]) -> Report:
    """`call` holds the keywords of `bench` that made the grid."""
    comparisons = [grid.compare(name) for name in grid.shown(measure)]
    comparison, measure = comparisons[0], comparisons[0].measure
    tables = {
        each.measure: summary_table(grid, each, by).reset_index(allow_duplicates=True)
        for each in comparisons
    }
    if grid.cells["seed"].nunique() > 1:
        tables["Standard deviation over seeds"] = grid.spread(measure).reset_index()
    keywords = "".join(f"    {keyword}={value!r},\n" for keyword, value in call.items())
    results = Answer(
        _leader(grid, comparison),
        heading="Results",
        notes=[*remarks(grid, comparisons), *failure_sentences(grid)],
        tables=tables,
        settings=grid.settings,
        code=[f"grid = calo.bench(\n{keywords})", f"print(grid.table({measure!r}, by={by!r}))"],
    )
    tally = f"{counted(len(grid.cells), 'cell')}, of which {len(grid.failures) or 'none'} failed"
    cells = Answer(tally, tables={"cells": grid.cells}, heading="Cells")
    return Report(grid_title(grid), [results, *_contests(grid, comparison), cells])


def _leader(grid: Grid, comparison: Comparison) -> str:
    """Among the methods that were run, on the data sets that all of them finished."""
    shared = grid.table(comparison.measure, published=False).dropna(axis=1, how="all").dropna()
    if shared.empty:
        return "No data set has a result for every method"
    means = shared.mean()
    best = means.min() if comparison.lower_is_better else means.max()
    what = f"{'Best mean' if len(means) > 1 else 'Mean'} {comparison.measure}"
    names = listed(means.index[means == best])
    return f"{what} on {counted(len(shared), 'data set')}: {names}, {best:.3f}"


def _contests(grid: Grid, comparison: Comparison) -> list[Answer]:
    sections, pairs = [], comparison.pairs
    if diagram := critical_difference_figure(comparison, grid.methods):
        best, ranks = comparison.ranks.min(), comparison.ranks
        how = [
            "Rank 1 is the best. A bar joins the methods that aeon's tests do not tell apart: "
            "Friedman's, then one-sided Wilcoxon tests with its Holm correction, at the 10% level."
        ]
        if left := [
            name for name in comparison.scores.index if name not in comparison.ranked.index
        ]:
            how.append(f"Left out, since some method has no figure there: {listed(left)}.")
        if left := [name for name in comparison.scores if name not in comparison.ranked]:
            how.append(f"Left out, for having too few figures: {listed(left)}.")
        finding = f"Best mean rank: {listed(ranks.index[ranks == best])}, {best:.2f}"
        sections.append(Answer(finding, notes=how, figures=Figures(diagram), heading="Ranks"))
    if len(pairs):
        first, *rest = comparison.sentences() or ["Too few data sets for a test"]
        shown = pairs[["first", "second"]].head(_MOST_SCATTERS).to_numpy()
        scatters = [scatter_figure(comparison, *names) for names in shown]
        tests = {"Wilcoxon's signed-rank tests": comparison.tests} if len(comparison.tests) else {}
        more = rest[: _MOST_SCATTERS - 1]
        sections.append(Answer(first, "", more, [], Figures(*scatters), tests, heading="Pairs"))
    return sections
