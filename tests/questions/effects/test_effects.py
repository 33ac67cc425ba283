"""What a push does, against statsmodels and against systems whose answer is known."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.signal import lfilter
from statsmodels.tsa.api import VAR

import calo_core as calo
from calo_core.data.dataset import Dataset
from calo_core.data.systems import as_dataset
from calo_core.questions.effects.figures import effect_sentence
from calo_core.questions.effects.responses import usual_pushes
from tests.questions.effects.known_effects import covered, hard_system, responses, run


def growth():
    levels = sm.datasets.macrodata.load_pandas().data[["realgdp", "realcons", "realinv"]]
    return np.log(levels).diff().dropna().reset_index(drop=True) * [1, 100, 7]


def triangle(steps=6000):
    """a reaches c directly and through b, and c acts back on a."""
    weights = np.zeros((4, 3, 3))
    weights[1] = np.diag([0.5, 0.3, 0])
    weights[1, 0, 1], weights[2, 1, 2], weights[1, 0, 2], weights[3, 2, 0] = 0.8, 0.5, -0.4, 0.3
    noise = np.random.default_rng(0).normal(size=(steps, 3))
    return as_dataset([run(weights, noise).T]), weights


def effects_of(values, source="a", horizon=6, **keywords):
    data = values if isinstance(values, Dataset) else as_dataset([np.array(values)])
    return calo.effects(data, calo.discover(data), source, horizon, **keywords)


@pytest.mark.parametrize("source", range(3))
def test_var_has_the_responses_and_intervals_of_statsmodels(source):
    table = growth()
    graph, theirs = calo.discover(table, method="var", max_lag=3), VAR(table).fit(3).irf(10)
    found = calo.effects(table, graph, table.columns[source], 10)
    assert list(found.table()) == ["target", "step", "effect", "low", "high"]
    np.testing.assert_allclose(found.effect, theirs.irfs[..., source].T, atol=1e-8)
    margin = 1.959964 * theirs.stderr()[..., source].T
    np.testing.assert_allclose(found.high - found.effect, margin, rtol=1e-5, atol=1e-9)
    np.testing.assert_allclose(found.effect - found.low, margin, rtol=1e-5, atol=1e-9)
    assert "within one step" in found.notes[0]

    ordered = calo.effects(table, graph, table.columns[source], 10, order=list(table))
    unit = theirs.orth_irfs[0, source, source]
    np.testing.assert_allclose(ordered.effect, theirs.orth_irfs[..., source].T / unit, atol=1e-7)
    width = 2 * 1.96 * theirs.stderr(orth=True)[1:4, :, source].T / unit
    np.testing.assert_allclose((ordered.high - ordered.low)[:, 1:4], width, rtol=0.45)


def test_var_has_the_variance_decomposition_of_statsmodels():
    table = growth()
    shares = calo.variance_shares(table, calo.discover(table, method="var", max_lag=2), 7)
    expected = VAR(table).fit(2).fevd(8).decomp[:, -1].T
    np.testing.assert_allclose(shares["share"], expected.ravel(), atol=1e-8)


def test_the_intervals_cover_the_truth():
    inside, sizes = map(np.concatenate, zip(*map(covered, range(1000, 1030)), strict=True))
    assert 0.9 <= inside[sizes > 0].mean() <= 0.98


def test_the_intervals_cover_the_truth_where_the_graph_is_hard_to_draw():
    shares = []
    for family in ("short", "shortcut", "weak", "cointegrated"):
        found = (covered(seed, family) for seed in range(100, 120))
        inside, sizes = map(np.concatenate, zip(*found, strict=True))
        shares.append(inside[sizes > 0].mean())
    assert min(shares) >= 0.85 and 0.9 <= np.mean(shares) <= 0.98


def test_only_what_was_ruled_out_is_exactly_zero():
    data = as_dataset([np.random.default_rng(11).normal(size=(6, 500))])
    found = calo.effects(data, calo.discover(data, knowledge={"inputs": ["f"]}), "a", 4)
    assert (found.low[1:5, 1] < 0).all() and (found.high[1:5, 1] > 0).all()
    assert not np.any([found.low[5], found.high[5]]) and found.peaks().empty


def test_a_link_that_was_not_drawn_stays_in_the_estimate():
    data, weights = triangle()
    graph = calo.discover(data)
    blind = replace(graph, model=graph.model.with_terms(graph.model.terms[:0]))
    found = calo.effects(data, blind, "a", 8)
    np.testing.assert_allclose(found.effect, responses(weights, 0, 9), atol=0.06)
    assert set(found.peaks()["target"]) == {"b", "c"} and not found.peaks()["clear"].any()


def test_a_link_within_one_step_that_was_not_drawn_is_open_unless_the_user_settles_it():
    a, b = np.random.default_rng(12).normal(size=(2, 2000))
    data = as_dataset([np.array([a, b + 0.5 * a])])
    for knowledge, ends in ((None, [0, 0.5]), ({"inputs": ["a"]}, [0.5, 0.5])):
        graph = calo.discover(data, skip=["same_step"], knowledge=knowledge)
        np.testing.assert_allclose(
            calo.effects(data, graph, "a", 1).extremes[:, 1, 0], ends, atol=0.05
        )


def test_prices_that_wander_together_keep_their_lasting_effect():
    for seed in range(200, 260):
        data, truth = hard_system(seed, "cointegrated")
        if "trends" in (graph := calo.discover(data)).adjustments:
            break
    found = calo.effects(data, graph, "a", 12)
    assert "trends" in graph.adjustments and found.pushes[0].series.curves.degree == 0
    assert found.effect[1, -1] == pytest.approx(truth[1, -1], rel=0.3)


def test_other_data_with_the_same_names_are_refused():
    data = triangle(300)[0]
    graph = calo.discover(data)
    for other in (as_dataset([data.cases[0] + 1]), as_dataset([data.cases[0][:, :100]])):
        with pytest.raises(calo.CaloError, match="other values"):
            calo.effects(other, graph, "a")


def test_the_shares_of_a_var_follow_an_order_or_give_their_range():
    table = growth()
    graph, turned = calo.discover(table, method="var", max_lag=2), list(table)[::-1]
    shares = calo.variance_shares(table, graph, 7, order=turned)["share"].to_numpy()
    expected = VAR(table[turned]).fit(2).fevd(8).decomp[:, -1].T[::-1, ::-1]
    np.testing.assert_allclose(shares, expected.ravel(), atol=1e-8)
    ranged = calo.variance_shares(table, graph, 7)[:3]
    ends = np.sort([ranged["share"], shares[:3]], axis=0)
    np.testing.assert_allclose([ranged["low"], ranged["high"]], ends, atol=1e-8)


def test_the_paths_add_up_and_each_has_its_own_part():
    data, weights = triangle()
    found = effects_of(data, horizon=12, size=-2)
    np.testing.assert_allclose(found.effect, -2 * responses(weights, 0, 13), atol=0.1)
    parts = found.paths("c").pivot(index="step", columns="path", values="effect")
    assert set(parts) == {"direct", "through b", "loops and other paths"}
    np.testing.assert_allclose(parts.sum(axis=1), found.effect[2], atol=1e-12)
    np.testing.assert_allclose(parts["direct"][:4], [0, 0.8, 0.4, 0.2], atol=0.08)
    np.testing.assert_allclose(parts["through b"][:4], [0, 0, 0, -0.8], atol=0.08)


@pytest.mark.parametrize("method", ["te", "var"])
def test_a_lasting_push_holds_the_source_against_feedback(method):
    data, _ = triangle()
    found = calo.effects(data, calo.discover(data, method=method), "a", lasting=True, size=3)
    np.testing.assert_allclose([found.low[0], found.high[0]], 3)
    settled = 3 * np.array([0.8 / 0.7, 0.5 * 0.8 / 0.7 - 0.4])
    assert (found.low[1:, -1] < settled).all() and (settled < found.high[1:, -1]).all()
    assert (found.high - found.low)[1:, -1].max() < 0.7


def test_a_proportional_effect_of_showers_stays_proportional():
    rng = np.random.default_rng(1)
    rain = rng.exponential(5, 4000) * (rng.random(4000) < 0.1)
    flow = lfilter([0, 0, 0.4], [1, -0.7], rain) + lfilter([0.3], [1, -0.7], rng.normal(size=4000))
    found = effects_of([rain, flow + 20], size=10)
    np.testing.assert_allclose(found.effect[1], [0, 0, *4 * 0.7 ** np.arange(5)], atol=0.2)


@pytest.mark.parametrize("size", [1, -1])
def test_a_curve_is_run_from_the_states_of_the_data(size):
    a, b = np.random.default_rng(2).normal(size=(2, 4000))
    b[1:] += 0.4 * (a[:-1] + 0.5) ** 2
    found = effects_of([a, b], size=size)
    assert found.low[1, 1] < 0.4 * (size + 1) < found.high[1, 1] < found.low[1, 1] + 0.3
    assert "depends on the state" in found.notes[0]


def test_logarithms_come_back_in_the_users_units():
    a, b = 0.3 * np.random.default_rng(3).normal(size=(2, 3000))
    b[1:] += 0.5 * a[:-1]
    data = as_dataset([np.array([100 * np.exp(a), 5 * np.exp(b)])])
    graph = calo.discover(data, knowledge={"transforms": {"a": "log", "b": "log"}})
    found, (price, sales) = calo.effects(data, graph, "a", 2, size=40), data.cases[0]
    true = np.mean(sales[1:] * (np.sqrt(1 + 40 / price[:-1]) - 1))
    assert found.effect[0, 0] == pytest.approx(40)
    assert found.low[1, 1] < true < found.high[1, 1] < 1.25 * true
    with pytest.raises(calo.CaloError, match="below 0"):
        calo.effects(data, graph, "a", size=-1e6)


def test_an_undirected_link_leaves_a_range():
    a, b = np.random.default_rng(4).normal(size=(2, 3000))
    found = effects_of([a, b + 0.8 * a])
    np.testing.assert_allclose(found.extremes[:, 1, 0], [0, 0.8], atol=0.05)
    assert found.low[1, 0] <= 0 and found.high[1, 0] > 0.8 and found.peaks()["open"][0]
    assert "can't say which way a – b points" in found.notes[0]
    settled = effects_of([a, b + 0.8 * a], order=["a", "b"])
    assert 0.7 < settled.low[1, 0] < 0.8 < settled.high[1, 0] < 0.9


def test_a_slower_channel_answers_at_its_readings():
    a, b = np.random.default_rng(5).normal(size=(2, 8000))
    b[2:] += a[:-2]
    found = effects_of([a, b[::4].repeat(4)], horizon=8, lasting=True)
    np.testing.assert_allclose(found.effect[1], [0, 0, 0.25, 0.5, 0.75, 1, 1, 1, 1], atol=0.1)


def test_a_state_in_words_can_be_pushed():
    rng = np.random.default_rng(6)
    wind, dust = rng.integers(3, size=300).repeat(10), rng.normal(size=3000)
    dust[1:] += 2 * (wind[:-1] == np.bincount(wind).argmin())
    words = ("N", "S", "W")
    data = Dataset([np.array([wind, dust])], ["wind", "dust"], states={"wind": words})
    graph, state = calo.discover(data), f"wind = {words[np.bincount(wind).argmin()]}"
    assert usual_pushes(data, graph)[state] == 1
    assert calo.effects(data, graph, state, 3, lasting=True).effect[-1, -1] == pytest.approx(2, 0.1)
    with pytest.raises(calo.CaloError, match=state):
        calo.effects(data, graph, "wind")


def test_a_graph_without_coefficients_is_answered_by_the_tested_links():
    data, weights = triangle(2000)
    found = calo.effects(data, calo.discover(data, method="net-te"), "a", 5)
    np.testing.assert_allclose(found.effect, responses(weights, 0, 6), atol=0.1)
    assert "no coefficients" in found.notes[0]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"source": "A1"}, "no channel named"),
        ({"size": 0}, "other than 0"),
        ({"size": "10 mm"}, "other than 0"),
        ({"horizon": -1}, "horizon"),
        ({"horizon": 10**6}, "1,000 steps at most"),
        ({"order": ["a", "b"]}, "each channel once"),
    ],
)
def test_a_wrong_question_is_refused(keywords, message):
    with pytest.raises(calo.CaloError, match=message):
        effects_of(triangle(300)[0], **keywords)


def test_forecasts_use_nothing_of_the_step_itself():
    a, own, c = np.random.default_rng(7).laplace(size=(3, 6000))
    b = own + np.roll(a, 1)
    data = as_dataset([np.array([a, 10 * b, c + b])])
    graph = calo.discover(data)
    assert graph.holds()[1, 2] and graph.lags[1, 2] == 0
    table = calo.held_out_forecasts(data, graph).table()
    np.testing.assert_allclose(table["explained"], [0, 1 / 2, 1 / 3], atol=0.06)
    np.testing.assert_allclose(table["explained_alone"], 0, atol=0.02)
    np.testing.assert_allclose(
        table["error"], np.array([a, 10 * own, c + own])[:, 4800:].std(axis=1), rtol=0.01
    )
    shares = calo.variance_shares(data, graph).query("target == 'c'")
    np.testing.assert_allclose(shares["share"], 1 / 3, atol=0.04)


def test_a_link_that_ends_fails_its_forecasts():
    a, b = np.random.default_rng(8).normal(size=(2, 2000))
    b[1:1600] += a[:1599]
    data = as_dataset([np.array([a, b])])
    assert calo.held_out_forecasts(data, calo.discover(data)).explained[1] < 0


def test_a_response_that_runs_away_is_followed_no_further():
    """Held open, the loop that keeps b stable is cut."""
    weights = np.zeros((2, 2, 2))
    weights[1] = [[0, 1], [-0.6, 1.3]]
    data = as_dataset([run(weights, np.random.default_rng(9).normal(size=(600, 2))).T])
    graph = calo.discover(data)
    found, long = (calo.effects(data, graph, "a", steps, lasting=True) for steps in (None, 1000))
    assert found.horizon < 60 and "unstable" in found.notes[0]
    assert np.isfinite([long.low, long.high]).all() and "unstable" in long.notes[0]


def test_short_trials_with_levels_of_their_own_keep_their_memory():
    rng = np.random.default_rng(10)
    a, b = lfilter([1], [1, -0.6], rng.normal(size=(2, 300, 70)))[..., 30:]
    trials = np.stack([a, b + 0.5 * np.roll(a, 1)], axis=1) + 5 * rng.normal(size=(300, 2, 1))
    found = effects_of(as_dataset(list(trials[..., 1:])), horizon=3)
    np.testing.assert_allclose(found.effect[0], 0.6 ** np.arange(4), atol=0.02)


def test_a_channel_that_grows_gets_a_push_of_its_usual_move_and_a_whole_response():
    data = calo.load(sm.datasets.macrodata.load_pandas().data)
    graph = calo.discover(data, method="var")
    size = usual_pushes(data, graph)["realdpi"]
    found = calo.effects(data, graph, "realdpi", size=size)
    assert 20 <= size <= 200 and found.horizon >= 20


def test_a_price_read_as_its_growth_answers_in_percent(tmp_path):
    frost, noise = np.random.default_rng(0).normal(size=(2, 600))
    price = 50 * np.exp(np.cumsum(2 * np.roll(frost, 1) + noise) / 100)
    data = pd.DataFrame({"frost": frost, "price": price})
    calo.Knowledge(transforms={"price": "growth"}).to_csv(tmp_path / "facts.csv")
    found = calo.effects(data, calo.discover(data, knowledge=tmp_path / "facts.csv"), "frost")
    assert re.search(r"raises price by (1\.9|2\.0)\d* %", effect_sentence(found))
    with pytest.raises(calo.CaloError, match="no logarithm"):
        calo.discover(data, knowledge={"transforms": {"frost": "growth"}})


def test_instability_is_said_in_the_sentence():
    values = np.random.default_rng(0).normal(size=(150, 2))
    for t in range(1, len(values)):
        values[t, 1] += 1.04 * values[t - 1, 1] + values[t - 1, 0]
    data = pd.DataFrame(values, columns=["a", "b"])
    found = calo.effects(data, calo.discover(data, method="var"), "a", horizon=400)
    assert "the model is unstable" in effect_sentence(found)
