"""Small systems on which one analysis, or one hard rule, is sure and wrong."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import calo_core as calo
from calo_core.causal.graph import SURE
from calo_core.data.systems import Link, as_dataset, drive
from tests.causal.structure.test_drawn_graph import arrows, graph_of, lines, noise, pairs


def wander(*shape, memory=0.9, seed=0):
    values = lfilter([1], [1, -memory], noise(*shape, seed=seed))
    return values / values.std()


def effects(graph):
    return {(link.source, link.target): link.effect for link in graph.edges().itertuples()}


def with_shortcut(weight, steps, seed):
    links = [Link(0, 1, 1, 0.8), Link(1, 2, 2, 0.8), Link(0, 2, 3, weight)]
    return graph_of(drive(noise(3, steps, seed=seed), 0.3, links))


@pytest.mark.parametrize("steps", [5_000, 20_000])
@pytest.mark.parametrize("weight", [0.2, 0.35, 0.5])
def test_a_shortcut_beside_a_chain_is_drawn_and_less_sure_with_the_chains_sign(weight, steps):
    alike, opposed = (
        [with_shortcut(w, steps, seed) for seed in range(4)] for w in (weight, -weight)
    )
    for graph in alike + opposed:
        assert ("a", "c", 3) in arrows(graph)
    sureness = [np.mean([graph.confidence[0, 2] for graph in each]) for each in (alike, opposed)]
    # No echo is as large as the largest of these, which is sure with either sign.
    assert sureness[0] < sureness[1] if weight < 0.5 else min(sureness) > SURE


@pytest.mark.parametrize("seed", range(4))
def test_a_link_from_one_of_two_near_twins_is_drawn_and_marked(seed):
    heat = wander(1500, seed=seed)
    sensors = heat + 0.01 * noise(2, 1500, seed=seed + 10)
    graph = graph_of(np.vstack([sensors, np.roll(heat, 2) + 0.6 * noise(1500, seed=seed + 20)]))
    (((source, target), twin),) = graph.twins.items()
    assert {source, twin} == {0, 1} and lines(graph) == {("a", "b")}
    assert effects(graph) == {(graph.channels[source], "c"): "raises"}
    assert f"from {graph.channels[twin]}" in graph.reason((source, target))
    assert 0.4 < graph.confidence[0, 2] == graph.confidence[1, 2] <= 0.5


@pytest.mark.parametrize("seed", range(4))
def test_a_partner_within_one_step_neither_hides_a_link_nor_inherits_it(seed):
    values = drive(noise(3, 3000, seed=seed), [0.5, 0.5, 0.8], [Link(0, 1, 3, 1.2)])
    values[2] += 2 * values[1]
    assert arrows(graph_of(values)) == {("a", "b", 3), ("b", "c", 0)}


@pytest.mark.parametrize("rough", [0.1, 0.3])
def test_two_thermometers_in_one_room_get_a_line(rough):
    for seed in range(10):
        errors = [[0.1], [rough]] * noise(2, 1000, seed=seed + 50)
        graph = graph_of(wander(1000, memory=0.95, seed=seed) + errors)
        assert lines(graph) == {("a", "b")} and not arrows(graph)
    assert "two sensors of one quantity" in graph.reason((0, 1))


@pytest.mark.parametrize("seed", range(8))
def test_a_pegged_rate_does_not_drive_its_anchor(seed):
    anchor = noise(600, seed=seed).cumsum()
    graph = graph_of(np.array([anchor, 8 * anchor + wander(600, memory=0.95, seed=seed + 50)]))
    assert graph.drawn()[0, 1] and not graph.holds()[1, 0]


@pytest.mark.parametrize("power", [1, 3])
def test_a_clean_power_meter_does_not_drive_a_noisy_anemometer(power):
    for seed in range(8):
        wind, errors = 8 + 2 * wander(3000, memory=0.97, seed=seed), noise(2, 3000, seed=seed + 50)
        made = wind**power / (wind**power).std()
        graph = graph_of(np.array([wind + 0.6 * errors[0], made + 0.02 * errors[1]]))
        assert graph.drawn()[0, 1] and not graph.holds()[1, 0]


def test_a_held_source_is_not_driven_by_its_smooth_target():
    for seed in range(10):
        values = drive(noise(2, 2400, seed=seed), 0.9, [Link(0, 1, 2, 0.5)])
        values[0] = values[0, ::8].repeat(8)
        graph = graph_of(values)
        assert graph.drawn()[0, 1] and not graph.holds()[1, 0]


@pytest.mark.parametrize("seed", range(4))
def test_a_heaters_five_settings_drive_its_temperature(seed):
    setting = np.repeat([0.0, 40, 80, 20, 60], 200)
    warmth = lfilter([0, 0, 0.03], [1, -0.95], setting) + 0.3 * noise(1000, seed=seed)
    assert effects(graph_of(np.array([setting, warmth]))) == {("a", "b"): "raises"}


@pytest.mark.parametrize("steps", [200, 300, 2000])
def test_an_explosive_chain_is_drawn_downstream_or_refused(steps):
    for seed in range(4):
        values = drive(noise(3, steps, seed=seed), 1.03, [Link(0, 1, 1, 0.5), Link(1, 2, 1, 0.5)])
        graph = graph_of(values)
        assert not np.tril(graph.holds()).any()
        assert graph.drawn().any() or "grows by about" in " ".join(graph.notes)


def test_steady_growth_with_noise_of_its_own_size_is_kept():
    rates = drive(noise(2, 400), 0.0, [Link(0, 1, 2, 0.8)])
    graph = graph_of(np.exp((0.01 + 0.01 * rates).cumsum(axis=1)))
    assert ("a", "b") in pairs(graph)


@pytest.mark.parametrize(
    ("first", "words"), [(1, "raises, then lowers"), (-1, "lowers, then raises")]
)
def test_an_effect_that_is_paid_back_has_both_signs(first, words):
    links = [Link(0, 1, 1, 0.8 * first), Link(0, 1, 2, -0.8 * first)]
    for seed in range(4):
        graph = graph_of(drive(noise(2, 1000, seed=seed), 0.3, links))
        assert effects(graph) == {("a", "b"): words} and graph.lags[0, 1] == 1


def test_an_effect_under_a_slow_disturbance_has_one_sign():
    source = noise(2000)
    graph = graph_of(np.array([source, np.roll(source, 1) + 2 * wander(2000, seed=1)]))
    assert effects(graph) == {("a", "b"): "raises"}


@pytest.mark.parametrize("seed", range(4))
def test_a_straight_link_into_a_weekly_channel_raises_it(seed):
    values = drive(noise(3, 1400, seed=seed), 0.5, [Link(0, 1, 2, 0.8)])
    values[1, np.arange(1400) % 7 != 6] = np.nan
    assert effects(graph_of(values))["a", "b"] == "raises"


@pytest.mark.parametrize(
    "empty", [np.arange(2000) < 1200, np.random.default_rng(1).random(2000) < 0.6]
)
def test_a_mostly_empty_channel_is_tested_where_it_has_readings(empty):
    values = drive(noise(3, 2000), 0.3, [Link(0, 1, 2, 0.7), Link(1, 2, 1, 0.7)])
    values[1, empty] = np.nan
    assert {("a", "b"), ("b", "c")} <= pairs(graph_of(values))


@pytest.mark.parametrize(
    ("step", "count", "cycles", "named"),
    [("MS", 450, [12], "a year"), ("h", 3000, [24, 168], "a day and a week")],
)
def test_cycles_of_the_calendar_go_by_their_names(step, count, cycles, named):
    waves = sum(np.sin(2 * np.pi * np.arange(count) / each + noise(3, 1)) for each in cycles)
    table = pd.DataFrame((wander(3, count, memory=0.7) + 2 * waves).T, columns=list("abc"))
    table.insert(0, "time", pd.date_range("1980", periods=count, freq=step))
    assert f"of {named} w" in " ".join(calo.discover(table).notes)


def test_a_rhythm_whose_phase_wanders_through_the_trials_stays():
    turn = 2 * np.pi / 25
    alpha = lfilter([1], [1, -2 * 0.98 * np.cos(turn), 0.98**2], noise(40, 4, 556))[..., 300:]
    graph = calo.discover(as_dataset(list(alpha / alpha.std() + 0.3 * noise(40, 4, 256, seed=1))))
    assert "seasons" not in graph.adjustments


@pytest.mark.parametrize("seed", range(3))
def test_a_slow_effect_beyond_the_usual_lags_is_found(seed):
    source = wander(12_000, memory=0.99, seed=seed)
    slow = lfilter([0.02], [1, -0.98], np.roll(source, 60))
    graph = graph_of(np.array([source, slow + 2 * noise(12_000, seed=seed + 50)]))
    assert pairs(graph) == {("a", "b")} and graph.lags[0, 1] > 25


def test_feedback_is_drawn_both_ways():
    graph = graph_of(drive(noise(2, 2000), 0.3, [Link(0, 1, 1, 0.4), Link(1, 0, 2, -0.4)]))
    assert arrows(graph) == {("a", "b", 1), ("b", "a", 2)} and graph.edges().confidence.min() > SURE


def test_a_link_says_in_how_many_parts_it_shows():
    values = noise(2, 5000)
    values[1, 1:] += 0.5 * values[0, :-1] * (np.arange(1, 5000) < 3000)
    assert graph_of(values).support((0, 1)).startswith("seen in 3 of 5 parts")


@pytest.mark.parametrize("lag", [0, 1])
def test_a_link_says_in_how_many_subjects_it_shows(lag):
    cases, subjects = noise(40, 2, 150), np.arange(40) % 20
    cases[subjects < 11, 1] += 0.7 * np.roll(cases[subjects < 11, 0], lag, axis=1)
    graph = calo.discover(replace(as_dataset(list(cases)), subjects=subjects.astype(str)))
    assert graph.divided_into == "20 subjects" and graph.parts[0, 1] in (11, 12)
