import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import calo_core as calo
from calo_core.entropy.lagged import FORMS, lagged_links


def links(cases, max_lag=6, known=None):
    return lagged_links(cases, np.ones(cases.shape, bool) if known is None else known, max_lag)


def test_a_linear_link_has_the_closed_forms_bits_at_its_lag_and_its_sign():
    case = np.random.default_rng(0).normal(size=(2, 20_000))
    case[1, 3:] -= 0.5 * case[0, :-3]
    found = links(case[None])[0]
    bits = np.log2(1 + 0.5**2) / 2
    assert found[0, 1, 0, 3] == pytest.approx(-np.sqrt(bits), rel=0.03)
    engine = calo.transfer_entropy(case[None], estimator="gaussian", lag=3).reshape(2, 2)
    assert found[0, 1, 0, 3] ** 2 == pytest.approx(engine[0, 1], rel=0.03)
    assert np.abs(found[1, 0]).max() < 0.02 and np.abs(np.delete(found[0, 1, 0], 3)).max() < 0.02


@pytest.mark.parametrize("form", FORMS)
def test_each_form_finds_its_own_kind_of_link(form):
    source, noise = np.random.default_rng(0).normal(size=(2, 2000))
    target = {"linear": source + noise, "curved": source**2 + noise, "spread": source * noise}
    found = np.abs(links(np.stack([source, np.roll(target[form], 2)])[None])[0])
    assert np.unravel_index(found.argmax(), found.shape) == (0, 1, FORMS.index(form), 2)


@pytest.mark.parametrize("length", [30, 300])
def test_unlinked_random_walks_are_mostly_shrunk_to_nothing(length):
    walks = np.random.default_rng(0).normal(size=(200, 2, length)).cumsum(2)
    found = links(walks, 3)[:, [0, 1], [1, 0], :, 1:]
    # Chance leaves r² below 1 / n in 68% of the terms. Unshrunk, they would have 0.72 / n bits.
    assert np.mean(found == 0) > 0.6 and np.mean(found**2) < 0.45 / length


def test_filled_cells_and_flat_channels_make_no_link():
    case = np.random.default_rng(0).normal(size=(1, 3, 1000))
    known = np.random.default_rng(1).random(1000) > 0.2
    case[:, :2, ~known], case[:, 2] = 3, 7.1
    found = links(case, known=np.broadcast_to(known, case.shape))[0]
    assert np.abs(found[..., 0, 0]).max() < 0.1 and not found[2].any() and not found[:, 2].any()


@given(st.integers(1, 60), st.integers(0, 99))
def test_any_length_gives_numbers_that_ignore_units(length, seed):
    case = np.random.default_rng(seed).normal(size=(1, 3, length))
    found = links(case)
    assert np.isfinite(found).all()
    if length > 8:
        assert links(case * 1000 + 500) == pytest.approx(found, abs=0.01)
