"""Cases that share readings: copies, and windows that were cut from one recording beforehand."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from calo_core.data.dataset import Dataset

_SHINGLE = 6
"""Steps to a fingerprint. With the two that differencing costs, overlaps of 8 steps are found."""
_KEYED_CHANNELS = 2
_OFFSETS_TRIED = 4
_FEWEST_BITS = 19
"""Seven distinct differences carry 19.7 bits. Flat or rarely switching stretches match by luck."""


def placements(data: Dataset) -> np.ndarray:
    """Per case, as in `Dataset.origins`: (recording, first time point in it, length).

    Cases that share readings get the same recording, also if each was rescaled on its own.
    """
    lengths = [case.shape[1] for case in data.cases]
    places = np.column_stack([range(len(lengths)), np.zeros_like(lengths), lengths])
    if data.origins is not None:
        places = data.origins.astype(np.int64)
    for case, other, offset in _candidates(data.cases):
        if places[case, 0] != places[other, 0] and _agree(
            data.cases[case], data.cases[other], offset
        ):
            moved = places[:, 0] == places[case, 0]
            places[moved, 1] += places[other, 1] + offset - places[case, 1]
            places[moved, 0] = places[other, 0]
    places[:, 1] -= min(places[:, 1].min(), 0)
    return places


def _candidates(cases: list[np.ndarray]) -> list[tuple[int, int, int]]:
    """(case, other, offset), where the start of a case looks like the other from that offset on."""
    seen: dict[int, int] = {}
    found = [(n, seen.setdefault(hash(case.tobytes()), n), 0) for n, case in enumerate(cases)]
    sample = np.concatenate([case[:, :200] for case in cases[:: len(cases) // 5 + 1]], axis=1)
    variety = [len(np.unique(channel)) for channel in sample]
    channels = np.argsort(variety, kind="stable")[-_KEYED_CHANNELS:]
    prints = [_fingerprints(case[channels]) for case in cases]
    leads = {n: int(np.argmax(keys != 0)) for n, keys in enumerate(prints) if keys.any()}
    anchors = {n: int(prints[n][lead]) for n, lead in leads.items()}

    keys, sizes = np.concatenate(prints), list(map(len, prints))
    hits = np.flatnonzero(np.isin(keys, np.array(list(anchors.values()), np.uint64)))
    owners = np.repeat(np.arange(len(cases)), sizes)[hits]
    steps = hits - np.cumsum([0, *sizes])[owners]
    # The nearest few places suffice: each of those cases is tied to its own neighbours in turn.
    nearest: dict[int, dict[int, int]] = {}
    order = np.argsort(steps, kind="stable")
    for key, step, owner in zip(
        *(a[order].tolist() for a in (keys[hits], steps, owners)), strict=True
    ):
        if len(places := nearest.setdefault(key, {})) < _OFFSETS_TRIED:
            places.setdefault(step, owner)
    for case, key in anchors.items():
        found += [(case, other, step - leads[case]) for step, other in nearest[key].items()]
    return [pair for pair in found if pair[0] != pair[1]]


def _fingerprints(values: np.ndarray) -> np.ndarray:
    """A hash of the shape of each short stretch, whatever its level and scale; 0 if it is flat."""
    if values.shape[1] < _SHINGLE + 2:
        return np.zeros(0, np.uint64)
    moves = np.nan_to_num(np.diff(values))
    size = np.abs(moves[:, 1:]) + np.abs(moves[:, :-1])
    # Odd constants keep the simple fractions of whole-number data off the edges of the levels.
    levels = np.floor(509.3 * moves[:, 1:] / np.where(size > 0, size, 1) + 0.37).astype(np.int64)
    shingles = sliding_window_view(levels.view(np.uint64), _SHINGLE, axis=1)
    powers = np.uint64(1_000_003) ** np.arange(len(values) * _SHINGLE, dtype=np.uint64)
    return np.einsum("cts,cs->t", shingles, powers.reshape(len(values), _SHINGLE))


def _agree(case: np.ndarray, other: np.ndarray, offset: int) -> bool:
    """Whether the two are alike wherever both have a step, and hold too much for it to be luck."""
    if offset == 0 and np.array_equal(case, other, equal_nan=True):
        return True
    case, other = case[:, max(-offset, 0) :], other[:, max(offset, 0) :]
    length = min(case.shape[1], other.shape[1])
    a, b = (np.nan_to_num(np.diff(values[:, :length])) for values in (case, other))
    if ((a * b).sum(axis=1) < 0.9999 * np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)).any():
        return False
    bits = 0.0
    for moves in a[b.any(axis=1)]:
        counts = np.unique(moves.astype(np.float32), return_counts=True)[1]
        bits += float(counts @ np.log2(len(moves) / counts))
        if bits >= _FEWEST_BITS:
            return True
    return False


def distinct_share(data: Dataset) -> float:
    """Windows that overlap repeat their time steps, which must count only once."""
    if data.origins is None:
        return 1.0
    case, first, length = data.origins[np.lexsort(data.origins.T[1::-1])].T
    advance = np.where(np.diff(case) == 0, np.diff(first), length[:-1])
    return float((np.minimum(advance, length[:-1]).sum() + length[-1]) / length.sum())
