"""All that is known of a run apart from its weights. It is plain JSON, and needs no torch."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached

from calo_core.calonet.presets import ABLATIONS, Design, Epoch, Recipe
from calo_core.calonet.task import COVERAGE, Classes, Number, Task
from calo_core.data.clock import Step
from calo_core.data.dataset import Dataset
from calo_core.data.options import Options
from calo_core.data.precedent import Precedent
from calo_core.data.splits import OWN_SPLIT
from calo_core.data.wording import counted, listed
from calo_core.evaluate.published import SOURCES, published_accuracies
from calo_core.evaluate.ranges import Ranges
from calo_core.evaluate.results import Results
from calo_core.evaluate.scores import Errors, Scores

MAJORITY, MEAN, MINIROCKET = "Majority class", "Training mean", "MiniRocket"
REPEATED = ("resample", "window", "stride")
"""The keywords of `load` whose preparation new data needs as well."""


@dataclass(frozen=True)
class Settings:
    """What the user chooses. None leaves a value to the preset; see `CaLoNetClassifier`."""

    preset: str = "default"
    device: str = "auto"
    seed: int = 0
    threshold: float = 0.0
    ablation: str | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    validation_share: float | None = None
    test_share: float = 0.25
    """Used only where the data has no split of its own."""
    folds: int | None = None
    """1 tests on one split. None takes folds where that would test under 30 subjects or cases."""
    task: str | None = None
    """"classes" or "number". None goes by the labels."""
    target: str | None = None
    """A channel to predict from the others, in place of the labels."""


@dataclass(frozen=True)
class Source:
    """The data that a run learned from. Its values are not kept."""

    name: str
    digest: str
    channels: list[str]
    step: Step | None
    preparation: dict[str, str | int]
    """By keyword in `REPEATED`."""
    lengths: tuple[int, int] | None = None
    """Of the shortest and the longest case."""
    reading: Precedent | None = None
    stated_step: str | None = None
    """The keyword `step`, where the user gave it."""
    ranges: Ranges | None = None
    """Only format 2 has them. Format 1 lacks the two before, too."""
    states: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """As in `Dataset.states`. Each file has codes of its own for its words."""
    by_last_row: bool = False
    """Whether all of a stream's windows count. Before format 3, those within one class did."""

    def __post_init__(self) -> None:
        if unknown := set(self.preparation) - set(REPEATED):
            raise ValueError(f"{min(unknown)!r} is no way of preparing data")
        keywords: dict[str, Any] = self.preparation | self.precedent.corrections
        Options(**keywords)
        if self.ranges and len(self.ranges.low) != len(self.channels):
            raise ValueError("the ranges are not the channels'")
        if unknown := set(self.states) - set(self.channels):
            raise ValueError(f"{min(unknown)!r} has states, but is no channel")

    @property
    def precedent(self) -> Precedent:
        return self.reading or Precedent(self.channels)

    def is_of(self, data: Dataset) -> bool:
        """Whether `data` is what the run learned from, under whatever name."""
        if data.name == self.name or data.channels != self.channels:
            return data.digest == self.digest
        return _digest_as(data, self.name) == self.digest


@cached(LRUCache(256), key=lambda data, name: (data.digest, name), lock=Lock())
def _digest_as(data: Dataset, name: str) -> str:
    return replace(data, name=name).digest


