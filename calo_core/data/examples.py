"""A simulated river catchment whose causal graph is known."""

import numpy as np
import pandas as pd

from calo_core.data.clock import Step
from calo_core.data.dataset import Dataset
from calo_core.data.pumps import PUMPS, pump_fleet
from calo_core.data.reactor import REACTOR, reactor_with_fault

RIVER = "River catchment"

_STEPS = 2_400
_WARM_UP = 240

# Per channel: how much of its last value it keeps, then its mean, spread and unit as reported.
# A new one goes last, which leaves the others' values as runs saved earlier know them.
_CHANNELS = {
    "Rain": (0.0, 0.0, 1.0, "mm"),
    "Air temperature": (0.93, 11.0, 3.5, "°C"),
    "Snowmelt": (0.7, 2.4, 0.6, "mm"),
    "Soil moisture": (0.93, 31.0, 4.0, "%"),
    "Groundwater": (0.9, 6.2, 0.3, "m"),
    "Upper flow": (0.8, 14.0, 3.5, "m³/s"),
    "Tributary flow": (0.78, 7.5, 1.6, "m³/s"),
    "Reservoir level": (0.88, 212.0, 0.5, "m"),
    "Town flow": (0.72, 26.0, 5.0, "m³/s"),
    "Turbidity": (0.6, 18.0, 4.5, "NTU"),
    "Salinity": (0.5, 240.0, 30.0, "mg/l"),
}

# Source, target, lag in hours, and the effect of one standard deviation against unit noise.
# Sources come before their targets in `_CHANNELS`.
_LINKS = (
    ("Rain", "Soil moisture", 2, 1.5),
    ("Rain", "Upper flow", 3, 2.2),
    ("Rain", "Tributary flow", 5, 0.6),
    ("Air temperature", "Snowmelt", 2, 1.6),
    ("Air temperature", "Soil moisture", 4, -0.3),
    ("Snowmelt", "Tributary flow", 4, 1.2),
    ("Soil moisture", "Groundwater", 8, 0.9),
    ("Upper flow", "Reservoir level", 2, 1.5),
    ("Upper flow", "Turbidity", 1, 1.1),
    ("Groundwater", "Town flow", 6, 0.45),
    ("Reservoir level", "Town flow", 5, 1.3),
    ("Tributary flow", "Town flow", 3, 0.9),
    ("Tributary flow", "Turbidity", 2, 0.4),
    ("Town flow", "Salinity", 0, -1.6),
)


def river_catchment(seed: int = 0) -> Dataset:
    """100 days of hourly weather, soil and river gauges. `truth` lists the links."""
    rng = np.random.default_rng(seed)
    hours = np.arange(_WARM_UP + _STEPS)
    standard: dict[str, np.ndarray] = {}
    reported = []
    for name, (memory, mean, spread, _) in _CHANNELS.items():
        drive = rng.standard_normal(len(hours))
        if name == "Air temperature":
            drive += 0.9 * np.sin(2 * np.pi * (hours - 4) / 24)
        for source, target, lag, effect in _LINKS:
            if target == name:
                drive[lag:] += effect * standard[source][: len(hours) - lag]
        series = _showers(drive) if name == "Rain" else _with_memory(drive, memory)
        standard[name] = (series - series.mean()) / series.std()
        reported.append(series if name == "Rain" else mean + spread * standard[name])
    return Dataset(
        cases=[np.array(reported)[:, _WARM_UP:].round(3)],
        channels=list(_CHANNELS),
        name=RIVER,
        times=[np.datetime64("2024-03-01T00", "us") + hours[:_STEPS] * np.timedelta64(1, "h")],
        step=Step(1, "h"),
        units={name: unit for name, (*_, unit) in _CHANNELS.items()},
        truth=pd.DataFrame([link[:3] for link in _LINKS], columns=["source", "target", "lag"]),
        notes=["A simulation: the true links and their lags are known."],
    )


EXAMPLES = {RIVER: river_catchment, REACTOR: reactor_with_fault, PUMPS: pump_fleet}
"""By the name that `load` takes."""


def _with_memory(drive: np.ndarray, memory: float) -> np.ndarray:
    return np.convolve(drive, memory ** np.arange(_WARM_UP))[: len(drive)]


def _showers(noise: np.ndarray) -> np.ndarray:
    """Near zero in dry spells, with bursts that last a few hours."""
    return np.logaddexp(0, 1.3 * _with_memory(noise, 0.8) - 1)
