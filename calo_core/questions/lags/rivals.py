"""Discovery methods beside each other, and against the true links."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from scipy.special import expit

from calo_core.causal.graph import CausalGraph
from calo_core.data.dataset import lag_text
from calo_core.data.link_lists import lags_in_steps
from calo_core.data.wording import counted, listed
from calo_core.evaluate.truth import GraphScore
from calo_core.figures.answer import column_title
from calo_core.figures.causal.matrix import MAX_CHANNELS, matrix_figure
from calo_core.figures.chart import TIGHT, chart, curve, heading, lag_axis, swatch, titled
from calo_core.figures.figure import Figure
from calo_core.figures.graph.drawing import Mark
from calo_core.figures.theme import (
    BLUE,
    GREY,
    LEGEND,
    ORANGE,
    PALETTE,
    RED,
    faded,
    named_axis,
    plain,
)
from calo_core.questions.lags.captions import span_text

VERDICT_COLORS = {"found": BLUE, "missed": GREY, "false": RED}
_AGREEMENT = {"Reported by all": faded(BLUE, 0.7), "Not by all": faded(ORANGE, 0.7)}
_POINTS, _MOST_CHANNELS = 400, 40


def agreement_table(graphs: Mapping[str, CausalGraph]) -> pd.DataFrame:
    """Every link that a method reports, with each method's lag, NaN where it reports none."""
    holds = np.array([graph.holds() for graph in graphs.values()])
    pairs = np.nonzero(holds.any(axis=0))
    first = next(iter(graphs.values()))
    names = np.array(first.channels, dtype=object)
    table = pd.DataFrame({"source": names[pairs[0]], "target": names[pairs[1]]})
    for (name, graph), held in zip(graphs.items(), holds, strict=True):
        table[name] = np.where(held, graph.lags, np.nan)[pairs]
    table["methods"] = holds.sum(axis=0)[pairs]
    for (name, graph), held in zip(graphs.items(), holds, strict=True):
        for column, words in graph.table(pairs)[["delay", "effect"]].items():
            table[f"{name}: {column}"] = np.where(held[pairs], words, "")
    order = np.lexsort((-np.nan_to_num(first.scores[pairs]), -table.methods))
    return table.iloc[order].reset_index(drop=True)


def agreement_sentence(graphs: Mapping[str, CausalGraph]) -> str:
    table = agreement_table(graphs)
    if table.empty:
        return "No method reports a link"
    shared = table[table.methods == len(graphs)]
    same_lag = int((shared[list(graphs)].nunique(axis=1) == 1).sum())
    return f"{listed(graphs)} agree on {len(shared)} of {counted(len(table), 'link')}" + (
        f", and give {same_lag or 'none'} of those the same lag" if len(shared) else ""
    )


def side_by_side_figure(graphs: Mapping[str, CausalGraph]) -> Figure:
    """A matrix for each method, with its links' lags, coloured by whether all agree."""
    holds = np.array([graph.holds() for graph in graphs.values()])
    first = next(iter(graphs.values()))
    channels, linked = first.channels, holds.sum(axis=0)
    busiest = np.argsort(-(linked + linked.T).sum(axis=0), kind="stable")
    kept = np.sort(busiest[:_MOST_CHANNELS])
    names, cells = [channels[index] for index in kept], np.ix_(kept, kept)
    labels, gap = [plain(name) for name in names], 2 if len(kept) <= 20 else 0
    part = f" ({len(kept)} of {len(channels)})" * (len(kept) < len(channels))
    traces = [swatch(name, color) for name, color in _AGREEMENT.items()]
    layout: dict[str, Any] = {"margin": TIGHT | {"t": 26}, "annotations": []}
    y = named_axis(names, f"Source{part}", 20) | {"range": [len(kept) - 0.5, -0.5]}
    every, some = _AGREEMENT.values()
    for place, (name, graph) in enumerate(graphs.items()):
        held, number = holds[place][cells], str(place + 1) * bool(place)
        lags = np.where(held, np.char.mod("%.4g", lag_axis(graph.lags[cells], first.step)[0]), "")
        traces.append(
            go.Heatmap(
                z=held * (1 + (linked[cells] == len(graphs))), zmin=0, zmax=2, showscale=False,
                colorscale=[[0, faded(GREY, 0.1)], [0.5, some], [1, every]], xgap=gap, ygap=gap,
                text=lags, texttemplate="%{text}" * (len(kept) <= 15), textfont={"size": 12},
                hovertext=[[f"{source} → {target}" for target in labels] for source in labels],
                hovertemplate="%{hovertext} %{text}<extra></extra>", xaxis=f"x{number}",
            )
        )  # fmt: skip
        span = [(place + edge) / len(graphs) for edge in (0.02, 0.98)]
        axis = named_axis(names, "Target", 12, 18)
        layout[f"xaxis{number}"] = {**axis, "domain": span, "range": [-0.5, len(kept) - 0.5]}
        layout["annotations"].append(heading(name, sum(span) / 2, 1))
    unit = first.step.unit if first.step else "steps"
    plot = chart(traces, 440, "", y, legend=LEGEND | {"y": 1.08}, **layout)
    title = "Each method's links, with their lags" + f" ({unit})" * bool(unit)
    return Figure(title, plot, lambda: agreement_table(graphs))


