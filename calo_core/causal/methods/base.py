"""What a discovery method is given, and what it hands back."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from calo_core.base.errors import CaloError, require_choice, require_count

ADJUSTMENTS = {
    "heavy_tails": "Tame extreme values",
    "shared_response": "Remove the response that all trials share",
    "offsets": "Remove each case's own level",
    "trends": "Remove trends",
    "seasons": "Remove seasons and cycles",
    "nonlinear": "Look for nonlinear links",
}
"""What the tested graph does unasked, by the name that `skip` takes."""

ESTIMATORS = ("gaussian", "binned", "ksg")
FEWEST_SURROGATES = 19


@dataclass(frozen=True)
class Settings:
    """The keywords of `discover`."""

    method: str = "te"
    max_lag: int | None = None
    alpha: float = 0.05
    seed: int = 0
    skip: tuple[str, ...] = ()
    estimator: str | None = None
    bins: int = 4
    binning: str = "frequency"
    history: int = 1
    neighbors: int = 4
    surrogates: int | None = None
    device: str = "auto"

    @property
    def draws_surrogates(self) -> bool:
        return self.method == "te" and self.estimator in ("binned", "ksg")

    def __post_init__(self) -> None:
        if not isinstance(self.alpha, float | np.floating) or not 0 < self.alpha < 1:
            raise CaloError(f"alpha must lie between 0 and 1, such as 0.05, not {self.alpha!r}.")
        for name, least in (("seed", 0), ("bins", 2), ("history", 1), ("neighbors", 1)):
            require_count(name, getattr(self, name), least)
        for name, least in (("max_lag", 1), ("surrogates", FEWEST_SURROGATES)):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name), least)
        for name in self.skip:
            require_choice("Each name in skip", name, ADJUSTMENTS)
        if self.estimator is not None:
            extra = ("discrete",) if self.method == "net-te" else ()
            require_choice("estimator", self.estimator, ESTIMATORS + extra)


@dataclass(frozen=True, eq=False)
class Links:
    """A method's findings for the channels of a `Series`, indexed [source, target]."""

    scores: np.ndarray
    lags: np.ndarray
    lag_profiles: np.ndarray
    """(D, D, max_lag)"""
    p_values: np.ndarray | None
    """Each pair's, already corrected for the lags and shapes tried; None if nothing is tested."""
    n_samples: int
    unit: str = "bits"
    notes: list[str] = field(default_factory=list)
    signs: np.ndarray | None = None
    """As `CausalGraph.signs`."""
    model: Any = None
    """What the method fitted. It must be picklable, and becomes `CausalGraph.model`."""
