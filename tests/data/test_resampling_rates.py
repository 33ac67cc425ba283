"""Resampling drifts at no rate."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calo_core.data.loading import load
from tests.instruments import write_edf

START = np.datetime64("2024-03-01T12:34:56.789", "us")
RATES = st.sampled_from([30, 59.94, 60, 120, 128, 256, 333.2, 999, 1024]) | st.floats(0.01, 5000)


@settings(max_examples=150)
@given(rate=RATES, slower=RATES, clock=st.sampled_from(["dates", "s", "ms", "rows"]))
def test_every_time_is_within_a_source_step_of_the_exact_one(rate, slower, clock):
    slower = min(slower, rate) if slower > rate / 500 else rate / 7
    exact = np.arange(400_000) / rate
    noise = np.random.default_rng(0).normal(size=len(exact))
    if clock == "rows":
        source = load(noise[None], step=f"{rate} Hz")
    else:
        stamps = {"dates": START + np.rint(exact * 1e6).astype("m8[us]"), "s": exact}
        name = "time" if clock == "dates" else f"time ({clock})"
        source = load(pd.DataFrame({name: stamps.get(clock, exact * 1e3), "x": noise}))
    source.cases[0][0] = exact  # Each reading is its own time, so a mean tells what it covers.
    data = load(source, resample=f"{slower} Hz")

    times = data.times[0]
    if clock == "dates":
        times = (times - START) / np.timedelta64(1, "s")
    elif clock == "ms":
        times = times / 1e3
    elif clock == "rows":  # A step of whole minutes or hours keeps its unit.
        times = times * {"min": 60, "h": 3600}.get(source.step.unit, 1)
    steps = np.rint(np.diff(times, prepend=times[0]) * slower).cumsum()
    assert np.abs(times - times[0] - steps / slower).max() < 1 / rate
    # Of this, half a step comes from where the readings fall within a step of the new clock.
    middles = times + (1 / slower - 1 / rate) / 2
    assert np.abs(data.cases[0][0] - middles)[1:-1].max() < 1.5 / rate


@pytest.mark.parametrize(("rate", "slower"), [(256, 128), (240, 120), (300, 60), (256, 30)])
def test_trials_stay_on_their_events_for_an_hour(tmp_path, rate, slower):
    values, onsets = np.zeros((2, 3600 * rate)), np.arange(5, 3595, 10)
    for onset in onsets:
        values[:, onset * rate : onset * rate + rate // 10] = 40
    write_edf(tmp_path / "e.edf", values, [rate] * 2, [(at, None, "go") for at in onsets.tolist()])
    trials = {"events": "annotations", "before": 2, "after": 2}
    data = load(tmp_path / "e.edf", resample=f"{slower} Hz", **trials)
    np.testing.assert_allclose(data.cases, [[[0, 0, 40, 40]] * 2] * len(onsets), atol=0.01)


@pytest.mark.parametrize("resample", ["10 Hz", 10])
@pytest.mark.parametrize("counter", [False, True])
def test_rows_that_are_given_a_rate_are_timed_in_seconds(resample, counter):
    rows = np.arange(3000)
    table = pd.DataFrame(
        {"x": np.sin(rows), "cue": rows == 1500, **({"sample": rows} if counter else {})}
    )
    keywords = {"step": "100 Hz", "resample": resample}
    np.testing.assert_allclose(load(table, **keywords).times[0], np.arange(300) / 10)
    trial = load(table, **keywords, events="cue", after=2)
    np.testing.assert_allclose(trial.times[0], [15, 15.1])
