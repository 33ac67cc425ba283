"""Lines, hidden drivers, echoes and assumed arrows, in the picture, its words and its files."""

import io
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import calo_core as calo
from calo_core.causal.contrast import Contrast
from calo_core.causal.periods import PeriodGraphs
from calo_core.figures.causal.findings import (
    basis,
    drivers_finding,
    kind_sentences,
    link_verdict,
    main_finding,
)
from calo_core.figures.graph.drawing import View, draw
from calo_core.figures.graph.network import graph_figure
from calo_core.questions.contrast.figures import contrast_figure
from calo_core.questions.periods.figures import link_time_figure, scrubber


def graph_of(passing, **parts):
    """`passing` has the score of each pair that passes, all within one step."""
    scores, q_values = np.where(np.eye(6), np.nan, 0.01), np.ones((6, 6))
    for pair, score in passing.items():
        scores[pair], q_values[pair] = score, 0.001
    lags, signs = np.zeros((6, 6), int), np.ones((6, 6))
    return calo.CausalGraph(
        list("abcdef"), scores, lags, q_values, "te", 0.05, signs=signs, **parts
    )


LINE = {(1, 2): "Too quick."}
REQUIRED = np.outer(np.arange(6) == 3, np.arange(6) == 0)
ALL = graph_of(
    {(0, 1): 0.2, (2, 1): 0.5},
    unoriented=LINE,
    echoes={(0, 2): "b accounts for it."},
    hidden_drivers=[["e", "f"]],
    required=REQUIRED,
)
ROWS = [
    ("b", "c", "undirected"),
    ("a", "b", "arrow"),
    ("d", "a", "assumed"),
    ("Hidden driver", "e", "hidden driver"),
    ("Hidden driver", "f", "hidden driver"),
]


@pytest.mark.parametrize("echoes", [False, True])
def test_the_picture_and_its_csv_hold_the_same_links(echoes):
    drawing, view = draw(ALL), View(echoes=echoes)
    labels = {node.channel: node.label for node in drawing.nodes}
    shown = {(labels[x.source], labels[x.target], x.kind) for x in drawing.links if view.shows(x)}
    figure = graph_figure(ALL, "", on_screen=(drawing, view))
    table = pd.read_csv(io.BytesIO(figure.writers["csv"]()))
    rows = list(zip(table.source, table.target, table.kind, strict=True))
    assert rows == ROWS + [("a", "c", "echo")] * echoes and set(rows) == shown
    assert (table.score[0], table.reason[0]) == (0.5, "Too quick.")
    traces = figure.plot().data
    assert sum(trace.fill == "toself" for trace in traces) == len(rows) - 1, "a line has no head"
    assert ("set aside" in [trace.name for trace in traces]) == echoes


def test_graphml_has_a_line_both_ways_and_a_ghost_node():
    network = nx.read_graphml(io.BytesIO(graph_figure(ALL, "").writers["graphml"]()))
    assert set(network.edges(data="kind")) == {*ROWS, ("c", "b", "undirected")}
    assert dict(ALL.to_networkx().nodes(data="hidden_drivers")) == {
        **dict.fromkeys("abcd"),
        **dict.fromkeys("ef", "1"),
    }


def test_an_exported_graph_reads_back_as_the_possible_links(tmp_path):
    (tmp_path / "links.csv").write_bytes(graph_figure(ALL, "").writers["csv"]())
    possible = calo.Knowledge.read(tmp_path / "links.csv").possible
    assert {"".join(pair) for pair in possible} == {"bc", "cb", "ab", "da"}


def test_a_threshold_hides_a_line_but_no_stated_arrow_or_hidden_driver():
    assert graph_figure(ALL, "", threshold=0.3).data().kind.tolist()[0] == "undirected"
    assert {*graph_figure(ALL, "", threshold=0.6).data().kind} == {"assumed", "hidden driver"}


@pytest.mark.parametrize(
    ("graph", "headline"),
    [
        (ALL, "a drives b in the same step"),
        (graph_of({(2, 1): 1}, unoriented=LINE), "b is tied to c, but the data can't say"),
        (graph_of({}, hidden_drivers=[["e", "f"]]), "Something unmeasured moves e and f"),
        (graph_of({}, required=REQUIRED), "No channel is seen to drive another"),
    ],
)
def test_the_headline_claims_only_what_passed(graph, headline):
    assert main_finding(graph).startswith(headline)


def test_every_kind_comes_with_its_reason():
    assert basis(ALL).startswith("2 links (1 without a direction)")
    assert "chance links" in basis(ALL) and "unmeasured" in basis(ALL)
    said = " ".join(kind_sentences(ALL))
    assert all(
        x in said for x in ("b — c: Too quick.", "d → a: You stated", "e and f", "Set aside")
    )
    assert link_verdict(ALL, (0, 2)).endswith("set aside, q = 1. b accounts for it.")
    assert "passed the test" in link_verdict(ALL, (1, 2))
    assert drivers_finding(ALL, 2).startswith("c is tied to b")
    ranking = calo.driver_ranking(ALL).set_index("channel")
    assert (ranking.undirected["c"], ranking.sent["c"], ranking.hidden_drivers["e"]) == (1, 0, 1)


def test_a_required_pair_is_no_line():
    graph = replace(ALL, required=np.outer(np.arange(6) == 2, np.arange(6) == 1))
    assert graph.undirected_edges().empty and graph.kind((2, 1)) == "arrow"


def test_a_link_that_loses_its_direction_keeps_its_row():
    graphs = [graph_of({(2, 1): 0.4}), graph_of({(1, 2): 0.3}, unoriented=LINE), graph_of({})]
    graphs.append(graph_of({}, hidden_drivers=[["b", "c"]]))
    periods = pd.DataFrame({name: [0, 1, 2, 3] for name in ("first", "middle", "last")})
    result = PeriodGraphs(graphs, periods, [])
    assert result.table().state.tolist() == ["link", "undirected", "no link", "hidden driver"]
    assert "direction unknown" in [trace.name for trace in link_time_figure(result).plot.data]
    frames = scrubber(result, ALL)[1].frames
    assert [[link.kind for link in links] for links in frames] == [
        ["arrow"],
        ["undirected"],
        [],
        [],
    ]

    contrast = Contrast(("x", "y"), tuple(graphs[:2]), np.ones((6, 6)), 0.05, "cases", 0, [])
    [row] = contrast.table().itertuples()
    assert (row.source, row.kind_1, row.kind_2, row.score_2) == ("c", "arrow", "undirected", 0.3)
    assert sum(trace.fill == "toself" for trace in contrast_figure(contrast).plot.data) == 1


def test_many_arrows_of_hidden_drivers_are_folded_away():
    for groups, shown in (([["e", "f"]], 2), ([list("abcde"), list("bcdef")], 0)):
        traces = graph_figure(graph_of({}, hidden_drivers=groups), "").plot().data
        assert sum(trace.fill == "toself" for trace in traces) == shown
