"""The plug-in estimator on symbols.

With n counting the samples of each joint state of future, past and source, and h(n) = n log2 n,

    N * TE = sum h(n_fps) - sum h(n_ps) - sum h(n_fp) + sum h(n_p).

A pair uses the samples on which all three are present.
"""

import numpy as np

from calo_core.base.parallel import spread
from calo_core.base.progress import Progress, silent
from calo_core.entropy import bit_planes, tables, tallies
from calo_core.entropy.samples import STEP, Codes, Samples
from calo_core.entropy.symbols import joint_codes

WAYS = bit_planes, tables, tallies
"""Each has a `counter`, which fills a range of the (case, target) columns of the result."""


def discrete_information(samples: Samples, size: int, progress: Progress = silent) -> np.ndarray:
    """For samples of codes below `size`, by whichever way of counting is cheapest."""
    source, source_size = joint_codes(samples.source, size)
    past, past_size = joint_codes(samples.past, size)
    n_samples = source.shape[-1]
    counts = np.arange(n_samples + 2, dtype=np.float64)
    n_log_n = counts * np.log2(np.maximum(counts, 1))
    n_cells = source_size * size * past_size
    way = min(WAYS, key=lambda way: way.seconds_per_pair(n_samples, n_cells))
    out = np.empty((*source.shape[:2], past.shape[1]))
    source, future, past = map(np.ascontiguousarray, (source, samples.future, past))
    fill = way.counter(out, Codes(source, future, past, source_size, size, past_size, n_log_n))
    seconds = out.size * way.seconds_per_pair(n_samples, n_cells)
    spread(fill, len(out) * out.shape[2], seconds, progress, STEP)
    return out
