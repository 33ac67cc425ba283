"""Seeded systems with a fault whose place is known: plants, process lines and call graphs."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

PLANT_FAULTS = ("step", "drift", "sticking", "variance", "oscillation", "bias", "gain")
SERVICE_FAULTS = ("delay", "jitter", "leak")
LINE_FAULTS = ("step", "drift", "variance", "sticks", "frozen", "blank", "rail")
SHOP_FAULTS = ("delay", "load")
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


def line(seed, steps, faults=(), count=9):
    """A recording and its links. Each tag is fed by earlier ones, but the last two stand apart.

    A fault is (tag's number, kind, first step, end). "sticks" holds the quantity itself, while
    "frozen", "blank" and "rail" strike only its sensor.
    """
    rng, total = np.random.default_rng([seed, count]), steps + _WARM_UP
    true, read, links = np.zeros((count, total)), np.zeros((count, total)), []
    calm = _WARM_UP + min((fault[2] for fault in faults), default=steps)
    for tag in range(count):
        memory, push = rng.uniform(0.3, 0.95), rng.normal(size=total) * rng.uniform(0.4, 1)
        sources = rng.integers(max(tag - 3, 0), tag, rng.integers(1, 3)) if tag else []
        for source in set(sources) if tag < count - 2 else ():
            gain = rng.choice([-1, 1]) * rng.uniform(0.3, 1)
            push += gain * np.roll(true[source], rng.integers(0, 6))
            links.append((f"tag {source}", f"tag {tag}"))
        usual = lfilter([1], [1, -memory], push)
        size, noise = rng.choice([-1, 1]) * rng.uniform(5, 12), rng.normal(size=(2, total))
        own = [(k, slice(_WARM_UP + a, _WARM_UP + b)) for at, k, a, b in faults if at == tag]
        extra = np.zeros(total)
        for kind, span in own:
            ramp = np.arange(span.stop - span.start) / 40
            extra[span] = {"step": 1, "drift": ramp, "variance": noise[0, span]}.get(kind, 0)
        true[tag] = usual / usual[:calm].std()
        true[tag] += size * lfilter([1 - memory**2], [1, -(memory**2)], extra)
        read[tag] = true[tag] + rng.uniform(0.02, 0.3) * noise[1]
        for kind, span in own:
            true[tag, span] = true[tag, span.start] if kind == "sticks" else true[tag, span]
            held = read[tag, span.start]
            shown = {"sticks": held, "frozen": held, "blank": np.nan, "rail": 500}
            read[tag, span] = shown.get(kind, read[tag, span])
    values = (read[:, _WARM_UP:].T + rng.uniform(5, 100, count)) * 10 ** rng.uniform(-1, 1, count)
    return pd.DataFrame(values).add_prefix("tag "), links


def process(seed, fault="step", *, count=9, normal=800, length=150, twice=False):
    """An incident on a `line`, at times cut so late that the fault is already there.

    With `twice`, another tag has a fault of its own at about the same time. Half of the lines
    have alarms on two tags.
    """
    rng = np.random.default_rng(seed)
    tags, start = rng.permutation(count)[: 1 + twice].tolist(), int(rng.choice([-4, 10, 30, 50]))
    kinds = [fault, rng.choice(LINE_FAULTS)]
    begins = normal + 10 + start + np.array([0, rng.choice([0, 2, 10])])
    total = normal + 10 + length
    faults = [(*each, total) for each in zip(tags, kinds, begins, strict=False)] if fault else []
    rows, links = line(seed, total, faults, count)
    causes, last = {f"tag {fault[0]}" for fault in faults}, f"tag {tags[0]}"
    for source, target in links:
        last = target if source == last else last
    for tag in rng.permutation(count)[: rng.choice([0, 2])]:
        usual = rows[f"tag {tag}"][:normal]
        rows[f"alarm {tag}"] = 1.0 * (abs(rows[f"tag {tag}"] - usual.mean()) > 4.5 * usual.std())
        links.append((f"tag {tag}", f"alarm {tag}"))
    return Case(rows[-length:].reset_index(drop=True), rows[:normal], causes, last, links, start)


def shop(seed, fault="delay", *, count=16, normal=500, length=5, start=2):
    """A call graph as a monitor sees it, with its incident recorded on another day.

    A service's latency is a mean over other requests than its callers', so a caller may be the
    steadier of the two. Some services only pass calls on, and some are seldom called. Some have
    gauges of load and of memory, which is nearly constant and settles anew each day.
    """
    rng, total = np.random.default_rng([seed, count]), normal + length
    calls = [
        (node, int(caller), rng.choice([1, rng.uniform(0.1, 1), rng.uniform(0.5, 2)]))
        for node in range(1, count)
        for caller in set(rng.integers(max(node - 6, 0), node, rng.choice([1, 1, 2])))
    ]
    faulty, today = int(rng.integers(1, count)), np.arange(total) >= normal
    active = (np.arange(total) >= normal + start) * bool(fault) * rng.uniform(0.6, 1, total)
    base, noise = 10 ** rng.uniform(0, 1.5, count), rng.normal(size=(3, count, total))
    busy = np.sin(2 * np.pi * np.arange(total) / 288)
    own = base[:, None] * np.exp(rng.uniform(0.03, 0.3, (count, 1)) * (noise[0] + 0.4 * busy))
    excess, columns = np.zeros((count, total)), {}
    for node in range(count - 1, -1, -1):
        excess[node] += (node == faulty) * active * own[node].mean() * 10 ** rng.uniform(0.2, 1.5)
        seen = own[node] * np.exp(rng.choice([0.01, 0.05, 0.2]) * noise[1, node]) + excess[node]
        seen *= 1 + today * (rng.random() < 0.15) * rng.uniform(-0.3, 0.6) * bool(fault)
        absent = rng.choice([0, 0.02, 0.7], p=[0.6, 0.25, 0.15]) * (node not in (0, faulty))
        columns[f"latency {node}"] = np.where(rng.random(total) < absent, np.nan, seen)
        for _, caller, share in (call for call in calls if call[0] == node):
            own[caller] += share * own[node] * rng.choice([0.1, 1])
            sampled = np.exp(rng.choice([0, 0.1, 0.5]) * rng.normal(size=total))
            excess[caller] += share * excess[node] * sampled
        if node % 3 == 0 or (node == faulty and fault == "load"):
            hog = (node == faulty and fault == "load") * active * rng.uniform(2, 20)
            columns[f"load {node}"] = 1 + 0.2 * busy + 0.1 * noise[2, node] + hog
            settled = today * (rng.random() < 0.3) * rng.normal() * 0.05 * bool(fault)
            columns[f"memory {node}"] = 1 + settled + 2e-4 * rng.normal(size=total).round()
    frame = pd.DataFrame(columns)
    links = [(f"latency {node}", f"latency {caller}") for node, caller, _ in calls]
    links += [(name, name.replace("load", "latency")) for name in frame if "load" in name]
    causes = {f"latency {faulty}", *[f"load {faulty}"] * (fault == "load")} if fault else set()
    incident = frame[normal:].reset_index(drop=True)
    return Case(incident, frame[:normal], causes, "latency 0", links, start)
