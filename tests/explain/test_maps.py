from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch

import calo_core as calo
from calo_core.explain.grounds import grounds
from calo_core.explain.links import link_contributions
from calo_core.explain.maps import explain
from calo_core.explain.margin import margin
from calo_core.explain.methods import METHODS
from calo_core.explain.segments import attention_of
from calo_core.explain.summaries import channel_ranking, class_averages
from tests.coupled import coupled
from tests.explain.planted import erased, planted
from tests.explain.trained import CHANNELS, SHAPE, trained


@pytest.fixture(scope="module")
def model():
    return trained().model


@pytest.fixture(scope="module")
def fresh():
    return planted(45, 1, **SHAPE)


def test_the_signals_channel_lights_up_and_the_louder_decoy_does_not(model, fresh):
    maps = calo.grad_cam(model, fresh.cases)
    assert maps.shape == (45, 4, 64)
    assert fresh.hits(maps).mean() >= 0.9
    assert not maps[:, 3].any()


@pytest.mark.parametrize("shapes", [("box", "triangle"), ("wave", "none")])
def test_a_pattern_speaks_for_its_class_and_erasing_the_hottest_cells_lowers_every_margin(shapes):
    system = {"shapes": shapes, "channels": 3, "length": 120, "width": 24}
    train, test = (planted(80, seed, **system) for seed in (4, 5))
    model = calo.CaLoNetClassifier(random_state=0).fit(train.cases, train.labels)
    maps = explain(model, test.cases, test.labels)
    after = explain(model, erased(test.cases, maps.values, train.cases), test.labels)
    absent = np.array([one.absent for one in grounds(model, test.cases, maps)])
    for label in shapes:
        own = test.labels == label
        assert (after.margins < maps.margins)[own].mean() >= 0.9
        if label == "none":
            assert absent[own].mean() >= 0.9
        else:
            assert test.hits(maps.values)[own].mean() >= 0.9 and not absent[own].any()


def test_a_channel_that_was_constant_in_training_scores_zero_whatever_it_holds(model, fresh):
    cases = np.array(fresh.cases[:3])
    cases[:, 3] = 100 * cases[:, 1]
    assert not calo.grad_cam(model, cases)[:, 3].any()


def test_unequal_lengths_and_missing_cells(model):
    ragged = planted(30, 2, **SHAPE, ragged=True, missing=0.05)
    maps = calo.grad_cam(model, ragged.cases)
    for case, heat in zip(ragged.cases, maps, strict=True):
        assert np.isfinite(heat[:, : case.shape[1]]).all()
        assert np.isnan(heat[:, case.shape[1] :]).all()
    assert ragged.hits(maps).mean() >= 0.85


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("method", METHODS)
def test_a_map_does_not_depend_on_the_rest_of_its_batch(preset, method, fresh):
    model = trained(preset).model
    cases = [fresh.cases[0][:, :1], fresh.cases[1][:, :27], fresh.cases[2]]
    together = explain(model, cases, method=method)
    np.testing.assert_allclose(together.probabilities, model.predict_proba(cases), atol=1e-4)
    for case, heat in zip(cases[:2], together.values, strict=False):
        alone = explain(model, [case], method=method).values[0]
        np.testing.assert_allclose(heat, alone, atol=0.01 * np.abs(alone).max() + 1e-6)


def test_the_map_sums_to_gradient_times_activation_over_every_stem(model, fresh):
    network, batch = model.network_, model.batch(fresh.cases[:4])
    outputs = [one.detach().requires_grad_() for one in network.stem_outputs(*batch[:2])]
    score = margin(network.read_out(outputs, batch.mask, batch.graph), None).sum()
    pairs = zip(outputs, torch.autograd.grad(score, outputs), strict=True)
    expected = sum((output * gradient).sum((2, 3)) for output, gradient in pairs).detach()
    maps = explain(model, fresh.cases[:4])
    links = [sum(link.evidence for link in links) for links in maps.links]
    totals = np.sum(maps.values, (1, 2))
    np.testing.assert_allclose(totals - links, expected.sum(1), atol=1e-3)
    np.testing.assert_allclose(totals + maps.head_starts, maps.margins, atol=1e-3)


