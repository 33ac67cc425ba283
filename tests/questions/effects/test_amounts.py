import numpy as np
import pandas as pd
import pytest

import calo_core as calo
from calo_core.questions.effects.figures import (
    amounts,
    effect_basis,
    effect_sentence,
    paths_sentence,
)


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ((4.2321, 3.5871, 4.9012), ["4.2", "3.6", "4.9"]),
        ((1.96213, 1.95308, 1.97124), ["1.962", "1.953", "1.971"]),
        ((0.23, 0.01, 1300.0), ["0.23", "0.01", "1,300.00"]),
        ((12345.0, 9876.0, 15000.0), ["12,000", "10,000", "15,000"]),
        ((2e-9, 1e-9, 3e-9), ["2.0e-09", "1.0e-09", "3.0e-09"]),
        ((0.0, 0.0), ["0", "0"]),
    ],
)
def test_a_wide_interval_costs_the_effect_no_digits(values, texts):
    assert amounts(*values) == texts


def test_a_switch_is_switched_and_a_channel_of_several_states_is_one_channel():
    rng = np.random.default_rng(0)
    pump = np.repeat(np.arange(200) % 2, rng.integers(8, 30, 200))
    level = 3 * np.roll(pump, 1) + rng.normal(size=len(pump))
    mode = np.array(["idle", "fill", "mix"])[np.digitize(np.roll(level, 1), [0.5, 2.5])]
    table = {"pump": pump, "flow": np.roll(pump, 2), "level": level, "mode": mode}
    data = calo.load(pd.DataFrame(table))
    effects = calo.effects(data, calo.discover(data), "pump")
    assert effect_sentence(effects, "flow").startswith(
        "Switching pump on raises the chance that flow is on by"
    )
    assert len(effects.peaks()) > 3 and "reaches 3 other channels" in effect_basis(effects)


def test_the_direct_share_is_that_of_the_peak_and_not_of_a_long_faint_tail():
    parts = pd.DataFrame({"direct": [9] + [0] * 19, "through b": [1] * 20}).rename_axis("step")
    paths = parts.reset_index().melt("step", var_name="path", value_name="effect")
    assert paths_sentence(paths) == "At its largest, 90% of it is direct"
