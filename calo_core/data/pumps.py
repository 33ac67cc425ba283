"""A simulated fleet of pumps, each recorded until its bearing fails."""

import numpy as np

from calo_core.data.clock import Step
from calo_core.data.dataset import Dataset
from calo_core.data.labels import NUMBER

PUMPS = "Remaining life"

_TRAINED, _TESTED = 36, 12
# Per channel: its level, what full load and full wear add to it, its noise and its unit.
_CHANNELS = {
    "Speed": (1450.0, 25.0, 0.0, 4.0, "rpm"),
    "Flow": (80.0, 4.0, -2.0, 1.0, "m³/h"),
    "Bearing temperature": (52.0, 1.5, 14.0, 1.0, "°C"),
    "Vibration": (2.0, 0.1, 3.5, 0.3, "mm/s"),
    "Room temperature": (19.0, 0.0, 0.0, 0.5, "°C"),
}


def pump_fleet(seed: int = 0) -> Dataset:
    """A row a day, labelled with the days left. Wear gathers pace, and shows in the bearing."""
    rng = np.random.default_rng(seed)
    level, by_load, by_wear, noise = np.array([row[:4] for row in _CHANNELS.values()]).T[..., None]
    cases, left = [], []
    for life in rng.integers(110, 190, _TRAINED + _TESTED):
        days = np.arange(life)
        wear = np.expm1(2.5 * days / days[-1]) / np.expm1(2.5)
        load = np.convolve(rng.normal(0, 0.45, life + 19), 0.8 ** np.arange(20), "valid")
        errors = rng.normal(size=(len(level), life)) + 0.3 * rng.normal(size=level.shape)
        cases.append((level + by_load * load + by_wear * wear + noise * errors).round(2))
        left.append(days[::-1].astype(str))
    return Dataset(
        cases,
        list(_CHANNELS),
        name=PUMPS,
        case_ids=np.array([f"Pump {number + 1}" for number in range(len(cases))]),
        splits=np.repeat(["train", "test"], [_TRAINED, _TESTED]),
        step=Step(1, "day"),
        units={name: row[4] for name, row in _CHANNELS.items()} | {PUMPS: "days"},
        row_labels=left,
        label_name=PUMPS,
        label_kind=NUMBER,
        notes=["A simulation: wear warms the bearing, shakes it and lowers the flow a little."],
    )
