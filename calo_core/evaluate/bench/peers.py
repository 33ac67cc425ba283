"""Other packages' discovery methods, for comparison. Each is imported only when it runs."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.causal.graph import CausalGraph
from calo_core.data.dataset import Dataset

_USUAL_MAX_LAG = 3
_COPY = 1 - 1e-10
"""The correlation from which two channels are one to a peer, which would refuse them."""

Found = tuple[np.ndarray, np.ndarray, list[tuple[int, int]]]
"""Strengths and a mask of the links, both [lag, source, target]; and the undirected pairs."""


@dataclass(frozen=True)
class Peer:
    name: str
    package: str
    install: str
    find: Callable[..., Found]
    defaults: dict[str, Any]

    def version(self) -> str:
        try:
            return version(self.package)
        except PackageNotFoundError:
            raise CaloError(
                f"{self.name} needs the package {self.package}. Install it: {self.install}"
            ) from None

    def graph(self, data: Dataset, max_lag: int | None = None, **settings: Any) -> CausalGraph:
        """The peers take one whole recording, so cases are joined and gaps are interpolated."""
        table = pd.DataFrame(np.hstack(data.cases).T).interpolate(limit_direction="both")
        table = table.loc[:, table.std() > 0]
        copies = np.triu(np.abs(np.corrcoef(table.T)).reshape(table.shape[1], -1) > _COPY, 1)
        table = table.loc[:, ~copies.any(axis=0)]
        kept, (steps, count) = table.columns.to_numpy(), table.shape
        # PCMCI+ refuses more lags than this, and a VAR could not carry them.
        carried = max((steps - count - 1) // (2 * (count + 1)), 1)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            strengths, links, lines = self.find(
                ((table - table.mean()) / table.std()).to_numpy(),
                max_lag or min(_USUAL_MAX_LAG, carried),
                **self.defaults | settings,
            )

        def spread(values: np.ndarray, absent: float) -> np.ndarray:
            full = np.full((len(data.channels),) * 2, absent, float)
            full[np.ix_(kept, kept)] = values
            np.fill_diagonal(full, absent)
            return full

        return CausalGraph(
            list(data.channels),
            spread(strengths.max(axis=0), np.nan),
            spread((strengths + links * strengths.max()).argmax(axis=0), 0),
            spread(1 - links.max(axis=0), 1),  # Only the verdicts are known.
            self.name,
            alpha=0.5,
            step=data.step,
            unoriented={(kept[min(pair)], kept[max(pair)]): self.name for pair in lines},
        )


def _pcmci_plus(values: np.ndarray, max_lag: int, alpha: float) -> Found:
    import andrey

    found = andrey.pcmciplus(values, tau_max=max_lag, pc_alpha=alpha)
    strengths = np.abs(found.metadata["statistics"])
    links, lines = np.zeros(strengths.shape, bool), []
    for lag in range(max_lag + 1):
        for source, target, kind in found.structure.lag(lag).oriented_edges():
            if kind == "directed":
                links[lag, source, target] = True
            else:
                lines.append((source, target))
    # A lagged arrow between the same two channels gives the direction.
    lines = [(a, b) for a, b in lines if not (links[:, a, b] | links[:, b, a]).any()]
    for first, second in lines:
        links[0, first, second] = links[0, second, first] = True
    return strengths, links, lines


def _var_lingam(values: np.ndarray, max_lag: int) -> Found:
    import lingam

    weights = lingam.VARLiNGAM(lags=max_lag).fit(values).adjacency_matrices_.transpose(0, 2, 1)
    return np.abs(weights), weights != 0, []


PEERS = {
    "pcmci+": Peer(
        "PCMCI+", "andrey-core", "uv pip install andrey-core", _pcmci_plus, {"alpha": 0.01}
    ),
    "varlingam": Peer(
        "VARLiNGAM",
        "lingam",
        # It asks for an older SciPy than this package runs on, but works with the newer one.
        "uv pip install --no-deps lingam autograd graphviz numdifftools progressbar2 psy pygam "
        "python-utils semopy",
        _var_lingam,
        {},
    ),
}
