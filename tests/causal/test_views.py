"""The views that explain and check one graph."""

import pickle

import numpy as np
import pandas as pd
import pytest

import calo_core as calo
from calo_core.causal.drivers import driver_ranking, drivers_of
from calo_core.causal.evidence import link_evidence
from calo_core.causal.same_step import same_step_pairs
from calo_core.causal.self_check import self_check
from calo_core.causal.stability import link_stability
from calo_core.data.systems import Link, as_dataset, drive
from tests.causal.pitfalls import pitfall


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape)


@pytest.fixture(scope="module")
def river():
    data = calo.load("River catchment")
    return data, calo.discover(data)


@pytest.mark.parametrize(
    ("response", "shape"),
    [
        (float, "positive"),
        (np.negative, "negative"),
        (lambda x: np.tanh(3 * x), "positive"),
        (lambda x: -max(x, 0), "negative"),
        (np.square, "U-shaped"),
        (lambda x: -abs(x), "peaked"),
        (lambda x: np.sin(2.5 * x), "wavy"),
    ],
)
def test_a_link_is_described_by_its_shape(response, shape):
    data = as_dataset([drive(noise(3, 1500), 0.3, [Link(0, 1, 2, 1.0, response)])])
    evidence = link_evidence(data, calo.discover(data), "a", "b")
    assert (evidence.shape, evidence.lag) == (shape, 2)
    assert "2 steps later" in evidence.sentence


def test_the_curve_follows_the_true_response_within_its_band():
    values = drive(noise(3, 3000), 0.5, [Link(0, 1, 1, 0.5), Link(2, 1, 2, 1.0)])
    data = as_dataset([values])
    curve = link_evidence(data, calo.discover(data), "a", "b").curve
    true = curve.source * 0.5 * values[0].std() / values[1].std()
    assert ((curve.low < true) & (true < curve.high)).mean() > 0.8
    assert (curve.high - curve.low).max() < 0.3


def test_a_product_names_the_other_factor_and_no_link_is_unclear():
    data = pitfall("a product of two sources", 0)
    graph = calo.discover(data)
    assert link_evidence(data, graph, "a", "c").sentence.endswith("depends on b.")
    values = noise(2, 500)
    untested = calo.discover(values, method="net-te")
    ((source, target),) = untested.edges()[["source", "target"]].to_numpy()
    assert link_evidence(calo.load(values), untested, source, target).shape == "unclear"


def test_every_link_of_the_example_gets_its_sign(river):
    pairs = map(tuple, river[1].edges()[["source", "target"]].to_numpy())
    shapes = {pair: link_evidence(*river, *pair).shape for pair in pairs}
    assert shapes.pop(("Air temperature", "Soil moisture")) == "negative"
    assert shapes.pop(("Town flow", "Salinity")) == "negative"
    assert set(shapes.values()) == {"positive"}


def test_evidence_for_an_unknown_channel_is_refused(river):
    with pytest.raises(calo.CaloError, match="Snow is not a channel"):
        link_evidence(*river, "Snow", "Rain")


def test_same_step_neighbours_are_paired_without_a_link():
    values = noise(4, 1000)
    values[1] += values[0]
    values[2] -= 0.7 * values[1]
    data = as_dataset([drive(values, 0.6)])
    graph = calo.discover(data)
    pairs = same_step_pairs(data, graph).set_index(["first", "second"]).correlation
    assert pairs.to_dict() == pytest.approx({("a", "b"): 0.71, ("b", "c"): -0.70}, abs=0.05)
    assert graph.edges().empty


def test_a_lagged_link_is_no_same_step_pair(river):
    pairs = same_step_pairs(*river)[["first", "second"]]
    assert pairs.to_numpy().tolist() == [["Town flow", "Salinity"]]


def test_the_main_driver_comes_first(river):
    first = driver_ranking(river[1]).iloc[0]
    assert (first.channel, first.drives, first.driven_by, first.reaches) == ("Rain", 3, 0, 8)


def test_drivers_come_with_their_delays_also_through_others(river):
    drivers = drivers_of(river[1], "Reservoir level")[["source", "delay", "through"]]
    assert drivers.to_numpy().tolist() == [["Upper flow", "2 h", ""], ["Rain", "5 h", "Upper flow"]]
    assert drivers_of(river[1], "Rain").empty


def test_a_link_that_rests_on_one_part_is_unstable():
    values = drive(noise(3, 1500), 0.0, [Link(0, 1, 1, 0.6)])
    values[2, 1:300] += 2 * values[0, :299]
    data = as_dataset([values])
    stability = pickle.loads(pickle.dumps(link_stability(data, calo.discover(data))))
    assert stability.edges().set_index("target").found_in.to_dict() == {"b": 5, "c": 1}


def test_decoupled_copies_show_few_links_with_the_tested_graph_and_many_without(river):
    check = self_check(*river, copies=10)
    assert check.found == 14 and check.chance_counts.sum() <= 2
    assert check.chance_scores.max(initial=0) < river[1].edges().score.median()
    untested = self_check(river[0], calo.discover(river[0], method="net-te"), copies=2)
    assert untested.chance_counts.min() > 30


def test_decoupling_swaps_whole_trials():
    data = pitfall("chain, trials of 10 steps", 0)
    check = self_check(data, calo.discover(data), copies=10)
    assert check.found == 2 and check.chance_counts.sum() <= 2


def test_a_state_is_more_or_less_frequent_and_never_raised():
    level, chance = noise(2, 1500)
    mode = np.where(np.roll(level, 1) > 0.5, "run", np.where(chance > -0.8, "idle", "clean"))
    data = calo.load(pd.DataFrame({"level": level, "mode": mode, "other": chance[::-1]}))
    graph = calo.discover(data)
    assert graph.edges().effect[0] == "nonlinear"
    assert "often" in link_evidence(data, graph, "level", "mode").sentence
