from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import calo_core as calo
from calo_core.causal import diagnosis
from calo_core.causal.diagnosis import diagnose, is_thin, weakest_findable


def pair(weight, lag=1, steps=400, seed=0):
    values = np.random.default_rng(seed).normal(size=(steps, 3))
    values[lag:, 1] += weight * values[:-lag, 0]
    return calo.load(pd.DataFrame(values, columns=list("abc")))


def seasonal():
    """b follows a only in a cycle that they share."""
    data = pair(0, steps=600)
    data.cases[0][:2] += 3 * np.sin(2 * np.pi * (np.arange(600) - [[0], [3]]) / 24)
    return data


@pytest.mark.parametrize(
    ("data", "keywords", "change"),
    [
        (pair(0.8, lag=9), {"max_lag": 3}, {"max_lag": 25}),
        (pair(0.8), {"knowledge": {"inputs": ["b"]}}, {"knowledge": None}),
        (seasonal(), {}, {"skip": ("seasons",)}),
    ],
)
def test_the_setting_that_decided_comes_first_and_its_step_draws_the_link(data, keywords, change):
    graph = calo.discover(data, **keywords)
    first = diagnose(data, graph)[0]
    assert is_thin(graph) and first.change == change and first.sentence.startswith("If you")
    assert calo.discover(data, **graph.settings | change).drawn()[:2, :2].any()


@pytest.mark.parametrize("method", ["te", "var"])
def test_a_near_miss_is_named_and_a_rate_is_offered_just_if_it_draws_the_link(method):
    sets = map(pair, np.arange(0.05, 0.3, 0.005))
    graphs = ((data, calo.discover(data, method=method)) for data in sets)
    data, graph = next(each for each in graphs if 0.05 < each[1].q_values[0, 1] <= 0.1)
    hints = diagnose(data, graph)
    assert next(hint for hint in hints if hint.pair).sentence.startswith("a → b just missed")
    drawn = calo.discover(data, method=method, alpha=0.1).holds()[0, 1]
    assert [hint.change for hint in hints if "alpha" in hint.change] == [{"alpha": 0.1}] * int(
        drawn
    )
    assert drawn or method == "te", "which also asks that the link be likely"


def signed(signs, steps):
    """A case for each sign, in which b follows a by that sign."""
    cases = np.random.default_rng(0).normal(size=(len(signs), 3, steps))
    cases[:, 1, 2:] += 0.6 * np.array(signs)[:, None] * cases[:, 0, :-2]
    return cases


@pytest.mark.parametrize("view", [diagnosis.OVER_TIME, diagnosis.CLASSES])
def test_a_link_whose_signs_cancel_is_said_to_come_and_go(view):
    if view == diagnosis.OVER_TIME:
        data = calo.load(np.hstack(signed([1, -1], 1000))[None])
    else:
        data = replace(calo.load(signed([1, -1] * 10, 100)), labels=np.array(["up", "down"] * 10))
    graph = calo.discover(data)
    first, *others = diagnose(data, graph)
    assert not graph.drawn().any() and first.view == view
    assert first.sentence.startswith("Channel 0 → Channel 1 comes and goes")
    assert "raises in some" in first.sentence
    assert not any("no near miss" in hint.sentence for hint in others)


def test_noise_is_not_said_to_come_and_go():
    sets = [pair(0, seed=seed) for seed in range(20)]
    hints = [hint for data in sets for hint in diagnose(data, calo.discover(data))]
    assert sum(bool(hint.view) for hint in hints) <= 1


@pytest.mark.parametrize("method", ["te", "var"])
def test_the_weakest_findable_link_is_found_about_four_times_in_five(method):
    r = weakest_findable(calo.discover(pair(0), method=method, max_lag=3))
    sets = [pair(r / np.sqrt(1 - r**2), seed=seed) for seed in range(60)]
    found = [calo.discover(data, method=method, max_lag=3).holds()[0, 1] for data in sets]
    assert 0.65 <= np.mean(found) <= 0.93


def test_a_slow_refit_is_offered_and_not_claimed(monkeypatch):
    monkeypatch.setattr(diagnosis, "_REFIT_SECONDS", 0)
    data = pair(0.8, lag=9)
    hints = diagnose(data, calo.discover(data, max_lag=3))
    assert "not tried" in hints[-1].sentence and hints[-1].change == {"max_lag": 25}


def test_a_graph_that_links_most_channels_or_is_untested_is_not_thin():
    assert not is_thin(calo.discover(pair(0.8)))
    assert not is_thin(calo.discover(pair(0), method="net-te"))
