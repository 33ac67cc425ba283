"""Each link's spectrum, against the closed form and planted bands."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import solve_discrete_are
from scipy.signal import lfilter
from statsmodels.tsa.api import VAR

import calo_core as calo
from calo_core.data.dataset import Step
from calo_core.data.systems import as_dataset, simulate
from calo_core.questions.spectra.bands import Rhythms
from calo_core.questions.spectra.geweke import Pair, conditional
from calo_core.questions.spectra.rates import Multirate
from tests.planted import rhythmic_trials
from tests.questions.effects.known_effects import run
from tests.questions.spectra.known_spectra import rung


def pairs(graph):
    return [tuple(pair) for pair in graph.edges()[["source", "target"]].to_numpy()]


@pytest.fixture(scope="module")
def trials():
    data = calo.load(rhythmic_trials())
    return data, calo.discover(data)


@pytest.mark.parametrize("method", ["te", "var"])
def test_two_channels_have_gewekes_spectrum(method):
    """The system of Dhamala, Rangarajan and Ding (2008), in mixed units and at 200 Hz."""
    a, b = np.random.default_rng(0).normal(size=(2, 30_000))
    a = lfilter([1], [1, -0.55, 0.8], a)
    b = lfilter([1], [1, -0.55, 0.8], 0.7 * b + 0.25 * np.roll(a, 1))
    data = replace(as_dataset([np.array([a, 300 * b])]), step=Step(5, "ms"))
    graph = calo.discover(data, method=method)
    spectra = calo.spectral_links(data, graph)
    table = spectra.table().query("source == 'a'")
    assert list(table) == ["source", "target", "frequency", "score"] and spectra.unit == "Hz"

    wave = np.exp(-2j * np.pi * table["frequency"].to_numpy() / 200)
    own = 1 / (1 - 0.55 * wave + 0.8 * wave**2)
    intrinsic, passed = 0.49 * np.abs(own) ** 2, np.abs(0.25 * wave * own**2) ** 2
    true = np.log2((intrinsic + passed) / intrinsic) / 2
    np.testing.assert_allclose(table["score"], true, rtol=0.12)
    assert table["score"].mean() == pytest.approx(graph.scores[0, 1], rel=0.25)
    assert spectra.peaks()["frequency"][0] == pytest.approx(40, abs=0.5)


@pytest.mark.parametrize("method", ["te", "var"])
def test_a_spectrums_interval_holds_the_truth(method):
    """Its frequencies miss together, so one draw says little."""
    inside = []
    for seed in range(20):
        a, b = np.random.default_rng(seed).normal(size=(2, 2000))
        a = lfilter([1], [1, -0.55, 0.8], a)
        data = as_dataset([np.array([a, lfilter([1], [1, -0.5], b + 0.4 * np.roll(a, 1))])])
        curve = calo.spectral_links(data, calo.discover(data, method=method)).link("a", "b")
        wave = np.exp(-2j * np.pi * curve["frequency"].to_numpy())
        true = np.log2(1 + np.abs(0.4 / (1 - 0.55 * wave + 0.8 * wave**2)) ** 2) / 2
        inside.append(np.mean((curve["low"] <= true) & (true <= curve["high"])))
    assert 0.88 < np.mean(inside) < 0.99


def conditional_geweke(fit, source, target, cycles):
    """By the state-space form of the whole VAR and a Riccati equation (Barnett and Seth 2015)."""
    count, noise = fit.neqs, np.asarray(fit.sigma_u)
    reads, shocks = np.hstack(fit.coefs), np.eye(count * fit.k_ar, count)
    moves, kept = np.vstack([reads, np.eye(len(shocks) - count, len(shocks))]), [*range(count)]
    kept.remove(source)
    across, own = shocks @ noise[:, kept], noise[np.ix_(kept, kept)]
    doubt = solve_discrete_are(moves.T, reads[kept].T, shocks @ noise @ shocks.T, own, s=across)
    reduced = reads[kept] @ doubt @ reads[kept].T + own
    gain = (moves @ doubt @ reads[kept].T + across) @ np.linalg.inv(reduced)
    turns, row = (
        np.exp(2j * np.pi * cycles)[:, None, None] * np.eye(len(shocks)),
        kept.index(target),
    )
    transfer = np.eye(count) + reads @ np.linalg.inv(turns - moves) @ shocks
    whiten = np.linalg.inv(np.eye(count - 1) + reads[kept] @ np.linalg.inv(turns - moves) @ gain)
    intrinsic = np.abs((whiten @ transfer[:, kept])[:, row] @ noise[target]) ** 2
    return np.log2(reduced[row, row] * noise[target, target] / intrinsic) / 2


@pytest.mark.parametrize("count", [2, 4])
def test_var_gives_gewekes_conditional_formula_on_the_coefficients_of_statsmodels(count):
    rng = np.random.default_rng(count)
    noise = rng.normal(size=(3000, count)) @ rng.normal(size=(count, count))
    weights = (
        rng.uniform(-0.5, 0.5, (4, count, count)) / count**0.5 * np.sign(range(4))[:, None, None]
    )
    data = as_dataset([run(weights, noise).T])
    spectra = calo.spectral_links(data, calo.discover(data, method="var", max_lag=3))
    fit = VAR(data.cases[0].T).fit(3)
    assert len(spectra.pairs) >= count
    for ends, scores in zip(spectra.pairs, spectra.scores, strict=True):
        expected = conditional_geweke(fit, *map(data.channels.index, ends), spectra.frequencies)
        np.testing.assert_allclose(scores, expected, rtol=1e-5, atol=1e-8)


def test_errors_that_go_together_are_not_credited_to_the_past():
    a, b = np.random.default_rng(3).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 20_000).T
    a = lfilter([1], [1, -0.5], a)
    data = as_dataset([np.array([a, lfilter([1], [1, -0.5], b + 0.8 * np.roll(a, 1))])])
    # Alone, b is an ARMA whose moving average has the variance 1.25 + 0.64 - 0.64 and the
    # covariance 0.14 at lag 1.
    true = np.log2((1.25 + np.sqrt(1.25**2 - 4 * 0.14**2)) / 2) / 2
    spectra = calo.spectral_links(data, calo.discover(data, method="var"))
    assert spectra.link("a", "b")["score"].mean() == pytest.approx(true, rel=0.06)


def test_a_spectrums_mean_is_the_strength_in_the_graph():
    """Soil moisture tells much of the rain that reaches the upper flow."""
    data = calo.load("River catchment")
    links = (graph := calo.discover(data)).edges()
    means = calo.spectral_links(data, graph).peaks()["mean"]
    np.testing.assert_allclose(means[:3], links["score"][:3], rtol=0.05)
    np.testing.assert_allclose(means, links["score"], atol=0.03)


@pytest.mark.parametrize(
    ("rate", "hertz", "name", "memory"),
    [(500, 10, "alpha", 0.95), (500, 6, "theta", 0), (128, 6, "theta", 0.9), (1000, 6, "theta", 0)],
)
def test_a_rhythm_is_in_its_own_band_at_any_rate(rate, hertz, name, memory):
    data, _ = rung(rate, hertz, memory, 4)
    spectra = calo.spectral_links(data, calo.discover(data))
    assert [band for band in spectra.rhythms.eeg_bands if pairs(spectra.band(band))] == [name]
    assert spectra.peaks()["frequency"][0] == pytest.approx(hertz, abs=0.7)


def test_a_link_is_found_in_its_band_and_in_no_other(trials):
    spectra = calo.spectral_links(*trials)
    found = {name: pairs(spectra.band(name)) for name in spectra.rhythms.eeg_bands}
    nothing = {"delta": [], "theta": [], "gamma": []}
    assert found == {"alpha": [("O1", "Pz")], "beta": [("C3", "Fz")], **nothing}
    assert pairs(spectra.band((0, 64))) == pairs(trials[1])
    assert "1 link whose own rhythm lies in another band" in spectra.band("alpha").notes[-1]


def test_a_plain_link_from_a_slow_source_is_in_every_band():
    a, b = np.random.default_rng(1).normal(size=(2, 5000))
    a = lfilter([1], [1, -0.9], a)
    data = as_dataset([np.array([a, b + np.roll(a, 2)])])
    spectra = calo.spectral_links(data, calo.discover(data))
    for band in ("2-3 steps", "5-10 steps", "50-500 steps"):
        assert pairs(spectra.band(band)) == [("a", "b")]


def test_classes_differ_in_one_band_only(trials):
    alpha, beta = (calo.compare_in_band(*trials, "closed", "open", b) for b in ("alpha", "beta"))
    assert np.argwhere(alpha.differs()).tolist() == [[0, 1]] and alpha.differences[0, 1] > 0.5
    assert not beta.differs()[2, 3] and all(graph.holds()[2, 3] for graph in beta.graphs)


def test_classes_dealt_at_random_seldom_differ(trials):
    data, graph = trials
    dealt = (np.random.default_rng(seed).permutation(data.labels) for seed in range(8))
    found = [
        calo.compare_in_band(replace(data, labels=labels), graph, "closed", "open", "alpha")
        for labels in dealt
    ]
    assert sum(contrast.differs().any() for contrast in found) <= 1


def test_a_band_that_lost_its_season_says_so():
    noise = np.random.default_rng(2).normal(size=(2, 2400))
    wave = 3 * np.sin(2 * np.pi * np.arange(2400) / 24)
    data = replace(as_dataset([noise + np.array([wave, np.roll(wave, 3)])]), step=Step(1, "h"))
    spectra = calo.spectral_links(data, calo.discover(data))
    assert spectra.table().empty and spectra.peaks().empty
    assert "were removed as seasons (24 h)" in spectra.band("0.5-2 days").notes[0]
    assert spectra.band("2-8 h").notes == []


def test_a_curve_is_said_to_be_left_out():
    data = simulate("square")
    assert "straight-line part of a → b" in calo.spectral_links(data, calo.discover(data)).notes[0]


@pytest.mark.parametrize(
    ("step", "given", "ends", "where"),
    [
        (Step(4, "ms"), "Alpha", (8, 13), "in the alpha band (8 to 13 Hz)"),
        (Step(4, "ms"), "100 to 200 Hz", (100, 125), "at 100 to 125 Hz"),
        (Step(4, "ms"), "50-100 ms", (10, 20), "at 10 to 20 Hz"),
        (Step(30, "min"), "1-2 h", (1 / 120, 1 / 60), "at periods of 60 to 120 min"),
        (
            Step(1, "quarter"),
            "2-8 years",
            (1 / 32, 1 / 8),
            "at periods of 8 to 32 quarters",
        ),
        (None, (0, 0.1), (0, 0.1), "at periods of 10 steps or more"),
    ],
)
def test_bands_are_read_as_people_write_them(step, given, ends, where):
    band = Rhythms(step).band(given)
    assert band[:2] == pytest.approx(ends) and band.where == where


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("alpha", "60 or more readings a second"),
        ("8-13 Hz", "no rhythm faster than a period of 2 h"),
        ("2-3 years", "cannot be told in years"),
        ("fast", "is no band"),
        ((0.3, 0.1), "the lower first"),
    ],
)
def test_a_band_that_cannot_be_is_refused(given, message):
    with pytest.raises(calo.CaloError, match=message):
        Rhythms(Step(1, "h")).band(given)


def test_an_equation_that_amplifies_its_errors_still_gives_a_spectrum():
    fitted = calo.discover(simulate("chain")).model
    model, weights = Multirate(fitted.series, fitted.terms), np.zeros((len(fitted.covariance), 30))
    weights[0, :4], weights[1, 2] = [1, -47, 23.5, -0.8], -1e-9
    pair = conditional(Pair(model, 0, 1, 64, model.covariance), weights, np.arange(2))
    assert np.isfinite(pair.spectrum).all()