def test_targets_are_labels_one_for_all_or_one_each(model, fresh):
    cases = fresh.cases[:3]
    predicted = calo.grad_cam(model, cases)
    np.testing.assert_array_equal(calo.grad_cam(model, cases, model.predict(cases)), predicted)
    by_class = [calo.grad_cam(model, cases, label) for label in model.classes_]
    assert (np.max(by_class, (2, 3)).argmax(0) == model.predict_proba(cases).argmax(1)).all()
    mixed = calo.grad_cam(model, cases, pd.Series(model.classes_[::-1], index=[7, 8, 9]))
    np.testing.assert_allclose(mixed, [by_class[2 - case][case] for case in range(3)], atol=1e-5)


def test_it_takes_what_predict_takes():
    X, y = np.random.default_rng(0).normal(size=(12, 20)), np.arange(12) % 2 * 10
    model = calo.CaLoNetClassifier(epochs=1, random_state=0).fit(X, y)
    expected = calo.grad_cam(model, X[:, None], 10)
    forms = [X, list(X), pd.DataFrame(X), list(X[:, None]), [pd.DataFrame(x[None]) for x in X]]
    for form in forms:
        assert len(model.predict(form)) == 12
        np.testing.assert_allclose(calo.grad_cam(model, form, "10"), expected, atol=1e-6)
    with torch.no_grad():
        np.testing.assert_allclose(calo.grad_cam(model, calo.load(X[:, None]), 10.0), expected)


def test_slips_are_named(model, fresh):
    cases = fresh.cases[:3]
    for arguments, words in [
        ((model, cases, 0), "no class 0. Its classes are 'bump'"),
        ((model, cases, ["bump", "wave"]), "2 labels for 3 cases"),
        ((model, cases[0]), r"pass X\[None\]"),
        ((model, [cases[0][:2]]), "needs 4 channels"),
        ((model, []), "no case"),
        ((trained(), cases), r"run's `\.model`"),
    ]:
        with pytest.raises(calo.CaloError, match=words):
            calo.grad_cam(*arguments)


def test_only_the_papers_own_layer_gives_a_map_over_time(fresh):
    paper = trained("paper").model
    assert calo.grad_cam(paper, fresh.cases[:2]).shape == (2, 4, 64)
    assert calo.grad_cam(paper, fresh.cases[:2], original=True).shape == (2, 1, 64)
    with pytest.raises(calo.CaloError, match="cannot rank channels"):
        channel_ranking(explain(paper, fresh.cases[:2], method="original"), CHANNELS)


def test_threads_can_share_a_model_and_leave_it_untouched(model, fresh):
    parts = [fresh.cases[start : start + 3] for start in range(0, 24, 3)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda cases: calo.grad_cam(model, cases), parts))
    np.testing.assert_allclose(together, [calo.grad_cam(model, one) for one in parts], atol=1e-5)
    assert not any(module._forward_hooks for module in model.network_.modules())


def test_summaries_find_the_signals_channel(model, fresh):
    maps = explain(model, fresh.cases, fresh.labels)
    ranking = channel_ranking(maps, CHANNELS)
    assert ranking["channel"].iloc[0] == CHANNELS[1] and ranking["share"].iloc[0] > 0.8
    averages = class_averages(fresh.cases, maps)
    assert [(one.label, one.n_cases) for one in averages] == [(k, 15) for k in model.classes_]
    np.testing.assert_allclose(averages[0].heat, np.mean(maps.values[::3], 0), atol=1e-6)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_links_add_up_to_what_the_graph_changes(preset):
    data = coupled(24, 0, [(0, 1, 1), (1, 0, 1)], channels=4, length=100)
    model = calo.CaLoNetClassifier(preset, random_state=0, epochs=2).fit(data.cases, data.labels)
    case = data.cases[0]
    links, (values, mask, graph) = link_contributions(model, case, "A"), model.batch([case])
    with torch.no_grad():
        margins = [
            margin(model.network_(values, mask, g * graph), torch.tensor([0])) for g in (0, 1)
        ]
    change = float(margins[1] - margins[0])
    assert change != 0
    parts = links.table(CHANNELS)["contribution"]
    assert parts.sum() == pytest.approx(change, abs=0.05 * parts.abs().sum())
    first = links.table(CHANNELS).iloc[0]
    features = graph[0, CHANNELS.index(first["source"]), CHANNELS.index(first["target"])]
    assert first["bits"] in (features if preset == "paper" else features.square()).numpy()


def test_attention_rows_are_shares(model, fresh):
    attention = attention_of(model, fresh.cases[0])
    assert len(attention.blocks) == 2 and attention.cbam_tokens
    np.testing.assert_allclose(np.sum(attention.blocks, 2), 1, atol=1e-5)
