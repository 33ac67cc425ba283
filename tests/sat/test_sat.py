import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import calo_core as calo
from calo_core.data.systems import SYSTEMS, Link, as_dataset, drive, simulate
from calo_core.sat import links as sat_links
from calo_core.sat.delays import moving_links
from tests.causal.pitfalls import pitfall


def links_of(graph):
    return {(link.source, link.target): link.lag for link in graph.edges().itertuples()}


def system(*links, count=3, steps=400, seed=0, memory=0.3):
    noise = np.random.default_rng(seed).standard_normal((count, steps))
    return as_dataset([drive(noise, memory, links)], links)


@pytest.fixture(scope="module")
def switching():
    values = np.random.default_rng(1).standard_normal((3, 600))
    steps = np.arange(8, 600)
    values[1, steps] += 0.9 * values[0, steps - np.where(steps < 300, 3, 8)]
    return calo.fit_sat(as_dataset([values]))


def test_a_link_that_no_head_can_read_keeps_the_starts_delay():
    values = np.random.default_rng(0).laplace(size=(2, 1000))
    values[1] += 0.8 * values[0]
    for data, lag in [(as_dataset([values]), 0), (pitfall("12 alarms", 0), 10)]:
        sat = calo.fit_sat(data)
        verdict = sat.verdict("a", "b")
        assert not sat.has_head("a", "b") and not verdict.moves and verdict.longest == lag
        assert sat.top_lags("a", "b", 1).tolist() == [max(lag, 1)]


def test_a_delay_that_switches_from_3_to_8_is_followed(switching):
    assert set(links_of(switching.graph)) == {("a", "b")}
    delays = switching.delays("a", "b").set_index("time").delay
    assert (delays.loc[:295] == 3).all() and (delays.loc[305:] == 8).all()
    (switch,) = switching.verdict("a", "b").switches
    assert (switch.before, switch.after) == (3, 8)
    assert switch.earliest <= 299 <= switch.latest < switch.earliest + 15
    assert switching.verdicts().iloc[0].tolist() == ["a", "b", "switches", 3, 8, None]
    assert switching.graph.signs[0, 1] == 1
    assert switching.graph.scores[0, 1] == pytest.approx(np.log2(1 + 0.9**2) / 2, rel=0.15)
    assert [switching.top_lags("a", "b", 1, step)[0] for step in (200, 500)] == [3, 8]
    assert set(switching.top_lags("a", "b", 2)) == {3, 8}


def test_masking_confirms_the_lags_and_the_source(switching):
    profile = switching.lag_profile("a", "b").set_index("lag")
    assert set(profile.masked.nlargest(2).index) == {3, 8}
    assert profile.masked.drop([3, 8]).abs().max() < 0.1 * profile.masked.max()
    forecasts = switching.forecasts("a", "b")
    whole, masked = (
        ((forecasts[name] - forecasts.observed) ** 2).mean()
        for name in ("with_source", "without_source")
    )
    index = switching.causation()[0, 1]
    assert index == pytest.approx(np.log2(masked / whole) / 2, abs=0.015)
    assert switching.graph.scores[0, 1] == pytest.approx(index, rel=0.15)
    assert np.nanmax(switching.causation(scale=True)) == 1
    assert switching.variable_attention()[0, 1] > 0.8


def test_a_model_survives_the_trip_from_a_worker(switching):
    copy = replace(switching, graph=pickle.loads(pickle.dumps(switching.graph)))
    np.testing.assert_array_equal(copy.attention("a", "b"), switching.attention("a", "b"))


def test_a_held_out_forecast_does_not_attend_by_later_steps(switching):
    """Just after the switch it must still read lag 3, though the attention knows better."""
    forecasts = switching.forecasts("a", "b").set_index("time")
    part, source = forecasts.with_source - forecasts.without_source, switching.data.cases[0][0]
    assert part[300] == pytest.approx(0.67 * source[297], abs=0.15)
    assert part[340] == pytest.approx(0.67 * source[332], abs=0.15)


