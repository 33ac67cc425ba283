"""Small systems with the pitfalls of real data. The benchmarks use these too."""

import numpy as np
from scipy.signal import butter, lfilter, resample, sosfiltfilt

import calo_core as calo
from calo_core.data.systems import Link, as_dataset, drive

SHAPE = (4, 700)
LONG = (4, 1000)
TIME = np.arange(SHAPE[1])
CHAIN = [Link(0, 1, 2, 0.6), Link(1, 2, 1, 0.6)]
FORK = [Link(0, 1, 1, 0.8), Link(0, 2, 4, 0.8)]


def noise(rng, shape=SHAPE):
    return rng.standard_normal(shape)


def autoregression(rng, coefficients, shape=SHAPE):
    shocks = noise(rng, (shape[0], shape[1] + 300))
    return lfilter([1], [1, *np.negative(coefficients)], shocks)[:, 300:]


def linked(rng, links, steps=700, memory=0.5):
    return [drive(noise(rng, (4, steps + 100)), memory, links)[:, 100:]], links


def wave(rng, period):
    return np.sin(2 * np.pi * (TIME / period + rng.uniform(size=(4, 1))))


def spoilt(rng, system, share, spoil):
    (values,), links = system
    return [np.where(rng.random(values.shape) < share, spoil, values)], links


def trials(rng, count, steps, links=(), offsets=0.0, response=0.0):
    bump = np.exp(-(((np.arange(steps) - steps / 3 - rng.uniform(0, 5, (4, 1))) / 3) ** 2))
    runs = drive(noise(rng, (4, count * (steps + 20))), 0.5, links).reshape(4, count, -1)[..., 20:]
    levels = offsets * (noise(rng, (count, 1, 1)) + noise(rng, (count, 4, 1)))
    return list(runs.transpose(1, 0, 2) + levels + response * bump), links


def curved(rng, response):
    return linked(rng, [Link(0, 1, 2, 2.0, response)], memory=0)


def product(rng):
    values = noise(rng)
    values[2, 3:] += values[0, 2:-1] * values[1, :-3]
    return [values], [Link(0, 2, 1, 1), Link(1, 2, 3, 1)]


def slow_chain(rng):
    forcing = TIME / 200 * noise(rng, (4, 1)) + 2 * wave(rng, 24)
    return [drive(noise(rng) + forcing, 0.97, CHAIN)], CHAIN


def chaos(rng):
    x, y = np.zeros((2, 800))
    x[0], y[0] = rng.uniform(0.2, 0.7, 2)
    for t in range(799):
        x[t + 1], y[t + 1] = 3.8 * x[t] * (1 - x[t]), y[t] * (3.7 - 3.7 * y[t] - 0.2 * x[t])
    return [np.array([x, y])[:, 100:]], [Link(0, 1, 1, 1)]


def shared_glitches(rng):
    values = noise(rng, LONG)
    values[:, rng.choice(LONG[1], 5, replace=False)] += 30 * noise(rng, (4, 5))
    return values


def shared_shifts(rng):
    after = np.arange(LONG[1]) > rng.integers(100, 900, (3, 1))
    return noise(rng, LONG) + 3 * noise(rng, (4, 3)) @ after


def square_waves(rng):
    turns = np.arange(LONG[1]) / rng.uniform(15, 120, (4, 1)) + rng.uniform(size=(4, 1))
    return 1.0 * (turns % 1 < 0.5)