def curve_figure(scores: Mapping[str, GraphScore], *, roc: bool) -> Figure:
    """ROC or precision-recall curves. A dot marks the links that a method reports."""
    x, y = ("false_positive_rate", "recall") if roc else ("recall", "precision")
    first = next(iter(scores.values()))
    pairs, links = first.true.size - len(first.true), int(first.true.sum())
    chance = [0, 1] if roc else [links / pairs] * 2
    traces = [curve([0, 1], chance, faded(GREY, 0.8), 1, "Chance", line={"dash": "dash"})]
    for (name, score), color in zip(scores.items(), PALETTE, strict=False):
        rows = score.curve.iloc[np.unique(np.geomspace(1, len(score.curve), _POINTS).round()) - 1]
        label = f"{name} {score.auroc if roc else score.average_precision:.2f}"
        line = {"shape": "linear" if roc else "vh"}
        traces.append(curve(rows[x], rows[y], color, 2.2, label, line=line, legendgroup=name))
        false_rate = score.counts()["false"] / max(pairs - links, 1)
        dot = (false_rate, score.recall) if roc else (score.recall, score.precision)
        look = {"mode": "markers", "marker": {"color": color, "size": 10}, "showlegend": False}
        traces.append(
            go.Scatter(x=dot[:1], y=dot[1:], name=f"{name}, as reported", legendgroup=name, **look)
        )
    across, up = (
        titled(column_title(each), range=[-0.03, 1.03], zeroline=False) for each in (x, y)
    )

    def table() -> pd.DataFrame:
        return pd.concat([score.curve.assign(method=name) for name, score in scores.items()])

    title = "ROC curves, with AUROC" if roc else "Precision and recall, with average precision"
    return Figure(title, chart(traces, 360, across, up), table).captioned()


def causation_figure(name: str, graph: CausalGraph, score: GraphScore) -> Figure:
    """The paper's causation matrix, from 0 to 1, with a frame on each true link."""
    if graph.log_odds is None:
        values = np.maximum(graph.scores, 0) / np.nanmax(graph.scores, initial=1e-12)
        unit, meaning = "× the strongest", "each pair's index over the largest"
    else:
        values, unit, meaning = expit(graph.log_odds), "chance", "the chance of each link"
    title = f"{name}, AUROC {score.auroc:.2f}: {meaning}. True links are framed"
    figure = matrix_figure(values.round(2), graph.channels, title, unit)
    frames = [
        {"x0": x - 0.46, "x1": x + 0.46, "y0": y - 0.46, "y1": y + 0.46, "line": {"color": ORANGE}}
        for y, x in np.argwhere(score.true & (len(values) <= MAX_CHANNELS)).tolist()
    ]
    return replace(
        figure, plot=go.Figure(figure.plot).update_layout(height=330, shapes=frames)
    ).captioned()


def missed_marks(
    graph: CausalGraph, truth: pd.DataFrame, missed: np.ndarray
) -> dict[tuple[int, int], Mark]:
    """A missed link carries its true lag, or none, in place of the one that noise gave it."""
    marks = {
        (source, target): Mark("", "Missed") for source, target in np.argwhere(missed).tolist()
    }
    for link in lags_in_steps(truth, graph.step).to_dict("records"):
        pair = graph.channels.index(link["source"]), graph.channels.index(link["target"])
        lags = [link[end] for end in ("lag", "last_lag") if pd.notna(link.get(end))]
        if pair in marks and lags:
            text = span_text([lag_text(lag, graph.step) for lag in lags])
            marks[pair] = Mark(text, f"Missed. Its true delay is {text}")
    return marks


def scores_table(scores: Mapping[str, GraphScore]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Method": name,
            "AUROC": score.auroc,
            "F1": score.f1,
            **{name.capitalize(): int(mask.sum()) for name, mask in score.verdicts().items()},
            "Right lag": score.lag_accuracy,
        }
        for name, score in scores.items()
    )
