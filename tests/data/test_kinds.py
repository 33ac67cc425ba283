import numpy as np
import pandas as pd

from calo_core.data.health import check_health
from calo_core.data.loading import load

RNG = np.random.default_rng(0)


def test_each_channel_has_one_kind_over_all_its_cases():
    quarterly, steps = RNG.normal(size=100).repeat(3), np.arange(300)
    columns = {
        "flow": (RNG.normal(size=300), "continuous"),
        "gear": (RNG.integers(1, 6, 300), "continuous"),
        "pump": (steps // 150, "on/off"),
        "valve": (20 + 60 * (steps // 7 % 2), "on/off"),
        "faults": (RNG.choice(3, 300, p=[0.8, 0.19, 0.01]), "on/off"),
        "door": (RNG.choice(["open", "shut", "ajar"], 300), "states"),
        "held": (quarterly, "slower"),
        "sparse": (np.where(steps % 3, np.nan, -(quarterly**2)), "slower"),
    }
    table = pd.DataFrame({name: values for name, (values, _) in columns.items()})
    data = load([table[:150], table[150:]])
    assert {name: kind.name for name, kind in data.kinds.items()} == {
        name: kind for name, (_, kind) in columns.items()
    }
    assert data.kinds["pump"].words == {0: "off", 1: "on"}
    assert data.kinds["valve"].words == {20: "low", 80: "high"}
    assert data.kinds["faults"].words == data.kinds["gear"].words == {}
    assert "held (every 3 steps) and sparse (every 3 steps)" in check_health(data).findings[0]
