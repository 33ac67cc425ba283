"""The tested graph with the binned or the KSG estimator.

Neither estimator survives many dimensions. So all that predicts the target without the source,
its own past included, is condensed into one prediction, and the estimate is conditional on that.
"""

from dataclasses import replace

import numpy as np
from scipy.special import stdtr

from calo_core.base.parallel import job_map
from calo_core.base.progress import Progress, within
from calo_core.causal.inference.significance import lag_weights
from calo_core.causal.methods.base import FEWEST_SURROGATES, Links, Settings
from calo_core.causal.methods.te import conditional_links
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.least_squares import design, remainder
from calo_core.entropy.conditional import conditional_information
from calo_core.entropy.ksg import seconds_per_pair

USUAL_SURROGATES = 200
FIRST_SURROGATES = 30
_PROMISING = 0.2
_LEAST_SKEW = 0.2
_CELLS_AT_ONCE = 2**22


def surrogate_links(series: Series, max_lag: int, settings: Settings, progress: Progress) -> Links:
    """Compare each lag's estimate with those of the source rotated far away in time."""
    count = len(series.channels)
    default = conditional_links(series, max_lag, settings, within(progress, 0, 0.02))
    most = settings.surrogates or USUAL_SURROGATES
    profiles = np.full((count, count, max_lag), np.nan)
    p_values = np.full((count, count), np.nan)
    pairs = [
        (source, target) for target in range(count) for source in range(count) if source != target
    ]
    models = default.model

    def test(link: tuple[int, int]) -> tuple[np.ndarray | float, float]:
        source, target = link
        rng = np.random.default_rng([settings.seed, source, target])
        steps, table = design(series, target, models.of(target, without=source))
        usable = series.age[steps] >= max_lag
        steps, table = steps[usable], table[:, usable]
        margin = min(2 * max_lag, len(series.age) // 4)
        shifts = margin + rng.permutation(len(series.age) - 2 * margin)[:most]
        if len(steps) <= 2 * settings.neighbors + 2 or len(shifts) < FEWEST_SURROGATES:
            return np.nan, np.nan
        left = remainder(table[-1], table[:-1])
        pair = series.values[source], steps, left, table[-1] - left, settings
        found = estimates(np.append(np.arange(1, max_lag + 1), shifts[:FIRST_SURROGATES]), *pair)
        observed, chance = found[:max_lag], found[max_lag:]
        if _p_value(observed, chance) < _PROMISING and len(shifts) > len(chance):
            chance = np.append(chance, estimates(shifts[len(chance) :], *pair))
        return observed - chance.mean(), _p_value(observed, chance)

    seconds = (max_lag + FIRST_SURROGATES) * estimate_seconds(len(series.age), settings.estimator)
    step = "Testing each pair against surrogates"
    tested = job_map(test, pairs, seconds, within(progress, 0.02, 1), step)
    for link, (profile, p_value) in zip(pairs, tested, strict=True):
        profiles[link], p_values[link] = profile, p_value

    lags = np.nan_to_num(profiles).argmax(axis=2) + 1
    note = (
        f"Each pair was compared with up to {most} copies of its source, shifted in time. "
        "Strengths are what the estimate exceeds theirs by, and may be slightly negative."
    )
    return replace(
        default,
        scores=profiles.max(axis=2),
        lags=lags,
        lag_profiles=profiles,
        p_values=p_values,
        signs=None if default.signs is None else default.signs * (lags == default.lags),
        notes=[note],
    )


def estimate_seconds(steps: int, estimator: str | None) -> float:
    """Roughly how long one estimate takes on one core."""
    return seconds_per_pair(steps) if estimator == "ksg" else 2e-8 * steps


def estimates(
    shifts: np.ndarray,
    source: np.ndarray,
    steps: np.ndarray,
    left: np.ndarray,
    prediction: np.ndarray,
    settings: Settings,
) -> np.ndarray:
    """In bits, what the source at each shift says about the errors `left`, given `prediction`."""
    batches = np.array_split(shifts, len(shifts) * len(steps) // _CELLS_AT_ONCE + 1)
    return np.concatenate(
        [
            conditional_information(
                source[steps - batch[:, None]],
                left,
                prediction[None],
                estimator=str(settings.estimator),
                bins=settings.bins,
                neighbors=settings.neighbors,
                seed=settings.seed,
            )
            for batch in batches
        ]
    )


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
