"""Figures of training and its results."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from calo_core.calonet.presets import Epoch
from calo_core.evaluate.ablations import ablation_table
from calo_core.evaluate.record import Record
from calo_core.evaluate.scores import Scores, natural_order
from calo_core.figures.chart import chart, curve
from calo_core.figures.figure import Figure
from calo_core.figures.theme import BLUE, GREY, LEGEND, ORANGE, SEQUENTIAL, faded, named_axis, plain

_MOST_NUMBERED_CLASSES = 30


def split_figure(train: list[str], test: list[str], name: str) -> Figure:
    """How many cases of each class are on each side."""
    classes = sorted({*train, *test}, key=natural_order)
    table = pd.DataFrame({"class": classes})
    plot = go.Figure()
    for side, labels, color in (("Training", train, BLUE), ("Test", test, ORANGE)):
        counts = pd.Series(labels).value_counts().reindex(classes, fill_value=0).to_numpy()
        table[side.lower()] = counts
        plot.add_bar(
            y=counts,
            name=side,
            marker_color=color,
            customdata=[plain(label) for label in classes],
            hovertemplate="%{customdata}: %{y:,} cases",
        )
    plot = chart(plot.data, 340, named_axis(classes, "Class"), "Cases", bargap=0.45)
    return Figure(f"Training and test cases of {name}", plot, table)


def curves_figure(history: list[Epoch], name: str) -> Figure:
    """Loss and accuracy by epoch, on axes that span the whole training from its first epoch."""
    table = pd.DataFrame(map(asdict, history), dtype=float).astype({"epoch": int})
    epochs = history[0].epochs
    mode = "lines+markers" if epochs <= 20 else "lines"
    watched = table["validation_loss"].count()
    plot = make_subplots(1, 2, horizontal_spacing=0.09)
    for column, (measure, digits) in enumerate((("loss", ".3f"), ("accuracy", ".1%")), 1):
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
                annotation_position="top left" if measure == "loss" else "bottom left",
                row=1,
                col=column,
            )
    plot.update_xaxes(title_text="Epoch", range=[0.5, epochs + 0.5])
    plot.update_layout(
        height=380,
        yaxis={"title": "Loss (cross-entropy)", "rangemode": "tozero"},
        yaxis2={"title": "Accuracy", "range": [0, 1.03], "tickformat": ".0%"},
        legend=LEGEND,
        hovermode="x unified",
    )
    return Figure(f"Learning curves on {name}", plot, table.drop(columns="epochs"))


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
    return Figure(f"Test accuracy on {record.source.name}", _accuracies(table, 380), table)


def ablations_figure(record: Record) -> Figure:
    table = ablation_table(record.results)
    named = table.assign(method=table["method"].str.replace("-", " ").str.capitalize())
    return Figure(f"Ablations on {record.source.name}", _accuracies(named, 300), table)


def _accuracies(table: pd.DataFrame, height: int) -> go.Figure:
    """A dot for each method, the first in colour. Those without an interval were published."""
    plot = go.Figure()
    table = table.assign(row=np.arange(len(table)))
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
                x=part["accuracy"],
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
                    "array": part["high"] - part["accuracy"],
                    "arrayminus": part["accuracy"] - part["low"],
                    "color": color,
                    "width": 0,
                    "visible": symbol == "circle",
                },
                texttemplate="%{x:.1%}",
                textposition="top center",
                cliponaxis=False,
                hovertext=part.get("source", part["method"]),
                hovertemplate="%{x:.1%} · %{hovertext}<extra></extra>",
            )
    plot.update_layout(
        height=height,
        margin_r=30,
        xaxis={"title": "Test accuracy", "tickformat": ".0%", "range": [0, 1.02], "showgrid": True},
        yaxis=named_axis(table["method"].tolist(), "") | {"range": [len(table) - 0.5, -0.8]},
        legend=LEGEND | {"itemclick": False, "itemdoubleclick": False},
    )
    return plot
