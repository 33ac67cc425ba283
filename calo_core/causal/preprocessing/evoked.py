"""The evoked response: the course that all trials of a class share."""

from dataclasses import replace

import numpy as np

from calo_core.causal.preprocessing.series import Series, innovations


def remove_evoked_response(series: Series, labels: np.ndarray | None) -> Series:
    """Subtract the mean trial, class by class, where trials agree more than chance would give.

    Agreement is the U-statistic sum_{t, i != j} e_it e_jt of the innovations of different trials,
    which over its standard error is about standard normal. Signals that are the same in every
    case come back as zeros.
    """
    if series.case[-1] < 2:
        return series
    classes = np.zeros(series.case[-1] + 1, int)
    if labels is not None:
        _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        classes = np.where(sizes[classes] >= 3, classes + 1, 0)
    slots = classes[series.case] * (series.position.max() + 1) + series.position

    def totals(rows: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(slots, row) for row in rows])

    errors = innovations(series, min(4, max(1, series.typical_length() // 10)))
    energies = errors**2
    squares = totals(energies)
    agreement = (totals(errors) ** 2 - squares).sum(axis=1)
    variance = 2 * np.maximum((squares**2 - totals(energies**2)).sum(axis=1), 1e-300)
    # The largest of D normal scores seldom passes this.
    if (agreement / np.sqrt(variance)).max() < 2.5 + np.sqrt(np.log(len(errors))):
        return series
    counts = totals(series.observed)
    trials = counts[:, slots]
    means = totals(series.values * series.observed)[:, slots] / np.maximum(trials, 1)
    observed = series.observed & (trials > 1)
    values = series.values - means
    values[np.vecdot(values, values) < 1e-12 * len(slots)] = 0
    share = 1 - np.count_nonzero(counts > 1) / np.count_nonzero(observed)
    whom = "the cases of each class" if len(np.unique(classes)) > 1 else "all cases"
    series = replace(series, observed=observed, independent_share=series.independent_share * share)
    note = f"The course that {whom} share was removed."
    return series.with_values(values, note, adjustment="shared_response")
