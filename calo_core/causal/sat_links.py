"""Methods "sat" and "sat-paper": from a trained attention model to scores, lags and p-values."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import erfc

from calo_core.base.devices import choose_device, is_out_of_memory
from calo_core.base.errors import CaloError
from calo_core.base.parallel import one_blas_thread
from calo_core.base.progress import Progress, within
from calo_core.causal.inference.robust_variance import (
    count_returns,
    robust_statistic,
    unit_root_ratio,
)
from calo_core.causal.methods.base import Links
from calo_core.causal.methods.sat import PaperSat, SparseAttention
from calo_core.causal.preprocessing.series import Series
from calo_core.sat.inspection import moving_weights, steady_weights
from calo_core.sat.kernels import Kernels
from calo_core.sat.layout import lay_out, steady_attention
from calo_core.sat.network import Network
from calo_core.sat.paper import PaperFindings, PaperModel, fit_paper
from calo_core.sat.start import Start, average, closed_form
from calo_core.sat.training import fit_network
from calo_core.sat.windows import Windows

MOST_CHANNELS = 300
MOST_STEPS = 20_000
MOST_TOKENS = 25_000_000
_MOST_PAIR_LAGS = 2_000_000
_FEWEST_STEPS = 30
_WORTH_A_GPU = 2_000_000
_STRETCHES = 24

_NOISE_FLOOR = 3.0
"""In nats: about what a useless source can gain on held-out steps by luck."""
_HUB = 5.0
"""How far a source's faint signs on all targets move each of its pairs."""
_SHARE_OF_START, _SHARE_OF_MASKING = 0.5, 0.1
"""Of a pair's error rate. The rest is a margin for the approximations in both tests."""

PAPER_NOTE = (
    "This is the paper's algorithm as printed. Its temporal attention gets no gradient and picks "
    "the oldest lags, so on the paper's own kind of system it ranks links no better than chance."
)


@dataclass(frozen=True, eq=False)
class Fitted:
    """A `CausalGraph.attention`. Indices count `channels`, those that were used."""

    channels: list[str]
    case: np.ndarray
    """(N,): where each step that was predicted comes from."""
    position: np.ndarray
    index: np.ndarray
    """(D, D): the conditional Granger index from masking each source, in nats."""
    device: str


@dataclass(frozen=True, eq=False)
class Trained(Fitted):
    network: Network
    steady: np.ndarray
    """(D, D, max_lag): the size of each pair's steady weights."""
    start_scores: np.ndarray
    """(D, D): the closed-form start's log Bayes factors."""


@dataclass(frozen=True, eq=False)
class AsPrinted(Fitted):
    model: PaperModel
    findings: PaperFindings


def sat_links(series: Series, max_lag: int, settings: SparseAttention, progress: Progress) -> Links:
    count = len(series.channels)
    steps, notes = _steps(series, 1, max_lag)
    windows = Windows(series.values, series.observed, series.age, steps, max_lag)
    kernels = Kernels(max_lag, windows.depth)
    with _device(settings.device, count * max_lag * len(steps)) as device:
        start = closed_form(windows, kernels, within(progress, 0, 0.55))
        progress(0.55, "Choosing what to attend to")
        layout = lay_out(windows, kernels, start)
        network = fit_network(windows, layout, settings.seed, device, within(progress, 0.6, 1))

    samples = np.maximum(layout.weights[:count].sum(axis=1, dtype=float), 1)
    index, evidence = network.masking_index(), start.evidence()[:count].T.astype(float)
    # Up to twice the even noise is within the margins of the floor and the test.
    luck = np.maximum(network.masking_unevenness() - 1, 1)
    scores = _evidence(index * samples / 2, luck, evidence) / (samples * np.log(2))
    steady, attention, signs = _lags(network, kernels, start)
    place = series.case[steps], series.position[steps]
    return Links(
        scores=scores,
        lags=attention.argmax(axis=2) + 1,
        lag_profiles=scores[..., None] * attention,
        p_values=_p_values(series, network, start, index, luck, samples),
        n_samples=int(series.observed[:, steps].any(axis=0).sum()),
        notes=notes,
        signs=signs,
        attention=Trained(series.channels, *place, index, device.type, network, steady, evidence),
    )


