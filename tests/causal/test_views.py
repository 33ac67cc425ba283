"""The views that explain and check one graph."""

import pickle
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import calo_core as calo
from calo_core.causal.drivers import driver_ranking, drivers_of
from calo_core.causal.evidence import link_evidence, switch_timing
from calo_core.causal.same_step import same_step_pairs
from calo_core.causal.self_check import self_check
from calo_core.causal.stability import link_stability
from calo_core.data.systems import Link, as_dataset, drive
from calo_core.figures.causal.findings import link_verdict, main_finding
from calo_core.figures.causal.link import lag_profile_figure, pair_figure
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


def test_the_curve_of_a_slow_source_that_acts_by_its_change_runs_the_way_of_the_arrow():
    values = noise(2, 6000)
    values[0] = lfilter([1], [1, -0.9], values[0])
    values[1, 3:] += values[0, 2:-1] - 0.7 * values[0, 1:-2] + 0.3 * values[0, :-3]
    data = as_dataset([values])
    graph = calo.discover(data)
    evidence = link_evidence(data, graph, "a", "b")
    assert (graph.edges().effect[0], evidence.shape) == ("raises", "positive")
    contrary = replace(graph, signs=-graph.signs)
    assert link_evidence(data, contrary, "a", "b").shape == "ambiguous"


@pytest.mark.parametrize(("error", "shape"), [(0, "copy"), (0.05, "positive")])
def test_a_delayed_copy_is_called_one(error, shape):
    source, other = noise(2, 800)
    data = as_dataset([np.array([source, 32 + 1.8 * np.roll(source, 6) + error * other])])
    assert link_evidence(data, calo.discover(data), "a", "b").shape == shape


def test_on_off_channels_are_shown_by_the_timing_of_their_switches():
    rng = np.random.default_rng(0)
    pump = np.repeat(np.arange(60) % 2, rng.integers(30, 90, 60))
    alarm = np.zeros(len(pump), int)
    for stop in np.flatnonzero(np.diff(pump) < 0)[:20] + 1:
        alarm[stop + 4 : stop + 4 + rng.integers(3, 20)] = 1
    data = calo.load(pd.DataFrame({"pump": pump, "alarm": alarm, "heat": noise(1, len(pump))[0]}))
    graph = calo.discover(data)
    timing = switch_timing(data, graph, (0, 1))
    assert timing.sentence == "When pump goes off, alarm goes on 4 steps later: 20 of 29 times."
    assert timing.counts.query("switches > 0").to_numpy().tolist() == [[4, 20, True]]
    assert switch_timing(data, graph, (0, 2)) is None
    lanes = pair_figure(data, 0, 2, 0).plot.layout
    assert (lanes.yaxis.ticktext, lanes.yaxis2.ticktext) == (("off", "on"), None)


def test_sentences_own_up_to_a_link_back_and_to_a_strength_spread_over_lags():
    links = [*(Link(0, 1, lag, 0.35) for lag in (2, 6, 10, 14)), Link(1, 0, 1, -0.3)]
    graph = calo.discover(as_dataset([drive(noise(2, 4000), 0, links)]))
    assert re.fullmatch("a drives b after .*, and is driven back after 1 step", main_finding(graph))
    assert "and at other lags" in link_verdict(graph, (0, 1))
    assert "other lags" not in link_verdict(graph, (1, 0))
    bars, together = lag_profile_figure(graph, 0, 1).plot.data
    assert max(bars.y) < together.y[0] == pytest.approx(graph.scores[0, 1])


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
