"""Does a run know what it does not know?

python -m benchmarks.honest_scores subjects
python -m benchmarks.honest_scores unfamiliar --data FOLDER_OF_UEA_SETS
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import calo_core as calo
from calo_core.evaluate.familiar import Familiar
from calo_core.evaluate.record import Settings
from calo_core.evaluate.run import train_and_test


def subjects(options):
    """Each subject has levels and gains of its own, and a label that means nothing."""
    for count in (8, 20):
        excluded = []
        for seed in range(options.seeds):
            random, whose = np.random.default_rng(seed), np.repeat(np.arange(count), 6)
            levels, gains = random.normal(size=(2, count, 3, 1))[:, whose]
            cases = levels + np.exp(gains / 2) * random.normal(size=(len(whose), 3, 16))
            data = calo.Dataset(list(cases), list("abc"), whose % 2, subjects=whose)
            low, high = train_and_test(data, Settings(seed=seed, epochs=3)).results.scores.interval
            excluded.append(not low <= 0.5 <= high)
        yield {"subjects": count, "seeds": len(excluded), "excludes chance": sum(excluded)}


def unfamiliar(options):
    random = np.random.default_rng(1)
    for folder in sorted(path for path in options.data.iterdir() if path.is_dir()):
        data = calo.load(folder)
        train, test = (
            data.select(cases=np.flatnonzero(data.splits == side)) for side in ("train", "test")
        )
        values = np.hstack(train.cases)
        mean, deviation = (each(values, axis=1, keepdims=True) for each in (np.mean, np.std))
        kinds = {
            "as they are": test.cases,
            "over 9.81": [case / 9.81 for case in test.cases],
            "times 1,000": [case * 1000 for case in test.cases],
            "white noise": [mean + deviation * random.normal(size=c.shape) for c in test.cases],
            "3 steps": [case[:, :3] for case in test.cases],
        }
        known = Familiar.of(train)
        yield {"set": folder.name, "cases": len(test.cases)} | {
            kind: np.mean([bool(why) for why in known.objections(cases, data.channels)])
            for kind, cases in kinds.items()
        }


if __name__ == "__main__":
    parts = {"subjects": subjects, "unfamiliar": unfamiliar}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seeds", type=int, default=30)
    options = parser.parse_args()
    table = pd.DataFrame(parts[options.part](options))
    print(table.round(3).to_string(index=False))
    if "cases" in table:
        shares = table.iloc[:, 2:]
        pooled = table["cases"] @ shares / table["cases"].sum()
        print(pd.DataFrame({"mean of the sets": shares.mean(), "of all cases": pooled}).round(4))