def paper_links(series: Series, max_lag: int, settings: PaperSat, progress: Progress) -> Links:
    """`max_lag` is the window, 2k."""
    count = len(series.channels)
    steps, notes = _steps(series, max_lag, max_lag)
    with _device(settings.device, count * max_lag * len(steps)) as device:
        model, findings = fit_paper(
            series.values, series.observed, steps, max_lag, settings.seed, device, progress
        )
    scores = scaled(findings.index)
    place = series.case[steps], series.position[steps]
    return Links(
        scores=scores,
        lags=np.full(scores.shape, max_lag - findings.picks[::-1].argmax()),
        lag_profiles=scores[..., None] * findings.picks / findings.picks.sum(),
        p_values=None,
        n_samples=len(steps),
        unit="× the strongest",
        notes=[*notes, PAPER_NOTE],
        attention=AsPrinted(series.channels, *place, findings.index, device.type, model, findings),
    )


def scaled(index: np.ndarray) -> np.ndarray:
    """The last line of Algorithm 1. The strongest pair becomes 1, even on noise."""
    return index / np.nanmax(index, initial=1e-12)


def _steps(series: Series, least_age: int, max_lag: int) -> tuple[np.ndarray, list[str]]:
    """The steps to predict: all, or stretches spread evenly over a long recording."""
    count, steps = len(series.channels), np.flatnonzero(series.rows(least_age))
    if count > MOST_CHANNELS:
        raise CaloError(
            f"SAT takes up to {MOST_CHANNELS} channels, and there are {count:,}. "
            "Choose fewer, or use transfer entropy."
        )
    if count**2 * max_lag > _MOST_PAIR_LAGS or max_lag > 250:
        raise CaloError(
            f"With {count} channels, SAT takes a maximum lag of up to "
            f"{min(_MOST_PAIR_LAGS // count**2, 250)}, not {max_lag}. Lower it, or resample."
        )
    if len(steps) < _FEWEST_STEPS:
        raise CaloError(
            f"SAT needs at least {_FEWEST_STEPS} steps to predict, and there are {len(steps)}. "
            "Use a longer recording, more cases or a lower maximum lag."
        )
    most = min(MOST_STEPS, MOST_TOKENS // (count * max_lag))
    if len(steps) <= most:
        return steps, []
    chosen = np.concatenate(
        [part[: most // _STRETCHES] for part in np.array_split(steps, _STRETCHES)]
    )
    return chosen, [
        f"SAT learnt from {len(chosen):,} of the {len(steps):,} steps, in {_STRETCHES} stretches "
        "spread evenly over the data."
    ]


@contextmanager
def _device(request: str, tokens: int) -> Iterator[torch.device]:
    """A GPU's launches, like a second thread's wake-ups, cost more than small tensors do."""
    small = request == "auto" and tokens < _WORTH_A_GPU
    device, threads = choose_device("cpu" if small else request), torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with one_blas_thread():
            yield torch.device(device.name)
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise CaloError(
            f"SAT ran out of memory on {device.name}. Choose fewer channels or a lower maximum lag."
        ) from None
    finally:
        torch.set_num_threads(threads)


def _evidence(gained: np.ndarray, luck: np.ndarray, start: np.ndarray) -> np.ndarray:
    """In nats: what a source gained on held-out steps, wherever that is more than luck.

    Below that, held-out error is too noisy to rank by. The start's log Bayes factors order those
    pairs, compressed so that they cannot rival a clear gain.
    """
    count = len(start)
    others = ~np.eye(count, dtype=bool)
    # Among many channels a few tend to drive most, and faint signs on many targets add up.
    signs = np.minimum(start, 0) * others
    means = signs.sum(axis=1, keepdims=True) / (count - 1)
    chance = np.square(signs - means)[others].mean() / (count - 1)
    # Only the spread between sources that chance does not explain is believed.
    real = max(0, 1 - chance / (means.var() + 1e-9))
    hub = _HUB * real * count / (count + 30) * (means - means.mean())
    compressed = np.minimum(start, 0) + 2 * np.log1p(np.maximum(start, 0) / 2)
    odds = np.logaddexp(0, gained - _NOISE_FLOOR * luck) + compressed + hub - np.log(count)
    return np.logaddexp(0, odds)


def _p_values(
    series: Series,
    network: Network,
    start: Start,
    index: np.ndarray,
    luck: np.ndarray,
    samples: np.ndarray,
) -> np.ndarray:
    """The better of two tests: the start's kernels on all steps, and masking on held-out ones."""
    count, samples = len(index), samples * series.independent_share
    # The estimate of uneven noise is itself noisy, which alone is no reason to widen.
    uneven = np.maximum(start.unevenness - (samples**-0.5)[:, None, None], 1).transpose(1, 0, 2)
    returns = count_returns(series.values, series)
    widths = unit_root_ratio(returns[:, None] + returns)[..., None] * uneven
    gains = np.abs(start.gains[:count]).transpose(1, 0, 2) * series.independent_share
    priors = start.priors[:count].transpose(1, 0, 2)
    mixed = average(robust_statistic(gains, samples[:, None], widths) / 2, priors)
    # A mean of exp(chi-squared / 2) has no heavier a tail than one of them, past its usual bulk.
    excess = mixed + np.log(np.maximum(1 - 2 * np.exp(-mixed), np.exp(-mixed)))
    by_start = erfc(np.sqrt(np.maximum(excess, 0)))

    width = np.maximum(widths[..., 0], luck)
    gained = robust_statistic(np.maximum(index, 0) * samples, samples, width) / 2
    # Steps serve in one fold's test and in the others' training, so the folds' gains overlap.
    by_masking = np.exp(-gained / 1.5)
    # Where training shows the start to be the wrong model, its links may only stand in for what
    # it lacks. They must then show on held-out steps as well.
    whole = network.squared_errors(network.held_out[:, 0])
    lacking = np.log(network.squared_errors(network.start_forecasts()) / whole) > 0.02 + 6 / samples
    by_start = np.maximum(by_start, lacking * np.exp(-gained))
    return np.minimum(np.minimum(by_start / _SHARE_OF_START, by_masking / _SHARE_OF_MASKING), 1)


def _lags(network: Network, kernels: Kernels, start: Start) -> tuple[np.ndarray, ...]:
    """Each pair's steady weights and mean attention, (D, D, max_lag), and its sign."""
    count, size = len(network.outputs), network.windows.max_lag
    steady, lines = (weights[..., :size] for weights in steady_weights(network))
    # A pair that the network ignores still has the start's attention. Within a spread delay, the
    # lag that does best alone comes first.
    single = start.gains[:count, :, :size].transpose(1, 0, 2)
    faint = steady_attention(kernels, start.factors[:count], start.priors[:count])
    faint = faint[..., :size].transpose(1, 0, 2)
    steady = steady + 0.01 * faint
    steady *= 1 + 0.1 * np.abs(single) / (np.abs(single).max(axis=2, keepdims=True) + 1e-9)
    mean, lines = steady.copy(), lines + 0.01 * faint * np.sign(single)
    targets, heads = np.nonzero(network.layout.moving[:count] >= 0)
    pairs = network.layout.moving[targets, heads], targets
    moving = (moving_weights(network)[..., None] * network.column_means)[targets, heads]
    mean[pairs] += moving
    lines[pairs] += moving * np.sign(network.layout.guess.keys[targets, heads, :1])
    peak = mean.argmax(axis=2)[..., None]
    line, size_there = (np.take_along_axis(own, peak, axis=2)[..., 0] for own in (lines, mean))
    signs = np.sign(line) * (np.abs(line) > 0.6 * size_there)
    return steady.astype(np.float32), mean / (mean.sum(axis=2, keepdims=True) + 1e-30), signs
