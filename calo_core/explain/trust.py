"""Two checks of a map: does deleting what it marks matter, and does it depend on the weights?"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress, silent, within
from calo_core.calonet.task import Number
from calo_core.explain.foreign import channel_means
from calo_core.explain.maps import Maps, explain, opened

if TYPE_CHECKING:
    from calo_core.calonet.predictor import Predictor

SHARES = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5)
JUDGED_SHARE = 0.2
DRAWS = 4
"""Random placements of the deleted segments, and randomised networks."""
_CLEAR_DROP = 0.05
"""Of a probability, or of a number's deviation."""
_ALIKE = 0.5


@dataclass(frozen=True, eq=False)
class Deletion:
    """The explained class's probability, or how far a number moves, as cells are deleted.

    Both are means over the cases.
    """

    shares: np.ndarray
    """From 0, and with `JUDGED_SHARE` among them."""
    by_map: np.ndarray
    at_random: np.ndarray
    """(n_draws, n_shares)"""
    number: Number | None = None

    @property
    def drops(self) -> tuple[float, float]:
        """The probability lost or the distance moved at `JUDGED_SHARE`: by the map, at random."""
        at = self.shares.tolist().index(JUDGED_SHARE)
        moves = np.array([self.by_map[at], self.at_random[:, at].mean()])
        by_map, at_random = (moves if self.number else self.by_map[0] - moves).tolist()
        return by_map, at_random

    @property
    def passed(self) -> bool | None:
        """None where deleting changes too little to tell."""
        by_map, at_random = self.drops
        clear = _CLEAR_DROP * (self.number.deviation if self.number else 1)
        return None if max(self.drops) < clear else by_map >= 2 * at_random

    @property
    def verdict(self) -> str:
        start, (by_map, at_random) = self.by_map[0], self.drops
        if self.number:
            fall = f"moves the prediction by {self.number.text(by_map)}"
            chance = f"random segments move it by {self.number.text(at_random)}"
        else:
            fall = f"takes the probability from {start:.0%} to {start - by_map:.0%}"
            chance = f"random segments leave {start - at_random:.0%}"
        fall = f"deleting its top {JUDGED_SHARE:.0%} {fall}"
        if self.passed is None:
            unlikely = start < 0.5 and not self.number
            why = "the class is unlikely already" if unlikely else "the rest is evidence enough"
            return f"This check cannot judge the map: {fall}, since {why}."
        if self.passed:
            return f"The map marks what the model relies on: {fall}, while {chance}."
        return f"The map does not clearly beat chance: {fall}, and {chance}."

    def table(self) -> pd.DataFrame:
        columns = self.shares, self.by_map, self.at_random.mean(0)
        return pd.DataFrame(dict(zip(("deleted", "by_map", "at_random"), columns, strict=True)))


def deletion_curve(
    model: Any,
    cases: Sequence[np.ndarray],
    maps: Maps,
    *,
    fill: np.ndarray | None = None,
    shares: Sequence[float] = SHARES,
    draws: int = DRAWS,
    seed: int = 0,
    progress: Progress = silent,
) -> Deletion:
    """Replace each map's highest cells by `fill`, and predict again, causal graph included.

    The control deletes the very same segments, moved to random channels and times. A map over
    time deletes from all channels at once. For a number, cells of either sign count.

    Args:
        model: As for `explain`.
        cases: Those that `maps` explain.
        maps: From `explain`.
        fill: (n_channels,) or (n_cases, n_channels). None is each channel's mean over `cases`.
        shares: Of the cells to delete, one point of the curve each.
        draws: How many controls to average.
        seed: For the controls.
        progress: Called with the share done and a few words. It cancels by raising.
    """
    model, cases, _ = opened(model, cases)
    random, steps = np.random.default_rng(seed), sorted({*shares, JUDGED_SHARE} - {0})
    fills = np.broadcast_to(
        channel_means(cases) if fill is None else fill, (len(cases), len(cases[0]))
    )
    ranks = [_ranks(np.abs(one) if maps.number else one, random) for one in maps.values]
    curves = np.empty((1 + draws, 1 + len(steps)))
    curves[:, 0] = _mean_answer(maps.outputs, maps)
    for draw, curve in enumerate(curves):
        order = [_moved(one, random) for one in ranks] if draw else ranks
        for step, share in enumerate(steps):
            progress((draw + step / len(steps)) / len(curves), "Deleting segments")
            kept = [
                np.where(rank < max(1, round(share * rank.size)), level[:, None], case)
                for rank, level, case in zip(order, fills, cases, strict=True)
            ]
            curve[1 + step] = _mean_answer(model.outputs(kept), maps)
    return Deletion(np.array([0, *steps]), curves[0], curves[1:], maps.number)


