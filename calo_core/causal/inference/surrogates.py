"""The tested graph with the binned or the KSG estimator.

Neither estimator survives many dimensions. So all that predicts the target without the source,
its own past included, is condensed into one prediction, and the estimate is conditional on that.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import stdtr

from calo_core.base.parallel import job_map
from calo_core.base.progress import Progress
from calo_core.causal.graph import CausalGraph
from calo_core.causal.regression.least_squares import design, partial_out
from calo_core.causal.regression.penalties import lag_weights
from calo_core.entropy.conditional import conditional_information
from calo_core.entropy.ksg import seconds_per_pair

FEWEST_SURROGATES, FIRST_SURROGATES = 19, 30
_PROMISING = 0.2
_LEAST_SKEW = 0.2
_CELLS_AT_ONCE = 2**22


def surrogate_links(
    default: CausalGraph, estimator: dict[str, Any], most: int, progress: Progress
) -> CausalGraph:
    """Compare each lag's estimate with those of the source rotated far away in time.

    `estimator` has the keywords of `conditional_information`. What the `default` found within one
    step stands, and so do its echoes.
    """
    model, count, max_lag = default.model, len(default.scores), default.max_lag
    assert model is not None and default.p_values is not None and default.lag_profiles is not None
    series, profiles, p_values = model.series, default.lag_profiles.copy(), default.p_values.copy()
    settled = {*default.echoes, *default.unoriented, *(pair[::-1] for pair in default.unoriented)}
    open_pairs = (default.lags > 0) & ~series.siblings[:count, :count]
    pairs = [(s, t) for s, t in np.argwhere(open_pairs).tolist() if (s, t) not in settled]

    def test(link: tuple[int, int]) -> tuple[np.ndarray | float, float]:
        source, target = link
        rng = np.random.default_rng([estimator["seed"], source, target])
        steps, table = design(series, target, model.of(target, without=source))
        usable = series.age[steps] >= max_lag
        steps, table = steps[usable], table[:, usable]
        margin = min(2 * max_lag, len(series.age) // 4)
        shifts = margin + rng.permutation(len(series.age) - 2 * margin)[:most]
        if len(steps) <= 2 * estimator.get("neighbors", 4) + 2 or len(shifts) < FEWEST_SURROGATES:
            return np.nan, np.nan
        residuals = partial_out(table[-1], table[:-1])
        prediction = (table[-1] - residuals)[None]

        def estimates(shifts: np.ndarray) -> np.ndarray:
            """In bits, what the source at each shift adds to the prediction."""
            batches = np.array_split(shifts, len(shifts) * len(steps) // _CELLS_AT_ONCE + 1)
            moved = (series.values[source][steps - batch[:, None]] for batch in batches)
            found = [conditional_information(x, residuals, prediction, **estimator) for x in moved]
            return np.concatenate(found)

        found = estimates(np.append(np.arange(1, max_lag + 1), shifts[:FIRST_SURROGATES]))
        observed, chance = found[:max_lag], found[max_lag:]
        if _p_value(observed, chance) < _PROMISING and len(shifts) > len(chance):
            chance = np.append(chance, estimates(shifts[len(chance) :]))
        return observed - chance.mean(), _p_value(observed, chance)

    each = estimate_seconds(len(series.age), estimator["estimator"])
    step = "Testing each pair against surrogates"
    tested = job_map(test, pairs, (max_lag + FIRST_SURROGATES) * each, progress, step)
    scores, lags = default.scores.copy(), default.lags.copy()
    for link, (profile, p_value) in zip(pairs, tested, strict=True):
        profiles[link], p_values[link] = profile, p_value
        scores[link], lags[link] = np.max(profile), np.argmax(profile) + 1
    note = (
        f"Each pair was compared with up to {most} copies of its source, shifted in time. "
        "Strengths are what the estimate exceeds theirs by, and may be slightly negative."
    )
    return replace(
        default,
        scores=scores,
        log_odds=None,
        confidence=None,
        linked=None,
        detectable=None,
        lags=lags,
        lag_profiles=profiles,
        p_values=p_values,
        signs=default.signs * (lags == default.lags),
        notes=[note],
    )


def estimate_seconds(steps: int, estimator: str | None) -> float:
    """Roughly how long one estimate takes on one core."""
    return seconds_per_pair(steps) if estimator == "ksg" else 2e-8 * steps


def _p_value(observed: np.ndarray, chance: np.ndarray) -> float:
    """For the best of the lags, from a gamma curve through the surrogates.

    Counting the surrogates that win could never pass a correction for many lags and pairs.
    """
    spread = chance.std(ddof=1)
    if spread < 1e-12:
        return 1.0
    skew = max(float(np.mean(((chance - chance.mean()) / spread) ** 3)), 0) + _LEAST_SKEW
    standard = (observed - chance.mean()) / (spread * np.sqrt(1 + 1 / len(chance)))
    # Wilson and Hilferty's cube root; Student's curve then allows for the estimated spread.
    normal = 6 / skew * (np.cbrt(1 + skew * standard / 2) - 1) + skew / 6
    return min(float((stdtr(len(chance) - 1, -normal) / lag_weights(len(observed))).min()), 1.0)
