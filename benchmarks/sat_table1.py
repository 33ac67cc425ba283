"""Table 1 of the SAT paper, on fresh data from its set-up: both versions of SAT, and VAR.

Each row has 20 linear systems of 150 steps, with lags up to 10, random delays and a window of 20.
Self-links are left out.
"""

import numpy as np

from benchmarks.sat import heading, row
from calo_core.evaluate.sat_table import aurocs

PUBLISHED = {4: (0.77, 0.47), 5: (0.71, 0.49), 6: (0.70, 0.67), 10: (0.78, 0.63)}
"""AUROC of SAT and of VAR, from "Transformers with Sparse Attention for Granger Causality"."""
METHODS = ("sat", "sat-paper", "var")

if __name__ == "__main__":
    heading("Channels", *METHODS, "SAT, as published", "VAR, as published")
    for variables, published in PUBLISHED.items():
        means = np.nanmean(aurocs(variables, METHODS), axis=0)
        row(variables, *(f"{each:.2f}" for each in (*means, *published)))
