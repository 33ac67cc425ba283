"""What every discovery method has, and what it hands back."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

import numpy as np

from calo_core.base.errors import CaloError, require_choice, require_count
from calo_core.base.progress import Progress, silent
from calo_core.causal.graph import CausalGraph
from calo_core.causal.knowledge import Knowledge
from calo_core.causal.preprocessing.gathering import gather
from calo_core.causal.preprocessing.pipeline import adjust
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.max_lag import choose_max_lag, usual_max_lag
from calo_core.data.dataset import Dataset

ADJUSTMENTS = {
    "heavy_tails": "Tame extreme values",
    "shared_response": "Remove the response that all trials share",
    "offsets": "Remove each case's own level",
    "trends": "Remove trends",
    "seasons": "Remove seasons and cycles",
    "nonlinear": "Look for nonlinear links",
    "same_step": "Look for links within one step",
    "hidden_drivers": "Look for hidden drivers",
    "echoes": "Set echoes aside",
}
"""What the tested graph does unasked, by the name that `skip` takes."""
MOST_CHANNELS = 2_000
"""Their four million pairs take about 2 GB. The widest set of the UEA archive has 1,345."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Method:
    """A way to draw a graph. Its fields are the keywords of `discover` that apply to it."""

    name: ClassVar[str]
    label: ClassVar[str]
    """For users."""
    tested: ClassVar[bool] = True
    textbook: ClassVar[bool] = False
    """Whether its model keeps every lag, and answers questions as it was fitted."""
    net: ClassVar[bool] = False
    """Whether a score is the excess of one direction over the other."""

    max_lag: int | None = None
    alpha: float = 0.05
    seed: int = 0
    knowledge: Knowledge = field(default_factory=Knowledge)

    def __post_init__(self) -> None:
        if not isinstance(self.alpha, float | np.floating) or not 0 < self.alpha < 1:
            raise CaloError(f"alpha must lie between 0 and 1, such as 0.05, not {self.alpha!r}.")
        require_count("seed", self.seed, 0)
        if self.max_lag is not None:
            require_count("max_lag", self.max_lag)
        object.__setattr__(self, "knowledge", Knowledge.of(self.knowledge))

    @classmethod
    def options(cls) -> list[str]:
        return [option.name for option in fields(cls)]

    def settings(self) -> dict[str, Any]:
        """The keywords of `discover` that give this method again, as plain values."""
        values = {name: getattr(self, name) for name in self.options()}
        return {"method": self.name, **values, "knowledge": self.knowledge.as_dict() or None}

    def prepare(self, data: Dataset) -> Series:
        """The data as the method reads them. `data` has its short gaps filled."""
        return gather(data, self.knowledge, inspect=False)

    def usual_max_lag(self, series: Series, progress: Progress = silent) -> int:
        """For when the user gives none."""
        return choose_max_lag(series, progress)

    def allowed(self, series: Series) -> np.ndarray:
        """(D, D) mask of the links that may be drawn. Nothing drives a hidden driver."""
        allowed = self.knowledge.allowed([*series.channel_of])
        allowed[series.hidden] = ~series.hidden
        return allowed & ~series.hidden

    def required(self, series: Series) -> np.ndarray:
        return self.knowledge.assumed([*series.channel_of])

    def find(self, series: Series, max_lag: int, progress: Progress) -> CausalGraph:
        """The graph of the signals, from `graph`. `discovery` lays it out by channel."""
        raise NotImplementedError

    def graph(
        self, series: Series, scores: np.ndarray, lags: np.ndarray, **more: Any
    ) -> CausalGraph:
        """With `more` of its fields. It has no q-values until the pairs of channels are counted."""
        names, alpha = series.channels[: len(scores)], self.alpha if self.tested else None
        more = {"p_values": scores * np.nan, "seed": self.seed, "settings": self.settings()} | more
        return CausalGraph(names, scores, lags, scores * np.nan, self.name, alpha, **more)

    def seconds(self, data: Dataset) -> float:
        """How long `find` will take, from the data's size alone. Expect a factor of three."""
        count, steps = len(data.channels), sum(case.shape[1] for case in data.cases)
        lags = self.max_lag or usual_max_lag(count, steps // len(data.cases), steps)
        return self._seconds(count, steps, lags)

    def _seconds(self, count: int, steps: int, lags: int) -> float:
        raise NotImplementedError

    def _settle(self, applying: Mapping[str, Any], *names: str) -> None:
        """Give those of the options `names` that apply their defaults, and refuse the others."""
        for name in names:
            if name not in applying and getattr(self, name) is not None:
                raise CaloError(f"{name} does not apply to this estimator. Leave it out.")
            if getattr(self, name) is None:
                object.__setattr__(self, name, applying.get(name))


@dataclass(frozen=True, eq=False, kw_only=True)
class AdjustingMethod(Method):
    """One that first takes out of the data what would pass for a link."""

    skip: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.skip, str | list | tuple | set | frozenset):
            raise CaloError(f"skip takes names, such as 'trends', not {self.skip!r}.")
        skip = (self.skip,) if isinstance(self.skip, str) else tuple(self.skip)
        object.__setattr__(self, "skip", skip)
        for name in skip:
            require_choice("Each name in skip", name, ADJUSTMENTS)

    def prepare(self, data: Dataset) -> Series:
        if len(data.channels) > MOST_CHANNELS:
            raise CaloError(
                f"A tested graph takes up to {MOST_CHANNELS:,} channels, and {data.name} has "
                f"{len(data.channels):,}. Choose fewer channels."
            )
        return adjust(gather(data, self.knowledge), data, self.skip, self.seed)
