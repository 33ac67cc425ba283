"""Figures of training and its results."""

from dataclasses import asdict
from itertools import pairwise

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from calo_core.calonet.presets import Epoch
from calo_core.calonet.task import COVERAGE
from calo_core.data.dataset import Dataset
from calo_core.evaluate.ablations import ablation_table
from calo_core.evaluate.record import Record
from calo_core.evaluate.scores import Scores, natural_order
from calo_core.figures.chart import chart, curve, titled, upright
from calo_core.figures.figure import Figure
from calo_core.figures.theme import BLUE, GREY, LEGEND, ORANGE, SEQUENTIAL, faded, named_axis, plain

_MOST_NUMBERED_CLASSES = 30
_TRUE_AND_PREDICTED = "%{text}: %{y:.4g} for %{x:.4g}<extra></extra>"


def split_figure(sides: dict[str, np.ndarray], data: Dataset) -> Figure:
    """By side, given its labels, how many cases it has of each class or size."""
    everything = np.concatenate(list(sides.values()))
    if data.has_numbers:
        edges = np.histogram_bin_edges(everything, 20)
        counts = {side: np.histogram(labels, edges)[0] for side, labels in sides.items()}
        x = (edges[1:] + edges[:-1]) / 2
        table, axis = pd.DataFrame({"value": x}), titled(data.label_name or "Target")
        names = [f"{low:.4g} to {high:.4g}" for low, high in pairwise(edges)]
    else:
        classes = sorted(set(everything.astype(str).tolist()), key=natural_order)
        counts = {
            side: pd.Series(labels.astype(str)).value_counts().reindex(classes, fill_value=0).values
            for side, labels in sides.items()
        }
        x, names = np.arange(len(classes)), list(map(plain, classes))
        table, axis = pd.DataFrame({"class": classes}), named_axis(classes, "Class")
    tip = {"customdata": names, "hovertemplate": "%{customdata}: %{y:,} cases"}
    bars = [
        go.Bar(x=x, y=counts[side], name=side, marker_color=color, **tip)
        for side, color in zip(sides, (BLUE, ORANGE), strict=False)
    ]
    plot = chart(bars, 340, axis, "Cases", bargap=0.15 if data.has_numbers else 0.45)
    table = table.assign(**{side.lower(): count for side, count in counts.items()})
    return Figure(f"Training and test cases of {data.name}", plot, table)


def curves_figure(history: list[Epoch], name: str) -> Figure:
    """Loss and score by epoch, on axes that span the whole training from its first epoch."""
    table = pd.DataFrame(map(asdict, history), dtype=float).astype({"epoch": int})
    epochs = history[0].epochs
    mode = "lines+markers" if epochs <= 20 else "lines"
    watched = table["validation_loss"].count()
    plot = make_subplots(1, 2, horizontal_spacing=0.09)
    of_number = history[0].error is not None
    score = ("error", ".3g") if of_number else ("accuracy", ".1%")
    for column, (measure, digits) in enumerate((("loss", ".3f"), score), 1):
        for side, prefix, color in (("Training", "", BLUE), ("Validation", "validation_", ORANGE)):
            if watched or not prefix:
                line = curve(table["epoch"], table[prefix + measure], color, 2.2, side, mode=mode)
                line.update(
                    legendgroup=side, showlegend=column == 1, hovertemplate=f"%{{y:{digits}}}"
                )
                plot.add_trace(line, row=1, col=column)
        if 0 < watched < len(table):
            plot.add_vrect(
                watched,
                epochs,
                fillcolor=faded(GREY, 0.12),
                line_width=0,
                annotation={"text": "All cases train", "font_size": 11},
                annotation_position="top left" if measure != "accuracy" else "bottom left",
                row=1,
                col=column,
            )
    plot.update_xaxes(title_text="Epoch", range=[0.5, epochs + 0.5])
    plot.update_layout(
        height=380,
        yaxis={
            "title": f"Loss ({'squared error, scaled' if of_number else 'cross-entropy'})",
            "rangemode": "tozero",
        },
        yaxis2={"title": "Typical error", "rangemode": "tozero"}
        if of_number
        else {"title": "Accuracy", "range": [0, 1.03], "tickformat": ".0%"},
        legend=LEGEND,
        hovermode="x unified",
    )
    return Figure(
        f"Learning curves on {name}", plot, table.drop(columns="epochs").dropna(axis=1, how="all")
    )


def outcome_figure(record: Record) -> Figure:
    """What was predicted against what is true."""
    scores = record.results.scores
    if isinstance(scores, Scores):
        return confusion_figure(scores, record.source.name)
    assert record.number is not None
    table, number = record.results.cases(), record.number
    ends = np.array(
        [table[["true", "predicted"]].min().min(), table[["true", "predicted"]].max().max()]
    )
    traces = [curve(ends, ends, GREY, 1, "No error", hoverinfo="skip", hovertemplate=None)]
    outside = pd.Series(False, table.index)
    if "low" in table:
        outside = ~table["true"].between(table["low"], table["high"])
    for name, rows, color in (
        ("Test case", table[~outside], BLUE),
        (f"Outside its {COVERAGE:.0%} interval", table[outside], ORANGE),
    ):
        look = {"color": faded(color, 0.65), "size": 8 if len(table) < 200 else 5}
        tip = {"text": list(map(plain, rows["case"])), "hovertemplate": _TRUE_AND_PREDICTED}
        traces.append(
            go.Scatter(
                x=rows["true"], y=rows["predicted"], mode="markers", marker=look, name=name, **tip
            )
        )
    unit = f" ({number.unit})" * bool(number.unit)
    plot = chart(traces, 380, f"True{unit}", f"Predicted{unit}")
    return Figure(f"Predicted against true {number.name} on {record.source.name}", plot, table)