@dataclass(frozen=True)
class Record:
    created: datetime
    source: Source
    settings: Settings
    classes: list[str] | list[bool] | list[int] | list[float]
    """As typed, in the order of the network's outputs. It is empty for a number."""
    design: Design
    recipe: Recipe
    device: str
    seconds: float
    history: list[Epoch]
    path_shares: dict[str, float]
    results: Results
    notes: list[str]
    number: Number | None = None

    def __post_init__(self) -> None:
        described = len(self.source.channels), self.task.n_outputs, self.settings.preset
        if described != (self.design.n_channels, self.design.n_classes, self.design.preset):
            raise ValueError("the channels, classes or preset are not the network's")
        if (self.number is None) != isinstance(self.results.scores, Scores):
            raise ValueError("the results are not of the run's kind")

    @property
    def task(self) -> Task:
        return self.number or Classes(np.array(self.classes))

    @property
    def has_held_out_cases(self) -> bool:
        """False where folds gave the scores, and the run then learned from every case."""
        return not self.results.folds

    def score_text(self, value: float) -> str:
        """An accuracy in percent, or an error with its unit."""
        return self.number.text(value) if self.number else f"{value:.1%}"

    @property
    def title(self) -> str:
        """Tells runs apart in a list."""
        kind = ", ".join(filter(None, [self.settings.preset, self.settings.ablation]))
        moment = f"{self.created.astimezone():%d %b %H:%M:%S}"
        score = "±" * bool(self.number) + self.score_text(self.results.scores.value)
        return f"{self.source.name} · {kind} · {score} · {moment}"

    def summary(self) -> tuple[str, str]:
        """The finding, and what it rests on."""
        results, scores = self.results, self.results.scores
        preset = "" if self.settings.preset == "default" else f" ({self.settings.preset} preset)"
        finding, remarks = (
            self._of_classes(scores) if isinstance(scores, Scores) else self._of_number(scores)
        )
        interval = "95% interval {} to {}.".format(*map(self.score_text, scores.interval))
        tested = f"The test cases are {results.split}."
        if results.folds:
            tested += " The saved run then learned from all."
        return f"CaLoNet{preset} {finding}", " ".join([interval, *remarks, tested])

    def _of_classes(self, scores: Scores) -> tuple[str, list[str]]:
        results, remarks = self.results, []
        if MAJORITY in results.rivals and (
            (guess := results.scores_of(MAJORITY).value) >= scores.interval[0]
        ):
            remarks += [
                f"That is not clearly above always naming the commonest class ({guess:.1%})."
            ]
        if len(missed := scores.per_class().query("recall == 0")["class"]):
            remarks += [f"No case of {listed(f'“{name}”' for name in missed)} is recognised."]
        if results.alarms:
            remarks += [self.alarm_sentence()]
        right, tested = scores.confusion.trace(), counted(len(results.test), "test case")
        return f"gets {right:,} of {tested} right ({scores.accuracy:.1%})", remarks

    def _of_number(self, errors: Errors) -> tuple[str, list[str]]:
        assert self.number is not None
        results, guess = self.results, self.results.scores_of(MEAN).value
        mean = f"the training mean, which is off by {self.score_text(guess)}"
        remarks = [
            f"That is {1 - errors.error / guess:.0%} less than with {mean}."
            if errors.interval[1] < guess
            else f"That is not clearly better than {mean}."
        ]
        if results.coverage is not None:
            remarks += [
                f"The {COVERAGE:.0%} intervals hold {results.coverage:.0%} of the true values."
            ]
        error = self.score_text(errors.error)
        return f"predicts {self.number.name} with a typical error of {error}", remarks

    def alarm_sentence(self, above: float | None = None) -> str:
        """What the alarm catches at that probability, or where its class is the likeliest."""
        results, alarms = self.results, self.results.alarms
        assert alarms is not None
        truth, predicted = (list(map(str, side)) for side in (results.truth, results.predicted))
        return alarms.sentence(truth, alarms.raised(predicted, above), self.source.step)

    def comparison(self) -> pd.DataFrame:
        """This run, the baselines on the same split, and published figures where they apply."""
        results = self.results
        measured = {"This run": results.scores} | {
            name: results.scores_of(name) for name in results.rivals if name not in ABLATIONS
        }
        rows: list[tuple] = [
            (name, scores.value, *scores.interval, "measured on this split")
            for name, scores in measured.items()
        ]
        if results.split == OWN_SPLIT and not self.source.preparation and not self.number:
            sizes = len(results.train), len(results.test), len(self.source.channels)
            for name, accuracy in published_accuracies(self.source.name, *sizes).items():
                rows.append((name, accuracy, float("nan"), float("nan"), SOURCES[name]))
        return pd.DataFrame(
            rows, columns=["method", results.scores.measure, "low", "high", "source"]
        )
