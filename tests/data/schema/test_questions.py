"""The last check on a reading, which asks where the result is implausible."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from calo_core.data.health import check_health
from calo_core.data.loading import load
from tests.data.schema.readings import HOURS, TABLE, A, B, answers, assert_ab, csv, rows

RNG = np.random.default_rng(4)


class TestQuestions:
    def test_gauges_with_the_same_dates(self, saved):
        paths = [saved(csv(TABLE.assign(a=A + n)), f"{name}.csv") for n, name in enumerate("pqr")]
        channels, cases = answers(load, paths, "files")
        assert channels.channels == ["p a", "p b", "q a", "q b", "r a", "r b"]
        np.testing.assert_allclose(channels.cases[0][4], A + 2)
        assert cases.case_ids.tolist() == ["p", "q", "r"]

    def test_a_file_for_each_sensor_at_its_own_rate(self, saved):
        fast, slow = (["1709251200", rate, *map(str, A[: 30 * int(rate)])] for rate in "41")
        data = load([saved(fast, "EDA.csv"), saved(slow, "HR.csv")])
        assert (data.channels, str(data.step)) == (["EDA", "HR"], "250 ms")
        assert (data.kinds["EDA"].readings, data.kinds["HR"].readings.period) == (None, 4)

    def test_a_panel_that_starts_late(self, read):
        values = RNG.normal(size=(120, 10)).round(2)
        values[:80, 1:], values[:110, 9] = np.nan, np.nan
        table = pd.DataFrame(values, HOURS, list("abcdefghij"))
        shared, whole = read(table.to_csv()), read(table.to_csv(), trim=False)
        assert "only a period was kept" in check_health(shared).findings[0]
        np.testing.assert_array_equal(shared.cases, [values[80:].T])
        assert whole.cases[0].shape == (10, 120)

    @pytest.mark.parametrize("spelling", ["{}", "YR{}"])
    @pytest.mark.parametrize("order", [1, -1])
    def test_a_code_beside_the_year_raises_none(self, read, spelling, order):
        years = range(1900, 2020)
        keys = [("Year Code", list(map(spelling.format, years))), ("Year", years)][::order]
        text = csv(pd.DataFrame(dict(keys) | {"a": A, "b": B}))
        assert_ab(read(text), "1 year")
        assert_ab(read(text, ignore=["Year Code"]), "1 year")  # As it was once answered.

    def test_a_channel_that_rises_like_a_clock(self, read):
        table = TABLE.assign(x=np.arange(120) * 0.5 + 7)
        clock, channel = answers(read, csv(table.drop(columns="time")), "time")
        assert_ab(clock, "0.5 time units")
        without, kept = answers(read, csv(table), "ignore")
        assert_ab(without)
        assert channel.channels == kept.channels == ["a", "b", "x"]

    def test_channels_that_continue_each_other(self, read):
        walk = RNG.normal(size=600).cumsum().round(2)
        text = csv(pd.DataFrame(walk.reshape(-1, 6), columns=list("uvwxyz")))
        series, channels = answers(read, text, "unfold")
        np.testing.assert_array_equal(series.cases, [[walk]])
        assert len(channels.channels) == 6

    def test_a_first_row_far_outside(self, read):
        text = "\n".join(rows("ab", [4711, 4712], *zip(A, B, strict=True)))
        without, kept = answers(read, text, "skip_rows")
        assert_ab(without, None)
        assert kept.cases[0][0, 0] == 4711

    def test_a_label_that_changes_with_time_alone(self, read):
        keys = {"run": np.arange(3).repeat(40), "stage": np.repeat(["up", "hold"] * 3, 20)}
        no, yes = answers(read, csv(TABLE.assign(time=np.arange(120) % 40, **keys)), "label")
        assert (no.row_labels, no.states, yes.channels) == (
            None,
            {"stage": ("hold", "up")},
            [*"ab"],
        )

    def test_a_column_that_lost_many_cells(self, read):
        cells = [f"{b}..{b + 1:.2f}" if b > 5.3 else b for b in B]
        without, kept = answers(read, csv(TABLE.assign(c=cells)), "ignore")
        assert_ab(without)
        assert np.isnan(kept.cases[0][2]).sum() == np.sum(B > 5.3)

    @given(seed=st.integers(0, 999), channels=st.integers(1, 30), shared=st.floats(0, 0.9))
    @settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
    def test_ordinary_recordings_raise_none(self, read, seed, channels, shared):
        rng = np.random.default_rng(seed)
        values = (1 - shared) * rng.normal(size=(150, channels)) + shared * rng.normal(
            size=(150, 1)
        )
        values = values.cumsum(axis=0) if seed % 2 else values
        table = pd.DataFrame(values, columns=[f"sensor {chr(65 + n)}" for n in range(channels)])
        np.testing.assert_allclose(read(csv(table)).cases[0], values.T)
