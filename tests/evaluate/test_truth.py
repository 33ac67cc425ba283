from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

import calo_core as calo
from calo_core.data.dataset import Step

NAMES = ["a", "01", "µ b"]
TRUTH = pd.DataFrame({"source": ["a", "01"], "target": ["01", "µ b"], "lag": [2, 5]})


def graph_of(q_values, lags):
    scores = np.where(np.eye(3), np.nan, 1 - q_values)
    return calo.CausalGraph(NAMES, scores, lags, q_values, "te", 0.05)


@given(st.integers(0, 10_000), st.integers(2, 6))
def test_areas_equal_scikit_learns_with_ties(seed, levels):
    rng, names = np.random.default_rng(seed), list("abcde")
    scores, true = rng.integers(levels, size=(5, 5)), rng.uniform(size=(5, 5)) < 0.3
    true[0, 1], true[1, 0] = True, False
    truth = pd.DataFrame(np.take(names, np.argwhere(true)), columns=["source", "target"])
    score, pairs = calo.score_graph(scores, truth, names), ~np.eye(5, dtype=bool)
    assert score.auroc == pytest.approx(roc_auc_score(true[pairs], scores[pairs]))
    expected = average_precision_score(true[pairs], scores[pairs])
    assert score.average_precision == pytest.approx(expected)
    assert np.isnan(score.f1)


def test_links_are_found_missed_or_false_at_the_graphs_own_decision():
    q_values = np.array([[1, 0.01, 0.02], [1, 1, 0.5], [0.03, 1, 1]])
    score = calo.score_graph(graph_of(q_values, np.full((3, 3), 2)), TRUTH)
    assert score.links().verdict.tolist() == ["found", "false", "false", "missed"]
    assert (score.precision, score.recall, score.f1) == (1 / 3, 1 / 2, 2 / 5)
    assert score.lag_accuracy == 1


@pytest.mark.parametrize(("lag", "accuracy"), [(1, 0), (2, 0.5), (4, 0.5), (5, 0.5), (7, 0)])
def test_every_lag_of_a_range_is_true(lag, accuracy):
    graph = graph_of(np.zeros((3, 3)), np.full((3, 3), lag))
    assert calo.score_graph(graph, TRUTH.assign(last_lag=[4, 6])).lag_accuracy == accuracy


def test_without_a_true_link_there_is_no_area():
    assert np.isnan(calo.score_graph(np.ones((3, 3)), TRUTH[:0], NAMES).auroc)


@pytest.mark.parametrize(
    ("text", "encoding", "lags"),
    [
        ("cause,effect,lag\na,01,2\n01,µ b,5\n", "utf-8", [2, 5]),
        ("Delay;To;From;note\r\n2;01;A;x\r\n\r\n5,0; µ b;01;y\r\n;;;\r\n", "utf-16", [2, 5]),
        ("a,01,2\n01,µ b,5", "utf-8-sig", [2, 5]),
        ("source,target,lag\na,01,\n01,µ b,5", "cp1252", [np.nan, 5]),
        ("a\t01\t1\n01\tµ b\t1\n01\ta\t0\n", "utf-8", [np.nan] * 2),
        (",a,01,µ b\na,0,1,\n01,0,0,0.4\nµ b,0,0,0\n", "utf-8", [np.nan] * 2),
    ],
)
def test_truth_files_as_people_save_them(tmp_path, text, encoding, lags):
    (tmp_path / "links.csv").write_bytes(text.encode(encoding))
    truth = calo.read_truth(tmp_path / "links.csv", NAMES)
    assert truth[["source", "target"]].to_numpy().tolist() == [["a", "01"], ["01", "µ b"]]
    np.testing.assert_array_equal(truth.lag, lags)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,target\na,zz\n", "no channel named 'zz'"),
        ("source,target,lag\na,01,soon\n", "'soon' where a number should be"),
        ("a\n01\n", "only one column"),
        ("0,1,0,0\n0,0,1,0\n", "neither a list of links nor a matrix"),
        ("", "is empty"),
    ],
)
def test_a_wrong_truth_file_is_explained(tmp_path, text, message):
    (tmp_path / "links.csv").write_text(text)
    with pytest.raises(calo.CaloError, match=message):
        calo.read_truth(tmp_path / "links.csv", NAMES)


@pytest.mark.parametrize(
    ("heading", "lag", "right"),
    [
        ("lag", "3", 1),
        ("lag", "45 min", 1),
        ("lag", "45min", 1),
        ("lag", "0,75 hours", 1),
        ("lag", "2,700 s", 1),
        ("lag", "3 steps", 1),
        ("Delay (min)", "45", 1),
        ("lag_h", "0.75", 1),
        ("lag [min]", "3", 0),
        ("lag", "3 h", 0),
    ],
)
def test_a_true_lag_may_be_given_in_the_unit_on_screen(tmp_path, heading, lag, right):
    (tmp_path / "links.csv").write_text(f"source;target;{heading}\na;01;{lag}\n01;a;\n")
    truth = calo.read_truth(tmp_path / "links.csv", NAMES)
    assert calo.score_graph(timed_graph(3, Step(15, "min")), truth).lag_accuracy == right


@pytest.mark.parametrize("lag", [1, 7, 100, 170])
@pytest.mark.parametrize(
    "step",
    [
        None,
        Step(500, "µs"),
        Step(15, "min"),
        Step(1, "h"),
        Step(1, "trading day"),
        Step(1, "quarter"),
        Step(0.02, "time unit"),
        Step(4, "step"),
    ],
    ids=str,
)
def test_an_exported_table_is_its_own_truth_by_lag_or_by_delay(tmp_path, lag, step):
    graph = timed_graph(lag, step)
    for table in (graph.edges(), graph.edges().drop(columns="lag")):
        table.to_csv(tmp_path / "links.csv", index=False)
        score = calo.score_graph(graph, calo.read_truth(tmp_path / "links.csv", NAMES))
        assert score.f1 == score.lag_accuracy == 1


def test_a_time_needs_a_clock():
    truth = pd.DataFrame({"source": ["a"], "target": ["01"], "lag": ["45 min"]})
    with pytest.raises(calo.CaloError, match="'45 min', but the data have no clock"):
        calo.score_graph(timed_graph(3, None), truth)


def timed_graph(lag, step):
    scores, lags = np.eye(3, k=1), np.full((3, 3), lag)
    return calo.CausalGraph(NAMES, scores, lags, 0 * scores, "te", 0.05, step=step, signs=scores)


def test_a_line_counts_half_each_way():
    q_values = np.array([[1, 0.01, 1], [1, 1, 0.01], [1, 1, 1]])
    graph = replace(graph_of(q_values, np.full((3, 3), 5)), unoriented={(0, 1): "Too quick."})
    score = calo.score_graph(graph, TRUTH)
    assert score.counts() == {"found": 1.5, "missed": 0.5, "false": 0.5}
    assert (score.precision, score.recall, score.f1) == (0.75, 0.75, 0.75)
    assert score.links().verdict.tolist() == ["found", "found"]


@pytest.mark.parametrize(("lag", "accuracy"), [(0, 1), (1, 0)])
def test_a_true_lag_may_be_0(lag, accuracy):
    graph = graph_of(np.zeros((3, 3)), np.full((3, 3), lag))
    assert calo.score_graph(graph, TRUTH.assign(lag=0)).lag_accuracy == accuracy
