"""Transfer entropy for all ordered pairs of channels."""

from collections import defaultdict
from collections.abc import Iterator
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError, require_choice, require_count
from calo_core.base.progress import Progress, silent, within
from calo_core.data.dataset import Dataset
from calo_core.data.loading import load
from calo_core.entropy.discrete import discrete_information
from calo_core.entropy.gaussian import gaussian_information
from calo_core.entropy.ksg import break_ties, ksg_information
from calo_core.entropy.samples import Embedding, standardised
from calo_core.entropy.symbols import BINNINGS, relabel, to_bins

ESTIMATORS = ("binned", "discrete", "gaussian", "ksg")
MAX_BINS = 1000
_VALUES_AT_ONCE = 2_000_000


def transfer_entropy(
    X: Any,
    *,
    estimator: str = "binned",
    bins: int = 4,
    binning: str = "frequency",
    history: int = 1,
    source_history: int = 1,
    lag: int = 1,
    neighbors: int = 4,
    pooled: bool = False,
    seed: int = 0,
    progress: Progress = silent,
) -> np.ndarray:
    """Transfer entropy in bits, as `[source, target]`, without bias correction or a test.

    Args:
        X: One case, as (n_channels, n_timepoints) or a DataFrame with a row per step; or several,
            as (n_cases, n_channels, n_timepoints) or a list of cases; or anything else that `load`
            takes. NaN is a missing cell, and a pair uses the samples with all its terms present.
        estimator: "binned"; "discrete", where X holds symbols; "gaussian"; or "ksg", algorithm 1
            on standardised channels.
        bins: Bins per channel, for "binned".
        binning: Bins of equal "frequency" or of equal "width".
        history: Steps of the target's own past, which ends at t - 1.
        source_history: Steps of the source, which end at t - lag.
        lag: The source's delay.
        neighbors: The k of "ksg".
        pooled: Take all cases as stretches of one recording. No lag crosses from one to the next.
        seed: Of the tiny noise with which "ksg" breaks ties.
        progress: Called with the share done and a few words. It cancels by raising.

    Returns:
        (n_channels, n_channels) for one case or when pooled, else (n_cases, n_channels,
        n_channels). The diagonal is 0. A pair or a case with too few samples is NaN.
    """
    require_choice("estimator", estimator, ESTIMATORS)
    require_choice("binning", binning, BINNINGS)
    require_count("bins", bins, least=2)
    if bins > MAX_BINS:
        raise CaloError(f"bins can be at most {MAX_BINS}, not {bins}.")
    embedding = Embedding(history, source_history, lag)
    for name, value in {**embedding._asdict(), "neighbors": neighbors}.items():
        require_count(name, value)

    cases, breaks, single = _cases(X if _is_bare(X, estimator == "discrete") else load(X))
    n_channels = len(cases[0])
    if pooled:
        lengths = [
            n for case, cuts in zip(cases, breaks, strict=True) for n in _lengths(case, cuts)
        ]
        cases, breaks, single = [np.concatenate(cases, axis=1)], [np.cumsum(lengths)[:-1]], True

    def estimate(series: np.ndarray, lengths: list[int], progress: Progress) -> np.ndarray:
        if estimator == "discrete":
            codes, size = relabel(series)
            return discrete_information(embedding.samples(codes, lengths), size, progress)
        series = _numbers(series)
        if estimator == "binned":
            codes = to_bins(series, bins, binning)
            return discrete_information(embedding.samples(codes, lengths), bins, progress)
        if estimator == "gaussian":
            return gaussian_information(embedding.samples(standardised(series), lengths), progress)
        samples = embedding.samples(break_ties(standardised(series), seed), lengths)
        return ksg_information(samples, neighbors, progress, diagonal=False)

    out, done, longest = None, 0, 0
    for indices, series, lengths in _batches(cases, breaks):
        share = within(progress, done / len(cases), (done + len(indices)) / len(cases))
        done, longest = done + len(indices), max(longest, *lengths)
        if max(lengths) <= embedding.span:
            continue
        if len(indices) == len(cases):
            out = estimate(series, lengths, share)
            break
        if out is None:
            out = np.full((len(cases), n_channels, n_channels), np.nan)
        out[indices] = estimate(series, lengths, share)
    if out is None:
        raise CaloError(
            f"These histories and this lag need at least {embedding.span + 1} unbroken time "
            f"steps, but the longest stretch has {longest}. Time runs along an array's last axis."
        )
    out[:, np.arange(n_channels), np.arange(n_channels)] = 0.0
    return out[0] if single else out


def _is_bare(X: Any, symbols: bool) -> bool:
    """Whether X holds nothing but its channels' values, which are then taken as they are."""
    if isinstance(X, pd.DataFrame):
        return symbols or all(map(pd.api.types.is_numeric_dtype, X.dtypes))
    first = X[0] if isinstance(X, list | tuple) and X else X
    return not isinstance(first, str | PathLike | pd.DataFrame)


def _cases(X: Any) -> tuple[Any, list[Any], bool]:
    """X as a sequence of cases, the breaks within each, and whether X was a single case."""
    if isinstance(X, Dataset):
        unbroken: list[Any] = [()] * len(X.cases)
        return X.cases, X.breaks or unbroken, len(X.cases) == 1
    if isinstance(X, pd.DataFrame):
        X = X.to_numpy().T
    if isinstance(X, list | tuple) and len(X) and np.ndim(X[0]) == 2:
        cases, single = [np.asarray(case) for case in X], False
        for index, case in enumerate(cases):
            if case.ndim != 2 or len(case) != len(cases[0]):
                raise CaloError(
                    f"Case {index} has shape {case.shape}, but case 0 has {len(cases[0])} channels."
                )
        return cases, [()] * len(cases), single
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise CaloError("The channels of a case must have the same length.") from error
    if array.ndim not in (2, 3) or 0 in array.shape:
        raise CaloError(
            "X must have the shape (n_channels, n_timepoints) or (n_cases, n_channels, "
            f"n_timepoints), not {array.shape}."
        )
    batch = array[None] if array.ndim == 2 else array
    return batch, [()] * len(batch), array.ndim == 2


def _lengths(case: np.ndarray, breaks: Any) -> list[int]:
    return np.diff([0, *breaks, case.shape[1]]).tolist() if len(breaks) else [case.shape[1]]


def _batches(cases: Any, breaks: list[Any]) -> Iterator[tuple[list[int], np.ndarray, list[int]]]:
    """Cases with the same stretches, stacked a few million values at a time."""
    alike = defaultdict(list)
    for index, (case, cuts) in enumerate(zip(cases, breaks, strict=True)):
        alike[tuple(_lengths(case, cuts))].append(index)
    n_channels = len(cases[0])
    for lengths, members in alike.items():
        size = max(1, _VALUES_AT_ONCE // (n_channels * max(sum(lengths), n_channels)))
        for start in range(0, len(members), size):
            indices = members[start : start + size]
            stack = [cases[index] for index in indices]
            yield indices, stack[0][None] if len(stack) == 1 else np.array(stack), list(lengths)


def _numbers(series: np.ndarray) -> np.ndarray:
    try:
        numbers = np.ascontiguousarray(series, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise CaloError(
            'X holds values that are not numbers. For symbols, use estimator="discrete".'
        ) from error
    if np.isinf(numbers).any():
        channel = np.argwhere(np.isinf(numbers))[0, 1]
        raise CaloError(f"Channel {channel} holds an infinite value. Use NaN for a missing cell.")
    return numbers
