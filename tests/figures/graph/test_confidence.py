"""How sure a link is: in its stroke, its verb, the headline, the tables and the files."""

import io
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import calo_core as calo
from calo_core.causal.diagnosis import likeliest_input
from calo_core.causal.wording import timed_effect
from calo_core.figures.causal.findings import (
    basis,
    drivers_finding,
    link_sentence,
    link_verdict,
    links_in_words,
    main_finding,
)
from calo_core.figures.graph.drawing import DOUBTFUL, View, chance, draw
from calo_core.figures.graph.live import component_data
from calo_core.figures.graph.network import graph_figure, graph_slider
from tests.planted import planted_csv


def graph_of(links, **more):
    """`links` has each pair's strength, lag and confidence."""
    scores, q_values = np.where(np.eye(5), np.nan, 0.01), np.ones((5, 5))
    lags, confidence = np.zeros((5, 5), int), np.zeros((5, 5))
    for pair, link in links.items():
        (scores[pair], lags[pair], confidence[pair]), q_values[pair] = link, 0.001
    more = {"linked": np.minimum(confidence + confidence.T, 1), **more}
    more["divided_into"] = "5 parts"
    more |= {"confidence": confidence, "signs": np.ones((5, 5)), "parts": np.full((5, 5), 4)}
    return calo.CausalGraph(list("abcde"), scores, lags, q_values, "te", 0.05, **more)


MIXED = graph_of({(0, 1): (0.9, 2, 0.6), (2, 1): (0.5, 0, 0.95), (3, 4): (0.1, 3, 0.85)})
LINE = {"unoriented": {(0, 1): "Too quick."}}


@pytest.mark.parametrize(
    ("graph", "headline"),
    [
        (MIXED, "d drives e after 3 steps"),
        (graph_of({(0, 1): (0.9, 2, 0.6)}), "No link is sure, though one is possible"),
        (graph_of({(0, 1): (1, 0, 0.3), (1, 0): (1, 0, 0.3)}, **LINE), "No link is sure, though"),
        (graph_of({(0, 1): (1, 0, 0.5), (1, 0): (1, 0, 0.4)}, **LINE), "a is tied to b, but"),
        (graph_of({(0, 1): (1, 2, 0.7)}, linked=np.ones((5, 5))), "a is tied to b, and may drive"),
        (graph_of({(0, 1): (1, 2, 0.9)}, twins={(0, 1): 2}), "a or c drives b after 2 steps"),
    ],
)
def test_the_headline_rests_on_sure_links(graph, headline):
    assert main_finding(graph).startswith(headline)


def test_the_verb_follows_the_confidence_and_a_clicked_link_says_why():
    assert link_sentence(MIXED, (0, 1)) == "a may drive b after 2 steps"
    assert drivers_finding(MIXED, 1) == "b is driven by c (under 1 step), and perhaps by 1 more"
    assert link_verdict(MIXED, (0, 1)).endswith("60% sure: seen in 4 of 5 parts.")
    assert basis(MIXED).startswith("3 links (1 in doubt)")
    assert calo.drivers_of(MIXED, "b").confidence.tolist() == [0.6, 0.95]
    assert [chance(value) for value in (0.799, 0.8, 1.0)] == ["79%", "80%", "99%"]


def test_only_a_doubtful_link_is_dashed_on_screen_and_on_paper():
    live = component_data(draw(MIXED), graph_slider(MIXED), View(), 0)
    dashed = {id: bool(state["look"]["dashes"]) for id, state in live["frames"][0].items()}
    assert [dashed[id] for id in ("0-1", "2-1", "3-4")] == [True, False, False]
    assert live["legend"][-1]["name"] == DOUBTFUL.name
    for graph, count in ((MIXED, 1), (graph_of({(0, 1): (1, 2, 0.9)}), 0)):
        traces = graph_figure(graph, "").plot().data
        assert sum(bool(t.hovertext) and t.line.dash != "solid" for t in traces) == count
        assert sum(trace.name == DOUBTFUL.name for trace in traces) == count


def test_tables_and_files_carry_the_confidence_and_the_twin():
    graph = replace(MIXED, twins={(3, 4): 2})
    files = graph_figure(graph, "").writers
    table = pd.read_csv(io.BytesIO(files["csv"]()), keep_default_na=False)
    assert table.confidence.tolist() == [0.6, 0.95, 0.85] and table.or_from.tolist() == [
        "",
        "",
        "c",
    ]
    link = nx.read_graphml(io.BytesIO(files["graphml"]())).edges["d", "e"]
    assert (link["confidence"], link["or_from"]) == (0.85, "c")
    row = links_in_words(graph, graph.links()).iloc[2]
    assert (row.source, row.confidence) == ("d or c", "85%")
    assert "3 steps, or from c" in [link.lag for link in draw(graph).links]


def test_an_effect_that_turns_is_timed_and_coloured_by_its_first_move():
    drawing = draw(replace(MIXED, signs=np.full((5, 5), -2)))
    assert drawing.legend == {"lowers": drawing.links[0].color}
    assert "lowers, then raises" in drawing.links[0].tip
    assert timed_effect("raises, then lowers", "after 1 h") == "raises after 1 h, then lowers"


def test_the_question_is_about_the_channel_that_is_expected_to_settle_most():
    lines = dict.fromkeys([(0, 3), (1, 3), (2, 3)], "Too quick.")
    links = dict.fromkeys(lines, (1, 0, 0.3)) | {pair[::-1]: (1, 0, 0.6) for pair in lines}
    graph = graph_of(links, unoriented=lines)
    assert likeliest_input(graph) == ("d", 3)
    assert likeliest_input(graph, declined=["d", "a"]) == ("b", 1)
    assert likeliest_input(graph_of(links | {(4, 3): (1, 1, 0.9)}, unoriented=lines))[0] != "d"
    assert likeliest_input(MIXED) is None


def test_a_band_does_not_borrow_the_confidence_of_the_whole_link(tmp_path):
    data = calo.load(planted_csv(tmp_path))
    band = calo.spectral_links(data, calo.discover(data)).band("4-10 h")
    assert len(band.edges()) and band.edges().confidence.isna().all()
    assert band.support((0, 1)) == ""


def test_twins_that_share_a_sure_link_are_named_together_and_leave_no_direction_open():
    graph = graph_of({(0, 1): (1, 2, 0.48)}, twins={(0, 1): 2}, linked=np.full((5, 5), 0.97))
    graph.confidence[2, 1] = 0.48
    assert main_finding(graph) == "a or c drives b after 2 steps"
    assert "48% sure of this source, and 96% of one of the two" in link_verdict(graph, (0, 1))
    assert likeliest_input(graph) is None
