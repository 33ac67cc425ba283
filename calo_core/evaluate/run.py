"""One run: train CaLoNet, and score it once on cases that it has not seen."""

import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from calo_core.base.devices import choose_device
from calo_core.base.errors import CaloError, require_count
from calo_core.base.parallel import core_count
from calo_core.base.progress import Progress, silent, within
from calo_core.calonet.predictor import Predictor
from calo_core.calonet.presets import ABLATIONS, Epoch
from calo_core.calonet.task import Number
from calo_core.data.dataset import Dataset
from calo_core.data.loading import load
from calo_core.data.parsing.names import unit_in
from calo_core.data.splits import folds_of, hold_out
from calo_core.data.wording import counted
from calo_core.evaluate import baselines
from calo_core.evaluate.familiar import Familiar
from calo_core.evaluate.new_data import new_words
from calo_core.evaluate.predictions import predictions_table, with_alarm
from calo_core.evaluate.preparing import (
    describe,
    for_prediction,
    for_run,
    for_training,
    labelled,
    new_notes,
    uncut,
)
from calo_core.evaluate.ranges import Ranges
from calo_core.evaluate.record import Record, Settings
from calo_core.evaluate.results import Column, Results
from calo_core.evaluate.scoring import as_column, results_of, split_notes

if TYPE_CHECKING:
    from calo_core.calonet.estimator import Estimator


@dataclass(frozen=True, eq=False)
class Run:
    predictor: Predictor
    record: Record
    familiar: Familiar | None = None
    """Formats 1 and 2 have none."""

    @cached_property
    def model(self) -> "Estimator":
        """The same network as an aeon estimator. Only this loads aeon and scikit-learn."""
        record, network = self.record, self.predictor.network_
        model = estimator_for(replace(record.settings, device=str(network.device)), record.number)
        model.network_, model.scaling_ = network, self.predictor.scaling_
        model.task_ = self.predictor.task_
        if record.number is None:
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

    def predict(
        self, data: Any, progress: Progress = silent, *, alarm_above: float | None = None
    ) -> pd.DataFrame:
        """A row per case or window of a Dataset, or of anything that `read` takes.

        The columns are its name, a window's place, its label if any, and the prediction with every
        probability or with its interval. A case unlike any in training has no prediction, and
        `reason` says why. The rare class is predicted from the probability `alarm_above` on.
        """
        data = data if isinstance(data, Dataset) else self.read(data)
        table = self.classify(for_prediction(data, self.record), progress)
        return with_alarm(table, self.record, alarm_above)

    def classify(self, cases: Dataset, progress: Progress = silent) -> pd.DataFrame:
        """`predict`, for cases that are prepared already."""
        source, window = self.record.source, cases.preparation.get("window", 0)
        known = self.familiar or source.ranges or Ranges.behind(self.predictor.scaling_)
        objections = known.objections(cases.cases, cases.channels)
        reasons = [
            f"It has {counted(case.shape[1], 'step')} in a row, and a window needs {window:,}."
            if case.shape[1] < window
            else new_words(case, cases, source) or objection
            for case, objection in zip(cases.cases, objections, strict=True)
        ]
        usable = [case for case, reason in zip(cases.cases, reasons, strict=True) if not reason]
        outputs = self.predictor.outputs(usable, progress)
        return predictions_table(cases, self.predictor.task_, outputs, np.array(reasons))


def estimator_for(settings: Settings, number: object = None) -> "Estimator":
    from calo_core.calonet.classifier import CaLoNetClassifier
    from calo_core.calonet.regressor import CaLoNetRegressor

    kind = CaLoNetRegressor if number else CaLoNetClassifier
    own = {name: value for name, value in asdict(settings).items() if name in kind().get_params()}
    return kind(random_state=settings.seed, **own)


