"""Fit the weights of `root_causes`' two logistic models, and score each family left out.

python -m benchmarks.root_cause_weights --data FOLDER_OF_SUITES

Every family counts alike, and each incident comes with nothing given, with its symptom, and with
its graph too.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_expit, logsumexp, softmax

import calo_core as calo
from benchmarks.root_causes import SYSTEMS, suites
from calo_core.questions.root_causes.ranking import FIRST, FURTHER, rank

SHRINKAGE = 0.002
FITTED_ON = 42
"""Incidents of each simulated family."""


def comparisons(folder):
    cases = [(name, case) for name, listed in suites(folder) for case in listed]
    for name, (make, faults, options) in SYSTEMS.items():
        for seed in range(FITTED_ON):
            cases.append((name.split(",")[0], make(seed, faults[seed % len(faults)], **options)))
    for name, case in cases:
        for links in [None, case.links] if case.links else [None]:
            given = {"symptom": case.symptom, "knowledge": links and {"possible": links}}
            found = calo.root_causes(case.incident, case.normal, **given).comparison
            yield name, "graph" if links else "symptom", case.causes, found
            if not links:
                yield name, "nothing", case.causes, replace(found, symptom=found.symptom & False)


def examples(found):
    rows = []
    for family, given, causes, comparison in found:
        ranking, owners = rank(comparison), np.array(comparison.record.owners)
        true = np.isin(owners, list(causes))
        if true.any():
            first, further = (np.array([ranking.cues[n] for n in w]).T for w in (FIRST, FURTHER))
            # Only where two faults were planted is a second true channel a cause of its own.
            asked = (ranking.further > 0) & (~true | (family == "Two faults"))
            seen = np.isfinite(ranking.onsets) & (comparison.novelty.max() > 1)
            rows.append((family, given, first, further[asked], true, true[asked], seen, owners))
    names = ["family", "given", "first", "further", "true", "own", "seen", "owners"]
    return pd.DataFrame(rows, columns=names)


def fitted(table, loss, size):
    weights = 1 / table.groupby("family")["family"].transform("size") / table["family"].nunique()
    rows = list(zip(weights, table.itertuples(), strict=True))

    def total(w):
        parts = [(weight, *loss(w, row)) for weight, row in rows]
        value, slope = (sum(part[0] * part[k] for part in parts) for k in (1, 2))
        return value + SHRINKAGE * w @ w, slope + 2 * SHRINKAGE * w

    return minimize(total, np.zeros(size), jac=True, method="L-BFGS-B").x


def first_loss(w, row):
    scores = row.first @ w
    slope = softmax(scores) @ row.first - softmax(scores[row.true]) @ row.first[row.true]
    return logsumexp(scores) - logsumexp(scores[row.true]), slope


def further_loss(w, row):
    signs = 2.0 * row.own - 1
    logs = log_expit(signs * (row.further @ w))
    return -5 * logs.sum(), 5 * (signs * np.expm1(logs)) @ row.further


def placed(w, row):
    """The first true cause's place among the abnormal channels, and the chance of the first."""
    chances = softmax(row.first @ w)
    order = [signal for signal in np.argsort(-chances) if row.seen[signal]]
    right = list({row.owners[signal]: row.true[signal] for signal in order}.values())
    return right.index(True) if any(right) else np.inf, chances[order[0]] if order else np.nan


def report(table):
    for _, own in table.groupby("family"):
        w = fitted(table.drop(own.index), first_loss, len(FIRST))
        table.loc[own.index, ["place", "chance"]] = [placed(w, row) for row in own.itertuples()]
    table = table.assign(top=table["place"] < 1, three=table["place"] < 3)
    print("Each family left out:")
    print(table.pivot_table(["top", "three"], "family", "given").round(2))
    bands = pd.cut(table["chance"], [0, 0.5, 0.8, 1.01], right=False)
    print(table.groupby(bands, observed=True)["top"].agg(["mean", "size"]).round(2))
    for names, loss in ((FIRST, first_loss), (FURTHER, further_loss)):
        print(dict(zip(names, fitted(table, loss, len(names)).round(2).tolist(), strict=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    report(examples(comparisons(parser.parse_args().data)))
