"""Classes that differ only in a link are told apart, and are explained by that link."""

from functools import cache

import numpy as np
import pytest
import torch

from calo_core import CaLoNetClassifier
from calo_core.calonet.link_path import fit_links
from calo_core.entropy.lagged import lagged_links
from calo_core.explain.grounds import deciding_link
from calo_core.explain.links import link_contributions
from calo_core.explain.maps import explain
from calo_core.explain.summaries import link_ranking
from tests.coupled import SYSTEMS, coupled

SMALL = {"channels": 3}


@cache
def fitted(system, ablation=None, epochs=1):
    train, test = (coupled(48, seed, **SYSTEMS[system], **SMALL) for seed in (0, 1))
    model = CaLoNetClassifier(ablation=ablation, epochs=epochs, random_state=0)
    return model.fit(train.cases, train.labels), test


@pytest.mark.parametrize("system", ["delay", "cosine, direction", "direction, delays of 1 to 8"])
def test_the_planted_link_decides_and_leads_the_explanation(system):
    model, test = fitted(system)
    assert model.score(test.cases, test.labels) >= 0.95
    maps = explain(model, test.cases)
    links = [deciding_link(maps, case) for case in range(len(test.cases))]
    found = [(link.source, link.target, link.lag) if link else (0, 0, 0) for link in links]
    assert (np.array(found) == test.links).all(1).mean() >= 0.9
    by_channel = np.sum(maps.values, (0, 2))
    assert by_channel[:2].min() > 5 * abs(by_channel[2])
    first = link_contributions(model, test.cases[0]).table(list("abc")).iloc[0]
    assert (first["source"], first["target"], first["lag"]) == ("a", "b", test.links[0, 2])


@pytest.mark.parametrize(("lag", "length"), [(12, 60), (50, 150)])
def test_the_lags_reach_a_link_at_up_to_a_third_of_the_case(lag, length):
    system = {"links": [(0, 1, lag), (1, 0, lag)], "length": length, "form": lambda x: 2 * x}
    train, test = (coupled(40, seed, **system, **SMALL) for seed in (0, 1))
    model = CaLoNetClassifier(epochs=1, random_state=0).fit(train.cases, train.labels)
    assert model.score(test.cases, test.labels) >= 0.95


def test_a_near_link_adds_no_lags():
    assert fitted("delay")[0].network_.design.link_lags == 32


def test_without_the_graph_a_delay_cannot_be_told():
    model, test = fitted("delay", "no-graph")
    assert model.score(test.cases, test.labels) < 0.6


def test_the_graph_network_alone_reads_the_delay_from_its_edge_features():
    model, test = fitted("delay", "causal-only", 40)
    assert model.network_.links is None and model.score(test.cases, test.labels) > 0.9


def test_each_class_has_its_own_link_on_average():
    model, test = fitted("delay")
    ranking = link_ranking(explain(model, test.cases, test.labels), list("abc"))
    assert [ranking[f"for {label}"].idxmax()[:3] for label in "ABC"] == SYSTEMS["delay"]["links"]


def test_the_best_of_thousands_of_chance_links_gets_no_credit():
    cases = np.random.default_rng(0).normal(size=(60, 12, 60))
    graphs = torch.from_numpy(lagged_links(cases, np.isfinite(cases), 10)).flatten(3)
    indicators = torch.eye(2).repeat(30, 1)
    fit, _ = fit_links(graphs, indicators, torch.arange(10), indicators)
    assert (fit.left_out.argmax(1) == indicators.argmax(1)).float().mean() < 0.7
    graphs[:, 3, 7, 5] += 0.4 * indicators[:, 0]
    fit, _ = fit_links(graphs, indicators, torch.arange(10), indicators)
    assert (fit.left_out.argmax(1) == indicators.argmax(1)).float().mean() > 0.95


@pytest.mark.parametrize(("n_cases", "length"), [(2, 30), (3, 1), (6, 5), (9, 60)])
@pytest.mark.filterwarnings("ignore")
def test_the_smallest_sets_give_probabilities_and_maps(n_cases, length):
    X, y = np.random.default_rng(0).normal(size=(n_cases, 2, length)), np.arange(n_cases) % 8
    X[:, 1] = np.roll(X[:, 0], 1, axis=1) * np.where(y % 2, 1, -1)[:, None]
    maps = explain(CaLoNetClassifier(epochs=1, random_state=0).fit(X, y), X)
    assert np.isfinite(maps.probabilities).all() and np.isfinite(maps.values).all()
