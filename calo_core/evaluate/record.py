"""All that is known of a run apart from its weights. It is plain JSON, and needs no torch."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached

from calo_core.calonet.presets import ABLATIONS, Design, Epoch, Recipe
from calo_core.data.clock import Step
from calo_core.data.dataset import Dataset
from calo_core.data.options import Options
from calo_core.data.precedent import Precedent
from calo_core.data.splits import OWN_SPLIT
from calo_core.data.wording import counted, listed
from calo_core.evaluate.published import SOURCES, published_accuracies
from calo_core.evaluate.ranges import Ranges
from calo_core.evaluate.scores import Contest, Scores

MAJORITY, MINIROCKET = "Majority class", "MiniRocket"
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
    """Of the training side. Format 1 has none of these three."""
    states: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """As in `Dataset.states`. Each file has codes of its own for its words."""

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


def fingerprints(cases: Iterable[np.ndarray]) -> list[str]:
    """Each case's values as a short hash, by which it is known again in any file."""
    # Adding zero makes -0 and 0 one value, and NaN has many bit patterns.
    plain = (np.nan_to_num(case.astype(np.float32) + 0, nan=np.inf) for case in cases)
    return [hashlib.sha256(case.tobytes()).hexdigest()[:16] for case in plain]


@dataclass(frozen=True)
class Results:
    """Per test case. Indices refer to `Run.prepare(data)`. Classes are written as text."""

    split: str
    """Completes "The test cases are ..."."""
    train: list[int]
    test: list[int]
    case_names: list[str]
    truth: list[str]
    predicted: list[str]
    confidence: list[float]
    independent_share: float
    rivals: dict[str, list[str]] = field(default_factory=dict)
    """The predictions of baselines and ablations."""
    learned: list[str] = field(default_factory=list)
    """The `fingerprints` of the training cases. Release 0.1.0 kept none."""

    def __post_init__(self) -> None:
        columns: list[list] = [self.case_names, self.truth, self.predicted, self.confidence]
        if {len(column) for column in (*columns, *self.rivals.values())} != {len(self.test)}:
            raise ValueError("the test results differ in length")
        if not self.test or not 0 < self.independent_share <= 1:
            raise ValueError("there are no test results")

    @cached_property
    def scores(self) -> Scores:
        return Scores.of(self.truth, self.predicted, self.independent_share)

    def has_learned(self, cases: Iterable[np.ndarray]) -> np.ndarray:
        return np.isin(fingerprints(cases), self.learned)

    def scores_of(self, rival: str) -> Scores:
        return Scores.of(self.truth, self.rivals[rival], self.independent_share)

    def against(self, rival: str) -> Contest:
        return Contest.of(self.truth, self.predicted, self.rivals[rival], self.independent_share)

    def cases(self) -> pd.DataFrame:
        columns = {"case": self.case_names, "true": self.truth, "predicted": self.predicted}
        return pd.DataFrame(columns | {"confidence": self.confidence}, index=self.test)

    def mistakes(self) -> pd.DataFrame:
        """The misclassified cases, the most confident first."""
        cases = self.cases()
        wrong = cases[cases["true"] != cases["predicted"]]
        return wrong.sort_values("confidence", ascending=False, kind="stable")


@dataclass(frozen=True)
class Record:
    created: datetime
    source: Source
    settings: Settings
    classes: list[str] | list[bool] | list[int] | list[float]
    """As typed, in the order of the network's outputs."""
    design: Design
    recipe: Recipe
    device: str
    seconds: float
    history: list[Epoch]
    path_shares: dict[str, float]
    results: Results
    notes: list[str]

    def __post_init__(self) -> None:
        described = len(self.source.channels), len(self.classes), self.settings.preset
        if described != (self.design.n_channels, self.design.n_classes, self.design.preset):
            raise ValueError("the channels, classes or preset are not the network's")

    @property
    def title(self) -> str:
        """Tells runs apart in a list."""
        kind = ", ".join(filter(None, [self.settings.preset, self.settings.ablation]))
        moment = f"{self.created.astimezone():%d %b %H:%M:%S}"
        return f"{self.source.name} · {kind} · {self.results.scores.accuracy:.1%} · {moment}"

    def summary(self) -> tuple[str, str]:
        """The finding, and what it rests on."""
        results, scores = self.results, self.results.scores
        low, high = scores.interval
        preset = "" if self.settings.preset == "default" else f" ({self.settings.preset} preset)"
        tested = counted(len(results.test), "test case")
        right = scores.confusion.trace()
        finding = f"CaLoNet{preset} gets {right:,} of {tested} right ({scores.accuracy:.1%})"
        detail = f"95% interval {low:.1%} to {high:.1%}."
        if MAJORITY in results.rivals and (guess := results.scores_of(MAJORITY).accuracy) >= low:
            detail += f" That is not clearly above always naming the commonest class ({guess:.1%})."
        missed = scores.per_class().query("recall == 0")["class"]
        if len(missed):
            names = listed(f"“{name}”" for name in missed)
            detail += f" No case of {names} is recognised."
        return finding, f"{detail} The test cases are {results.split}."

    def comparison(self) -> pd.DataFrame:
        """This run, the baselines on the same split, and published figures where they apply."""
        results = self.results
        measured = {"This run": results.scores} | {
            name: results.scores_of(name) for name in results.rivals if name not in ABLATIONS
        }
        rows: list[tuple] = [
            (name, scores.accuracy, *scores.interval, "measured on this split")
            for name, scores in measured.items()
        ]
        if results.split == OWN_SPLIT and not self.source.preparation:
            sizes = len(results.train), len(results.test), len(self.source.channels)
            for name, accuracy in published_accuracies(self.source.name, *sizes).items():
                rows.append((name, accuracy, float("nan"), float("nan"), SOURCES[name]))
        return pd.DataFrame(rows, columns=["method", "accuracy", "low", "high", "source"])
