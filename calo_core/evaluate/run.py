"""One run: split the data, train CaLoNet on one side, and score it once on the other."""

import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from calo_core.base.devices import choose_device
from calo_core.base.errors import CaloError, require_count
from calo_core.base.parallel import core_count
from calo_core.base.progress import Progress, silent, within
from calo_core.calonet.inputs import Scaling
from calo_core.calonet.predictor import Predictor
from calo_core.calonet.presets import ABLATIONS, Epoch
from calo_core.data.dataset import Dataset
from calo_core.data.loading import load
from calo_core.data.overlaps import distinct_share
from calo_core.data.splits import hold_out, split_cases
from calo_core.data.wording import counted, listed
from calo_core.evaluate import baselines
from calo_core.evaluate.new_data import new_words
from calo_core.evaluate.predictions import predictions_table
from calo_core.evaluate.preparing import describe, for_prediction, for_run, for_training
from calo_core.evaluate.ranges import Ranges
from calo_core.evaluate.record import MAJORITY, Record, Results, Settings, fingerprints

if TYPE_CHECKING:
    from calo_core.calonet.classifier import CaLoNetClassifier


@dataclass(frozen=True, eq=False)
class Run:
    predictor: Predictor
    record: Record

    @cached_property
    def model(self) -> "CaLoNetClassifier":
        """The same network as an aeon classifier. Only this loads aeon and scikit-learn."""
        record, network = self.record, self.predictor.network_
        model = classifier_for(replace(record.settings, device=str(network.device)))
        model.network_, model.scaling_ = network, self.predictor.scaling_
        model.task_ = self.predictor.task_
        model.classes_, model.n_classes_ = self.predictor.classes_, len(record.classes)
        model.recipe_, model.history_ = record.recipe, record.history
        model.path_shares_, model.notes_ = record.path_shares, record.notes
        model.is_fitted = True
        return model

    @property
    def settings(self) -> Settings:
        return self.record.settings

    @property
    def results(self) -> Results:
        return self.record.results

    def read(self, source: Any, **keywords: Any) -> Dataset:
        """`load`, reading as the training data was read. Keywords go before that."""
        return load(source, like=self.record.source.precedent, **keywords)

    def prepare(self, data: Any) -> Dataset:
        """`data` as the model takes it: pass its `cases` to `model` or to `grad_cam`."""
        return for_run(data if isinstance(data, Dataset) else self.read(data), self.record)

    def predict(self, data: Any, progress: Progress = silent) -> pd.DataFrame:
        """A row per case or window of a Dataset, or of anything that `read` takes.

        The columns are its name, a window's place, its label if any, the prediction and every
        probability. A case unlike any in training has no class, and `reason` says why.
        """
        data = data if isinstance(data, Dataset) else self.read(data)
        return self.classify(for_prediction(data, self.record), progress)

    def classify(self, cases: Dataset, progress: Progress = silent) -> pd.DataFrame:
        """`predict`, for cases that are prepared already."""
        source = self.record.source
        ranges = source.ranges or _ranges_behind(self.predictor.scaling_)
        window = cases.preparation.get("window", 0)
        reasons = [
            f"It has {counted(case.shape[1], 'step')} in a row, and a window needs {window:,}."
            if case.shape[1] < window
            else new_words(case, cases, source) or ranges.objection(case, cases.channels)
            for case in cases.cases
        ]
        usable = [case for case, reason in zip(cases.cases, reasons, strict=True) if not reason]
        probabilities = self.predictor.probabilities(usable, progress)
        return predictions_table(cases, self.predictor.classes_, probabilities, np.array(reasons))


def _ranges_behind(scaling: Scaling) -> Ranges:
    """Format 1 kept no ranges. Six deviations either way hold nearly all of a scaled channel."""
    reach = 6 * np.nan_to_num(scaling.deviation, posinf=0) * [-1, 1]
    low, high = (scaling.centre + scaling.knee * np.sinh(scaling.mean + reach)).T.tolist()
    return Ranges(low, high, filled=[1.0] * len(low))


def classifier_for(settings: Settings) -> "CaLoNetClassifier":
    from calo_core.calonet.classifier import CaLoNetClassifier

    keywords = asdict(settings)
    del keywords["test_share"]
    return CaLoNetClassifier(random_state=keywords.pop("seed"), **keywords)


