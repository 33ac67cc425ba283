import threading
from dataclasses import replace

import numpy as np
import pytest
import torch
from aeon.testing.estimator_checking import check_estimator
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import calo_core as calo
from calo_core import CaloError, CaLoNetClassifier
from calo_core.base.devices import OutOfMemory, torch_threads
from calo_core.calonet import graphs, network, presets, training, workers
from calo_core.calonet.graphs import case_graphs
from calo_core.calonet.inputs import CaseStore, Scaling
from calo_core.calonet.network import CaLoNet
from calo_core.calonet.presets import ABLATIONS, PRESETS, design_for, recipe_for
from calo_core.calonet.stacking import channel_relevance
from calo_core.calonet.task import Classes
from calo_core.explain.links import link_contributions
from calo_core.explain.segments import attention_of
from tests.coupled import coupled
from tests.labelled import bumps


def fitted(data, **settings):
    settings = {"epochs": 2, "random_state": 0, "device": "cpu"} | settings
    return CaLoNetClassifier(**settings).fit(data.cases, data.labels)


def driven(n_cases, seed):
    """Either channel follows the square of the other. Each alone is uniform white noise."""
    X, y = np.random.default_rng(seed).normal(size=(n_cases, 3, 120)), np.arange(n_cases) % 2
    for case, source in zip(X, y, strict=True):
        case[1 - source, 1:] += 2 * case[source, :-1] ** 2
    return X.argsort().argsort() / 120, y


def test_aeon_estimator_checks():
    results = check_estimator(CaLoNetClassifier)
    assert len(results) > 20
    assert {name: result for name, result in results.items() if "FAILED" in result} == {}


def test_works_in_a_pipeline_under_cross_validation():
    data = bumps()
    pipeline = make_pipeline(
        FunctionTransformer(np.negative), CaLoNetClassifier(epochs=1, random_state=0)
    )
    assert cross_val_score(pipeline, np.array(data.cases), data.labels, cv=2).min() > 0.9


@pytest.mark.parametrize("preset", PRESETS)
def test_the_deep_path_learns_by_itself(preset):
    model, test = fitted(bumps(64), preset=preset, epochs=12), bumps(seed=1)
    logits = training.deep_logits(model.network_, model.batch(test.cases))
    assert np.mean(model.classes_[logits.argmax(1)] == test.labels) > 0.85


def test_data_too_large_for_lags_still_tells_which_channel_drives_which(monkeypatch):
    monkeypatch.setattr(presets, "_GRAPH_CELLS", 100)
    model = CaLoNetClassifier(ablation="causal-only", epochs=25, random_state=0).fit(*driven(60, 0))
    X, y = driven(60, 1)
    assert model.score(X, y) > 0.9
    values, mask, graph = model.batch(X)
    assert (graph[np.arange(60), y, 1 - y] > 0.1).all()
    reversed_links = model.network_(values, mask, graph.transpose(1, 2))
    assert np.mean(reversed_links.argmax(1).numpy() == y) < 0.3


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.filterwarnings("ignore:.*very little variation")
def test_ragged_gappy_cases_train_and_are_predicted_regardless_of_their_batch(preset):
    data = bumps(lengths=(8, 300))
    for case in data.cases:
        case[0, ::5] = np.nan
    data.cases[0][2] = np.nan
    data.labels[1] = "lone"
    model = fitted(data, preset=preset)
    cases = [*data.cases[:8], np.ones((3, 1)), np.random.default_rng(0).normal(size=(3, 900))]
    alone = np.concatenate([model.predict_proba([case]) for case in cases])
    assert list(model.classes_) == ["down", "lone", "up"]
    assert model.predict_proba(cases) == pytest.approx(alone, abs=1e-5)


def test_a_seed_fixes_the_model_and_leaves_torchs_own_generator_alone():
    data, state = bumps(), torch.get_rng_state()
    first, same, other = (
        fitted(data, random_state=seed).predict_proba(data.cases) for seed in (0, 0, 1)
    )
    assert np.array_equal(first, same) and not np.array_equal(first, other)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("ablation", [None, *ABLATIONS])
def test_each_ablation_removes_what_it_names(preset, ablation):
    data = coupled(24, 0, [(0, 1, 1), (1, 0, 1)], channels=3, length=60, form=lambda x: 3 * x)
    model = fitted(data, preset=preset, ablation=ablation, epochs=1)
    values, mask, graph = batch = model.batch(data.cases)
    network = model.network_
    listens = not torch.equal(network(*batch), network(values, mask, torch.rand_like(graph)))
    # The default listens only to links that told the training cases' classes apart.
    if preset == "paper" or ablation != "shuffled-graph":
        assert listens == (ablation not in ("local-only", "no-graph" * (preset == "default")))
    assert bool(graph.any()) == (ablation not in ("local-only", "no-graph"))
    assert len(network.attention_weights(batch).attention) == 2 * (ablation != "causal-only")


def test_graphs_are_the_engines_thresholded_and_a_shuffle_only_moves_links():
    X = list(driven(4, 0)[0])

    def graphs_of(cases, preset="default", ablation=None, threshold=0, **changes):
        design = replace(design_for(preset, ablation, 4, 3, 120, 2), **changes)
        return case_graphs(cases, cases, design, threshold)

    for preset, options in (("default", {}), ("paper", {"bins": 50, "binning": "width"})):
        entropy = calo.transfer_entropy(X, **options)
        net = entropy - entropy.swapaxes(1, 2)
        found = graphs_of(X, preset, threshold=0.02, link_lags=0)[..., 0].numpy()
        assert found == pytest.approx(np.where(net > 0.02, net, 0), abs=1e-3)
    real, shuffled = (graphs_of(X, ablation=kind) for kind in (None, "shuffled-graph"))
    assert torch.equal(graphs_of(X, threshold=0.1), real * (real.square() > 0.1))
    assert not torch.equal(real, shuffled)
    assert torch.equal(real.flatten(1).sort().values, shuffled.flatten(1).sort().values)
    assert torch.equal(graphs_of(X[2:3], ablation="shuffled-graph")[0], shuffled[2])


