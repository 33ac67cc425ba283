"""`impact`: what a change at a known time did to one channel."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from calo_core.base.names import channel_label
from calo_core.base.parallel import one_blas_thread
from calo_core.base.progress import Progress, silent
from calo_core.data.loading import load
from calo_core.data.wording import listed, moment
from calo_core.questions.cycles import waves_of
from calo_core.questions.impact.counterfactual import Counterfactual
from calo_core.questions.impact.study import FEWEST_BEFORE, Study, study_of

_EARLIER = 5
"""Pretended changes before the real one. More would overlap, and add nothing."""
_TRUST, _FREEDOM = 4, 10
"""The models' own standard error counts as that many pretended changes, and brings that many
degrees of freedom. Chosen on the placebos of docs/benchmarks/impact.md."""
_CHANGED = 3.0
"""In standard errors. A control beyond it probably changed too, and counts as this much."""


@dataclass(frozen=True, eq=False)
class Impact:
    """Figures are in the outcome's own unit."""

    outcome: str
    start: Any
    """The first changed time, on the data's clock."""
    effect: float
    """The mean of actual less expected, from `start` on."""
    low: float
    high: float
    """With `low`, its 95% interval."""
    unit: str
    controls: dict[str, float]
    """How far the expected value rises with a unit of each control, the most telling first."""
    placebos: pd.DataFrame = field(repr=False)
    """Pretended changes, whose true effect is 0: channel, start, effect and its standard error."""
    notes: list[str]
    _table: pd.DataFrame = field(repr=False)

    def table(self) -> pd.DataFrame:
        """Columns: time; actual; expected, without the change; low and high, its 95% interval.

        Before `start`, each step is expected from the steps before it.
        """
        return self._table.copy()

    def summary(self) -> pd.DataFrame:
        """The "mean", "cumulative" and "percent" effect. Columns: effect, low and high.

        The last is of the expected mean, and NaN unless that is positive in all its interval.
        """
        after = self._table[self._table["time"] >= self.start]["actual"].dropna()
        mean = np.array([self.effect, self.low, self.high])
        expected = after.mean() - mean
        percent = 100 * mean / (expected if after.min() >= 0 < expected.min() else np.nan)
        rows = [mean, mean * len(after), percent]
        return pd.DataFrame(rows, ["mean", "cumulative", "percent"], ["effect", "low", "high"])

    @property
    def clear(self) -> bool:
        """Whether the interval leaves out zero."""
        return self.low > 0 or self.high < 0

    @property
    def sentence(self) -> str:
        # Two digits of the interval's width are all that the figures can claim.
        digits = 1 - int(np.floor(np.log10(max(self.high - self.low, 1e-12))))

        def amount(value: float, sign: str = "") -> str:
            return f"{round(value, digits) + 0:{sign},.{max(digits, 0)}f}"

        name, unit = channel_label(self.outcome), f" {self.unit}".rstrip()
        ends = f"95% interval {amount(self.low, '+')} to {amount(self.high, '+')}"
        if not self.clear:
            size = f"{amount(self.effect, '+')}{unit} on average"
            return f"From {moment(self.start)} on, {name} shows no clear change: {size} ({ends})"
        percent = abs(self.summary()["effect"]["percent"])
        size = f"{amount(abs(self.effect))}{unit}" + f" ({percent:.2g}%)" * bool(percent < 100)
        return (
            f"From {moment(self.start)} on, {name} was on average {size} "
            f"{'higher' if self.effect > 0 else 'lower'} than it would have been ({ends})"
        )


