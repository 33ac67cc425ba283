"""Seeded systems with a fault whose place is known: plants under PI control, and call graphs."""

from typing import NamedTuple

import numpy as np
import pandas as pd

PLANT_FAULTS = ("step", "drift", "sticking", "variance", "oscillation", "bias", "gain")
SERVICE_FAULTS = ("delay", "jitter", "leak")
_WARM_UP = 150


class Case(NamedTuple):
    incident: pd.DataFrame
    normal: pd.DataFrame
    causes: set
    symptom: str
    links: list
    start: int


def plant(seed, fault="step", *, loops=6, normal=500, length=300, start=40, recycle=False):
    """Loops of a valve, the variable that it holds and a gauge downstream, each feeding others.

    The cause is the faulty loop: its valve or its variable. With `recycle`, the last unit feeds
    the first, valves saturate, gauges are curved, and every other one is read each fifth step.
    """
    rng = np.random.default_rng([seed, recycle])
    memory, gain = rng.uniform(0.6, 0.93, loops), rng.uniform(0.8, 2, loops)
    dead = rng.integers(1, 4, loops)
    proportional = rng.uniform(0.25, 0.6, loops) / gain / (1 - memory) / (dead + 1)
    integral = proportional * (1 - memory) * rng.uniform(0.5, 1, loops)
    feeds = [
        (int(rng.integers(max(unit - 3, 0), unit)), unit, rng.choice([-1, 1]) * rng.uniform(0.4, 1))
        for unit in [*range(1, loops), *rng.integers(2, loops, loops // 3)]
    ] + [(loops - 1, 0, 0.3)] * recycle
    delays, blend = rng.integers(1, 6, len(feeds)), rng.uniform(0.3, 0.9, (2, loops))
    sensor, slowness = rng.uniform(0.05, 0.3, (3, loops)), rng.uniform(0.8, 0.98, loops)
    faulty, size = int(rng.integers(loops - 1)), rng.choice([-1, 1]) * rng.uniform(3, 9)
    period, units = rng.uniform(8, 40), 10 ** rng.uniform(-1, 2, 3 * loops)
    each = np.arange(loops)

    def run(steps, begins):
        total = _WARM_UP + steps
        held, valve, gauge, read, asked = np.zeros((5, total, loops))
        load, summed, noise = np.zeros(loops), np.zeros(loops), rng.normal(size=(total, 6, loops))
        for t in range(6, total):
            since, kind = t - _WARM_UP - begins, fault if t >= _WARM_UP + begins else None
            load = slowness * load + np.sqrt(1 - slowness**2) * 0.7 * noise[t, 0]
            push = load + 0.5 * noise[t, 1]
            push[faulty] += size * {
                "step": 1,
                "drift": since / 60,
                "variance": 0.7 * noise[t, 5, 0],
                "oscillation": np.sin(2 * np.pi * since / period),
            }.get(kind, 0)
            for (source, target, weight), delay in zip(feeds, delays, strict=True):
                push[target] += weight * gauge[t - delay, source]
            acting = gain * valve[t - dead, each]
            acting[faulty] *= 0.2 if kind == "gain" else 1
            held[t] = memory * held[t - 1] + (1 - memory) * (acting + push)
            read[t] = held[t] + 0.4 * sensor[0] * noise[t, 2]
            read[t, faulty] += 0.4 * size * (kind == "bias")
            summed = np.clip(summed - integral * read[t], *(-5, 5) if recycle else (-99, 99))
            valve[t] = asked[t] = summed - proportional * read[t]
            if kind == "sticking" and abs(asked[t, faulty] - valve[t - 1, faulty]) < abs(size) / 2:
                valve[t, faulty] = valve[t - 1, faulty]
            passed = blend[0] * valve[t - 1] + held[t - 1] + 0.3 * noise[t, 3]
            gauge[t] = blend[1] * gauge[t - 1] + (1 - blend[1]) * passed
        gauge += 0.3 * sensor[1] * noise[:, 4]
        if recycle:
            gauge += 0.15 * gauge * np.abs(gauge)
            gauge[:, ::2] = gauge[np.arange(total) // 5 * 5, ::2]
        asked += 0.1 * sensor[2] * rng.normal(size=asked.shape)
        names = [f"{kind} {unit}" for kind in ("held", "valve", "gauge") for unit in each]
        values = (np.hstack([read, asked, gauge])[_WARM_UP:] + 20) * units
        return pd.DataFrame(values, columns=names)

    inside = [("valve", "held"), ("held", "valve"), ("valve", "gauge"), ("held", "gauge")]
    links = [(f"{a} {unit}", f"{b} {unit}") for unit in each for a, b in inside]
    links += [(f"gauge {source}", f"held {target}") for source, target, _ in feeds]
    last = faulty
    for source, target, _ in sorted(feeds):
        last = target if source == last < target else last
    causes = {f"held {faulty}", f"valve {faulty}"} if fault else set()
    usual = run(normal, normal)
    return Case(run(length, start), usual, causes, f"gauge {last}", links, start)


def services(seed, fault="delay", *, count=20, normal=400, length=20, start=5):
    """Latencies along a tree of calls, with heavy tails, a shared daily load and missing cells."""
    rng = np.random.default_rng(seed)
    callers = [int(rng.integers(max(node - 6, 0), node)) for node in range(1, count)]
    shares, base = rng.uniform(0.3, 1.2, count), 10 ** rng.uniform(0, 1, count)
    tails, busy = rng.uniform(0.1, 0.5, count), rng.uniform(0, 0.2, count)
    faulty, size = int(rng.integers(1, count)), rng.uniform(3, 12)
    steps = np.arange(normal + length)
    own = base * np.exp(tails * rng.normal(size=(len(steps), count)))
    own *= 1 + busy * np.sin(2 * np.pi * steps / 96)[:, None]
    since = steps - normal - start
    extra = {"delay": 1, "jitter": rng.exponential(size=len(steps)), "leak": (since + 1) / 6}
    own[:, faulty] += (since >= 0) * size * base[faulty] * extra.get(fault, 0)
    for node in range(count - 1, 0, -1):
        own[:, callers[node - 1]] += shares[node] * own[:, node]
    own[rng.random(own.shape) < 0.01] = np.nan
    frame = pd.DataFrame(own, columns=[f"service {node}" for node in range(count)])
    links = [(f"service {node + 1}", f"service {caller}") for node, caller in enumerate(callers)]
    causes = {f"service {faulty}"} if fault else set()
    incident = frame[normal:].reset_index(drop=True)
    return Case(incident, frame[:normal], causes, "service 0", links, start)
