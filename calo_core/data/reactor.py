"""A simulated reactor under temperature control, with a fault in its cooling valve."""

import numpy as np
import pandas as pd

from calo_core.data.clock import Step
from calo_core.data.dataset import Dataset

REACTOR = "Reactor with a fault"

_STEPS, _WARM_UP = 1_440, 200
_FAULT = range(_WARM_UP + 14 * 60 + 5, _WARM_UP + 15 * 60 + 20)
_SLIP = -7.0

# Per channel: how much of its last value it keeps, its noise, then its level, scale and unit.
_CHANNELS = {
    "Feed flow": (0.9, 0.45, 42.0, 0.8, "m³/h"),
    "Feed temperature": (0.93, 0.35, 35.0, 0.6, "°C"),
    "Coolant temperature": (0.93, 0.35, 18.0, 0.4, "°C"),
    "Cooling demand": (0.97, 0.08, 55.0, 3.0, "%"),
    "Cooling valve": (0.4, 0.25, 55.0, 3.0, "%"),
    "Coolant flow": (0.5, 0.3, 110.0, 5.0, "m³/h"),
    "Jacket temperature": (0.7, 0.2, 61.0, 1.1, "°C"),
    "Reactor temperature": (0.8, 0.15, 120.0, 0.9, "°C"),
    "Reactor pressure": (0.6, 0.25, 27.0, 0.25, "bar"),
    "Product purity": (0.7, 0.25, 96.5, 0.3, "%"),
}
# Source, target, lag in minutes, and gain. The demand is a leaky integral of the temperature.
_LINKS = (
    ("Reactor temperature", "Cooling demand", 1, 0.05),
    ("Cooling demand", "Cooling valve", 1, 0.6),
    ("Cooling valve", "Coolant flow", 1, 0.5),
    ("Coolant flow", "Jacket temperature", 2, -0.3),
    ("Coolant temperature", "Jacket temperature", 2, 0.12),
    ("Jacket temperature", "Reactor temperature", 2, 0.2),
    ("Feed flow", "Reactor temperature", 3, 0.07),
    ("Feed temperature", "Reactor temperature", 4, 0.07),
    ("Reactor temperature", "Reactor pressure", 2, 0.4),
    ("Reactor temperature", "Product purity", 8, -0.3),
    ("Feed flow", "Product purity", 5, -0.12),
)
_ALARM, _ALARM_BAR = "Pressure alarm", 28.0


def reactor_with_fault(seed: int = 0) -> Dataset:
    """A day by the minute. From 14:05 to 15:20 the valve stands 21 points below its demand."""
    rng, names = np.random.default_rng(seed), list(_CHANNELS)
    memory, noise, levels, scales = np.array([row[:4] for row in _CHANNELS.values()]).T
    weights = np.zeros((1 + max(link[2] for link in _LINKS), len(names), len(names)))
    weights[1] = np.diag(memory)
    for source, target, lag, gain in _LINKS:
        weights[lag, names.index(source), names.index(target)] = gain
    values = noise * rng.standard_normal((_WARM_UP + _STEPS, len(names)))
    valve = names.index("Cooling valve")
    values[_FAULT, valve] += _SLIP * (1 - memory[valve])
    for t in range(len(weights), len(values)):
        values[t] += np.tensordot(values[t - len(weights) + 1 : t][::-1], weights[1:])
    readings = (levels + scales * values[_WARM_UP:]).T.round(2)
    alarm = readings[names.index("Reactor pressure")] > _ALARM_BAR
    links = [*(link[:3] for link in _LINKS), ("Reactor pressure", _ALARM, 0)]
    return Dataset(
        cases=[np.vstack([readings, alarm])],
        channels=[*names, _ALARM],
        name=REACTOR,
        times=[np.datetime64("2024-05-14", "us") + np.arange(_STEPS) * np.timedelta64(1, "m")],
        step=Step(1, "min"),
        units={name: row[4] for name, row in _CHANNELS.items()},
        truth=pd.DataFrame(links, columns=["source", "target", "lag"]),
        notes=["A simulation: the cooling valve slips at 14:05, and is freed at 15:20."],
    )
