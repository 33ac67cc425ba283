"""`fit_sat`: a Sparse Attention Transformer's graph, with the views that look inside it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch

from calo_core.base.errors import CaloError, require_choice, require_count
from calo_core.causal.discovery import discover
from calo_core.causal.graph import CausalGraph
from calo_core.causal.sat_links import AsPrinted, Fitted, Trained, scaled
from calo_core.data.dataset import Dataset
from calo_core.data.loading import load
from calo_core.data.wording import absent
from calo_core.sat import inspection
from calo_core.sat.temporal import usual_k

PRESETS = {"default": "sat", "paper": "sat-paper"}
BITS = 0.5 / np.log(2)
"""A Granger index times this is a transfer entropy in bits."""
_WARM_UP = 30
"""Steps that a moving head may need to find its delay."""


def fit_sat(data: Any, *, preset: str = "default", **keywords: Any) -> "Sat":
    """Train a Sparse Attention Transformer. `preset="paper"` is Algorithm 1 as printed.

    The keywords are those of `discover`: max_lag (the window, 2k), alpha, seed, skip, device and
    progress.
    """
    require_choice("preset", preset, PRESETS)
    data = load(data)
    return Sat(data, discover(data, method=PRESETS[preset], **keywords))


@dataclass(frozen=True, eq=False)
class Sat:
    """A fitted model. Channels go by name, and a `step` is a row number of `steps`."""

    data: Dataset
    graph: CausalGraph
    _latest: dict[tuple[int, int], np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.graph.attention, Fitted):
            raise CaloError(" ".join(["Too few channels are left to fit.", *self.graph.notes]))

    @property
    def model(self) -> Fitted:
        return self.graph.attention

    @property
    def k(self) -> int:
        """How many lags the model keeps at each step."""
        model = self.model
        return (
            model.model.network.k if isinstance(model, AsPrinted) else usual_k(self.graph.max_lag)
        )

    @cached_property
    def steps(self) -> pd.DataFrame:
        """The case and time of each step that the model predicts."""
        case, time = self.model.case, self.model.position
        if (times := self.data.with_gaps_filled().times) is not None:
            firsts = np.cumsum([0, *map(len, times)])
            time = np.concatenate(times)[firsts[case] + time]
        return pd.DataFrame({"case": case, "time": time})

    def causation(self, *, scale: bool = False) -> np.ndarray:
        """(D, D): the index from masking each source, in bits; or over its largest, from 0 to 1."""
        index = self.model.index * BITS
        if isinstance(self.model, Trained):
            np.fill_diagonal(index, np.nan)
        return self._spread(np.maximum(scaled(index), 0) if scale else index)

    def attention(self, source: str, target: str) -> np.ndarray:
        """(steps, max_lag): a link's attention on lags 1, 2, ... Each row adds up to 1.

        The paper's model has one for all links: its column sums, over their total.
        """
        model, pair = self.model, self._pair(source, target)
        # Several views read one link's attention in a row.
        if (attention := self._latest.get(pair)) is None:
            if isinstance(model, Trained):
                attention = inspection.attention_over_time(model.network, model.steady[pair], *pair)
            else:
                parts = np.array_split(np.arange(len(model.case)), len(model.case) // 200 + 1)
                attention = np.vstack([self._printed(part).mean(axis=1) for part in parts])
            attention.flags.writeable = False
            self._latest.clear()
            self._latest[pair] = attention
        return attention

    def window(self, source: str, target: str, step: int) -> np.ndarray:
        """(2k, 2k): the attention of each step in the window, oldest first, on lags 1, 2, ...

        The paper's model has the 2k steps before `step`, ours those up to it, where there are any.
        """
        self._check(step)
        if isinstance(self.model, AsPrinted):
            return self._printed(np.array([step]))[0]
        return self.attention(source, target)[max(step + 1 - self.graph.max_lag, 0) : step + 1]

    def top_lags(
        self, source: str, target: str, k: int | None = None, step: int | None = None
    ) -> np.ndarray:
        """The k lags with the largest column sums, largest first: at a step, or over all."""
        require_count("k", k := self.k if k is None else k)
        rows = self.attention(source, target) if step is None else self.window(source, target, step)
        return np.argsort(-rows.sum(axis=0), kind="stable")[:k] + 1

    def variable_attention(self, step: int | None = None) -> np.ndarray:
        """(D, D): each source's share of a target's forecast, at a step or on average."""
        model = self.model
        if step is not None:
            self._check(step)
        if isinstance(model, Trained):
            return self._spread(inspection.variable_attention(model.network, step))
        assert isinstance(model, AsPrinted)
        if step is None:
            return self._spread(model.findings.attention)
        with torch.no_grad():
            return self._spread(model.model.run(np.array([step])).logits[0].softmax(1).T.numpy())

    def lag_profile(self, source: str, target: str) -> pd.DataFrame:
        """Per lag: the mean attention, and the bits lost on held-out steps when it is masked."""
        attention = self.attention(source, target).mean(axis=0)
        masked = inspection.lag_masking(self._trained.network, *self._pair(source, target))
        lags = np.arange(1, len(attention) + 1)
        return pd.DataFrame({"lag": lags, "attention": attention, "masked": masked * BITS})

    def delays(self, source: str, target: str) -> pd.DataFrame:
        """Per step: the delay that has most attention around it, and that share of it.

        At the first steps a head has seen too little to tell, so they get the delay that follows.
        """
        attention = self.attention(source, target)
        around = pd.DataFrame(attention).rolling(9, center=True, min_periods=1).mean().to_numpy()
        best, early = around.argmax(axis=1), min(_WARM_UP, len(around) // 4)
        best[:early] = attention[early : 2 * early].sum(axis=0).argmax()
        return self.steps.assign(delay=best + 1, attention=around[np.arange(len(best)), best])

    def forecasts(self, source: str, target: str) -> pd.DataFrame:
        """The target, standardised, and its held-out forecasts with and without the source."""
        network, (cause, effect) = self._trained.network, self._pair(source, target)
        windows = network.windows
        seen = windows.observed[effect, windows.steps]
        return self.steps.assign(
            observed=np.where(seen, windows.targets[effect], np.nan),
            with_source=network.held_out[effect, 0],
            without_source=network.without(effect, np.array([cause]))[0],
        )

    def held_out_errors(self) -> pd.DataFrame:
        """Per channel, the mean squared error of the closed-form start and the trained model."""
        network = self._trained.network
        samples = np.maximum(network.layout.weights[: len(network.held_out)].sum(axis=1), 1)
        start, trained = map(
            network.squared_errors, (network.start_forecasts(), network.held_out[:, 0])
        )
        errors = {"start": start / samples, "trained": trained / samples}
        return pd.DataFrame({"channel": self.model.channels, **errors})

    def start_scores(self) -> np.ndarray:
        """(D, D): the closed-form start's log Bayes factors, before any training."""
        scores = self._spread(self._trained.start_scores)
        np.fill_diagonal(scores, np.nan)
        return scores

    @property
    def _trained(self) -> Trained:
        if not isinstance(self.model, Trained):
            raise CaloError("The paper's model holds out no steps and has no lags of a link's own.")
        return self.model

    def _printed(self, steps: np.ndarray) -> np.ndarray:
        assert isinstance(self.model, AsPrinted)
        with torch.no_grad():
            return self.model.model.run(steps).temporal.flip(2).numpy()

    def _check(self, step: int) -> None:
        require_count("step", step, 0)
        if step >= len(self.model.case):
            raise CaloError(f"step must be below {len(self.model.case):,}, not {step:,}.")

    def _pair(self, source: str, target: str) -> tuple[int, int]:
        used = self.model.channels
        for name in (source, target):
            if name not in used:
                raise absent("The model", "channel", name, used)
        return used.index(source), used.index(target)

    def _spread(self, matrix: np.ndarray) -> np.ndarray:
        """Over all of the data's channels, with NaN for those that were set aside."""
        places = [self.graph.channels.index(name) for name in self.model.channels]
        full = np.full(self.graph.scores.shape, np.nan)
        full[np.ix_(places, places)] = matrix
        return full
