"""The stops of the slider inside the live graph, worked out here so the browser only draws."""

from dataclasses import dataclass

import numpy as np

from calo_core.causal.wording import weight
from calo_core.data.wording import counted
from calo_core.figures.graph.drawing import Link

_STOPS, _BARS = 200, 50


@dataclass(frozen=True)
class Slider:
    name: str
    values: list[float]
    captions: list[str]
    """One for each stop."""
    bars: list[float]
    """Heights from 0 to 1 of the histogram on which the slider sits."""
    ticks: list[str]
    """Spread evenly beneath it."""
    frames: list[list[Link]] | None = None
    """For a slider over time, the links at each stop. None makes it a threshold."""

    def stop_at(self, value: float) -> int:
        """The last stop that does not pass `value`."""
        return max(int(np.searchsorted(self.values, value, side="right")) - 1, 0)


def threshold_slider(
    scores: np.ndarray, unit: str, through: float = 0.0, lasting: int = 0
) -> Slider:
    """For the scores of the links that hold. Its scale is a square root: most links are weak.

    The nearest stop is moved to `through`, so that a threshold set elsewhere is kept exactly.
    So many `lasting` links come on top at every stop.
    """
    top = 1.02 * scores.max() if len(scores) else 1.0
    values = [float(f"{top * share**2:.3g}") for share in np.linspace(0, 1, _STOPS + 1)]
    values[int(np.abs(np.subtract(values[1:], through)).argmin()) + 1 if through else 0] = through
    above = lasting + len(scores) - np.searchsorted(np.sort(scores), values, side="right")
    counts = np.histogram(np.sqrt(scores / top), _BARS, range=(0, 1))[0]
    links = counted(lasting + len(scores), "link")
    return Slider(
        "Threshold",
        values,
        [f"{value:g} {unit} · {n:,} of {links}" for value, n in zip(values, above, strict=True)],
        np.sqrt(counts / max(counts.max(), 1)).round(3).tolist(),
        [weight(top * share**2) for share in np.linspace(0, 1, 5)],
    )
