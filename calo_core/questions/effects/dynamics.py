"""What a run of the model needs: its length, its coefficients, and the states it starts from."""

import numpy as np

from calo_core.causal.model import Model
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import FORM, LINE, PARTNER, SOURCE, TARGET, reach
from calo_core.causal.variants import is_curve

LONGEST_RUN, SHORTEST_RUN = 1000, 10
_LONG_RUN = 200


def longest_run(model: Model) -> int:
    """How many steps are worth following unasked: a fifth of a recording is the most it shows."""
    depth = reach(model.terms)
    steps = min(max(_LONG_RUN, 3 * depth), model.series.typical_length() // 5)
    return min(max(steps, SHORTEST_RUN, 2 * depth), LONGEST_RUN)


def unbiased(model: Model, target: int) -> np.ndarray:
    """One equation's coefficients, less the bias that makes a signal's memory look short.

    Each level or trend that was fitted ties the errors to the target's own lags, by the errors'
    variance times the sum of its response to them (Nickell 1981). For an autoregression with a
    mean the bias is then (1 + a) / n, and Kendall's (1954) further 2a / n holds without one.
    """
    terms, coefficients, _, inverse, rows, residuals = model.equation(target)
    series, used = model.series, max(int(rows.sum()), 1)
    own, curves = (terms[:, SOURCE] == target) & (terms[:, FORM] == LINE), series.curves
    each = max(curves.degree + 1, 1) if curves else 1
    fitted = each * (len(series.stretches()[0]) if curves else 1)
    room = max(1 - float(own @ coefficients), 0)
    # The response is cut off where the stretch, or the curves' own scale, ends.
    fading = room + 2 * each / (series.typical_length() if curves else used)
    shift = inverse @ own * fitted * (residuals @ residuals / used) / fading
    shift += 2 * own * coefficients / used
    # The correction is of first order, and must not make the signal explode.
    return coefficients + shift * (min(room / (own @ shift), 1) if own @ shift > 0 else 1)


def coefficients_of(model: Model, signals: list[int], textbook: bool) -> np.ndarray:
    """Of those signals' equations. `textbook` takes those of least squares as they are."""
    return np.concatenate(
        [model.equation(row).coefficients if textbook else unbiased(model, row) for row in signals]
    )


def is_linear(model: Model, signals: list[int]) -> bool:
    """Whether a change among those signals travels alike from every state."""
    moving = np.isin(model.terms[:, [TARGET, SOURCE, PARTNER]], signals)
    curved = moving[:, 0] & moving[:, 1:].any(axis=1) & is_curve(model.terms)
    return not curved.any() and model.series.periods[signals].max() == 1


def is_plain(model: Model, signals: list[int]) -> bool:
    """Whether it is linear in the user's units too."""
    warps = (model.series.signals[row].warp for row in signals)
    return is_linear(model, signals) and not any(warp.log or warp.rounds for warp in warps)


def states_of(series: Series, starts: np.ndarray, count: int, steps: int) -> np.ndarray:
    """(steps, up to `count`) columns of the series: runs from some of the (N,) mask `starts`.

    A run that meets the end of its stretch stays at the last state.
    """
    starts = np.flatnonzero(starts)
    if len(starts) > count:
        starts = np.sort(np.random.default_rng(0).choice(starts, count, replace=False))
    stops = series.stretches()[1]
    last = stops[np.searchsorted(stops, starts, side="right")] - 1
    return np.minimum(starts + np.arange(steps)[:, None], last)