def _mean_answer(outputs: np.ndarray, maps: Maps) -> float:
    if isinstance(maps.task, Number):
        return maps.task.deviation * float(np.abs(outputs - maps.outputs).mean())
    return float(maps.task.probabilities(outputs)[np.arange(len(outputs)), maps.targets].mean())


def _ranks(heat: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """0 for the highest cell. Ties fall to whole rows in a random order, to keep segments whole."""
    rows = np.broadcast_to(random.permutation(len(heat))[:, None], heat.shape)
    return np.lexsort((rows.ravel(), -heat.ravel())).argsort().reshape(heat.shape)


def _moved(ranks: np.ndarray, random: np.random.Generator) -> np.ndarray:
    n_rows, length = ranks.shape
    times = (np.arange(length) + random.integers(length, size=(n_rows, 1))) % length
    return ranks[random.permutation(n_rows)[:, None], times]


@dataclass(frozen=True, eq=False)
class Randomisation:
    """The sanity check of Adebayo et al. (2018), with every layer randomised."""

    likeness: np.ndarray
    """(n_draws, n_cases): the squared correlation of the trained and the randomised map."""
    example: Maps
    """The first draw's maps."""

    @property
    def passed(self) -> bool:
        return bool(self.likeness.mean() < _ALIKE)

    @property
    def verdict(self) -> str:
        share = f"{self.likeness.mean():.0%} of its variance"
        if self.passed:
            return (
                f"The map reflects what the model learned: random weights reproduce only {share}."
            )
        return f"The map may only show where the signal is loud: random weights reproduce {share}."


def randomisation_check(
    model: "Predictor",
    cases: Sequence[np.ndarray],
    maps: Maps,
    *,
    draws: int = DRAWS,
    seed: int = 0,
    progress: Progress = silent,
) -> Randomisation:
    """Explain the same classes with the weights shuffled.

    A random network is as likely to flip a map as to keep it, so the correlation is
    squared: its mean would be near zero for any method.

    Args:
        model: A fitted `CaLoNetClassifier` or `CaLoNetRegressor`.
        cases: Those that `maps` explain.
        maps: From `explain`.
        draws: How many shuffled networks to try.
        seed: For the shuffles.
        progress: Called with the share done and a few words. It cancels by raising.
    """
    if not hasattr(model, "network_"):
        raise CaloError(
            f"Only a CaLoNet's weights can be randomised, not a {type(model).__name__}'s."
        )
    random = np.random.default_rng(seed)
    labels = None if maps.number else maps.classes[maps.targets]
    others = [
        explain(
            randomised(model, random),
            cases,
            labels,
            method=maps.method,
            progress=within(progress, draw / draws, (draw + 1) / draws),
        )
        for draw in range(draws)
    ]
    likeness = [list(map(correlation, maps.values, other.values)) for other in others]
    return Randomisation(np.square(likeness), others[0])


def randomised(model: "Predictor", random: np.random.Generator) -> "Predictor":
    """A copy with each tensor's entries shuffled, which keeps its scale and loses its meaning."""
    with model.running():
        twin = copy.deepcopy(model)
        for tensor in twin.network_.state_dict().values():
            if tensor.is_floating_point():
                tensor.copy_(tensor.flatten()[random.permutation(tensor.numel())].view_as(tensor))
    return twin


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Of two maps, over time alone if one has a single row; 0 if either is flat."""
    if len(first) != len(second):
        first, second = first.sum(0), second.sum(0)
    a, b = ((one - one.mean()).ravel().astype(float) for one in (first, second))
    return float(a @ b / (np.sqrt((a @ a) * (b @ b)) or 1))
