"""Numbers that can be checked on paper."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from calo_core.calonet.inputs import Batch
from calo_core.explain.grad_cam import original_cam, sharp_cam
from calo_core.explain.second_opinions import integrated_gradients, occlusion
from calo_core.explain.segments import Attention, Segment, ties, top_segments
from calo_core.explain.spreading import spread
from calo_core.explain.summaries import stretched


class Toy:
    """One feature, the sum of each two steps. Call channel 0's two tokens a and b.

    The logits are 3a + c, 2b + c and c, where c is the sum of channel 1.
    """

    design, deep = SimpleNamespace(patch=2), None

    def __init__(self, bias=0):
        """`bias` is added to the last logit."""
        self.bias = bias

    def stems(self):
        return [SimpleNamespace(n_features=1, reaches=[(1, 2)])]

    def stem_outputs(self, values, mask):
        return ((values * mask[:, None]).unflatten(2, (-1, 2)).sum(3)[:, :, None],)

    def read_out(self, outputs, mask, graph):
        a, b, c = outputs[0][:, 0, 0, 0], outputs[0][:, 0, 0, 1], outputs[0][:, 1].sum((1, 2))
        return torch.stack([3 * a + c, 2 * b + c, c + self.bias], 1)

    def __call__(self, values, mask, graph):
        return self.read_out(self.stem_outputs(values, mask), mask, graph)

    def cases_at_once(self, length):
        return 4


def toy_batch(padding=0):
    values = torch.tensor([[[1.0, 3, 1, 1], [9, 9, 9, 9]]])
    mask = torch.arange(4 + padding)[None] < 4
    return Batch(torch.nn.functional.pad(values, (0, padding)), mask, torch.zeros(1, 2, 2))


@pytest.mark.parametrize("padding", [0, 4])
def test_a_toy_networks_map_equals_the_arithmetic(padding):
    # a = 4 and b = 2. Class 0's margin is 3a - (2b + 0) / 2, so the tokens hold 12 and -2.
    # The median is 1 and the gradient even, so the steps weigh 0.01, 4.01, 0.01 and 0.01 to the ¾.
    heat, logits, _ = sharp_cam(Toy(), toy_batch(padding), None)
    assert logits.tolist() == [[48, 40, 36]]
    first = [12 / (1 + 401**0.75), 12 / (1 + 401**-0.75), -1, -1] + [0] * padding
    np.testing.assert_allclose(heat[0], [first, [0] * (4 + padding)], atol=1e-4)


def test_a_head_start_is_not_painted_on_cells():
    # With a = 2 and b = 2, class 2's margin is 100 - (3a + 2b) / 2.
    batch = toy_batch()
    batch.values[0, 0] = 1
    heat, logits, _ = sharp_cam(Toy(bias=100), batch, None)
    assert logits.argmax() == 2
    np.testing.assert_allclose(heat[0], [[-1.5, -1.5, -1, -1], [0] * 4], atol=1e-5)


def test_a_loud_cell_that_pushes_the_other_way_gets_none_of_its_tokens_evidence():
    batch = toy_batch()
    batch.values[0, 0] = torch.tensor([-4.0, 5, 5, 5])
    heat, _, _ = sharp_cam(Toy(), batch, torch.tensor([0]))
    np.testing.assert_allclose(heat[0, 0, :2], [0, 3], atol=0.01)


def test_evidence_that_is_all_negative_keeps_its_sign():
    # Class 2's margin is -(3a + 2b) / 2.
    heat, _, _ = sharp_cam(Toy(), toy_batch(), torch.tensor([2]))
    np.testing.assert_allclose(heat[0, 0].view(2, 2).sum(1), [-6, -2], atol=1e-5)
    assert top_segments(heat[0, :1].numpy()) == []


@pytest.mark.parametrize("padding", [0, 4])
def test_the_published_method_gives_each_feature_its_mean_gradient(padding):
    # The gradients 3 and -1 average to 1, so the tokens hold 4 and 2, half for each step.
    heat, _ = original_cam(Toy(), toy_batch(padding), None)
    np.testing.assert_allclose(heat[0, :, :4], [[2, 2, 1, 1], [0] * 4], atol=1e-5)


@pytest.mark.parametrize("method", [integrated_gradients, occlusion])
def test_second_opinions_of_a_linear_network_are_weight_times_value(method):
    heat, _ = method(Toy(), toy_batch(), None, lambda count: None)
    np.testing.assert_allclose(heat[0], [[3, 9, -1, -1], [0] * 4], atol=1e-4)


@given(st.integers(1, 40), st.integers(1, 7), st.integers(0, 60), st.integers(0, 99))
def test_spreading_keeps_the_total_and_stays_within_reach(length, patch, extra, seed):
    random = np.random.default_rng(seed)
    evidence = torch.zeros(1, 1, -(-length // patch))
    token = random.integers(evidence.shape[2])
    evidence[0, 0, token] = 5
    weights = torch.from_numpy(random.uniform(0.01, 100, (1, 1, length)))
    heat = spread({patch + 2 * extra: evidence}, weights, patch)[0, 0].numpy()
    steps = np.arange(length)
    seen = (token * patch - extra <= steps) & (steps < (token + 1) * patch + extra)
    shares = weights[0, 0].numpy() * seen
    np.testing.assert_allclose(heat, 5 * shares / shares.sum(), atol=1e-5)


@given(st.integers(1, 50), st.integers(1, 50))
def test_stretching_keeps_the_mean(before, after):
    values = np.random.default_rng(before).normal(size=(2, before))
    np.testing.assert_allclose(stretched(values, after).mean(1), values.mean(1), atol=1e-9)


def test_stretching_skips_missing_cells():
    values = np.array([[1, np.nan, np.nan, np.nan, 2, 4]])
    np.testing.assert_allclose(stretched(values, 3), [[1, np.nan, 3]])


def test_segments_are_the_weightiest_runs_of_each_channel():
    heat = np.zeros((3, 40))
    heat[1, 5:15], heat[2, 12:18], heat[0, 30], heat[0, 20:25] = 2, 1.5, 1, -9
    assert top_segments(heat) == [Segment(1, 5, 15, 20 / 30), Segment(2, 12, 18, 9 / 30)]


def test_ties_follow_attention_through_both_blocks():
    # In the second block token 3 looks at 2, which looked at 0 in the first: a quarter arrives.
    first, second = np.eye(5), np.eye(5)
    first[2], second[3] = np.eye(5)[0], np.eye(5)[2]
    segments = [Segment(0, 0, 2, 0.4), Segment(1, 6, 8, 0.3), Segment(0, 8, 10, 0.2)]
    found = ties([*segments, Segment(2, 0, 2, 0.1)], Attention([first, second], [], [], 2))
    assert [(tie.first, tie.second, tie.strength) for tie in found] == [(0, 1, 0.25), (1, 3, 0.25)]