@pytest.mark.parametrize(
    ("delays", "kind", "least"),
    [
        ("switching", "switches", 0.9),
        ("drifting", "drifts", 0.9),
        ("fixed", "holds", 0.95),
        ("random", "jitters", 0.4),
    ],
)
def test_simulated_delays_get_their_verdict_and_few_false_links(delays, kind, least):
    kinds, false = [], 0
    for seed in range(200, 206):
        data = calo.simulate_system(steps=600, strength=0.8, delays=delays, seed=seed)
        sat = calo.fit_sat(data)
        kinds += sat.verdicts().merge(data.truth, on=["source", "target"]).verdict.tolist()
        false += calo.score_graph(sat.graph, data.truth).counts()["false"]
    assert len(kinds) > 25 and false <= 0.07 * len(kinds)
    assert kinds.count(kind) >= least * len(kinds)
    assert kinds.count(kind) + kinds.count("unclear") >= 0.88 * len(kinds)


@pytest.mark.parametrize("kind", ["linear", "nonlinear"])
def test_following_drifting_delays_beats_the_start(kind):
    gains, ratios = [], []
    for seed in range(4):
        data = calo.simulate_system(kind, steps=500, delays="drifting", strength=0.7, seed=seed)
        sat = calo.fit_sat(data)
        start, ours = (calo.score_graph(g, data.truth).f1 for g in (calo.discover(data), sat.graph))
        gains.append(ours - start)
        errors = sat.held_out_errors()
        ratios.append(errors.trained.sum() / errors.start.sum())
    assert np.mean(gains) > 0.1 and np.mean(ratios) < 0.95


def test_a_delay_that_is_spread_holds_and_one_that_is_drawn_jitters():
    rng, steps = np.random.default_rng(0), np.arange(2000)
    values = rng.standard_normal((3, 2000))
    values[1] += sum(np.roll(values[0], lag) for lag in (3, 4, 5)) / 3
    values[2] += values[0, steps - rng.integers(6, 9, 2000)]
    found = calo.fit_sat(as_dataset([values])).verdicts().set_index("target")
    assert found.loc["b"].tolist()[1:4] == ["holds", 3, 5]
    assert found.loc["c"].tolist()[1:4] == ["jitters", 6, 8]


def test_a_delay_that_follows_another_channel_names_it():
    values = np.random.default_rng(0).standard_normal((3, 3000))
    values[2] = drive(drive(values[2:], 0.98, []), 0.9, [])[0]
    lags = np.clip(np.round(6 - 1.5 * values[2] / values[2].std()), 1, 11).astype(int)
    values[1] += 1.2 * values[0, np.arange(3000) - lags]
    verdict = calo.fit_sat(as_dataset([values])).verdict("a", "b")
    assert (verdict.kind, verdict.follows) == ("drifts", "c") and verdict.correlation < -0.8


def test_the_default_graph_tells_which_delays_move(switching):
    assert np.argwhere(moving_links(calo.discover(switching.data))).tolist() == [[0, 1]]
    for delays in ("fixed", "random"):
        graph = calo.discover(calo.simulate_system(steps=600, strength=0.8, delays=delays, seed=1))
        assert graph.holds().any() and not moving_links(graph).any()


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_forbidden_link_is_neither_drawn_nor_used(switching, preset):
    knowledge = calo.Knowledge(forbidden=[("a", "b")])
    sat = calo.fit_sat(switching.data, preset=preset, max_lag=10, knowledge=knowledge)
    assert np.isnan(sat.graph.scores[0, 1]) and sat.variable_attention()[0, 1] == 0


def test_a_link_within_one_step_is_found_beside_a_moving_one(switching):
    values = switching.data.cases[0].copy()
    values[2] += 0.8 * values[1]
    sat = calo.fit_sat(as_dataset([values]), knowledge=calo.Knowledge(forbidden=[("c", "b")]))
    assert sat.verdicts().set_index("target").longest.to_dict() == {"b": 8, "c": 0}
    assert sat.graph.model.predict(2).shape == (600,)


def test_shared_glitches_and_sparse_counts_have_no_link():
    linked = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        glitches = rng.standard_normal((4, 1000))
        glitches[:, rng.choice(1000, 5)] += 12
        for values in (glitches, 1.0 * rng.poisson(0.03, (4, 1000))):
            linked += calo.discover(values, method="sat").drawn().any()
    assert linked <= 3


