"""The arrows, lines and ghosts that the default draws."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import butter, lfilter, sosfilt

import calo_core as calo
from calo_core.causal.graph import SURE
from calo_core.causal.regression.basis import LAG, SOURCE
from calo_core.data.systems import Link, as_dataset, drive
from tests.causal.flawed import FLAWS, flawed
from tests.causal.pitfalls import alarms, held_at_random


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def arrows(graph):
    return {tuple(row) for row in graph.edges()[["source", "target", "lag"]].to_numpy()}


def pairs(graph):
    return {link[:2] for link in arrows(graph)}


def lines(graph):
    return {tuple(row) for row in graph.undirected_edges()[["first", "second"]].to_numpy()}


def graph_of(values, **keywords):
    return calo.discover(as_dataset([values]), **keywords)


@pytest.mark.parametrize("flaw", FLAWS)
def test_the_drawn_graph_of_a_flawed_recording_is_nearly_right(flaw):
    systems = [flawed(flaw, seed) for seed in range(10)]
    scores = [calo.score_graph(calo.discover(data), data.truth).f1 for data in systems]
    assert np.mean(scores) > (0.58 if flaw == "a hidden driver" else 0.9)


def test_normal_white_noise_linked_within_one_step_has_no_direction():
    values = noise(4, 2000)
    values[1] += 0.6 * values[0]
    graph = graph_of(values)
    assert lines(graph) == {("a", "b")} and not arrows(graph)
    assert "within one step" in graph.undirected_edges().reason[0]
    assert graph.scores[0, 1] == pytest.approx(np.log2(1 + 0.6**2) / 2, rel=0.15)
    assert not lines(graph_of(values, skip="same_step"))


@pytest.mark.parametrize("draw", ["laplace", "uniform", "exponential"])
def test_the_shape_of_the_noise_orients_a_link(draw):
    values = getattr(np.random.default_rng(0), draw)(size=(2, 2000))
    values[0] -= 0.7 * values[1]
    graph = graph_of(values)
    assert arrows(graph) == {("b", "a", 0)} and graph.signs[1, 0] == -1


def test_a_smooth_sources_present_does_not_explain_its_own_link_away():
    found = []
    for seed in range(40):
        shocks = noise(2, 130, seed=seed)
        outdoors = lfilter([1], [1, -1.5, 0.6], shocks[0])
        values = np.array([outdoors, lfilter([1], [1, -0.8], 0.14 * outdoors + shocks[1])])
        found.append([graph_of(values, skip=skip).drawn()[0, 1] for skip in ((), "same_step")])
    with_present, without = np.sum(found, axis=0)
    assert with_present >= without > 30


@pytest.mark.parametrize("seed", range(8))
def test_an_arrow_within_one_step_has_the_sign_of_its_coefficient(seed):
    rng = np.random.default_rng(seed)
    weights = np.tril(rng.uniform(-1, 1, (6, 6)), -1)
    graph = graph_of(np.linalg.solve(np.eye(6) - weights, rng.laplace(size=(6, 3000))))
    # The model has no term for a line, so the equations at its ends lack a parent.
    whole = ~graph.undirected.any(axis=0)
    for source, target in np.argwhere(graph.holds() & (graph.lags == 0) & whole):
        terms, coefficients, *_ = graph.model.equation(target)
        (now,) = coefficients[(terms[:, SOURCE] == source) & (terms[:, LAG] == 0)]
        assert graph.signs[source, target] == np.sign(now)


def test_a_collider_orients_normal_links_and_the_chain_after_it():
    values = noise(4, 3000)
    values[2] += 0.6 * values[0] + 0.6 * values[1]
    values[3] += 0.6 * values[2]
    assert arrows(graph_of(values)) == {("a", "c", 0), ("b", "c", 0), ("c", "d", 0)}


def test_a_lagged_parent_orients_a_normal_link_and_is_not_drawn_through_it():
    values = drive(noise(3, 3000), 0.0, [Link(0, 1, 2, 0.8)])
    values[2] += 0.7 * values[1]
    assert arrows(graph_of(values)) == {("a", "b", 2), ("b", "c", 0)}


def test_the_echo_of_a_noisy_sensor_is_set_aside_with_its_reason():
    values = drive(noise(3, 20_000), 0.5, [Link(0, 1, 1, 0.7), Link(1, 2, 2, 0.7)])
    values[1] += 0.4 * noise(20_000, seed=1)
    graph = graph_of(values)
    assert pairs(graph) == {("a", "b"), ("b", "c")}
    echo = graph.echo_edges().set_index(["source", "target"]).reason["a", "c"]
    assert echo.startswith("a drives b, which drives c")
    assert ("a", "c") in pairs(graph_of(values, skip="echoes"))
    # A large echo cannot be told from a shortcut. It may be drawn, but as doubtful.
    values[1] += 0.45 * noise(20_000, seed=2)
    assert graph_of(values).confidence[0, 2] < 0.6


def test_a_weak_link_with_nothing_strong_beside_it_is_kept():
    assert pairs(graph_of(drive(noise(3, 60_000), 0.0, [Link(0, 1, 1, 0.03)]))) == {("a", "b")}


@pytest.mark.parametrize("delays", [(0, 0, 0, 0, 0), (0, 0, 1, 1, 2)])
def test_channels_under_a_hidden_driver_are_a_group_and_not_arrows(delays):
    values, driver = noise(7, 4000), lfilter([1], [1, -0.8], noise(4000, seed=1))
    values[:5] += [0.8 * np.roll(driver, delay) for delay in delays]
    values[6, 3:] += 0.5 * values[0, :-3]
    graph = graph_of(values)
    assert graph.hidden_drivers == [list("abcde")]
    plain = graph_of(values, skip="hidden_drivers")
    links = graph.links()
    assert ("a", "g", 3) in arrows(graph) and (links.confidence >= SURE).sum() == 1
    # A driver with unequal delays is fitted less exactly, and may leave doubtful links behind.
    assert len(links) <= 1 + 3 * any(delays)
    assert not plain.hidden_drivers and len(plain.links()) + len(plain.echoes) > 8


def test_a_measured_hub_is_no_hidden_driver():
    values = np.random.default_rng(0).laplace(size=(6, 3000))
    values[1:] += 0.8 * values[0]
    graph = graph_of(values)
    assert not graph.hidden_drivers and pairs(graph) == {("a", name) for name in "bcdef"}


def test_twelve_alarms_are_enough():
    graph = calo.discover(as_dataset(*alarms(np.random.default_rng(0))))
    assert arrows(graph) == {("a", "b", 10)} and graph.q_values[0, 1] < 1e-15


def test_switches_in_the_same_step_point_from_the_one_that_is_sometimes_earlier():
    rng, values = np.random.default_rng(0), np.zeros((2, 6000))
    for start in 200 * np.arange(30) + rng.integers(0, 100, 30):
        stop, late = start + rng.integers(20, 80), rng.random(2) < 0.3
        values[1, start:stop], values[0, start + late[0] : stop + late[1]] = 1, 1
    assert arrows(graph_of(values)) == {("b", "a", 0)}


def test_signals_that_are_busy_at_the_same_hours_are_not_linked():
    busy = np.repeat(np.random.default_rng(0).random(40) < 0.4, 500)
    events = np.random.default_rng(1).random((3, 20_000)) < 0.03 * busy
    assert len(graph_of(1.0 * events).edges()) == 0


def test_a_state_in_words_drives_a_channel_whatever_its_code():
    rng = np.random.default_rng(0)
    codes = rng.integers(4, size=150).repeat(rng.integers(5, 30, 150)) * 1.0
    values = np.vstack([codes, noise(2, len(codes))])
    values[1, 2:] += np.array([0, 1, -1, 0])[codes[:-2].astype(int)]
    graph = calo.discover(replace(as_dataset([values]), states={"a": ("N", "E", "S", "W")}))
    assert arrows(graph) == {("a", "b", 2)} and graph.scores.shape == (3, 3)


def test_states_that_point_both_ways_within_one_step_give_a_line():
    rng = np.random.default_rng(0)
    north = rng.random(6000) < 0.3
    speed = lfilter([1], [1, -0.7], rng.laplace(size=6000) + 2 * north)
    codes = np.where(north, 1.0, 2 * (speed + 2 * rng.standard_normal(6000) > 3.5))
    graph = calo.discover(
        replace(as_dataset([np.array([codes, speed])]), states={"a": ("S", "N", "E")})
    )
    assert lines(graph) == {("a", "b")} and not arrows(graph)


def test_a_quarterly_column_is_driven_after_three_months():
    values = drive(noise(3, 300), 0.3, [Link(0, 1, 3, 0.9)])
    values[1, np.arange(300) % 3 != 2] = np.nan
    graph = graph_of(values)
    assert arrows(graph) == {("a", "b", 3)} and "every 3 steps" in graph.notes[0]


def test_a_link_between_wandering_rhythms_in_short_trials_is_found():
    alpha = sosfilt(butter(2, [0.07, 0.09], "bandpass", output="sos"), noise(60, 5, 456))
    trials = 6 * alpha[..., 200:] + 0.3 * noise(60, 5, 256, seed=1)
    trials += np.sin(np.arange(256) * 1.23 + 6 * noise(60, 1, 1, seed=2))
    trials[:, 3, 3:] += 0.3 * trials[:, 1, :-3]
    assert pairs(calo.discover(as_dataset(list(trials)))) == {("b", "d")}


def test_a_chaotic_flow_that_nearly_repeats_keeps_its_links():
    for seed in range(6):
        data = calo.simulate_system("lorenz96", variables=10, steps=250, seed=seed)
        assert calo.score_graph(calo.discover(data), data.truth).f1 > 0.8


def test_held_channels_do_not_widen_the_search():
    assert calo.discover(held_at_random(np.random.default_rng(0), (30, 3000))).max_lag == 25
    assert calo.discover(noise(30, 300).repeat(10, axis=1)).max_lag == 25
