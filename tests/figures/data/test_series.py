from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calo_core.data.loading import load
from calo_core.data.trials import with_events
from calo_core.figures.data.classes import means_figure, side_by_side_figure
from calo_core.figures.data.series import BUCKETS, case_figure, peak_points


@given(seed=st.integers(0, 99), length=st.integers(1, 3000), buckets=st.integers(1, 50))
def test_thinning_keeps_the_extremes_in_order(seed, length, buckets):
    values = np.random.default_rng(seed).standard_cauchy(length)
    values[1::7] = np.nan
    points = peak_points(values, buckets)
    assert {0, np.nanargmin(values), np.nanargmax(values), length - 1} <= set(points)
    assert (np.diff(points) > 0).all() and len(points) <= 2 * buckets + 2


def test_a_long_series_is_drawn_thin_with_its_spikes_and_exported_whole():
    values = np.random.default_rng(0).normal(size=(1, 200_000))
    spikes = np.arange(1234, 200_000, 5000)
    values[0, spikes] = 9
    data = load(values)
    figure = case_figure(data, 0, ["0"])
    assert (
        set(spikes) <= set(figure.plot.data[0].x) and len(figure.plot.data[0].x) <= 2 * BUCKETS + 2
    )
    np.testing.assert_array_equal(figure.data()["0"], values[0])
    np.testing.assert_array_equal(
        case_figure(data, 0, ["0"], (50, 90)).plot.data[0].y, values[0, 50:90]
    )


def test_no_line_crosses_a_gap():
    data = load(pd.DataFrame({"time": [1, 2, 3, 9, 10], "a": [5.5, 3, 4, 1, 2]}))
    np.testing.assert_array_equal(
        case_figure(data, 0, ["a"]).plot.data[0].y, [5.5, 3, 4, np.nan, 1, 2]
    )


def test_class_means_leave_out_padding_and_missing_cells():
    cases = [np.array([values], float) for values in ([1, 2, 9], [3, np.nan, 1, 4], [7, 7])]
    data = load(cases, labels=[0, 0, 1])
    table = means_figure(data, ["0", "1"], ["0"]).data()
    assert table["mean"].tolist() == [2, 2, 5, 4, 7, 7]
    assert table["sd"].tolist() == [1, 0, 4, 0, 0, 0]
    columns = [trace.xaxis for trace in side_by_side_figure(data, ["0", "1"], ["0"]).plot.data]
    assert columns == ["x", "x", "x2"]


@given(seed=st.integers(0, 99), level=st.floats(-1e4, 1e4), size=st.floats(1e-4, 1e6))
@settings(max_examples=15, deadline=None)
def test_each_row_has_a_tick_near_both_ends_of_its_values(seed, level, size):
    values = level + size * np.random.default_rng(seed).normal(size=(8, 20))
    data = load(values)
    layout = case_figure(data, 0, data.channels).plot.layout
    for row, channel in enumerate(values):
        axis, ends = layout[f"yaxis{row + 1}"], [channel.min(), channel.max()]
        np.testing.assert_allclose(axis.tickvals, ends, rtol=0, atol=np.ptp(channel) / 7)
        assert all(axis.range[0] < value < axis.range[1] for value in (*ends, *axis.tickvals))


def test_ticks_are_round_and_suit_flat_and_empty_channels():
    data = load(np.array([[-19, 3, 42], [1.5, 1.5, 1.5], [np.nan] * 3]))
    layout = case_figure(data, 0, data.channels).plot.layout
    assert [layout[f"yaxis{row}"].tickvals for row in (1, 2, 3)] == [(-20, 0, 40), (1.5,), ()]


def test_states_are_named_on_their_axis():
    data = load(pd.DataFrame({"door": ["open", "shut"] * 10, "x": np.arange(20.0) % 3}))
    axis = case_figure(data, 0, data.channels).plot.layout.yaxis
    assert (axis.tickvals, axis.ticktext) == ((0, 1), ("shut", "open"))


def recording():
    cue = np.zeros(300)
    cue[[50, 120, 200, 260]] = 1, 2, 1, 2
    return pd.DataFrame({"time (s)": np.arange(300) / 100, "x": cue * 2.5 + 0.1, "cue": cue})


@pytest.mark.parametrize("cut_here", [True, False])
def test_trials_are_drawn_from_their_event(cut_here):
    data = load(recording(), events="cue", before="100 ms", after="300 ms")
    if not cut_here:
        data = replace(data, preparation={}, times=[np.arange(-10, 30) / 100] * 4)
    figures = [draw(data, ["1", "2"], ["x"]) for draw in (means_figure, side_by_side_figure)]
    for figure in (case_figure(data, 2, ["x"]), *figures):
        line, layout = figure.plot.data[-1], figure.plot.layout
        assert [line.x[0], line.x[np.argmax(line.y)]] == pytest.approx([-100, 0])
        assert layout.xaxis.title.text == "Time from the event (ms)"
        assert {(shape.x0, shape.label.text) for shape in layout.shapes} == {(0, "event")}


def test_a_recordings_annotations_are_marked_within_the_span():
    data = with_events(load(recording()), "cue")
    shapes = case_figure(data, 0, ["x"], (100, 250)).plot.layout.shapes
    assert [(shape.x0, shape.label.text) for shape in shapes] == [(1.2, "2"), (2.0, "1")]