def test_one_long_case_pads_no_other(monkeypatch):
    data, cells, take = bumps(40), [], CaseStore.take
    data.cases[0] = np.tile(data.cases[0], 50)

    def counted(self, index, longest):
        cells.append((len(index) * longest, self.lengths[index.numpy()].sum()))
        return take(self, index, longest)

    monkeypatch.setattr(CaseStore, "take", counted)
    assert fitted(data).score(data.cases, data.labels) > 0.9
    assert all(padded == real for padded, real in cells)


def test_the_second_core_changes_no_weight_and_stops_with_a_cancel(monkeypatch):
    data, found = bumps(), []
    monkeypatch.setattr(workers, "core_count", lambda: 2)
    for threads in (1, 2):
        with torch_threads(threads):
            found.append(fitted(data).predict_proba(data.cases))
    assert np.array_equal(*found)

    def cancel(done, step):
        if step.startswith("Epoch"):
            raise KeyboardInterrupt

    before = threading.active_count()
    with torch_threads(2), pytest.raises(KeyboardInterrupt):
        CaLoNetClassifier().train(data.cases, data.labels, progress=cancel)
    assert threading.active_count() == before


def test_scaling_bends_only_heavy_tails_and_ignores_units():
    rng = np.random.default_rng(0)
    case = np.stack([rng.normal(size=4000), rng.standard_cauchy(4000), np.full(4000, 7.0)])
    scaled = Scaling.learn([case], tame_tails=True).apply(case)
    assert np.corrcoef(scaled[0], case[0])[0, 1] > 0.9999
    assert np.mean(scaled[1] ** 4) <= 20 and not scaled[2].any()
    for moved in (case * 1e-9, case * 1e9 + 1e12):
        assert Scaling.learn([moved], tame_tails=True).apply(moved) == pytest.approx(
            scaled, abs=1e-5
        )


def test_relevance_finds_the_telling_channel_and_none_in_noise():
    torch.manual_seed(0)
    features, indicators = torch.randn(100, 30, 16), torch.eye(2).repeat(50, 1)
    assert channel_relevance(features, indicators).tolist() == [1] * 30
    features[:, 7] += indicators[:, :1]
    assert (channel_relevance(features, indicators) > 0.2).nonzero().tolist() == [[7]]


@pytest.mark.parametrize(
    "settings",
    [
        {"preset": "best"},
        {"ablation": "none"},
        {"epochs": 0},
        {"batch_size": 1},
        {"threshold": -1},
        {"learning_rate": float("nan")},
        {"validation_share": 0.9},
        {"device": "tpu"},
    ],
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(CaloError, match=next(iter(settings))):
        fitted(bumps(), **settings)


def test_graphs_too_large_for_memory_are_refused(monkeypatch):
    monkeypatch.setattr(graphs, "MOST_GRAPH_CELLS", 100)
    with pytest.raises(CaloError, match="fewer channels"):
        fitted(bumps())


def test_running_out_of_memory_lowers_the_batch_and_at_last_says_so(monkeypatch):
    step, room = training.Learner.step, 4

    def cramped(self, parts, done):
        if len(parts[0][1]) > room:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return step(self, parts, done)

    monkeypatch.setattr(training.Learner, "step", cramped)
    model = fitted(bumps(20), epochs=1)
    assert model.recipe_.batch_size == 4 and "lowered to 4" in model.notes_[0]
    room = 1
    with pytest.raises(CaloError, match="ran out of memory"):
        fitted(bumps(20))


@pytest.mark.parametrize("preset", PRESETS)
def test_a_training_step_stays_on_its_device_and_never_reads_from_it(preset):
    """The meta device has no values, so any read of one, or any stray CPU tensor, raises."""
    meta, cases = torch.device("meta"), bumps(8, lengths=(20, 60)).cases
    design = design_for(preset, None, 8, 3, 50, 2)
    store = CaseStore(cases, torch.zeros(8, 3, 3, design.edge_features).half(), meta)
    network = CaLoNet(design).to(meta)
    index = torch.zeros(8, dtype=torch.long, device=meta)
    batch = store.take(index, 60)
    learner = training.Learner(network, recipe_for(preset, 8), Classes(np.arange(2)))
    (logits,) = learner.step([(batch, torch.zeros(8, 2, device=meta))], 0.5)
    assert logits.device == meta
    assert network.eval()(*batch).shape == (8, 2)


def test_running_out_of_memory_later_is_named_too(monkeypatch):
    data = bumps(12)
    model = fitted(data, epochs=1)

    def cramped(*given):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(CaLoNet, "valid_tokens", cramped)
    for use in (calo.grad_cam, CaLoNetClassifier.predict):
        with pytest.raises(OutOfMemory, match="fewer channels"):
            use(model, data.cases)
    for look in (attention_of, link_contributions):
        with pytest.raises(OutOfMemory):
            look(model, data.cases[0])


def test_a_gpus_batches_follow_its_free_memory(monkeypatch):
    pems = CaLoNet(design_for("default", None, 267, 963, 144, 7))
    sizes = [pems.cases_at_once(144)]
    monkeypatch.setattr(CaLoNet, "device", torch.device("cuda"))
    for free in (6e9, 24e9):
        monkeypatch.setattr(network, "free_memory", lambda device, free=free: int(free))
        sizes.append(pems.cases_at_once(144))
    assert 4 * sizes[0] <= sizes[1] <= sizes[2] / 4
