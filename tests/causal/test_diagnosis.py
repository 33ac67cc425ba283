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


def test_a_near_miss_is_named_with_the_rate_that_passes_it():
    graphs = ((data, calo.discover(data)) for data in map(pair, np.arange(0.05, 0.3, 0.005)))
    data, graph = next(each for each in graphs if 0.05 < each[1].q_values[0, 1] <= 0.2)
    hints = diagnose(data, graph)
    assert next(hint for hint in hints if hint.pair).sentence.startswith("a → b just missed")
    [change] = [hint.change for hint in hints if "alpha" in hint.change]
    assert calo.discover(data, **change).holds()[0, 1]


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
