"""From the test cases' predictions to a run's results."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from calo_core.data.dataset import Dataset
from calo_core.data.overlaps import distinct_share
from calo_core.data.splits import Split
from calo_core.data.wording import counted, listed
from calo_core.evaluate import baselines
from calo_core.evaluate.alarms import alarm_class, alarms_of
from calo_core.evaluate.record import MAJORITY, MEAN
from calo_core.evaluate.results import Column, Results, fingerprints
from calo_core.evaluate.scores import independent_share, losses

_BLOCKS = 10
"""Test cases with too few subjects or recordings count in this many stretches of time."""


def results_of(
    table: pd.DataFrame,
    cases: Dataset,
    train: Dataset,
    learned: np.ndarray,
    splits: list[Split],
    stream: Dataset,
) -> Results:
    """`table` has the test cases' predictions, by their place in `cases`."""
    assert cases.labels is not None and train.labels is not None
    test, in_folds = table.index.to_numpy(), len(splits) > 1
    truth, predicted = as_column(cases.labels[test], cases), as_column(table["predicted"], cases)
    tested = cases.select(cases=test.tolist())
    groups = np.zeros(len(test)) if splits[0].groups is None else splits[0].groups[test]
    if len(set(groups)) < 3:
        groups = np.arange(len(test)) * _BLOCKS // len(test)
    share = independent_share(losses(truth, predicted), groups, in_folds=in_folds)
    results = Results(
        split=splits[0].how,
        train=learned.tolist(),
        test=test.tolist(),
        case_names=list(map(cases.case_name, test)),
        truth=truth,
        predicted=predicted,
        confidence=[] if cases.has_numbers else table["confidence"].round(4).tolist(),
        independent_share=min(share, distinct_share(tested)),
        learned=fingerprints(train.cases),
        folds=table["fold"].tolist() * in_folds,
    )
    if cases.has_numbers:
        reach = ((table["high"] - table["low"]) / 2).tolist()
        finite = bool(np.isfinite(reach).all())
        return replace(results, rivals={MEAN: table["usual"].tolist()}, reach=reach * finite)
    alarms, by_row = None, stream.labels is None
    if (name := alarm_class(train.labels, of_stream=by_row)) is not None and name in truth:
        chances = table[f"p({name})"].fillna(0).to_numpy()
        alarms = alarms_of(name, chances, cases, test, stream if by_row else None)
    majority = as_column(baselines.majority(cases.labels[test]), cases)
    return replace(results, rivals={MAJORITY: majority}, alarms=alarms)


def as_column(labels: Any, data: Dataset) -> Column:
    return np.asarray(labels).astype(float if data.has_numbers else str).tolist()


def split_notes(cases: Dataset, results: Results) -> list[str]:
    assert cases.labels is not None
    notes = []
    labels = np.zeros(len(cases.cases)) if cases.has_numbers else cases.labels
    trained, tested = (set(labels[side].astype(str)) for side in (results.train, results.test))
    if unseen := sorted(tested - trained):
        notes.append(f"No training case has the class {listed(unseen)}, so it is never predicted.")
    if untested := sorted(trained - tested):
        notes.append(f"No test case has the class {listed(untested)}, so it goes unscored.")
    if dropped := len(cases.cases) - len({*results.train, *results.test}):
        notes.append(
            f"Left out, as unlabelled or overlapping a test case: {counted(dropped, 'case')}."
        )
    if cases.subjects is not None and not results.folds:
        both = set(cases.subjects[results.train]) & set(cases.subjects[results.test])
        if both:
            notes.append(
                f"Both sides of the split hold cases of {listed(sorted(both))}, so the score may "
                "not hold for new subjects."
            )
    return notes
