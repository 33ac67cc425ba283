"""Method "net-te": the CaLoNet paper's Equations 3 and 4, pairwise and untested."""

from dataclasses import dataclass

import numpy as np

from calo_core.base.errors import require_choice, require_count
from calo_core.base.parallel import core_count
from calo_core.base.progress import Progress, silent, within
from calo_core.causal.graph import CausalGraph
from calo_core.causal.method import Method
from calo_core.causal.preprocessing.series import Series
from calo_core.entropy.ksg import seconds_per_pair
from calo_core.entropy.net import net_transfer_entropy
from calo_core.entropy.transfer import transfer_entropy

_ESTIMATORS: dict[str, dict] = {
    "binned": {"bins": 4, "binning": "frequency"},
    "ksg": {"neighbors": 4},
    "gaussian": {},
    "discrete": {},
}
_NOTE = (
    "Net transfer entropy is not tested and looks at one pair at a time: chance, a chain or "
    "a common driver can each draw an arrow."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class NetTransferEntropy(Method):
    """max(TE(i -> j) - TE(j -> i), 0), with each direction at its strongest lag."""

    name, label, tested = "net-te", "Net transfer entropy (paper)", False
    net = True

    estimator: str = "binned"
    history: int = 1
    bins: int | None = None
    binning: str | None = None
    neighbors: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("estimator", self.estimator, _ESTIMATORS)
        require_count("history", self.history)
        self._settle(_ESTIMATORS[self.estimator], "bins", "binning", "neighbors")
        if self.binning is not None:
            require_choice("binning", self.binning, ("frequency", "width"))

    def usual_max_lag(self, series: Series, progress: Progress = silent) -> int:
        return 1

    def find(self, series: Series, max_lag: int, progress: Progress) -> CausalGraph:
        values = np.where(series.observed, series.values, np.nan)
        stretches = np.split(values, series.stretches()[0][1:], axis=1)
        by_lag = [
            transfer_entropy(
                stretches,
                estimator=self.estimator,
                history=self.history,
                lag=lag,
                pooled=True,
                seed=self.seed,
                progress=within(progress, (lag - 1) / max_lag, lag / max_lag),
                **{name: getattr(self, name) for name in _ESTIMATORS[self.estimator]},
            )
            for lag in range(1, max_lag + 1)
        ]
        profiles = np.stack(by_lag, axis=2)
        strongest = np.fmax.reduce(profiles, axis=2)
        net = net_transfer_entropy(np.where(self.allowed(series), strongest, 0))
        lags = np.nan_to_num(profiles, nan=-np.inf).argmax(axis=2) + 1
        samples, net[np.isnan(strongest)] = int(series.rows(self.history).sum()), np.nan
        return self.graph(
            series, net, lags, lag_profiles=profiles, n_samples=samples, notes=[_NOTE]
        )

    def _seconds(self, count: int, steps: int, lags: int) -> float:
        each = seconds_per_pair(steps) / core_count() if self.estimator == "ksg" else 2e-10 * steps
        return (self.max_lag or 1) * (count**2 * each + 3e-8 * count * steps)
