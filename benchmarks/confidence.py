"""Fits the weights of `graph.confidence`, and scores them on families that were left out.

--systems is a folder with a folder for each family of measured systems. Each NAME.csv there has
a NAME.truth.csv and perhaps a NAME.unknown.csv, whose pairs are not scored. --data has the suites
of `benchmarks.discovery`. The weights are printed for calo_core/causal/structure/confidence.py.
"""

import argparse
from pathlib import Path
from pprint import pprint
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit

import calo_core as calo
from benchmarks.discovery import load_files, load_suite, row, with_peers
from calo_core.base.parallel import one_blas_thread
from calo_core.base.progress import silent
from calo_core.causal.discovery import max_lag_for, series_for
from calo_core.causal.graph import SURE
from calo_core.causal.methods.te import TransferEntropy
from calo_core.causal.structure.confidence import WEIGHTS, beliefs_of, read
from calo_core.causal.structure.evidence import gather_evidence
from calo_core.causal.structure.links import weigh
from calo_core.causal.structure.verdicts import decide
from calo_core.data.systems import SYSTEMS, simulate
from calo_core.evaluate.truth import read_truth
from tests.causal.pitfalls import OFF_THE_GRID, PITFALLS, pitfall
from tests.causal.worlds import WORLDS, world

SHARES = {
    "systems": 1,
    "measured": 0.4,
    "suites": 0.6,
    "worlds": 1.2,
    "linked": 0.3,
    "unlinked": 0.6,
}
"""Of the loss. Measured systems get about as much as all simulations."""
RIDGE = 1e-4
SEEDS = range(1000, 1008)
BANDS = (0, 0.1, 0.3, 0.6, SURE, 1)


class Pairs(NamedTuple):
    """Each pair is a graph of two channels, so that the product's own functions apply to it."""

    group: np.ndarray
    family: np.ndarray
    true: np.ndarray
    """(pairs, 2, 2), like all that follow."""
    scored: np.ndarray
    passes: np.ndarray
    trust: np.ndarray
    cues: dict

    def take(self, rows):
        return Pairs(
            *(each[rows] for each in self[:-1]), {k: v[rows] for k, v in self.cues.items()}
        )


def measured_systems(folder):
    """Yields each recording's family, its data with their truth, and its pairs left unscored."""
    for path in sorted(each for each in Path(folder).glob("*/*.csv") if "." not in each.stem):
        data = calo.load(pd.read_csv(path, skip_blank_lines=False), name=path.stem)
        true, unknown = (
            read_truth(listed, data.channels) if listed.exists() else None
            for listed in (path.with_suffix(".truth.csv"), path.with_suffix(".unknown.csv"))
        )
        yield path.parent.name, data, true, unknown


def recordings(systems, folder):
    """Yields group, family, data, true links and unknown ones."""
    for found in measured_systems(systems):
        yield "systems", *found
    suites = [("measured", data.name, data) for data in load_files(folder, "measured/*")]
    suites += [("suites", n, *load_suite(folder, n)) for n in ("rivers", "netsim", "finance")]
    suites += [("worlds", kind, world(kind, seed)) for kind in WORLDS for seed in range(60)]
    for names, make in ((SYSTEMS, simulate), (PITFALLS | OFF_THE_GRID, pitfall)):
        made = [(name, make(name, seed)) for name in names for seed in SEEDS]
        suites += [("linked" if len(data.truth) else "unlinked", name, data) for name, data in made]
    for group, family, data in suites:
        yield group, family, data, data.truth, None


def marked(links, channels):
    pairs = set() if links is None else set(zip(links.source, links.target, strict=True))
    return np.array([[(a, b) in pairs and a != b for b in channels] for a in channels])


def pairs_of(group, family, data, true, unknown):
    method = TransferEntropy()
    series = series_for(data, method)
    with one_blas_thread():
        evidence = gather_evidence(series, method, max_lag_for(series, method), silent)
        _, q, cues, _ = weigh(evidence, method)
    channels = [signal.channel for signal in series.signals]
    scored = ~marked(unknown, channels) & ~series.siblings
    ends = np.argwhere(np.triu(scored | scored.T))
    cells = ends[:, :, None], ends[:, None]
    matrices = marked(true, channels), scored, q <= method.alpha, cues.trust
    return Pairs(
        np.full(len(ends), group),
        np.full(len(ends), family),
        *(each[cells] for each in matrices),
        {name: values[cells] for name, values in cues.by_name.items()},
    )


def joined(parts):
    arrays = (np.concatenate([part[at] for part in parts]) for at in range(len(Pairs._fields) - 1))
    return Pairs(*arrays, {k: np.concatenate([p.cues[k] for p in parts]) for k in parts[0].cues})


def importance(pairs):
    """Within a group, a family counts by about the root of its size, and each suite the same."""
    cells = pd.DataFrame(
        {"group": pairs.group, "family": pairs.family, "n": pairs.scored.sum((1, 2))}
    )
    sizes = cells.groupby(["group", "family"]).n.transform("sum")
    each = sizes ** np.where(pairs.group == "suites", 0, 0.4) / sizes
    return (
        cells.group.map(SHARES) * each / (each * cells.n).groupby(cells.group).transform("sum")
    ).to_numpy()


