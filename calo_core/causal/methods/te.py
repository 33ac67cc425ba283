"""Method "te", the default: transfer entropy, conditional on whatever else predicts the target."""

from dataclasses import dataclass

from calo_core.base.errors import require_choice, require_count
from calo_core.base.parallel import core_count
from calo_core.base.progress import Progress, within
from calo_core.causal.graph import CausalGraph
from calo_core.causal.inference.surrogates import (
    FEWEST_SURROGATES,
    FIRST_SURROGATES,
    estimate_seconds,
    surrogate_links,
)
from calo_core.causal.method import AdjustingMethod
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.structure.evidence import gather_evidence
from calo_core.causal.structure.links import draw_links

_SURROGATES = 200
_ESTIMATORS: dict[str, dict[str, int]] = {
    "gaussian": {},
    "binned": {"bins": 4, "surrogates": _SURROGATES},
    "ksg": {"neighbors": 4, "surrogates": _SURROGATES},
}
_LEAST = {"bins": 2, "neighbors": 1, "surrogates": FEWEST_SURROGATES}


@dataclass(frozen=True, eq=False, kw_only=True)
class TransferEntropy(AdjustingMethod):
    """A pair's evidence is what the source adds to the target's best model without it."""

    name, label = "te", "Tested links"

    estimator: str = "gaussian"
    bins: int | None = None
    neighbors: int | None = None
    surrogates: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("estimator", self.estimator, _ESTIMATORS)
        self._settle(_ESTIMATORS[self.estimator], *_LEAST)
        for name in _ESTIMATORS[self.estimator]:
            require_count(name, getattr(self, name), _LEAST[name])

    def find(self, series: Series, max_lag: int, progress: Progress) -> CausalGraph:
        share = 0.02 if self.surrogates else 1
        evidence = gather_evidence(series, self, max_lag, within(progress, 0, 0.9 * share))
        links = draw_links(evidence, self)
        if not self.surrogates:
            return links
        names = {"estimator", "seed", *_ESTIMATORS[self.estimator]} - {"surrogates"}
        estimator = {name: getattr(self, name) for name in names}
        return surrogate_links(links, estimator, self.surrogates, within(progress, share, 1))

    def _seconds(self, count: int, steps: int, lags: int) -> float:
        pairs = count * (count - 1)
        seconds = 0.01 + (1.5e-10 * steps + 1e-6) * pairs * lags + 1.2e-6 * count * steps
        if not self.surrogates:
            return seconds
        # About two sources a target go on to the full number of surrogates.
        runs = pairs * (lags + FIRST_SURROGATES) + 2 * count * self.surrogates
        each = estimate_seconds(steps, self.estimator) / min(core_count(), 8)
        return seconds + runs * each + pairs * (1e-3 + 1e-7 * steps)