def train_and_test(
    data: Dataset,
    settings: Settings | None = None,
    *,
    progress: Progress = silent,
    on_epoch: Callable[[Epoch], None] | None = None,
) -> Run:
    """The model is given the training side alone. Test cases are first read when it is final."""
    started, settings = time.perf_counter(), settings or Settings()
    require_count("seed", settings.seed, least=0)
    cases = for_training(data)
    split = split_cases(cases, settings.test_share, settings.seed)
    train, test = (cases.select(cases=side.tolist()) for side in (split.train, split.test))
    assert train.labels is not None and test.labels is not None
    model = _fit(train, settings, within(progress, 0, 0.95), on_epoch)
    probabilities = model.probabilities(test.cases, within(progress, 0.95, 1))

    results = Results(
        split=split.how,
        train=split.train.tolist(),
        test=split.test.tolist(),
        case_names=[cases.case_name(index) for index in split.test],
        truth=_as_text(test.labels),
        predicted=_as_text(model.classes_[probabilities.argmax(axis=1)]),
        confidence=probabilities.max(axis=1).round(4).tolist(),
        independent_share=distinct_share(test),
        rivals={MAJORITY: _as_text(baselines.majority(test.labels))},
        learned=fingerprints(train.cases),
    )
    record = Record(
        created=datetime.now(UTC),
        source=describe(data, cases, train),
        settings=settings,
        classes=model.classes_.tolist(),
        design=model.network_.design,
        recipe=model.recipe_,
        device=str(model.network_.device),
        seconds=time.perf_counter() - started,
        history=model.history_,
        path_shares=model.path_shares_,
        results=results,
        notes=[*cases.notes[len(data.notes) :], *_split_notes(cases, results), *model.notes_],
    )
    return Run(model, record)


def minirocket_predictions(data: Dataset, record: Record) -> list[str]:
    """MiniRocket's, on the run's own split."""
    train, test = _sides(data, record)
    assert train.labels is not None
    labels = np.array(_as_text(train.labels))
    options = {"seed": record.settings.seed, "threads": core_count()}
    return _as_text(baselines.minirocket(train.cases, labels, test.cases, **options))


def ablation_predictions(
    data: Dataset, record: Record, progress: Progress = silent, device: str | None = None
) -> dict[str, list[str]]:
    """Train each ablation with the run's split, settings and seed."""
    if record.settings.ablation is not None:
        raise CaloError("This run is an ablation itself. Train the whole network first.")
    train, test = _sides(data, record)
    found = {}
    for number, name in enumerate(ABLATIONS):

        def report(done: float, step: str, number: int = number, name: str = name) -> None:
            progress((number + done) / len(ABLATIONS), f"{name}: {step}")

        settings = replace(record.settings, ablation=name, device=device_for(record, device))
        model = _fit(train, settings, report)
        found[name] = _as_text(model.classes_[model.probabilities(test.cases).argmax(axis=1)])
    return found


def device_for(record: Record, asked: str | None) -> str:
    """What was asked; else the device chosen for the run's training, if this machine has it."""
    if asked is None:
        with suppress(CaloError):
            return choose_device(record.settings.device).name
    return choose_device(asked or "auto").name


def _sides(data: Dataset, record: Record) -> tuple[Dataset, Dataset]:
    if not record.source.is_of(data):
        raise CaloError(f"This run was trained on {record.source.name}. Load that data first.")
    cases = for_run(data, record)
    return cases.select(cases=record.results.train), cases.select(cases=record.results.test)


def _fit(
    train: Dataset,
    settings: Settings,
    progress: Progress,
    on_epoch: Callable[[Epoch], None] | None = None,
) -> "CaLoNetClassifier":
    assert train.labels is not None
    labels = train.labels
    # scikit-learn takes neither bytes nor fractions for classes.
    if labels.dtype.kind == "S" or (labels.dtype.kind == "f" and (labels % 1).any()):
        labels = labels.astype(str)
    classes = np.unique(labels)
    if len(classes) < 2:
        raise CaloError(
            f"Every training case of {train.name} has the label {str(classes[0])!r}. "
            "A classifier needs at least two classes."
        )

    def validation(share: float) -> tuple[np.ndarray, np.ndarray]:
        split = hold_out(train, share, settings.seed)
        # With two subjects, say, holding one out would leave too little to learn from.
        if len(split.train) < len(train.cases) / 2 or len(split.test) == 0:
            split = hold_out(replace(train, subjects=None), share, settings.seed)
        return split.train, split.test

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*very little variation")
        return classifier_for(settings).train(
            train.cases, labels, hold_out=validation, progress=progress, on_epoch=on_epoch
        )


def _as_text(labels: np.ndarray) -> list[str]:
    return labels.astype(str).tolist()


def _split_notes(cases: Dataset, results: Results) -> list[str]:
    assert cases.labels is not None
    notes = []
    trained, tested = set(_as_text(cases.labels[results.train])), set(results.truth)
    if unseen := sorted(tested - trained):
        notes.append(f"No training case has the class {listed(unseen)}, so it is never predicted.")
    if untested := sorted(trained - tested):
        notes.append(f"No test case has the class {listed(untested)}, so it goes unscored.")
    if dropped := len(cases.cases) - len(results.train) - len(results.test):
        notes.append(
            f"Left out, as unlabelled or overlapping a test case: {counted(dropped, 'case')}."
        )
    if cases.subjects is not None:
        both = set(cases.subjects[results.train]) & set(cases.subjects[results.test])
        if both:
            notes.append(
                f"Both sides of the split hold cases of {listed(sorted(both))}, so the score may "
                "not hold for new subjects."
            )
    return notes
