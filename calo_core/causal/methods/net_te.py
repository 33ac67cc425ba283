"""Method "net-te": the CaLoNet paper's Equations 3 and 4, pairwise and untested."""

import numpy as np

from calo_core.base.progress import Progress, within
from calo_core.causal.methods.base import Links, Settings
from calo_core.causal.preprocessing.series import Series
from calo_core.entropy.net import net_transfer_entropy
from calo_core.entropy.transfer import transfer_entropy


def net_links(series: Series, max_lag: int, settings: Settings, progress: Progress) -> Links:
    """Each direction's transfer entropy at its strongest lag, minus that of its reverse."""
    values = np.where(series.observed, series.values, np.nan)
    stretches = np.split(values, series.stretches()[0][1:], axis=1)
    by_lag = [
        transfer_entropy(
            stretches,
            estimator=settings.estimator or "binned",
            bins=settings.bins,
            binning=settings.binning,
            history=settings.history,
            lag=lag,
            neighbors=settings.neighbors,
            pooled=True,
            seed=settings.seed,
            progress=within(progress, (lag - 1) / max_lag, lag / max_lag),
        )
        for lag in range(1, max_lag + 1)
    ]
    profiles = np.stack(by_lag, axis=2)
    strongest = np.fmax.reduce(profiles, axis=2)
    scores = np.where(np.isnan(strongest), np.nan, net_transfer_entropy(strongest))
    lags = np.nan_to_num(profiles, nan=-np.inf).argmax(axis=2) + 1
    note = (
        "Net transfer entropy is not tested and looks at one pair at a time: chance, a chain or "
        "a common driver can each draw an arrow."
    )
    samples = int(np.count_nonzero(series.rows(settings.history)))
    return Links(scores, lags, profiles, None, samples, notes=[note])
