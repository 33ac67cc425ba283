import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.flop_counter import FlopCounterMode

from calo_core.calonet.attention import SparseAttention, log_sparse_mask
from calo_core.calonet.layers import CBAM, TokenConv, max_over_time, phases, segment_weights
from calo_core.calonet.muon import orthogonalise
from calo_core.calonet.network import CaLoNet
from calo_core.calonet.paths import GraphLayer
from calo_core.calonet.presets import design_for
from calo_core.calonet.ridge import fit_ridge


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def design(preset="paper", length=600):
    return design_for(preset, None, 40, 3, length, 2)


def test_the_maximum_over_time_skips_padding_and_avoids_the_kernel_that_aborts_on_mps():
    tokens = torch.tensor([[[1.0, 5.0], [3.0, 2.0], [9.0, 9.0]]], requires_grad=True)
    with torch.profiler.profile() as run:
        largest = max_over_time(tokens, torch.tensor([[True, True, False]]))
        largest.sum().backward()
    assert largest.tolist() == [[3, 5]] and tokens.grad.tolist() == [[[0, 1], [1, 0], [0, 0]]]
    assert "aten::max_pool2d_with_indices_backward" not in {one.name for one in run.events()}


def seen_by(query, attention, n_tokens):
    """The tokens whose values reach `query`'s output."""
    tokens = torch.randn(1, n_tokens, attention.project.in_features, requires_grad=True)
    attention(tokens, None)[0, query].square().sum().backward()
    return tokens.grad[0].abs().sum(1).nonzero().flatten().tolist()


def test_a_token_sees_itself_and_the_powers_of_two_before_it():
    mask = log_sparse_mask(torch.arange(8)[None], causal=True)[0]
    drawn = ["".join("#" if seen else "." for seen in row) for row in mask]
    assert drawn == [
        "#.......",
        "##......",
        "###.....",
        ".###....",
        "#.###...",
        ".#.###..",
        "..#.###.",
        "...#.###",
    ]
    assert torch.equal(log_sparse_mask(torch.arange(8)[None], causal=False)[0], mask | mask.T)


def test_shifted_windows_cross_the_plain_windows_borders_but_never_wrap_round():
    plain, shifted = (SparseAttention(design(), shifted=shift) for shift in (False, True))
    assert seen_by(66, plain, 128) == [64, 65, 66]
    assert seen_by(66, shifted, 128) == [34, 50, 58, 62, 64, 65, 66]
    assert seen_by(0, shifted, 128) == [0]
    both_ways = SparseAttention(design("default"), shifted=True)
    for windows in (2, 4):
        assert seen_by(0, both_ways, windows * both_ways.window) == [0, 1, 2, 4]


@given(st.integers(1, 70), st.booleans())
def test_the_weights_on_show_are_those_in_use(n_tokens, shifted):
    attention = SparseAttention(design("default"), shifted=shifted)
    weights = attention.weights(torch.randn(1, n_tokens, 64), None)[0]
    assert torch.allclose(weights.sum(1), torch.ones(n_tokens))
    query = n_tokens // 2
    assert weights[query].nonzero().flatten().tolist() == seen_by(query, attention, n_tokens)


def test_attention_costs_grow_in_proportion_to_the_length():
    def operations(n_tokens):
        with torch.device("meta"), FlopCounterMode(display=False) as counter:
            SparseAttention(design(), shifted=True)(torch.empty(1, n_tokens, 12), None)
        return counter.get_flop_counts()["Global"][torch.ops.aten.bmm]

    assert operations(8192) == 16 * operations(512) > 0


def test_messages_run_from_source_to_target():
    layer, nodes = GraphLayer(4, 32), torch.randn(1, 3, 4)
    graph = torch.zeros(1, 3, 3)
    graph[0, 0, 2] = 0.5
    expected = nodes.clone()
    expected[0, 2] += 0.5 * nodes[0, 0]
    assert torch.allclose(layer(nodes, graph), layer.gin.nn(expected))
    assert not torch.allclose(layer(nodes, graph), layer(nodes, graph.mT))


def test_cbam_follows_equations_5_and_6():
    cbam, tokens = CBAM(8), torch.randn(2, 10, 8)
    out, by_feature, by_token = cbam(tokens, None)
    expected = (cbam.features(tokens.mean(1)) + cbam.features(tokens.amax(1))).sigmoid()
    assert torch.allclose(by_feature, expected, atol=1e-6)
    assert torch.allclose(out, tokens * by_feature[:, None] * by_token[..., None])


def test_padding_enters_no_batch_statistic():
    conv, tokens = TokenConv(4, 4, 3), torch.randn(5, 6, 4)
    padded = torch.cat([tokens, torch.full((5, 9, 4), 99.0)], 1)
    valid = (torch.arange(15) < 6).expand(5, 15)
    assert torch.allclose(conv(padded, valid)[:, :6], conv(tokens, None), atol=1e-5)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 9))
def test_segments_average_a_case_and_none_of_its_padding(n_tokens, n_segments, padding):
    valid = torch.arange(n_tokens + padding)[None] < n_tokens
    weights = segment_weights(phases(n_tokens + padding, valid, valid.device), n_segments)[0]
    assert torch.allclose(weights[:, :n_tokens].sum(1), torch.ones(n_segments))
    assert not weights[:, n_tokens:].any()
    if n_tokens == n_segments:
        assert torch.allclose(weights[:, :n_tokens], torch.eye(n_tokens), atol=1e-5)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_stems_keep_channels_apart_and_are_silent_at_rest(preset):
    network, values = CaLoNet(design(preset, 100)).eval(), torch.randn(2, 3, 100)
    changed = values * torch.tensor([1, 0, 1])[:, None]
    for stem in network.stems():
        before, after = stem(values), stem(changed)
        assert before.shape == (2, 3, stem.n_features, network.design.tokens)
        assert torch.equal(before[:, ::2], after[:, ::2])
        assert before[:, 1].any() and not after[:, 1].any()


@pytest.mark.parametrize("n_features", [5, 60])
def test_held_out_scores_equal_those_of_a_refit(n_features):
    from sklearn.linear_model import Ridge

    features, indicators = torch.randn(30, n_features), torch.eye(3).repeat(10, 1)
    features[:, :3] += 2 * indicators
    fit = fit_ridge(features, indicators, torch.arange(6))
    x, y = features.double().numpy(), (indicators - 1 / 3).double().numpy()
    # The penalty is what is left over in the normal equations.
    centred, weight = x - x.mean(0), fit.weight.double().numpy()
    penalty = (centred.T @ (y - centred @ weight) * weight).sum() / (weight**2).sum()
    assert fit.held_out.numpy() == pytest.approx(
        Ridge(penalty).fit(x[6:], y[6:]).predict(x[:6]), abs=2e-3
    )
    alone = Ridge(penalty).fit(x[1:], y[1:]).predict(x[:1])[0] - y[1:].mean(0)
    assert fit.left_out[0].numpy() == pytest.approx(alone, abs=2e-3)


def test_muon_evens_out_singular_values():
    matrices = torch.randn(3, 16, 48) * torch.logspace(0, 1, 16)[:, None]
    values = torch.linalg.svdvals(orthogonalise(matrices))
    assert values.min() > 0.6 and values.max() < 1.3
