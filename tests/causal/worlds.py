"""Random systems with random flaws of recording. The model of confidence is fitted on these."""

import numpy as np
from numba import njit
from scipy.signal import lfilter

from calo_core.data.systems import Link, as_dataset

WARM_UP = 200
WORLDS = (
    "clean",
    "shortcuts",
    "feedback",
    "within a step",
    "noisy sensors",
    "averaged",
    "hidden driver",
    "plant",
    "weather",
    "sensors of one quantity",
    "alarms",
    "slow logger",
    "slow effects",
    "no memory",
)
SHORTEST = {"alarms": 1500, "hidden driver": 1500, "slow effects": 4000, "shortcuts": 1000}


def world(kind, seed):
    """One of WORLDS. The seed also draws its size, its strengths and its noise."""
    rng = np.random.default_rng([seed, WORLDS.index(kind), 7])
    count = int(rng.choice([2, 3, 4, 5, 6, 8, 10]))
    count = max(count, {"hidden driver": 5, "shortcuts": 3, "alarms": 4}.get(kind, 2))
    steps = int(spread(rng, SHORTEST.get(kind, 120), 8000))
    make = {"plant": plant, "weather": plant, "slow effects": plant, "alarms": alarms}.get(
        kind, network
    )
    values, links = make(rng, kind, count, steps)
    order = rng.permutation(count)
    place = np.argsort(order).tolist()
    links = [link._replace(source=place[link.source], target=place[link.target]) for link in links]
    return as_dataset([values[order]], links, kind)


