"""Cases whose evidence is known: a short pattern sets the class, and a louder decoy does not."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

SHAPES = {
    "bump": lambda u: np.sin(np.pi * u),
    "dip": lambda u: -np.sin(np.pi * u),
    "wave": lambda u: np.sin(4 * np.pi * u),
    "buzz": lambda u: np.sin(10 * np.pi * u),
    "ramp": lambda u: 2 * u - 1,
    "box": lambda u: np.ones_like(u),
    "triangle": lambda u: 1 - np.abs(2 * u - 1),
    "zigzag": lambda u: np.sign(np.sin(3 * np.pi * u)),
    "chirp": lambda u: np.sin(8 * np.pi * u**2),
    "none": np.zeros_like,
}


@dataclass(frozen=True)
class Planted:
    cases: list[np.ndarray]
    labels: np.ndarray
    places: np.ndarray
    """Per case: the pattern's channel, its first time point and its end."""

    def hits(self, maps):
        """Per case, whether the map's peak lies in the pattern's channel and segment."""
        peaks = np.array([np.unravel_index(np.nanargmax(one), one.shape) for one in maps])
        channel, start, stop = self.places.T
        return (peaks[:, 0] == channel) & (start <= peaks[:, 1]) & (peaks[:, 1] < stop)


def planted(
    n_cases,
    seed,
    *,
    shapes=("bump", "wave", "ramp"),
    channels=5,
    length=100,
    width=16,
    noise=0.4,
    homes=(1,),
    memory=0.0,
    offsets=0.0,
    ragged=False,
    missing=0.0,
):
    """Class k is `shapes[k]` in channel `homes[k]`, cyclically, at a random time.

    Channel 0 holds the decoy: one of the same shapes, drawn at random, three times as loud. The
    last channel is constant. `memory` is the noise's autocorrelation, and `offsets` the spread of
    a level that each case adds to each channel.
    """
    random = np.random.default_rng(seed)
    labels = np.arange(n_cases) % len(shapes)
    patterns = [2 * SHAPES[shape]((np.arange(width) + 0.5) / width) for shape in shapes]
    cases, places = [], []
    for label in labels:
        steps = random.integers(length // 2, length + 1) if ragged else length
        shocks = random.normal(0, noise, (channels, steps))
        case = lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks)
        home, (start, decoy) = homes[label % len(homes)], random.integers(steps - width + 1, size=2)
        case[home, start : start + width] += patterns[label]
        case[0, decoy : decoy + width] += 3 * patterns[random.integers(len(shapes))]
        if offsets:
            case += random.normal(0, offsets, (channels, 1))
        case[-1] = 7.0
        case[random.random(case.shape) < missing] = np.nan
        cases.append(case)
        places.append((home, start, start + width))
    names = np.array(
        [f"{shape} {k}" if len(homes) > 1 else shape for k, shape in enumerate(shapes)]
    )
    return Planted(cases, names[labels], np.array(places))


def erased(cases, maps, training_cases, count=3):
    """The cases with each map's `count` hottest cells at their channel's training mean."""
    means, copies = np.nanmean(np.hstack(training_cases), 1), [case.copy() for case in cases]
    for case, heat in zip(copies, maps, strict=True):
        rows, steps = np.unravel_index(np.argsort(-heat, axis=None)[:count], heat.shape)
        case[rows, steps] = means[rows]
    return copies


def measured(n_cases, seed, *, by="height", shape="bump", sizes=(0.5, 2), **system):
    """As `planted`, with a number for a label: the pattern's `height` or its `width`."""
    random, width = np.random.default_rng([seed, 1]), system.get("width", 16)
    empty, labels = (
        planted(n_cases, seed, shapes=("none",), **system),
        random.uniform(*sizes, n_cases),
    )
    places = empty.places.copy()
    for case, place, size, decoy in zip(
        empty.cases, places, labels, random.permutation(labels), strict=True
    ):
        steps = round(width * size / sizes[1]) if by == "width" else width
        pattern = 2 * SHAPES[shape]((np.arange(steps) + 0.5) / steps)
        place[2] = place[1] + steps
        case[place[0], place[1] : place[2]] += pattern * (size if by == "height" else 1)
        start = random.integers(case.shape[1] - steps + 1)
        case[0, start : start + steps] += 3 * decoy * pattern
    return Planted(empty.cases, 100 + 20 * labels, places)