def test_the_ten_systems_give_their_links_and_calibrated_tests():
    unlinked, false = [], 0
    for name in SYSTEMS:
        for seed in range(2):
            data = simulate(name, seed)
            graph = calo.discover(data, method="sat")
            score = calo.score_graph(graph, data.truth)
            assert score.right_lag[score.true].all() and graph.holds()[score.true].all(), name
            unlinked.extend(graph.p_values[~score.true & np.isfinite(graph.p_values)])
            false += score.verdicts()["false"].sum()
    assert 0.03 < np.mean(np.array(unlinked) < 0.05) < 0.07
    assert false < 0.015 * len(unlinked)


def test_the_papers_systems_are_solved_by_ours_and_not_by_the_papers():
    suite = [calo.simulate_system(variables=6, seed=seed) for seed in range(4)]
    ours, papers = (
        np.mean(
            [
                calo.score_graph(calo.discover(data, method=method, max_lag=20), data.truth).auroc
                for data in suite
            ]
        )
        for method in ("sat", "sat-paper")
    )
    assert ours > 0.8 and papers < 0.6


def test_the_papers_model_picks_the_oldest_lags_and_says_so():
    sat = calo.fit_sat(system(Link(0, 1, 2, 0.8)), preset="paper", max_lag=12)
    assert sorted(sat.top_lags("a", "b")) == [7, 8, 9, 10, 11, 12]
    assert sat.window("a", "b", 5).shape == (12, 12)
    assert sat.graph.alpha is None and "chance" in sat.graph.notes[-1]
    with pytest.raises(calo.CaloError, match="holds out no steps"):
        sat.forecasts("a", "b")


def test_the_papers_model_points_from_source_to_target():
    graph = calo.discover(system(Link(0, 1, 1, 2.0), memory=0), method="sat-paper", max_lag=1)
    assert graph.edges().iloc[0].tolist()[:3] == ["a", "b", 1]


def test_signs_and_set_aside_channels():
    data = system(Link(1, 2, 4, -0.6), Link(1, 3, 2, 0.6, np.square), count=4)
    data.cases[0][0] = 7
    sat = calo.fit_sat(data)
    assert links_of(sat.graph) == {("b", "c"): 4, ("b", "d"): 2}
    assert sat.graph.signs[1, 2:].tolist() == [-1, 0]
    assert np.isnan(sat.causation()[0]).all() and sat.top_lags("b", "c", 1) == [4]
    with pytest.raises(calo.CaloError, match="no channel named 'a'"):
        sat.delays("a", "b")


def test_a_bystander_does_not_stand_in_for_unseen_cells():
    links = Link(0, 1, 1, 1.5), Link(0, 2, 4, 1.5)
    data, rng = system(*links, steps=3000), np.random.default_rng(0)
    holed = np.where(rng.uniform(size=(3, 3000)) < 0.1, np.nan, data.cases[0])
    trials = np.split(data.cases[0], 250, axis=1)
    for cases in ([holed], trials):
        sat = calo.fit_sat(as_dataset(cases), max_lag=5)
        assert links_of(sat.graph) == {("a", "b"): 1, ("a", "c"): 4}
        assert (sat.delays("a", "c").delay == 4).all()


@pytest.mark.parametrize("seed", [0, 1, 2, 4])
def test_rare_bursts_in_a_target_that_is_mostly_zero_have_no_source(seed):
    rng = np.random.default_rng(seed)
    values = drive(rng.standard_normal((4, 3000)), 0.9, [])
    values[3] = 0
    for first in rng.choice(2970, 15, replace=False):
        length = rng.integers(2, 20)
        values[3, first : first + length] = np.arange(1, length + 1)
    sat = calo.fit_sat(as_dataset([values]), max_lag=6)
    assert not sat.graph.holds()[:, 3].any()
    assert sat.causation()[:3, 3].max() < 0.002
    errors = sat.held_out_errors().iloc[3]
    assert errors.trained < 1.1 * errors.start