def spread(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def random_pairs(rng, count):
    pairs = np.argwhere(np.triu(np.ones((count, count)), 1))
    wanted = min(len(pairs), max(1, round(count * rng.uniform(0.5, 1.4))))
    return rng.permutation(pairs)[:wanted].tolist()


def shocks(rng, shape):
    draws = (rng.standard_normal, lambda size: rng.standard_t(4, size), rng.standard_exponential)
    values = draws[rng.choice(3, p=[0.45, 0.45, 0.1])](shape)
    return (values - values.mean()) / values.std()


def smoothed(values, memory):
    values = lfilter([1], [1, -memory], values)
    return values / values.std()


def with_sensor_noise(rng, values, low, high):
    sizes = values.std(axis=1, keepdims=True) * spread(rng, low, high, (len(values), 1))
    return values + sizes * rng.standard_normal(values.shape)


def network(rng, kind, count, steps):
    fine = int(rng.integers(2, 7)) if kind == "averaged" else 1
    memory = rng.uniform(0, 0.92, count) * (rng.random() > 0.15) * (1 - 0.4 * (kind == "feedback"))
    memory = np.maximum(memory, 0.3 * (kind in ("noisy sensors", "sensors of one quantity")))
    memory *= kind != "no memory"
    longest = 2 * fine if fine > 1 else int(rng.choice([1, 3, 3, 10]))
    lags = {
        (source, target): int(rng.integers(1, longest + 1))
        * (
            rng.random()
            > {"within a step": 0.6, "sensors of one quantity": 0.6, "no memory": 0.8}.get(kind, 0)
        )
        for source, target in random_pairs(rng, count)
    }
    if kind == "shortcuts":
        first, second = rng.integers(1, 4, 2).tolist()
        lags |= {(0, 1): first, (1, 2): second, (0, 2): first + second}
    if kind == "feedback":
        lags |= {pair[::-1]: int(rng.integers(1, 6)) for pair in lags if rng.random() < 0.5}
    weights = np.zeros((max(lags.values()) + 2, count, count))
    weights[1] = np.diag(memory)
    for (source, target), lag in lags.items():
        size = spread(rng, 0.15, 0.9) * np.sqrt(1 - memory[source] ** 2)
        if kind == "shortcuts" and target < 3:
            size = spread(rng, *((0.15, 0.5) if (source, target) == (0, 2) else (0.6, 0.9)))
        weights[lag, source, target] = size * rng.choice([1, 1, -1])
    values = shocks(rng, (count, fine * steps + WARM_UP))
    if kind == "hidden driver":
        driver = smoothed(shocks(rng, values.shape[1]), rng.uniform(0.3, 0.95))
        for row in rng.permutation(count)[: rng.integers(4, count + 1)]:
            values[row] += rng.uniform(0.5, 1.5) * np.roll(driver, rng.integers(3))
    while not np.abs(run := _run(values.copy(), weights)).max() < 300:
        weights *= 0.9
    values = run[:, WARM_UP:].reshape(count, steps, fine).mean(axis=2)
    if kind == "noisy sensors":
        values = with_sensor_noise(rng, values, 0.15, 1)
    if kind == "slow logger":
        row, period = rng.integers(count), int(rng.integers(3, 11))
        held = values[row, ::period].repeat(period)[:steps]
        values[row] = held if rng.random() < 0.6 else lfilter(np.ones(period), 1, values[row])
    links = [Link(*pair, lag // fine, 1) for pair, lag in lags.items()]
    if kind == "sensors of one quantity":
        # The last channel follows its one source at once and exactly, and only sensors differ.
        source = int(rng.integers(count - 1))
        links = [link for link in links if link.target != count - 1]
        values[-1] = smoothed(values[source], 0) * rng.choice([1, -1])
        values[[source, -1]] = with_sensor_noise(rng, values[[source, -1]], 0.02, 0.5)
        links.append(Link(source, count - 1, 0, 1))
    return values, links


@njit(cache=True)
def _run(values, weights):
    for t in range(len(weights), values.shape[1]):
        for target in range(len(values)):
            for lag in range(len(weights)):
                for source in range(len(values)):
                    values[target, t] += weights[lag, source, target] * values[source, t - lag]
    return values


def forcing(rng, kind, length, day):
    """What an operator sets, or what the weather does."""
    time, pace = np.arange(length), spread(rng, 30 if kind == "slow effects" else 3, length / 25)
    wander = smoothed(shocks(rng, length), np.exp(-1 / pace))
    if kind != "weather":
        latest = np.maximum.accumulate(time * (rng.random(length) < 1 / pace))
        settings = rng.standard_normal(length)[latest]
        return (wander, settings, np.sign(settings), smoothed(wander, 0.7))[rng.integers(4)]
    cycle = np.sin(2 * np.pi * (time / day + rng.uniform(0, 0.2)))
    showers = np.maximum(smoothed(rng.standard_normal(length), 0.7) - 1, 0)
    return (wander + cycle, np.maximum(cycle, 0) * (2 + np.tanh(wander)), showers)[rng.integers(3)]


def plant(rng, kind, count, steps):
    """Inputs drive sluggish, curved responses, which are disturbed and read by noisy sensors."""
    fine, pairs = int(rng.choice([1, 1, 3])), random_pairs(rng, count)
    length, day = fine * steps + WARM_UP, fine * int(rng.choice([24, 48, 96, 365]))
    slowness = 40 if kind == "slow effects" else 1
    curves = (lambda x: x, lambda x: x, np.tanh, lambda x: np.logaddexp(0, 2 * x))
    values, links = np.zeros((count, length)), []
    for target in range(count):
        sources = [source for source, end in pairs if end == target]
        values[target] = smoothed(forcing(rng, kind, length, day), 0)
        if not sources:
            continue
        values[target] = smoothed(shocks(rng, length), rng.uniform(0, 0.98)) * spread(rng, 0.1, 1)
        if kind == "weather":
            values[target] += rng.random() * np.sin(2 * np.pi * (np.arange(length) / day))
        for source in sources:
            links.append(Link(source, target, int(rng.integers(4 * slowness)), 1))
            drive = np.roll(curves[rng.integers(4)](values[source]), links[-1].lag)
            response = smoothed(drive - drive.mean(), np.exp(-1 / spread(rng, 0.5 * slowness, 40)))
            values[target] += spread(rng, 0.3, 1) * rng.choice([1, -1]) * response
        values[target] /= values[target].std()
    measured = rng.random(count) < 0.5
    measured[[target for _, target in pairs]] = True
    values[measured] = with_sensor_noise(rng, values[measured], 0.01, 0.3)
    values = values[:, WARM_UP:].reshape(count, steps, fine)
    values = values.mean(axis=2) if rng.random() < 0.5 else values[..., 0]
    for row in np.flatnonzero(measured & (rng.random(count) < 0.25)):
        # A coarse display, a count or a switch. The last two lose too much to pass anything on.
        coarse = (
            np.round(8 * values[row]),
            rng.poisson(np.exp(1 + values[row].clip(-3, 3) / 2)),
            values[row] > 0.5,
        )
        values[row] = coarse[0 if any(link.source == row for link in links) else rng.integers(3)]
    return values, links


def alarms(rng, kind, count, steps):
    """Each is on for a while after it trips, and while any of its sources was."""
    pairs, links = random_pairs(rng, count), []
    trips = rng.random((count, steps)) < rng.uniform(8, 30) / steps
    values = 1.0 * (np.array([lfilter(np.ones(rng.integers(8, 40)), 1, row) for row in trips]) > 0)
    for source, target in sorted(pairs, key=lambda pair: pair[1]):
        links.append(Link(source, target, int(rng.integers(1, 10)), 1))
        values[target] = np.maximum(values[target], np.roll(values[source], links[-1].lag))
    return values, links