def fit(pairs, start=WEIGHTS):
    """The weights of least log loss over the scored directions, with a slight ridge."""
    weight, ones = (
        importance(pairs)[:, None] * pairs.scored[:, [0, 1], [1, 0]],
        pairs.trust[:, 0, 1] ** 0,
    )
    true = pairs.true[:, [0, 1], [1, 0]]
    designs = [
        np.column_stack(
            [
                read(
                    question,
                    pairs.cues[cue][:, 0, 1],
                    pairs.cues[cue][:, 1, 0],
                    pairs.trust[:, 0, 1],
                )
                if cue
                else ones
                for cue in cues
            ]
        )
        for question, cues in start.items()
    ]
    cuts = np.cumsum([len(cues) for cues in start.values()])[:-1]
    ridge = RIDGE * np.array([bool(cue) for cues in start.values() for cue in cues])

    def loss(flat):
        real, direct, both, forward = (
            expit(x @ w)[:, None] for x, w in zip(designs, np.split(flat, cuts), strict=True)
        )
        way = np.hstack([forward, 1 - forward])
        chance = (real * direct * (both + (1 - both) * way)).clip(1e-9, 1 - 1e-9)
        slope = weight * (chance - true) / (chance * (1 - chance))
        inner = (
            chance * (1 - real),
            chance * (1 - direct),
            real * direct * (1 - way) * both * (1 - both),
            real * direct * (1 - both) * forward * (1 - forward) * [1, -1],
        )
        gradient = np.hstack(
            [(slope * d).sum(axis=1) @ x for d, x in zip(inner, designs, strict=True)]
        )
        value = -(weight * np.log(np.where(true, chance, 1 - chance))).sum()
        return value + ridge @ flat**2 / 2, gradient + ridge * flat

    flat = [value for cues in start.values() for value in cues.values()]
    best = np.split(
        minimize(loss, flat, jac=True, method="BFGS", options={"gtol": 2e-5}).x.round(2), cuts
    )
    return {
        question: dict(zip(cues, own.tolist(), strict=True))
        for (question, cues), own in zip(start.items(), best, strict=True)
    }


def drawn(pairs, weights):
    """A row for each scored direction. A line counts half each way."""
    beliefs = beliefs_of(pairs.cues, pairs.trust, weights)
    arrows, lines = decide(beliefs, pairs.passes)
    columns = {
        "family": np.broadcast_to(pairs.family[:, None, None], arrows.shape),
        "true": pairs.true,
        "drawn": arrows + lines / 2,
        "confidence": beliefs.confidence,
        "backwards": arrows & ~arrows.mT & ~pairs.true & pairs.true.mT,
    }
    return pd.DataFrame({name: values[pairs.scored] for name, values in columns.items()})


def left_out(pairs, weights):
    """Each family of measured systems, as drawn by weights that were fitted without it."""
    systems = pairs.group == "systems"
    inside = [systems & (pairs.family == family) for family in np.unique(pairs.family[systems])]
    return pd.concat([drawn(pairs.take(own), fit(pairs.take(~own), weights)) for own in inside])


def matthews(rows):
    if rows.drawn.nunique() < 2 or rows.true.nunique() < 2:
        return 0.0
    right, shown, true, count = rows.drawn @ rows.true, rows.drawn.sum(), rows.true.sum(), len(rows)
    return (count * right - shown * true) / np.sqrt(shown * true * (count - shown) * (count - true))


def mean_matthews(rows):
    return rows.groupby("family").apply(matthews).mean()


def report(rows):
    print(rows.groupby("family").apply(matthews).round(2).to_string())
    print(f"Mean Matthews {mean_matthews(rows):.3f}")
    print(f"Precision {rows.drawn @ rows.true / rows.drawn.sum():.2f}")
    print(f"Recall {rows.drawn @ rows.true / rows.true.sum():.2f}")
    sure = rows[(rows.drawn == 1) & (rows.confidence >= SURE)]
    print(
        f"{len(sure)} sure arrows: {sure.true.mean():.0%} right, {sure.backwards.sum()} backwards"
    )
    bands = rows.groupby(pd.cut(rows.confidence, BANDS, include_lowest=True), observed=True)
    print(
        bands.agg(
            pairs=("true", "size"), stated=("confidence", "mean"), true=("true", "mean")
        ).round(2)
    )


def beside_peers(systems):
    """With the weights that are in the product, which have seen every family."""
    for name in ("`discover`", "PCMCI+", "VAR"):
        method, rows = with_peers(None)[name], []
        for family, data, true, unknown in measured_systems(systems):
            graph, scored = method(data), ~marked(unknown, data.channels)
            np.fill_diagonal(scored, False)
            found = {
                "true": marked(true, data.channels),
                "drawn": graph.holds() + graph.lines() / 2,
            }
            rows.append(
                pd.DataFrame({k: v[scored] for k, v in found.items()}).assign(family=family)
            )
        row(name, f"{mean_matthews(pd.concat(rows)):.2f}")


def ablate(pairs, weights):
    row("Without", "Matthews")
    row("---", "---")
    for question, cues in weights.items():
        for cue in filter(None, cues):
            fewer = weights | {question: {k: v for k, v in cues.items() if k != cue}}
            row(f"{question}: {cue}", f"{mean_matthews(left_out(pairs, fit(pairs, fewer))):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--systems", type=Path, required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--ablate", action="store_true", help="also take out each cue in turn")
    options = parser.parse_args()
    pairs = joined([pairs_of(*each) for each in recordings(options.systems, options.data)])
    weights = fit(pairs)
    pprint(weights, sort_dicts=False)
    report(left_out(pairs, weights))
    beside_peers(options.systems)
    if options.ablate:
        ablate(pairs, weights)


if __name__ == "__main__":
    main()
