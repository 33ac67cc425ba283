import io
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

from calo_core.causal.graph import CausalGraph
from calo_core.data.dataset import Step
from calo_core.data.spreadsheets import csv_bytes
from calo_core.figures.causal.matrix import links_matrix_figure, matrix_figure
from calo_core.figures.graph.drawing import MAX_LINKS, MAX_NODES, View, draw
from calo_core.figures.graph.labels import curve
from calo_core.figures.graph.network import graph_figure, graph_slider
from calo_core.questions.drivers.figures import ranking_figure

AWKWARD = ["1", "01", "T<5 & µ", "<b>x</b>", "=SUM(A1)", "cost_$_a_$", "</script>"]


def random_graph(n, density, seed=0, names=None):
    rng = np.random.default_rng(seed)
    scores = rng.random((n, n)) ** 3
    np.fill_diagonal(scores, np.nan)
    q_values = np.where(rng.random((n, n)) < density, 0.001, 0.9)
    names = names or [f"c{index}" for index in range(n)]
    return CausalGraph(names, scores, rng.integers(1, 9, (n, n)), q_values, "te", 0.05)


@given(
    n=st.integers(2, 14),
    density=st.floats(0, 1),
    seed=st.integers(0, 999),
    stop=st.integers(0, 200),
)
def test_drawing_slider_and_files_agree(n, density, seed, stop):
    graph = random_graph(n, density, seed)
    drawing, slider = draw(graph), graph_slider(graph)
    view = View(slider.values[stop])
    drawn = {(f"c{link.source}", f"c{link.target}") for link in drawing.links if view.shows(link)}
    files = graph_figure(graph, "", threshold=view.threshold).writers
    table = pd.read_csv(io.BytesIO(files["csv"]()))
    assert drawn == set(zip(table.source, table.target, strict=True))
    assert drawn == set(nx.read_graphml(io.BytesIO(files["graphml"]())).edges)
    assert f"· {len(drawn)} of" in slider.captions[stop]
    assert slider.values == sorted(slider.values)
    places = np.array([(node.x, node.y) for node in drawing.nodes])
    gaps = np.hypot(*(places[:, None] - places).T) + 99 * np.eye(n)
    assert gaps.min() > 20, "no node covers another"


def test_causes_lie_to_the_left():
    graph = random_graph(4, 0)
    graph.q_values[[3, 2, 1], [2, 1, 0]] = 0.001
    assert np.all(np.diff([node.x for node in draw(graph).nodes]) < 0)


def test_hundreds_of_channels_show_the_strongest_links_or_one_channel():
    graph = random_graph(400, 0.02)
    drawing = draw(graph)
    held = [link for link in drawing.links if not link.failed]
    assert len(drawing.nodes) <= MAX_NODES and len(held) <= MAX_LINKS
    assert [link.score for link in held] == graph.edges().score[: len(held)].tolist()
    assert "strongest" in drawing.remark
    focused = [link for link in draw(graph, focus=399).links if not link.failed]
    assert len(focused) == graph.holds()[399].sum() + graph.holds()[:, 399].sum()


def test_names_stay_text():
    graph = random_graph(len(AWKWARD), 1, names=AWKWARD)
    figure = graph_figure(graph, "<i>title</i>")
    assert list(nx.read_graphml(io.BytesIO(figure.writers["graphml"]()))) == AWKWARD
    assert figure.writers["html"]().count(b"</script>") == 2
    matrix = matrix_figure(graph.scores, AWKWARD, "<i>title</i>", "bits")
    for shown in (figure, matrix):
        spec = repr(shown.spec())
        assert "<b>x" not in spec and "<i>" not in spec and "$_a" not in spec
    assert len(set(matrix.spec()["data"][0]["x"])) == len(AWKWARD)


def test_a_spreadsheet_sees_no_formula():
    table = pd.DataFrame({"=a": ["=SUM(A1)", "@x", "-5", "µ", None], "n": [-1.5, 2, 3, 4, 5]})
    rows = csv_bytes(table).decode("utf-8-sig").splitlines()
    assert rows == ["'=a,n", "'=SUM(A1),-1.5", "'@x,2.0", "-5,3.0", "µ,4.0", ",5.0"]


