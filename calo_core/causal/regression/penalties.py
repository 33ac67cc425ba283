"""Prior weights of terms, and the selection penalties that follow from them.

A pair's weights w add up to about 1 over all forms and lags. They divide its error rate (weighted
Bonferroni), and a term's penalty is 2 log(sources / w): about the largest statistic that as many
useless terms would reach (the risk inflation criterion of Foster and George).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import (
    FORM,
    LAG,
    LINE,
    PARTNER,
    PARTNER_LAG,
    PRODUCT,
    SOURCE,
    TARGET,
    middle_lags,
)

# In the order of the forms. The rest goes to sets of terms.
LOG_SHARES = np.log(
    [0.55, 0.04, 0.06, 0.03, 0.1, 0.04, 0.025, 0.02, 0.01, 0.015, 0.01, 0.01, 0.01, 0.04]
)
FORCED, BARRED = -1e9, 1e9


def lag_weights(max_lag: int) -> np.ndarray:
    """In proportion to 1 / (lag + 1), so that each doubling of the range costs the same."""
    weights = 1 / np.arange(2.0, max_lag + 2)
    return weights / weights.sum()


@dataclass(frozen=True, eq=False)
class Penalties:
    max_lag: int
    depth: int
    """The longest lag of a target's own past, which may need more than `max_lag`."""
    allowed: np.ndarray
    """(D, D) mask of the sources that each target may have, its own past included."""
    log_lag: np.ndarray
    """(depth + 1,): the log of each lag's weight."""
    log_form: np.ndarray

    @classmethod
    def fixed(cls, series: Series, max_lag: int, allowed: np.ndarray) -> "Penalties":
        """Before anything is learnt from the data. The tests weigh their terms by these."""
        depth = max(max_lag, min(4, series.typical_length() // 20))
        penalties = cls(max_lag, depth, allowed | series.siblings, np.empty(0), LOG_SHARES)
        return penalties.favouring(lag_weights(max_lag))

    @cached_property
    def log_sources(self) -> float:
        return float(np.log(max(self.allowed.sum(axis=0).max() - 1, 1)))

    def favouring(self, lags: np.ndarray) -> "Penalties":
        """The same, with other weights for lags 1 to `max_lag`."""
        log_lag = np.full(self.depth + 1, -BARRED)
        log_lag[1 : self.max_lag + 1] = np.log(lags)
        return replace(self, log_lag=log_lag)

    def log_weights(self, terms: np.ndarray) -> np.ndarray:
        form = terms[:, FORM]
        partners = (self.log_lag[terms[:, PARTNER_LAG]] - self.log_sources) * (form == PRODUCT)
        return self.log_form[form] + self.log_lag[middle_lags(terms)] + partners

    def of_others(self, terms: np.ndarray) -> np.ndarray:
        """As terms of another signal."""
        return 2 * (self.log_sources - self.log_weights(terms))

    def of_own(self, terms: np.ndarray) -> np.ndarray:
        """As terms of the target's own past: Akaike's 2 at first, as omissions draw false links."""
        form, lag = terms[:, FORM], np.maximum(terms[:, LAG], 1)
        own = 2 + 2 * np.log(lag) + 2 * (LOG_SHARES[LINE] - LOG_SHARES[form])
        return np.where((lag == 1) & (form == LINE), FORCED, own)

    def of(self, terms: np.ndarray) -> np.ndarray:
        """A term at lag 0 was decided on before, and is always taken."""
        target, source = terms[:, TARGET], terms[:, SOURCE]
        partner = np.where(terms[:, PARTNER] < 0, source, terms[:, PARTNER])
        own = (source == target) & (partner == target)
        penalties = np.where(own, self.of_own(terms), self.of_others(terms))
        penalties[~(self.allowed[source, target] & self.allowed[partner, target])] = BARRED
        return np.where(terms[:, LAG] == 0, FORCED, penalties)
