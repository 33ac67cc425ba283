"""The rarest class as an alarm: what a threshold on its probability catches, and how late."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from calo_core.data.clock import Step
from calo_core.data.dataset import Dataset, lag_text
from calo_core.data.wording import counted

THRESHOLDS = np.arange(1, 100) / 100


@dataclass(frozen=True)
class Alarms:
    """Per test case. An episode is a stream's unbroken run of the class."""

    name: str
    chances: list[float]
    episodes: list[int]
    """Numbered from 0. It is -1 outside of one, and in one whose beginning was not tested."""
    delays: list[int]
    """The steps from the episode's first row to the window's last."""

    def __post_init__(self) -> None:
        if not len(self.chances) == len(self.episodes) == len(self.delays):
            raise ValueError("the alarms differ in length")

    def raised(self, predicted: list[str], above: float | None) -> np.ndarray:
        """Without a threshold, the alarm sounds where its class is the likeliest."""
        if above is None:
            return np.array(predicted) == self.name
        return np.array(self.chances) >= above

    def table(self, truth: list[str]) -> pd.DataFrame:
        """By threshold, the shares of the class's cases missed and of the others alarmed at."""
        real, chances = np.array(truth) == self.name, np.array(self.chances)
        below = [np.searchsorted(np.sort(chances[side]), THRESHOLDS) for side in (real, ~real)]
        missed, quiet = below[0] / max(real.sum(), 1), below[1] / max((~real).sum(), 1)
        return pd.DataFrame({"threshold": THRESHOLDS, "missed": missed, "false_alarms": 1 - quiet})

    def sentence(self, truth: list[str], raised: np.ndarray, step: Step | None) -> str:
        real, episodes = np.array(truth) == self.name, np.array(self.episodes)
        noun = "window" if episodes.max() >= 0 else "case"
        sentence = (
            f"It finds {(raised & real).sum():,} of {counted(int(real.sum()), noun)} of "
            f"“{self.name}”, with {counted(int((raised & ~real).sum()), 'false alarm')} in the "
            f"other {(~real).sum():,}."
        )
        if episodes.max() < 0:
            return sentence
        caught = raised & (episodes >= 0)
        first = pd.Series(self.delays)[caught].groupby(episodes[caught]).min()
        late = f", after a median of {lag_text(float(first.median()), step)}" if len(first) else ""
        total = counted(len(set(self.episodes) - {-1}), "episode")
        return f"{sentence} The alarm sounds in {len(first):,} of {total}{late}."


def alarm_class(labels: np.ndarray, *, of_stream: bool) -> str | None:
    """The rarest class, if it has under half the commonest's cases or is one of a stream's two."""
    names, counts = np.unique(labels.astype(str), return_counts=True)
    rare = 2 * counts.min() < counts.max() or (of_stream and len(names) == 2)
    return str(names[counts.argmin()]) if rare else None


def alarms_of(
    name: str, chances: np.ndarray, cases: Dataset, test: np.ndarray, stream: Dataset | None
) -> Alarms:
    """`cases` are the windows of `stream`, if there is one."""
    assert cases.labels is not None
    episodes, delays = np.full(len(cases.cases), -1), np.zeros(len(cases.cases), int)
    if stream is not None and stream.row_labels is not None and cases.origins is not None:
        stream = stream.with_gaps_filled()
        begins = []
        for labels in stream.row_labels or []:
            known = np.flatnonzero(labels != "")
            begins.append(known[np.r_[True, labels[known[1:]] != labels[known[:-1]]][: len(known)]])
        found: dict[tuple[int, int], int] = {}
        tested = set(test.tolist())
        for case in np.flatnonzero(cases.labels.astype(str) == name).tolist():
            recording, first, length = cases.origins[case].tolist()
            last = first + length - 1
            begin = int(begins[recording][np.searchsorted(begins[recording], last, "right") - 1])
            episodes[case] = found.setdefault(
                (recording, begin), len(found) if case in tested else -1
            )
            delays[case] = last - begin
    return Alarms(name, chances.round(4).tolist(), episodes[test].tolist(), delays[test].tolist())