def test_files_give_the_delay_and_the_sign():
    graph = replace(random_graph(2, 1), lags=np.full((2, 2), 3), step=Step(15, "min"))
    files = graph_figure(replace(graph, signs=-np.ones((2, 2))), "").writers
    table = pd.read_csv(io.BytesIO(files["csv"]()))
    assert list(table)[:5] == ["source", "target", "lag", "score", "q_value"]
    link = nx.read_graphml(io.BytesIO(files["graphml"]())).edges["c0", "c1"]
    for row in (table.iloc[0], link):
        assert (row["lag"], row["delay"], row["effect"]) == (3, "45 min", "lowers")


def test_graphml_is_valid_with_control_characters_and_without_a_test():
    graph = random_graph(2, 1, names=["a\x07", "a\x08"])
    untested = replace(graph, q_values=np.full((2, 2), np.nan), alpha=None)
    content = graph_figure(untested, "", focus=0).writers["graphml"]()
    assert list(nx.read_graphml(io.BytesIO(content)).edges(data="q_value")) == [
        (r"a\x07", r"a\x08", None),
        (r"a\x08", r"a\x07", None),
    ]
    assert b"nan" not in content


def test_images_say_what_a_threshold_hid():
    graph = random_graph(3, 1)
    threshold = graph.edges().score[2]
    for make in (
        lambda g, t: graph_figure(g, "", threshold=t),
        links_matrix_figure,
        ranking_figure,
    ):
        assert (
            "hides 4 of 6 links"
            in make(graph, threshold).spec()["layout"]["title"]["subtitle"]["text"]
        )
        assert "subtitle" not in make(graph, 0).spec()["layout"]["title"]


def test_long_names_stay_apart():
    names = [f"North wing / Level 3 / Room {room} / Air temperature" for room in (311, 312, 313)]
    graph = random_graph(3, 1, names=names)
    ticks = links_matrix_figure(graph, 0).spec()["layout"]["xaxis"]["ticktext"]
    for labels in ([node.label for node in draw(graph).nodes], ticks):
        assert all(room in label for room, label in zip(("311", "312", "313"), labels, strict=True))


def test_no_label_of_an_image_covers_an_arrowhead():
    for seed in range(20):
        spec = graph_figure(
            random_graph(7, 0.3, seed, [f"Channel no. {n}" for n in range(7)]), ""
        ).spec()
        heads = [trace for trace in spec["data"] if trace.get("fill")]
        x, y = (np.ravel([head[axis] for head in heads]) for axis in "xy")
        labels = [note for note in spec["layout"]["annotations"] if "Channel" in note["text"]]
        assert len(labels) == 7
        for label in labels:
            side = {"right": -1, "center": 0, "left": 1}[label["xanchor"]]
            across, down = label["x"] + label["xshift"] + 46 * side, label["y"] - label["yshift"]
            assert not ((abs(x - across) < 46) & (abs(y - down) < 8)).any()
            assert np.hypot(label["xshift"], label["yshift"]) < 60


def linked(n, pairs):
    graph = random_graph(n, 0)
    graph.q_values[tuple(np.transpose(pairs))] = 0.001
    drawing = draw(graph)
    return drawing, View().places(drawing)


def test_a_lone_pair_leaves_most_of_the_picture_to_a_large_part():
    _, places = linked(15, [*((n, n + 1) for n in range(12)), (13, 14)])
    assert np.ptp(places[:13], axis=0).prod() > 0.65 * np.ptp(places, axis=0).prod()
    assert pdist(places).min() > 90


@pytest.mark.parametrize("seed", range(8))
def test_no_link_runs_through_another_node(seed):
    pairs = np.argwhere(random_graph(7, 0.35, seed).holds())
    drawing, places = linked(9, pairs)
    for link in filter(View().shows, drawing.links):
        ends = [link.source, link.target]
        path = curve(*places[ends], drawing.bend(link), np.linspace(0, 1, 200))
        assert cdist(path, np.delete(places, ends, axis=0)).min() > 18
