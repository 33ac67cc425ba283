"""Method "var": conditional Granger causality in a vector autoregression."""

import numpy as np
from scipy.special import fdtrc

from calo_core.base.progress import Progress
from calo_core.causal.methods.base import Links, Settings
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.gram import lagged_gram

_RIDGE = 1e-12
_RIDGE_WHEN_SHORT = 1e-2


def granger_links(series: Series, max_lag: int, settings: Settings, progress: Progress) -> Links:
    """The F-test that all of a source's lags can be left out of a target's equation."""
    count = len(series.channels)
    order = max_lag if settings.max_lag else _order(series, max_lag)
    gram = lagged_gram(series, order, progress)
    rows = series.rows(order)
    samples = series.samples(order)
    freedom = samples - count * order - 1
    short = freedom.min() < 1
    past = gram[count:, count:]
    past[np.diag_indices_from(past)] += (_RIDGE_WHEN_SHORT if short else _RIDGE) * rows.sum()
    inverse = np.linalg.inv(past)
    slopes = inverse @ gram[count:, :count]
    left = gram.diagonal()[:count] - np.vecdot(slopes.T, gram[:count, count:])
    left = np.maximum(left, 1e-10 * rows.sum())

    by_source = slopes.reshape(order, count, count).transpose(1, 0, 2)
    own = np.arange(count)
    blocks = inverse.reshape(order, count, order, count)[:, own, :, own]
    lost = (by_source * np.linalg.solve(blocks, by_source)).sum(axis=1).clip(0) / left
    alone = by_source**2 / blocks.diagonal(axis1=1, axis2=2)[:, :, None] / left
    profiles = np.log2(1 + alone.transpose(0, 2, 1)) / 2
    notes = []
    if short:
        p_values = np.ones((count, count))
        notes.append(
            f"{count} channels at {order} lags are too many for {samples.min()} time steps, "
            "so no link could be tested. Lower the maximum lag, or use the default method."
        )
    else:
        p_values = fdtrc(order, freedom, lost * freedom / order)
    lags = profiles.argmax(axis=2) + 1
    signs = np.sign(np.take_along_axis(by_source, lags[:, None] - 1, axis=1)[:, 0])
    scores = np.log2(1 + lost) / 2
    return Links(scores, lags, profiles, p_values, int(rows.sum()), notes=notes, signs=signs)


def _order(series: Series, max_lag: int) -> int:
    """The order with the lowest Akaike criterion, among those that the samples can carry."""
    count = len(series.channels)
    while max_lag > 1 and count * (max_lag + 1) > np.count_nonzero(series.rows(max_lag)) / 2:
        max_lag -= 1
    if max_lag == 1:
        return 1
    samples = np.count_nonzero(series.rows(max_lag))
    gram = lagged_gram(series, max_lag)
    gram[np.diag_indices_from(gram)] += 1e-9 * samples
    # With the present last, the factor's last rows hold what each further lag explains.
    factor = np.linalg.cholesky(np.roll(gram, -count, axis=(0, 1)))[-count:]
    criteria = [
        np.linalg.slogdet(factor[:, order * count :] @ factor[:, order * count :].T)[1]
        + 2 * order * count**2 / samples
        for order in range(1, max_lag + 1)
    ]
    return int(np.argmin(criteria)) + 1