def office_hours(rng, steps=LONG[1]):
    hours = np.arange(steps) + rng.integers(168)
    working = (hours // 24 % 7 < 5) & (hours % 24 >= 8) & (hours % 24 < 18)
    return noise(rng, (4, steps)) + rng.uniform(1, 4, (4, 1)) * working


def logged(rng, channel, how):
    """a drives b at lag 3, and one of them is logged more slowly."""
    (values,), links = linked(rng, [Link(0, 1, 3, 0.8)], LONG[1])
    steps, row = np.arange(LONG[1]), values[channel]
    values[channel] = {
        "interpolated": lambda: np.interp(steps, steps[::10], row[::10]),
        "held": lambda: row[::10].repeat(10),
        "averaged": lambda: lfilter(np.full(10, 0.1), 1, row),
    }[how]()
    return [values], links


def quarterly(rng):
    (values,), links = linked(rng, [Link(0, 1, 3, 0.8)], 300)
    values[1, np.arange(300) % 3 != 2] = np.nan
    return [values], links


def alarms(rng):
    """Among 15 on/off channels, b follows each of a's 12 trips by 10 or 11 steps."""
    values = np.zeros((15, 11_000))
    for channel in (0, *range(2, 15)):
        for start in 900 * np.arange(12) + rng.integers(50, 600, 12):
            values[channel, start : start + rng.integers(80, 200)] = 1
            if channel == 0:
                values[1, start + rng.integers(10, 12) : start + rng.integers(200, 280)] = 1
    return [values], [Link(0, 1, 10, 1)]


def butterworth(rng, band, kind):
    return sosfiltfilt(butter(4, band, kind, output="sos"), noise(rng, LONG))


def held_at_random(rng, shape=LONG):
    last = np.maximum.accumulate(np.arange(shape[1]) * (rng.random(shape) < 0.08), axis=1)
    return np.take_along_axis(noise(rng, shape), last, 1)


UNLINKED = {
    "30 steps": lambda rng: noise(rng, (4, 30)),
    "40 channels x 100 steps": lambda rng: autoregression(rng, [0.5], (40, 100)),
    "random walks with drift": lambda rng: (noise(rng) + 0.2).cumsum(axis=1),
    "random walks under noise": lambda rng: noise(rng).cumsum(axis=1) + 3 * noise(rng),
    "one resonance": lambda rng: autoregression(rng, [1.8, -0.95]),
    "memory of 52 steps ago": lambda rng: autoregression(rng, [0] * 51 + [0.7]),
    "shared volatility": lambda rng: noise(rng) * np.exp(autoregression(rng, [0.97], (1, 700)) / 4),
    "rare events": lambda rng: 1.0 * (rng.random(SHAPE) < 0.02),
    "a jump in level": lambda rng: noise(rng) + 3 * (rng.integers(200, 500) < TIME),
    "a pulse every 30 steps": lambda rng: noise(rng) + 6 * (wave(rng, 30) > 0.9945),
    "a growing season": lambda rng: (10 + TIME / 30) * (1 + 0.3 * wave(rng, 12)) + noise(rng),
    "low-pass filtered": lambda rng: butterworth(rng, 0.1, "lowpass"),
    "band-pass filtered": lambda rng: butterworth(rng, [8 / 125, 12 / 125], "bandpass"),
    "upsampled fourfold": lambda rng: resample(noise(rng, (4, 250)), 1000, axis=1),
    "square waves": square_waves,
    "office hours": office_hours,
    "three weeks of office hours": lambda rng: office_hours(rng, 504),
    "sparse counts": lambda rng: 1.0 * rng.poisson(0.03, LONG),
    "five shared glitches": shared_glitches,
    "shared level shifts": shared_shifts,
    "held at random": held_at_random,
    "showers": lambda rng: rng.exponential(size=SHAPE) * (rng.random(SHAPE) < 0.02),
}
PITFALLS = {
    **{name: lambda rng, make=make: ([make(rng)], []) for name, make in UNLINKED.items()},
    "a season, 15% missing": lambda rng: spoilt(
        rng, ([noise(rng) + TIME / 100 + 3 * wave(rng, 24)], []), 0.15, np.nan
    ),
    "trials with one response": lambda rng: trials(rng, 40, 50, response=4),
    "trials with own levels": lambda rng: trials(rng, 100, 15, offsets=2),
    "chain, trials of 10 steps": lambda rng: trials(rng, 100, 10, CHAIN),
    "chain, trials with own levels": lambda rng: trials(rng, 200, 12, CHAIN, offsets=2),
    "chain, 1% glitches": lambda rng: spoilt(rng, linked(rng, CHAIN), 0.01, 50 * noise(rng)),
    "common driver, 20% missing": lambda rng: spoilt(rng, linked(rng, FORK, 2000), 0.2, np.nan),
    "common driver, long memory": lambda rng: linked(rng, FORK, memory=0.9),
    "slow chain, trend and season": slow_chain,
    "lag 10 in 90 steps": lambda rng: linked(rng, [Link(0, 1, 10, 0.8)], 90),
    "lag 60": lambda rng: linked(rng, [Link(0, 1, 60, 0.5)]),
    "a threshold": lambda rng: curved(rng, lambda x: x > 1),
    "a cosine": lambda rng: curved(rng, lambda x: np.cos(3 * x)),
    "a product of two sources": product,
    "coupled chaos": chaos,
}
OFF_THE_GRID = {
    "an interpolated target": lambda rng: logged(rng, 1, "interpolated"),
    "a held source": lambda rng: logged(rng, 0, "held"),
    "an averaged source": lambda rng: logged(rng, 0, "averaged"),
    "a quarterly target": quarterly,
    "12 alarms": alarms,
    "a rare threshold": lambda rng: linked(rng, [Link(0, 1, 2, 4.0, lambda x: x > 2.3)], 1000, 0),
}
"""Their link has no exact lag, and a line in its place is no error."""


def pitfall(name, seed):
    return as_dataset(
        *(PITFALLS | OFF_THE_GRID)[name](np.random.default_rng([seed, len(name)])), name
    )


def is_exact(data, **keywords):
    graph = calo.discover(data, **keywords)
    found = set(graph.edges()[["source", "target", "lag"]].itertuples(index=False))
    if data.name in OFF_THE_GRID:
        lines = graph.undirected_edges()[["first", "second"]].itertuples(index=False)
        return {link[:2] for link in found} | set(lines) == {("a", "b")}
    return found == set(data.truth.itertuples(index=False)) and not graph.undirected.any()