def impact(
    data: Any,
    outcome: str,
    start: Any,
    controls: Sequence[str] | None = None,
    *,
    progress: Progress = silent,
) -> Impact:
    """What a change did to one channel: what happened, beside what would have.

    Args:
        data: Anything that `load` takes. Several cases are a panel, and control for each other.
        outcome: A channel. In a panel it is a case, or "case: channel".
        start: The first changed time on the data's clock, or a step from 0 where there is none.
            The name of a channel that switches once stands for the time of that switch.
        controls: Channels that the change did not touch. None takes all others, and [] none.
        progress: Called with the share done and a few words. It cancels by raising.
    """
    data = load(data)
    study = study_of(data, outcome, start, controls)
    actual, split = study.values[0], study.split
    known = ~np.isnan(actual)
    # In units of their own size, so that squares stay finite, but alike in all channels.
    size = np.abs(actual[known]).max()
    values = np.where(np.isnan(study.values), np.nanmean(actual[:split]), study.values) / size
    with one_blas_thread():
        progress(0, "Working out what would have happened")
        clock = np.vstack([study.positions, waves_of(values[:, :split], data, study.positions)])
        found = Counterfactual(values, clock, known, split)
        gaps, course = found.gaps, found.course()
        pretended = _placebos(study, values, clock, known, progress)
        alone = Counterfactual(values[:1], clock, known, split).gaps if controls is None else gaps
    ratios = np.array([gap / error for *_, gap, error in pretended])
    others = np.array([name for name, *_ in pretended], object) != study.names[0]
    squares = np.square(np.where(others, ratios.clip(-_CHANGED, _CHANGED), ratios)).sum()
    count = _TRUST + len(ratios)
    factor = stdtrit(count + _FREEDOM, 0.975) * np.sqrt((_TRUST + squares) / count)
    effect, margin = float(size * gaps.mean[0]), float(size * factor * gaps.error[0])
    expected = size * (values[0] - course.gap)
    band = size * course.error * np.where(np.arange(len(known)) < split, ndtri(0.975), factor)
    table = {"time": study.times, "actual": actual, "expected": expected}
    rows = [(name, time, size * gap, size * error) for name, time, gap, error in pretended]
    changed = [rows[at][0] for at in np.flatnonzero(others & (np.abs(ratios) > _CHANGED))]
    disputed = abs(effect) > margin and abs(gaps.mean[0] - alone.mean[0]) > 2 * alone.error[0]
    return Impact(
        study.names[0], study.times[split], effect, effect - margin, effect + margin, study.unit,
        _weights(study, course.weights),
        pd.DataFrame(rows, columns=["channel", "start", "effect", "error"]),
        [*study.notes, *_cautions(study, changed, disputed)],
        pd.DataFrame(table | {"low": expected - band, "high": expected + band}),
    )  # fmt: skip


def _placebos(
    study: Study, values: np.ndarray, clock: np.ndarray, known: np.ndarray, progress: Progress
) -> list[tuple[str, Any, float, float]]:
    """The outcome at earlier times, and each control at the real one, without the outcome."""
    before, after = np.flatnonzero(known[: study.split]), len(known) - study.split
    first, last = max(FEWEST_BEFORE, len(before) // 3), len(before) - min(after, len(before) // 4)
    starts = before[np.unique(np.linspace(first, last, _EARLIER * (first <= last)).astype(int))]
    rows = []
    for number, start in enumerate(starts):
        progress((number + 1) / (len(starts) + 2), "Pretending other changes")
        upto = np.s_[..., : min(start + after, study.split)]
        if np.ptp(values[0, before[before < start]]):
            gaps = Counterfactual(values[upto], clock[upto], known[upto], start).gaps
            rows.append((study.names[0], study.times[start], gaps.mean[0], gaps.error[0]))
    if controls := study.names[1:]:
        gaps = Counterfactual(values[1:], clock, known, study.split, len(controls)).gaps
        times = [study.times[study.split]] * len(controls)
        rows += zip(controls, times, gaps.mean, gaps.error, strict=True)
    return rows


def _weights(study: Study, weights: np.ndarray) -> dict[str, float]:
    say = np.abs(weights[1:]) * np.ptp(study.values[1:, : study.split], axis=1)
    return {study.names[row]: float(weights[row]) for row in 1 + np.argsort(-say)}


def _cautions(study: Study, changed: list[str], disputed: bool) -> list[str]:
    if len(study.names) == 1:
        return ["There is no control, so whatever else changed at that time counts as the effect."]
    note = (
        f"{listed(map(channel_label, changed), 4)} also changed at that time. A channel that the "
        "change touched must not be a control."
    )
    doubt = (
        f"By its own past alone, {channel_label(study.names[0])} changed by quite another amount. "
        "It may be the controls that moved: choose only those that the change did not touch."
    )
    return [doubt] * bool(disputed) + [note] * bool(changed)
