"""What users may rely on in the default graph."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import calo_core as calo
from calo_core.causal.methods.te import TransferEntropy
from calo_core.data.health import unusable_channels
from calo_core.data.systems import SYSTEMS, Link, as_dataset, drive, random_network, simulate
from tests.causal.pitfalls import OFF_THE_GRID, PITFALLS, is_exact, pitfall


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def planted(lag=1, steps=700, channels=3, weight=0.8, seed=0):
    links = [Link(0, 1, lag, weight)]
    return as_dataset([drive(noise(channels, steps, seed=seed), 0.0, links)], links)


def links(graph):
    return {tuple(row) for row in graph.edges()[["source", "target", "lag"]].to_numpy()}


def notes(graph):
    return " ".join(graph.notes)


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_standard_systems_are_mostly_exact(system):
    assert sum(is_exact(simulate(system, seed)) for seed in range(20)) >= 16


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", PITFALLS)
def test_the_pitfalls_are_mostly_exact(name):
    assert sum(is_exact(pitfall(name, seed)) for seed in range(8)) >= 6


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", OFF_THE_GRID)
def test_a_slow_or_rare_link_is_found_and_never_reversed(name):
    assert sum(is_exact(pitfall(name, seed)) for seed in range(8)) >= 5
    assert not any(calo.discover(pitfall(name, seed)).holds()[1, 0] for seed in range(8))


@pytest.mark.parametrize("steps", [150, 500, 5000])
def test_the_strength_is_the_transfer_entropy_in_bits_at_any_length(steps):
    seeds = range(min(150, 40_000 // steps))
    scores = [calo.discover(planted(2, steps, weight=0.3, seed=s)).scores[0, 1] for s in seeds]
    assert np.mean(scores) == pytest.approx(np.log2(1 + 0.3**2) / 2, rel=0.1)


def test_p_values_of_unlinked_pairs_are_not_too_small():
    graphs = [calo.discover(noise(12, 300, seed=seed)) for seed in range(25)]
    p_values = np.concatenate([graph.p_values[~np.eye(12, dtype=bool)] for graph in graphs])
    assert 0.03 < np.mean(p_values <= 0.05) <= 0.055
    assert np.mean(p_values <= 0.005) <= 0.007


def test_rare_events_are_not_memorised_but_their_echo_is_found():
    for seed in range(20):
        assert np.nanmax(calo.discover(pitfall("rare events", seed)).scores) < 0.5
    events = pitfall("rare events", 0).cases[0]
    events[1, 40:] += events[0, :-40]
    assert links(calo.discover(as_dataset([events]))) == {("a", "b", 40)}


def test_the_example_is_found_exactly():
    assert is_exact(calo.load("River catchment"))


@pytest.mark.parametrize(
    "keywords",
    [{}, {"method": "var"}, {"method": "net-te"}, {"estimator": "binned"}, {"estimator": "ksg"}],
    ids=str,
)
def test_a_copy_points_the_same_way_in_table_matrix_and_network(keywords):
    graph = calo.discover(planted(steps=300, channels=2), alpha=0.01, **keywords)
    assert links(graph) == {("a", "b", 1)}
    assert graph.scores[0, 1] > graph.scores[1, 0]
    assert np.isnan(graph.scores.diagonal()).all()
    assert list(graph.to_networkx().edges) == [("a", "b")]
    assert links(pickle.loads(pickle.dumps(graph))) == links(graph)


def test_the_score_is_the_gaussian_transfer_entropy_in_bits():
    graph = calo.discover(planted(steps=20_000, weight=1.0))
    assert graph.scores[0, 1] == pytest.approx(0.5, abs=0.02)
    assert graph.lag_profiles[0, 1, 0] == pytest.approx(0.5, abs=0.02)


def test_a_late_link_is_found_unasked_and_the_edge_of_the_range_is_flagged():
    graph = calo.discover(planted(lag=10))
    assert links(graph) == {("a", "b", 10)}
    assert "edge" not in notes(graph)
    assert "a → b is at the edge" in notes(calo.discover(planted(lag=10), max_lag=10))


def test_signs_tell_raising_lowering_and_curved_links_apart():
    true = [Link(0, 1, 1, 0.6), Link(0, 2, 2, -0.6), Link(0, 3, 3, 0.6, np.square)]
    graph = calo.discover(as_dataset([drive(noise(4, 800), 0.3, true)]))
    assert graph.signs[0, 1:].tolist() == [1, -1, 0]


def test_trends_and_periods_are_named_and_can_be_left_in():
    time = np.arange(720)
    values = noise(3, 720) + time / 100 + 2 * np.sin(2 * np.pi * time / 24 + np.c_[[0, 1, 2]])
    graph = calo.discover(values)
    assert "trend" in notes(graph) and "period of 24 steps" in notes(graph)
    assert not links(graph)
    raw = calo.discover(values, skip=["trends", "seasons"])
    assert "trend" not in notes(raw) and "period" not in notes(raw)
    assert np.nanmean(raw.scores) > 3 * np.nanmean(graph.scores)


@pytest.mark.parametrize(
    ("name", "skip", "words"),
    [
        ("chain, 1% glitches", "heavy_tails", "Extreme values"),
        ("trials with one response", "shared_response", "all cases share"),
        ("trials with own levels", "offsets", "own level"),
        ("a jump in level", "trends", "jump"),
    ],
)
def test_each_adjustment_is_reported_and_can_be_turned_off(name, skip, words):
    assert words in notes(calo.discover(pitfall(name, 0)))
    assert words not in notes(calo.discover(pitfall(name, 0), skip=skip))


def test_a_jump_is_placed_and_named_and_many_steady_channels_show_none():
    values = noise(300, 600)
    values[:, 1:] += values[:, :-1].copy()
    assert "jump" not in " ".join(TransferEntropy().prepare(calo.load(values)).notes)
    values[1, 250:] += 9
    assert "removed: b at step 251." in notes(calo.discover(as_dataset([values[:3]])))


def test_without_the_nonlinear_search_a_square_is_missed():
    data = pitfall("a cosine", 0)
    assert links(calo.discover(data)) and not links(calo.discover(data, skip="nonlinear"))


@pytest.mark.parametrize("extra", ["constant", "duplicate", "empty"])
def test_an_unusable_channel_is_named_and_changes_nothing(extra):
    values = planted().cases[0]
    row = {"constant": 0 * values[0], "duplicate": 3 * values[0] + 1, "empty": np.nan * values[0]}
    graph = calo.discover(as_dataset([np.vstack([values, row[extra]])]))
    assert notes(graph).startswith("d ") and "set aside" in notes(graph)
    assert np.isnan(graph.scores[3]).all() and np.isnan(graph.scores[:, 3]).all()
    np.testing.assert_allclose(graph.scores[:3, :3], calo.discover(planted()).scores)


def test_a_channel_flat_in_one_case_is_not_estimable_there_only():
    first, second = planted().cases[0], planted(seed=1).cases[0]
    second[2] = 5.0
    data = as_dataset([first, second])
    alone = calo.discover(data.select(cases=[1]))
    assert "not estimable" in notes(alone) and links(alone) == {("a", "b", 1)}
    assert np.isfinite(calo.discover(data).scores[2, :2]).all()


@pytest.mark.parametrize("periods", [(20, 20), (17.3, 17.3), (12, 31.7)])
def test_clean_sinusoids_have_no_direction(periods):
    turns = np.arange(700) / np.c_[list(periods)] + np.c_[[0, 0.2]]
    graph = calo.discover(np.sin(2 * np.pi * turns).round(4))
    assert "direction cannot be told" in notes(graph) and not links(graph)


def test_no_lag_crosses_from_one_stretch_to_the_next():
    stretches = noise(300, 2, 6)
    stretches[1:, 1, :2] = 4 * stretches[:-1, 0, -2:]
    graph = calo.discover(stretches, max_lag=2)
    assert not links(graph) and graph.n_samples == 300 * 4
    joined = as_dataset([np.hstack(stretches)])
    assert links(calo.discover(joined, max_lag=2))
    broken = calo.discover(replace(joined, breaks=[np.arange(6, 1800, 6)]), max_lag=2)
    assert not links(broken) and broken.n_samples == 300 * 4


def test_overlapping_windows_count_each_step_once():
    windows = [calo.load(noise(4, 1000, seed=seed), window=100, stride=10) for seed in range(5)]
    assert sum(len(links(calo.discover(data))) for data in windows) <= 1


def test_a_long_gap_in_the_clock_costs_only_the_lags_after_it():
    frame = pd.DataFrame(planted().cases[0].T, columns=list("abc"))
    hours = np.r_[0:300, 1000:1400]
    frame.insert(0, "time", pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h"))
    graph = calo.discover(frame, max_lag=5)
    assert links(graph) == {("a", "b", 1)} and graph.n_samples == 700 - 2 * 5


def test_a_few_missing_cells_in_every_channel_cost_few_samples():
    data = random_network(20, 2000)
    values = np.where(np.random.default_rng(0).random((20, 2000)) < 0.03, np.nan, data.cases[0])
    graph = calo.discover(replace(data, cases=[values]))
    true = set(data.truth.itertuples(index=False))
    assert graph.n_samples > 1900 and true <= links(graph) and len(links(graph) - true) <= 3


def test_a_link_through_a_same_step_neighbour_ranks_below_the_direct_one():
    values = drive(noise(3, 3000), 0.0, [Link(0, 1, 1, 1.0)])
    values[2] = values[1] + 0.3 * values[2]
    scores = calo.discover(values).scores
    assert scores[0, 1] > 1.5 * scores[0, 2]


def test_products_are_found_in_a_smooth_flow():
    data = calo.load("Simulation", simulation={"kind": "lorenz96", "variables": 8, "steps": 800})
    found = {link[:2] for link in links(calo.discover(data))}
    assert len(found & set(zip(data.truth.source, data.truth.target, strict=True))) >= 22


@pytest.mark.parametrize(
    ("values", "keywords", "words"),
    [
        (noise(3, 12), {}, "at least 20 time steps"),
        (noise(1, 500), {}, "at least two channels"),
        (np.full((3, 100), np.nan), {}, "empty|missing|no number"),
        (noise(3, 100), {"max_lag": 95}, "Lower it"),
        (noise(3, 100), {"max_lag": 0}, "max_lag must be"),
        (noise(3, 9000), {"max_lag": 6000}, "past the limit"),
        (noise(3, 100), {"alpha": 5}, "alpha must"),
        (noise(3, 100), {"method": "pc"}, "method must"),
        (noise(3, 100), {"skip": ["trend"]}, "skip must"),
        (noise(3, 100), {"estimator": "kde"}, "estimator must"),
        (noise(3, 100), {"estimator": "ksg", "surrogates": 5}, "at least 19"),
    ],
)
def test_a_problem_says_what_is_needed(values, keywords, words):
    with pytest.raises(calo.CaloError, match=words):
        calo.discover(values, **keywords)


@settings(max_examples=15)
@given(st.permutations(range(4)), st.lists(st.integers(-30, 30), min_size=4, max_size=4))
def test_units_and_the_order_of_channels_do_not_matter(order, powers):
    values = simulate("chain", 3).cases[0][:3]
    values = np.vstack([values, noise(1, values.shape[1])])
    other = calo.discover((values[order] + 7) * 10.0 ** np.c_[powers])
    expected = calo.discover(values).scores[np.ix_(order, order)]
    np.testing.assert_allclose(other.scores, expected, rtol=1e-3, atol=1e-7)


@st.composite
def awkward(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    channels, longest = draw(st.integers(2, 6)), draw(st.sampled_from([3, 8, 25, 45, 130, 400]))
    kinds = [
        lambda x: x,
        lambda x: x.cumsum(),
        lambda x: 1.0 * (x > 2),
        lambda x: np.exp(5 * x),
        lambda x: np.arange(len(x)) % 7.0,
        lambda x: np.arange(len(x)) ** 2.0,
        lambda x: np.where(np.arange(len(x)) < len(x) / 2.2, np.nan, x),
    ]
    chosen = [draw(st.sampled_from(kinds)) for _ in range(channels)]
    missing, cases = draw(st.sampled_from([0, 0.05, 0.45])), []
    for _ in range(draw(st.sampled_from([1, 2, 5, 30]))):
        steps = longest if draw(st.booleans()) else int(rng.integers(1, longest + 1))
        values = np.array([kind(rng.standard_normal(steps)) for kind in chosen])
        cases.append(np.where(rng.random(values.shape) < missing, np.nan, values))
    return as_dataset(cases)


@pytest.mark.filterwarnings("error")
@settings(max_examples=80)
@given(awkward(), st.sampled_from(["te", "te", "var", "net-te"]))
def test_awkward_data_give_a_sound_graph_or_a_message(data, method):
    try:
        graph = calo.discover(data, method=method)
    except calo.CaloError as refusal:
        # Only a lack of data is a reason to refuse.
        steps = sum(case.shape[1] - 1 for case in data.cases)
        usable = len(data.channels) - len(unusable_channels(data))
        assert steps < 20 or usable < 2, refusal
        return
    known = ~np.isnan(graph.scores)
    assert np.isfinite(graph.scores[known]).all() and (graph.lags[known] >= 0).all()
    if graph.alpha:
        assert (graph.q_values[known] > 0).all() and (graph.q_values[known] <= 1).all()


def test_two_threads_get_what_one_would():
    data = random_network(12, 8000)
    with ThreadPoolExecutor(2) as pool:
        for graph in pool.map(calo.discover, [data, data]):
            np.testing.assert_allclose(graph.scores, calo.discover(data).scores, rtol=1e-4)


def test_progress_rises_to_one_and_can_cancel():
    seen = []
    calo.discover(random_network(12, 8000), progress=lambda done, step: seen.append(done))
    assert (np.diff(seen) > -1e-9).all() and seen[-1] == 1

    def cancel(done, step):
        if done > 0.5:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        calo.discover(planted(), progress=cancel)


def test_the_default_graph_imports_no_slow_library():
    script = (
        "import sys, calo_core as calo; calo.discover('River catchment');"
        "print({'scipy.stats', 'sklearn', 'statsmodels', 'torch', 'networkx'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
