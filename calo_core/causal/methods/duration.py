"""How long `discover` will take, roughly, before it is started."""

from typing import Any

import numpy as np

from calo_core.base.parallel import core_count
from calo_core.causal.discovery import settings_of
from calo_core.causal.inference.surrogates import (
    FIRST_SURROGATES,
    USUAL_SURROGATES,
    estimate_seconds,
)
from calo_core.causal.regression.max_lag import usual_max_lag
from calo_core.data.dataset import Dataset


def expected_seconds(data: Dataset, **keywords: Any) -> float:
    """For `discover(data, **keywords)`, from the data's size alone. Expect a factor of three."""
    settings = settings_of(keywords)
    count, steps = len(data.channels), sum(case.shape[1] for case in data.cases)
    pairs, cores = count * (count - 1), min(core_count(), 8)
    each = estimate_seconds(steps, settings.estimator) / cores
    if settings.method == "net-te":
        one = each if settings.estimator == "ksg" else 2e-10 * steps
        return (settings.max_lag or 1) * (pairs * one + 3e-8 * count * steps)
    lags = settings.max_lag or usual_max_lag(count, steps // len(data.cases), steps)
    if settings.method == "sat":
        return 0.03 * count + 1.5e-6 * count * lags * min(steps, 20_000) + 4e-5 * pairs * lags
    if settings.method == "sat-paper":
        return 0.3 + 2e-4 * pairs + 2e-4 * lags**2 + 2e-8 * steps * (pairs + lags**2)
    if settings.method == "var":
        columns = min(count * lags, np.inf if settings.max_lag else steps / 2)
        return 1e-10 * pairs * steps * lags + 3e-11 * columns**3 + 1e-7 * count * steps
    seconds = 0.01 + (1.5e-10 * steps + 1e-6) * pairs * lags + 1.2e-6 * count * steps
    if settings.draws_surrogates:
        # About two sources a target go on to the full number of surrogates.
        runs = pairs * (lags + FIRST_SURROGATES) + 2 * count * (
            settings.surrogates or USUAL_SURROGATES
        )
        seconds += runs * each + pairs * (1e-3 + 1e-7 * steps)
    return seconds
