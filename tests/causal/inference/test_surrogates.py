import numpy as np
import pytest

import calo_core as calo
from calo_core.causal.methods.registry import method_of
from calo_core.data.systems import Link, as_dataset, drive
from tests.causal.pitfalls import is_exact


def system(links, memory=0.5, steps=500, seed=0):
    noise = np.random.default_rng(seed).standard_normal((3, steps))
    return as_dataset([drive(noise, memory, links)], links)


@pytest.mark.parametrize("estimator", ["binned", "ksg"])
def test_a_chain_is_not_short_cut(estimator):
    chain = [Link(0, 1, 2, 0.8), Link(1, 2, 1, 0.8)]
    assert is_exact(system(chain), estimator=estimator, max_lag=4)


def test_long_memory_alone_draws_no_links():
    runs = [system([], 0.95, seed=seed) for seed in range(30)]
    assert sum(is_exact(data, estimator="binned") for data in runs) >= 27


@pytest.mark.parametrize("estimator", ["binned", "ksg"])
def test_an_effect_on_the_spread_alone_is_found(estimator):
    values = system([], 0.0, 800).cases[0]
    values[1, 2:] *= np.exp(0.7 * values[0, :-2])
    data = as_dataset([values], [Link(0, 1, 2, 1)])
    assert is_exact(data, estimator=estimator, max_lag=3)


def test_ksg_on_few_levels_is_near_zero_repeatable_and_keeps_its_sign():
    values = system([], 0.0).cases[0].round().clip(-2, 2)
    first, second = (calo.discover(values, estimator="ksg", max_lag=1, seed=3) for _ in range(2))
    scores = first.scores[~np.eye(3, dtype=bool)]
    assert np.abs(scores).max() < 0.1 and scores.min() < 0 and first.edges().empty
    np.testing.assert_array_equal(first.scores, second.scores)


def test_few_surrogates_can_still_pass_the_correction_and_p_is_never_zero():
    graph = calo.discover(system([Link(0, 1, 3, 2.0)]), estimator="binned", surrogates=19)
    assert graph.holds()[0, 1] and graph.p_values[0, 1] > 0


def test_the_time_estimate_grows_with_the_work():
    short, long = system([], steps=100), system([], steps=2000)

    def expected_seconds(data, **keywords):
        return method_of(keywords).seconds(data)

    assert 0 < expected_seconds(short) < expected_seconds(long)
    assert expected_seconds(long, estimator="ksg") > 10 * expected_seconds(long)