def alarm_figure(record: Record, above: float | None = None) -> Figure:
    """Misses and false alarms at each threshold, with a mark at `above`."""
    alarms = record.results.alarms
    assert alarms is not None
    table = alarms.table(list(map(str, record.results.truth)))
    lines = [
        curve(table["threshold"], table[column], color, 2.2, name, hovertemplate="%{y:.1%}")
        for column, color, name in (
            ("missed", ORANGE, f"Missed, of “{alarms.name}”"),
            ("false_alarms", BLUE, "False alarms, of the others"),
        )
    ]
    shares = {"tickformat": ".0%", "range": [0, 1.01]}
    x, y = titled(f"Alarm from this probability of “{alarms.name}”", **shares), titled("", **shares)
    marks = [] if above is None else [upright(above, above, line={"color": GREY, "dash": "dot"})]
    plot = chart(lines, 320, x, y, shapes=marks, hovermode="x unified")
    return Figure(f"Misses and false alarms on {record.source.name}", plot, table)


def confusion_figure(scores: Scores, name: str) -> Figure:
    """Shaded by the share of each true class, so that rare classes show as clearly as others."""
    counts, classes = scores.confusion, scores.classes
    names = [plain(label) for label in classes]
    numbered = len(classes) <= _MOST_NUMBERED_CLASSES
    heatmap = go.Heatmap(
        z=counts / np.maximum(counts.sum(axis=1, keepdims=True), 1),
        zmin=0,
        zmax=1,
        text=np.where(counts > 0, counts.astype(str), "").tolist(),
        texttemplate="%{text}" if numbered else None,
        textfont_size=14 if len(classes) <= 12 else 9,
        hovertext=[
            [
                f"{true} taken for {other}: {count:,}"
                for other, count in zip(names, row, strict=True)
            ]
            for true, row in zip(names, counts.tolist(), strict=True)
        ],
        hovertemplate="%{hovertext} (%{z:.0%})<extra></extra>",
        # Short of full strength, which would drown the numbers.
        colorscale=[SEQUENTIAL[0], [1, faded(BLUE, 0.7)]],
        showscale=not numbered,
        colorbar={"tickformat": ".0%", "thickness": 12},
        xgap=2 * numbered,
        ygap=2 * numbered,
    )
    y = named_axis(classes, "True class") | {"autorange": "reversed"}
    height = 380 if len(classes) <= 15 else 480
    plot = chart(heatmap, height, named_axis(classes, "Predicted class"), y, margin={"t": 10})
    pairs = pd.MultiIndex.from_product([classes] * 2, names=["true", "predicted"])
    table = pairs.to_frame(index=False).assign(cases=counts.ravel())
    return Figure(f"Confusion matrix on {name}", plot, table)


def comparison_figure(record: Record) -> Figure:
    table = record.comparison()
    title = f"Test {record.results.scores.measure} on {record.source.name}"
    return Figure(title, _scores(table, record, 380), table)


def ablations_figure(record: Record) -> Figure:
    table = ablation_table(record.results)
    named = table.assign(method=table["method"].str.replace("-", " ").str.capitalize())
    return Figure(f"Ablations on {record.source.name}", _scores(named, record, 300), table)


def _scores(table: pd.DataFrame, record: Record, height: int) -> go.Figure:
    """A dot for each method, the first in colour. Those without an interval were published."""
    plot = go.Figure()
    table = table.assign(row=np.arange(len(table)), score=table[record.results.scores.measure])
    measured = table["low"].notna()
    kinds = (
        ("Measured here, with 95% interval", table[measured], "circle"),
        ("Published", table[~measured], "diamond-open"),
    )
    for kind, rows, symbol in kinds:
        for own in (True, False):
            part = rows[(rows["row"] == 0) == own]
            color = BLUE if own else GREY
            plot.add_scatter(
                x=part["score"],
                y=part["row"],
                name=kind,
                showlegend=not own and len(part) > 0,
                mode="markers+text",
                marker={
                    "color": color,
                    "size": 11,
                    "symbol": symbol,
                    "line_width": 0 if symbol == "circle" else 2,
                },
                error_x={
                    "array": part["high"] - part["score"],
                    "arrayminus": part["score"] - part["low"],
                    "color": color,
                    "width": 0,
                    "visible": symbol == "circle",
                },
                text=[plain(record.score_text(score)) for score in part["score"]],
                textposition="top center",
                cliponaxis=False,
                hovertext=part.get("source", part["method"]),
                hovertemplate="%{text} · %{hovertext}<extra></extra>",
            )
    axis = titled("Test accuracy", tickformat=".0%", range=[0, 1.02])
    if record.number:
        axis = titled("Typical error (root mean square)", range=[0, 1.05 * table["high"].max()])
    plot.update_layout(
        height=height,
        margin_r=30,
        xaxis=axis | {"showgrid": True},
        yaxis=named_axis(table["method"].tolist(), "") | {"range": [len(table) - 0.5, -0.8]},
        legend=LEGEND | {"itemclick": False, "itemdoubleclick": False},
    )
    return plot
