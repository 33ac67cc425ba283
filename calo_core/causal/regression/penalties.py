"""What a term must gain to enter a model, and its share of a pair's error rate."""

from dataclasses import dataclass, replace

import numpy as np

from calo_core.causal.inference.significance import lag_weights
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import (
    FORM,
    LAG,
    LINE,
    PARTNER_LAG,
    PRODUCT,
    SUM,
    middle_lags,
)

# In the order of the forms; only a target's own past is summed. The rest goes to sets of terms.
_LOG_SHARES = np.log([0.5, 0.04, 0.06, 0.02, 0.05, 0.03, 0.03, 0.015, 0.015, 0.01, 0.05, 0.5])
_NEVER = -1e9


@dataclass(frozen=True, eq=False)
class Prices:
    max_lag: int
    depth: int
    """The longest lag of a target's own past, which may need more than `max_lag`."""
    others: int
    """How many sources each target has."""
    log_lag: np.ndarray
    """(depth + 1,): the log of each lag's weight."""
    log_form: np.ndarray

    @classmethod
    def usual(cls, series: Series, max_lag: int) -> "Prices":
        """The prices before anything is learnt from the data. Tests use these alone."""
        depth = max(max_lag, min(4, series.typical_length() // 20))
        prices = cls(max_lag, depth, len(series.channels) - 1, np.empty(0), _LOG_SHARES)
        return prices.favouring(lag_weights(max_lag))

    def favouring(self, lags: np.ndarray) -> "Prices":
        """The same, with other weights for lags 1 to `max_lag`."""
        log_lag = np.full(self.depth + 1, _NEVER)
        log_lag[1 : self.max_lag + 1] = np.log(lags)
        return replace(self, log_lag=log_lag)

    def log_weights(self, terms: np.ndarray) -> np.ndarray:
        form = terms[:, FORM]
        partners = (self.log_lag[terms[:, PARTNER_LAG]] - np.log(self.others)) * (form == PRODUCT)
        return self.log_form[form] + self.log_lag[middle_lags(terms)] + partners

    def costs(self, terms: np.ndarray) -> np.ndarray:
        """Of another channel's terms: about what the best of as many useless ones would gain."""
        return 2 * (np.log(self.others) - self.log_weights(terms))

    def own_costs(self, terms: np.ndarray) -> np.ndarray:
        """A target's own past comes cheaper, as leaving it out draws false links."""
        form, lag = terms[:, FORM], terms[:, LAG]
        costs = 2 + 2 * np.log(lag) * (form != SUM) + 2 * (_LOG_SHARES[LINE] - _LOG_SHARES[form])
        return np.where((lag == 1) & (form == LINE), _NEVER, costs)
