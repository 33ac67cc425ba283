"""A finished grid, and its tables."""

import re
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from calo_core.base.errors import require_choice
from calo_core.data.wording import absent
from calo_core.evaluate.bench.comparison import Comparison, compare
from calo_core.evaluate.bench.entries import DISCOVERY

GROUPINGS = ("data", "family", "suite")
LOWER_IS_BETTER = ("rmse", "seconds", "cpu_seconds", "false_links", "missed_links")
_MAIN = ("accuracy", "rmse", "auroc")
_NOT_MEASURES = ("suite", "data", "method", "seed", "error")


@dataclass(frozen=True, eq=False)
class Grid:
    task: str
    cells: pd.DataFrame
    """A row a cell: suite, data, method, seed, each measure, and `error`, empty if it ran."""
    published: pd.DataFrame
    """Published accuracies, by `row_name` and method."""
    settings: dict[str, dict[str, Any]]
    """By method."""
    resumed: int = 0
    """How many cells came from the store."""
    notes: list[str] = field(default_factory=list)

    @property
    def methods(self) -> list[str]:
        return list(self.settings)

    @property
    def measures(self) -> list[str]:
        """The main one comes first."""
        names = [name for name in self.cells.columns if name not in _NOT_MEASURES]
        return sorted(names, key=lambda n: (n not in _MAIN, n.endswith("seconds")))

    @property
    def failures(self) -> pd.DataFrame:
        return self.cells.loc[self.cells["error"] != "", list(_NOT_MEASURES)]

    def measure(self, name: str | None = None) -> str:
        """`name`, checked; or the main measure: accuracy, RMSE or AUROC, where there is one."""
        if name is None:
            scored = (measure for measure in self.measures if self.cells[measure].notna().any())
            useful = [m for m in scored if m in (*_MAIN, "false_links")]
            return [*useful, *self.measures, "auroc" if self.task == DISCOVERY else "accuracy"][0]
        if self.measures and name not in self.measures:
            raise absent("This grid", "measure", name, self.measures)
        return name

    def shown(self, name: str | None = None) -> list[str]:
        """The measures to print: `name`, or else those of the drawn graph before the main one."""
        main = self.measure(name)
        drawn = name is None and main == "auroc" and "f1" in self.measures
        return ["f1", "precision", main] if drawn else [main]

    def table(
        self, measure: str | None = None, by: str = "data", *, published: bool = True
    ) -> pd.DataFrame:
        """Means over seeds, a column a method. A mean that would lack a failed cell is NaN.

        `by` is "data", "suite", or "family": the sets whose names differ only in a last number.
        """
        require_choice("by", by, GROUPINGS)
        measure = self.measure(measure)
        keys = [self._rows(by), self.cells["method"]]
        means = self._values(measure).groupby(keys, sort=False).mean()
        whole = (self.cells["error"] == "").groupby(keys, sort=False).all()
        table = means.where(whole).unstack().reindex(keys[0].unique(), columns=self.methods)
        if published and measure == "accuracy" and table.index.isin(self.published.index).any():
            twins = {name: f"{name}, published" for name in table.columns}
            table = table.join(self.published.rename(columns=twins))
        return table.rename_axis(index=by, columns=None)

    def spread(self, measure: str | None = None) -> pd.DataFrame:
        """The standard deviation over seeds, by data set and method."""
        keys = [self._rows("data"), self.cells["method"]]
        spread = self._values(self.measure(measure)).groupby(keys).std().unstack()
        return spread.reindex(keys[0].unique(), columns=self.methods).rename_axis(columns=None)

    def compare(self, measure: str | None = None, *, published: bool = True) -> Comparison:
        """Ranks and tests over the data sets. Seeds are averaged first, as they share the data."""
        measure = self.measure(measure)
        table = self.table(measure, published=published)
        return compare(table, self.methods, measure, measure in LOWER_IS_BETTER)

    def _values(self, measure: str) -> pd.Series:
        return self.cells.reindex(columns=[measure])[measure]

    def _rows(self, by: str) -> pd.Series:
        def name(suite: str, data: str) -> str:
            family = re.sub(r"(?<=.)_\d+$", "", data)
            if by == "suite":
                return suite or family
            return row_name(suite, data if by == "data" else family)

        return pd.Series(map(name, self.cells["suite"], self.cells["data"]), self.cells.index)


def row_name(suite: str, data: str) -> str:
    return f"{suite}/{data}" if suite else data