def test_a_target_that_is_mostly_zero_keeps_its_true_source():
    values = drive(np.random.default_rng(0).standard_normal((3, 3000)), 0.9, [])
    values[2] = np.roll(values[0] > np.quantile(values[0], 0.97), 2)
    assert links_of(calo.discover(as_dataset([values]), method="sat", max_lag=6)) == {("a", "c"): 2}


def test_trials_that_only_share_a_response_have_no_link():
    rng = np.random.default_rng(2)
    trials = rng.standard_normal((3, 40, 2, 50)) + 3 * rng.standard_normal((2, 50))
    fits = [calo.fit_sat(cases) for cases in trials]
    assert all(sat.graph.edges().empty for sat in fits)


def test_a_seed_gives_one_result_and_progress_rises():
    data, seen = system(Link(0, 1, 2, 0.5)), []
    first = calo.fit_sat(data, progress=lambda done, step: seen.append(done))
    np.testing.assert_array_equal(first.graph.scores, calo.discover(data, method="sat").scores)
    assert seen == sorted(seen) and seen[-1] == 1


def test_a_long_recording_is_sampled_with_a_note(monkeypatch):
    monkeypatch.setattr(sat_links, "MOST_STEPS", 2400)
    graph = calo.discover(system(Link(0, 1, 2, 0.8), steps=9000), method="sat")
    assert links_of(graph) == {("a", "b"): 2}
    assert "2,400 of the 9,000 steps" in graph.notes[-1]


@pytest.mark.parametrize(
    ("shape", "keywords", "message"),
    [
        ((3, 25), {}, "at least 30 steps"),
        ((301, 40), {}, "up to 300 channels"),
        ((2, 900), {"max_lag": 400}, "up to 250"),
        ((3, 99), {"device": "abacus"}, "device must be"),
        ((3, 99), {"preset": "best"}, "preset must be"),
    ],
)
def test_what_cannot_be_fitted_is_refused(shape, keywords, message):
    with pytest.raises(calo.CaloError, match=message):
        calo.fit_sat(np.random.default_rng(0).standard_normal(shape), **keywords)


def jumping_to(far, steps=1500):
    random, times = np.random.default_rng(0), np.arange(steps)
    source = lfilter([0.6], [1, -0.8], random.normal(size=steps))
    delayed = source[times - np.where(times < steps // 2, 6, far)]
    return pd.DataFrame({"x": source, "y": 0.8 * delayed + 0.7 * random.normal(size=steps)})


@pytest.mark.parametrize("far", [40, 150])
def test_a_delay_is_followed_beyond_the_usual_window(far):
    verdict = calo.fit_sat(jumping_to(far)).verdict("x", "y")
    assert (verdict.kind, verdict.shortest, verdict.longest) == ("switches", 6, far)


@pytest.mark.parametrize("seed", [100, 101, 204, 209, 210, 213, 217])
def test_a_delay_that_briefly_leaves_the_window_does_not_hold(seed):
    random, times = np.random.default_rng([seed, 600]), np.arange(600)
    source = lfilter([1], [1, -0.95], random.normal(size=900))
    source /= source.std()
    delayed = source[times + 300 - np.where(abs(times - 300) < 600 / 16, 45, 8)]
    data = pd.DataFrame({"x": source[300:], "y": 0.8 * delayed + 0.7 * random.normal(size=600)})
    assert calo.fit_sat(data).verdict("x", "y").kind in ("switches", "unclear")


def test_a_delay_that_leaves_a_chosen_window_is_noted_and_does_not_hold():
    sat = calo.fit_sat(jumping_to(40), max_lag=20)
    assert sat.verdict("x", "y").kind == "unclear"
    assert any("x → y reaches about 4" in note for note in sat.graph.notes)


def test_a_switch_in_a_noisy_loop_is_not_said_to_hold():
    data = calo.simulate_system(
        delays="switching", variables=5, steps=600, strength=0.8, noise=0.5, seed=3
    )
    sat = calo.fit_sat(data)
    assert set(sat.verdicts().merge(data.truth)["verdict"]) == {"switches", "unclear"}
    assert sat.graph.max_lag == 25
