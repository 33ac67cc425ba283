"""Each link's spectrum, against the closed form and planted bands."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from statsmodels.tsa.api import VAR

import calo_core as calo
from calo_core.data.dataset import Step
from calo_core.data.systems import as_dataset, simulate
from calo_core.questions.spectra.bands import Rhythms
from tests.planted import rhythmic_trials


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
    curve = spectra.link("a", "b")
    assert np.mean((curve["low"] <= true) & (true <= curve["high"])) > 0.8


def test_var_gives_gewekes_formula_on_the_coefficients_of_statsmodels():
    data = simulate("feedback", 1).select(channels=["a", "b"])
    spectra = calo.spectral_links(data, calo.discover(data, method="var", max_lag=5))
    fit = VAR(data.cases[0].T).fit(5)
    waves = np.exp(-2j * np.pi * np.outer(spectra.frequencies, np.arange(1, 6)))
    transfer = np.linalg.inv(np.eye(2) - np.tensordot(waves, fit.coefs, 1))
    power = np.abs(transfer) ** 2 * np.diag(fit.sigma_u)
    for source, target in ("ab", "ba"):
        row = "ab".index(target)
        expected = np.log2(power[:, row].sum(axis=1) / power[:, row, row]) / 2
        np.testing.assert_allclose(spectra.link(source, target)["score"], expected, rtol=1e-7)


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
