"""Every method owns its options, and obeys what the user knows."""

import json

import numpy as np
import pandas as pd
import pytest
from statsmodels.api import OLS, add_constant

import calo_core as calo
from calo_core.data.systems import Link, as_dataset, drive

METHODS = [{}, {"method": "var"}, {"method": "net-te"}, {"estimator": "binned", "max_lag": 3}]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def chain():
    return as_dataset([drive(noise(4, 900), 0.3, [Link(0, 1, 1, 0.8), Link(1, 2, 1, 0.8)])])


def pairs(graph):
    return {tuple(row) for row in graph.edges()[["source", "target"]].to_numpy()}


@pytest.mark.parametrize(
    "keywords",
    [
        {"history": 7},
        {"binning": "nonsense"},
        {"bins": 5},
        {"device": "cpu"},
        {"estimator": "binned", "neighbors": 3},
        {"method": "var", "estimator": "ksg"},
        {"method": "var", "skip": ["trends"]},
        {"method": "net-te", "binning": "nonsense"},
        {"method": "net-te", "surrogates": 50},
    ],
    ids=str,
)
def test_an_option_that_does_not_apply_is_an_error(keywords):
    with pytest.raises(calo.CaloError, match=list(keywords)[-1]):
        calo.discover(chain(), **keywords)


@pytest.mark.parametrize("keywords", METHODS, ids=str)
def test_the_settings_of_a_graph_are_plain_and_give_it_again(keywords):
    graph = calo.discover(chain(), knowledge=calo.Knowledge(inputs=["a"]), **keywords)
    again = calo.discover(chain(), **json.loads(json.dumps(graph.settings)))
    np.testing.assert_array_equal(again.scores, graph.scores)


@pytest.mark.parametrize("keywords", METHODS, ids=str)
@pytest.mark.parametrize(
    "facts",
    [
        {"forbidden": [("a", "b")]},
        {"inputs": ["b"]},
        {"order": [["b"], ["a", "c"]]},
        {"possible": [("b", "c"), ("d", "a")]},
    ],
    ids=str,
)
def test_a_link_that_is_ruled_out_is_neither_drawn_nor_a_predictor(facts, keywords):
    graph = calo.discover(chain(), knowledge=calo.Knowledge(**facts), **keywords)
    assert ("b", "c") in pairs(graph) and np.isnan(graph.scores[0, 1])
    assert not graph.model or len(graph.model.of(1, without=0)) == len(graph.model.of(1))


def test_var_tests_the_other_sources_without_the_forbidden_one():
    (values,) = chain().cases
    graph = calo.discover(chain(), method="var", max_lag=1, knowledge={"forbidden": [["b", "c"]]})
    peer = OLS(values[2, 1:], add_constant(values[[0, 2, 3], :-1].T)).fit()
    np.testing.assert_allclose(graph.p_values[[0, 3], 2], peer.pvalues[[1, 3]], rtol=1e-6)


@pytest.mark.parametrize("method", ["te", "var"])
def test_a_required_link_is_in_the_model_and_assumed_unless_the_data_show_it(method):
    graph = calo.discover(chain(), method=method, knowledge={"required": [("d", "c"), ("a", "b")]})
    assert pairs(graph) == {("a", "b"), ("b", "c"), ("d", "c")}
    assert np.argwhere(graph.assumed).tolist() == [[3, 2]]
    assert len(graph.model.of(2, without=3)) < len(graph.model.of(2))


@pytest.mark.parametrize("facts", [{"inputs": ["b"]}, {"required": [("b", "a")]}], ids=str)
def test_knowledge_gives_a_line_its_direction(facts):
    values = noise(3, 900)
    values[1] += 0.6 * values[0]
    graph = calo.discover(as_dataset([values]), knowledge=facts)
    assert pairs(graph) == {("b", "a")} and graph.undirected_edges().empty


def test_a_link_of_the_winter_shows_in_the_chosen_steps_only():
    frame = pd.DataFrame(noise(2000, 2), pd.date_range("2020-01-01", periods=2000), list("ab"))
    frame["b"] += 0.7 * frame.a.shift(2).fillna(0) * frame.index.month.isin([12, 1, 2])
    winter, summer = (
        calo.discover(frame, knowledge={"when": [("month", *m)]}) for m in ((12, 2), (5, 9))
    )
    assert pairs(winter) == {("a", "b")} and winter.scores[0, 1] > 0.2 and not pairs(summer)


def test_the_change_of_a_running_total_is_what_drives():
    values = drive(noise(2, 900), 0.0, [Link(0, 1, 2, 0.7)])
    values[0] = values[0].cumsum()
    graph = calo.discover(as_dataset([values]), knowledge={"transforms": {"a": "change"}})
    assert graph.lags[0, 1] == 2
    assert graph.scores[0, 1] == pytest.approx(np.log2(1.49) / 2, rel=0.2)


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"inputs": ["z"]}, "no channel"),
        ({"required": [("a", "b")], "inputs": ["b"]}, "both required and ruled out"),
        ({"forbidden": ["ab"]}, "pairs of two channels"),
        ({"transforms": {"a": "log"}}, "no logarithm"),
        ({"when": [("month", 1, 2)]}, "no dates"),
    ],
)
def test_knowledge_that_cannot_hold_is_refused(facts, words):
    with pytest.raises(calo.CaloError, match=words):
        calo.discover(chain(), knowledge=facts)


def test_what_is_too_large_is_refused_at_once():
    with pytest.raises(calo.CaloError, match="up to 2,000 channels"):
        calo.discover(noise(3000, 200))
    with pytest.raises(calo.CaloError, match="A VAR takes up to"):
        calo.discover(noise(4, 4000), method="var", max_lag=1500)