def train_and_test(
    data: Dataset,
    settings: Settings | None = None,
    *,
    progress: Progress = silent,
    on_epoch: Callable[[Epoch], None] | None = None,
) -> Run:
    """Each model is given its training side alone. Its test cases are first read when it is final.

    Where folds give the scores, one more model then learns from every case.
    """
    started, settings = time.perf_counter(), settings or Settings()
    require_count("seed", settings.seed, least=0)
    if settings.folds is not None:
        require_count("folds", settings.folds)
    cases = for_training(data, settings)
    splits = folds_of(cases, settings.test_share, settings.seed, settings.folds)
    in_folds, answers = len(splits) > 1, []
    sides = [split.train for split in splits]
    sides += [np.union1d(splits[0].train, splits[0].test)] * in_folds
    for turn, side in enumerate(sides):
        title = f"Fold {turn + 1} of {len(splits)}" if turn < len(splits) else "All cases"
        step = _part(progress, turn, len(sides), title * in_folds)
        train = cases.select(cases=side.tolist())
        model = _fit(train, settings, within(step, 0, 0.95), on_epoch)
        if turn < len(splits):
            test = cases.select(cases=splits[turn].test.tolist())
            outputs = model.outputs(test.cases, within(step, 0.95, 1))
            found = predictions_table(test, model.task_, outputs, np.full(len(outputs), ""))
            usual = model.task_.mean if isinstance(model.task_, Number) else None
            answers.append(found.assign(fold=turn, usual=usual).set_index(splits[turn].test))

    table = pd.concat(answers).sort_index()
    stream = labelled(uncut(data), settings)
    results = results_of(table, cases, train, sides[-1], splits, stream)
    if isinstance(model.task_, Number):
        name = cases.label_name
        unit = cases.units.get(name) or unit_in(name)
        model.task_ = replace(model.task_, name=name or model.task_.name, unit=unit)
        if in_folds:  # Far more misses than the validation cases had.
            outputs = model.task_.targets(table["predicted"].to_numpy())
            model.task_ = model.task_.calibrated(outputs, np.array(results.truth))
    number = model.task_ if isinstance(model.task_, Number) else None
    record = Record(
        created=datetime.now(UTC),
        source=describe(data, cases),
        settings=settings,
        classes=[] if number else model.classes_.tolist(),
        design=model.network_.design,
        recipe=model.recipe_,
        device=str(model.network_.device),
        seconds=time.perf_counter() - started,
        history=model.history_,
        path_shares=model.path_shares_,
        results=results,
        notes=[*new_notes(cases, data, settings), *split_notes(cases, results), *model.notes_],
        number=number,
    )
    return Run(model, record, Familiar.of(train))


def minirocket_predictions(data: Dataset, record: Record) -> Column:
    """MiniRocket's, on the run's own split."""

    def predict(train: Dataset, test: Dataset, progress: Progress) -> np.ndarray:
        labels = np.array(as_column(train.labels, train))
        options = {"seed": record.settings.seed, "threads": core_count()}
        return baselines.minirocket(
            train.cases, labels, test.cases, **options, of_number=train.has_numbers
        )

    return _as_tested(data, record, predict, silent)


def ablation_predictions(
    data: Dataset, record: Record, progress: Progress = silent, device: str | None = None
) -> dict[str, Column]:
    """Train each ablation with the run's split, settings and seed."""
    if record.settings.ablation is not None:
        raise CaloError("This run is an ablation itself. Train the whole network first.")

    def predict(name: str, train: Dataset, test: Dataset, progress: Progress) -> np.ndarray:
        settings = replace(record.settings, ablation=name, device=device_for(record, device))
        model = _fit(train, settings, progress)
        return model.task_.predictions(model.outputs(test.cases))

    return {
        name: _as_tested(
            data, record, partial(predict, name), _part(progress, turn, len(ABLATIONS), name)
        )
        for turn, name in enumerate(ABLATIONS)
    }


def _as_tested(
    data: Dataset,
    record: Record,
    predict: Callable[[Dataset, Dataset, Progress], np.ndarray],
    progress: Progress,
) -> Column:
    """What `predict` says of each of the run's test cases, given the same training cases."""
    if not record.source.is_of(data):
        raise CaloError(f"This run was trained on {record.source.name}. Load that data first.")
    cases, test = for_run(data, record), np.array(record.results.test)
    sides, found = list(record.results.sides()), np.empty(len(test), object)
    for turn, (train, places) in enumerate(sides):
        both = cases.select(cases=train), cases.select(cases=test[places].tolist())
        found[places] = as_column(predict(*both, _part(progress, turn, len(sides), "")), cases)
    return found.tolist()


def _part(progress: Progress, turn: int, turns: int, title: str) -> Progress:
    return lambda done, step: progress((turn + done) / turns, f"{title}: {step}" if title else step)


def device_for(record: Record, asked: str | None) -> str:
    """What was asked; else the device chosen for the run's training, if this machine has it."""
    if asked is None:
        with suppress(CaloError):
            return choose_device(record.settings.device).name
    return choose_device(asked or "auto").name


def _fit(
    train: Dataset,
    settings: Settings,
    progress: Progress,
    on_epoch: Callable[[Epoch], None] | None = None,
) -> "Estimator":
    assert train.labels is not None
    labels = train.labels
    # scikit-learn takes neither bytes nor fractions for classes.
    fractions = labels.dtype.kind == "f" and (labels % 1).any()
    if labels.dtype.kind == "S" or (fractions and not train.has_numbers):
        labels = labels.astype(str)
    if len(distinct := np.unique(labels)) < 2:
        raise CaloError(
            f"Every training case of {train.name} has the label {str(distinct[0])!r}. "
            f"Training needs at least two {'values' if train.has_numbers else 'classes'}."
        )

    def validation(share: float) -> tuple[np.ndarray, np.ndarray]:
        split = hold_out(train, share, settings.seed)
        # With two subjects, say, holding one out would leave too little to learn from.
        if len(split.train) < len(train.cases) / 2 or len(split.test) == 0:
            split = hold_out(replace(train, subjects=None), share, settings.seed)
        return split.train, split.test

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*very little variation")
        return estimator_for(settings, train.has_numbers).train(
            train.cases, labels, hold_out=validation, progress=progress, on_epoch=on_epoch
        )
