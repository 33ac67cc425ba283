"""Methods "sat" and "sat-paper". They import torch only when they run."""

from dataclasses import dataclass

from calo_core.base.progress import Progress
from calo_core.causal.graph import CausalGraph
from calo_core.causal.method import AdjustingMethod, Method
from calo_core.causal.preprocessing.series import Series


@dataclass(frozen=True, eq=False, kw_only=True)
class SparseAttention(AdjustingMethod):
    name, label = "sat", "Sparse Attention Transformer"

    device: str = "auto"

    def find(self, series: Series, max_lag: int, progress: Progress) -> CausalGraph:
        from calo_core.sat.links import sat_links

        return sat_links(series, max_lag, self, self.device, progress)

    def _seconds(self, count: int, steps: int, lags: int) -> float:
        return 0.02 * count + (6e-7 + 2e-9 * count) * count * lags * min(steps, 50_000)


@dataclass(frozen=True, eq=False, kw_only=True)
class PaperSat(Method):
    name, label, tested = "sat-paper", "Sparse Attention Transformer (paper)", False

    device: str = "auto"

    def find(self, series: Series, max_lag: int, progress: Progress) -> CausalGraph:
        from calo_core.sat.links import paper_links

        return paper_links(series, max_lag, self, self.device, progress)

    def _seconds(self, count: int, steps: int, lags: int) -> float:
        return 1 + (2e-4 + 2e-8 * steps) * (count**2 + lags**2)
