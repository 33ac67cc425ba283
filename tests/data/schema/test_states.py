import numpy as np
import pandas as pd
import pytest

from calo_core.data.loading import load

RNG = np.random.default_rng(0)
HOURS = pd.date_range("2024-01-25", periods=240, freq="h")
TABLE = pd.DataFrame({"time": HOURS, "x": RNG.normal(size=240).round(3)})


@pytest.mark.parametrize(
    ("name", "words", "run"),
    [
        ("wind", ("cv", "NE", "NW", "SE"), 1),
        ("mode", ("idle", "run", "warm"), 40),
        ("door", ("closed", "open"), 40),
        ("state", ("no", "yes"), 40),
        ("Pumpe", ("nein", "ja"), 2),
    ],
)
def test_words_become_codes(read, name, words, run):
    codes = RNG.permutation(np.arange(240 // run) % len(words)).repeat(run).astype(float)
    cells = np.array(words, object)[codes.astype(int)]
    cells[[3, 4]], codes[[3, 4]] = ["", "NA"], np.nan
    data = read(TABLE.assign(**{name: cells}).to_csv(index=False))
    assert (data.channels, data.states, data.row_labels) == (["x", name], {name: words}, None)
    np.testing.assert_array_equal(data.cases[0][1], codes)


def test_other_text_is_no_channel():
    others = {
        "site": "north",
        "x_flag": RNG.choice(["A", "P"], 240),
        "note": RNG.choice(["ok", "checked"], 240),
        "weekday": HOURS.day_name(),
        "name of month": HOURS.month_name(),
        "file": [f"f{n}.png" for n in range(240)],
    }
    data = load(TABLE.assign(**others))
    assert (data.channels, data.row_labels) == (["x"], None)


def test_words_among_the_values_of_long_form(read):
    wide = TABLE.assign(valve=RNG.choice(["shut", "open"], 240))
    data = read(wide.melt("time").to_csv(index=False))
    assert data.states == {"valve": ("shut", "open")}
    np.testing.assert_array_equal(data.cases[0], [wide.x, wide.valve == "open"])
    assert "Read as missing" not in " ".join(data.notes)


def test_a_later_file_gets_the_same_codes():
    first = load(TABLE.assign(gear=RNG.choice(["a", "b", "c"], 240)))
    like = first.reading.precedent(first.channels)
    later = load(TABLE.assign(gear=["C", "b", "d"] * 80), like=like)
    assert later.states == {"gear": ("a", "b", "c", "d")}
    assert later.cases[0][1, :3].tolist() == [2, 1, 3]


def test_units_come_from_the_names_too():
    names = ["T (degC)", "v [m/s]", "Level, cm", "heater_kW", "CO(GT)", "flow_in", "rotor_A"]
    data = load(pd.DataFrame(RNG.normal(size=(20, 7)), columns=names))
    assert data.units == dict(zip(names, ["degC", "m/s", "cm", "kW"], strict=False))
