"""What a change did, on planted changes, on placebos, and against a dense calculation."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import toeplitz
from scipy.signal import lfilter

import calo_core as calo
from calo_core.questions.impact.noise import innovations
from tests.questions.impact.panels import panel


def shops(count=6, length=60, seed=0, effect=-8.0):
    """Months of sales that follow one wandering market. Shop 0 changes in January 2024."""
    rng = np.random.default_rng(seed)
    market = 100 + 3 * rng.normal(size=length).cumsum()
    values = market * rng.uniform(0.8, 1.2, (count, 1)) + rng.normal(size=(count, length))
    values[0, -12:] += effect
    months = pd.date_range(end="2024-12-01", periods=length, freq="MS")
    return pd.DataFrame({"month": months} | {f"shop {n}": row for n, row in enumerate(values)})


@pytest.mark.parametrize("noise", [(0.8, 0.0, 0.0), (0.5, 0.3, 0.0), (0.0, 2.0, 0.85)])
def test_the_filter_gives_generalised_least_squares(noise):
    (memory, wander, smoothness), steps = noise, np.arange(300)
    sums = np.tri(300)
    drift = wander * toeplitz(smoothness**steps) / (1 - smoothness**2)
    covariance = sums @ drift @ sums.T + toeplitz(memory**steps) / (1 - memory**2)
    table = np.random.default_rng(0).normal(size=(300, 3))
    seen, scored = (steps < 280) & (steps % 17 > 0), (steps >= 280) & (steps != 285)
    gram, after, variance, logs = innovations(
        table, seen, scored, np.array(noise), np.empty((0, 0))
    )
    own, cross = covariance[np.ix_(seen, seen)], covariance[np.ix_(scored, seen)].mean(axis=0)
    solved = np.linalg.solve(own, np.column_stack([table[seen], cross]))
    np.testing.assert_allclose(gram, table[seen].T @ solved[:, :3], rtol=1e-6)
    np.testing.assert_allclose(after, table[scored].mean(0) - cross @ solved[:, :3], rtol=1e-5)
    whole = covariance[np.ix_(scored, scored)].mean()
    assert variance == pytest.approx(whole - cross @ solved[:, 3], rel=1e-5)
    assert logs == pytest.approx(np.linalg.slogdet(own)[1])


@pytest.mark.parametrize(("count", "length"), [(6, 60), (51, 31), (80, 60)])
def test_a_planted_change_is_measured(count, length):
    found = calo.impact(shops(count, length), "shop 0", "2024-01")
    assert found.low < -8 < found.high < -3 and found.effect == pytest.approx(-8, abs=2)
    assert found.sentence.startswith("From 2024-01-01 on, shop 0 was on average")
    assert "lower than it would have been" in found.sentence
    assert len(found.controls) == min(count - 1, 60)
    table, summary = found.table(), found.summary()["effect"]
    assert list(table) == ["time", "actual", "expected", "low", "high"] and len(table) == length
    gaps = (table["actual"] - table["expected"])[-12:]
    assert (gaps.mean(), gaps.sum()) == pytest.approx((found.effect, summary["cumulative"]), 1e-3)
    assert summary["percent"] == pytest.approx(
        100 * gaps.sum() / table["expected"][-12:].sum(), 1e-3
    )
    assert table["actual"].between(table["low"], table["high"])[:-12].mean() > 0.85


def test_what_follows_the_change_moves_only_the_effect():
    calm, changed = (calo.impact(shops(effect=size), "shop 0", 2024) for size in (0.0, 500.0))
    assert (changed.low, changed.high) == pytest.approx((calm.low + 500, calm.high + 500))
    assert "no clear change" in calm.sentence


def test_placebos_are_seldom_called_changes_and_real_ones_are_found():
    placebos = [calo.impact(panel(seed, 1 + seed % 9, 40), "unit 0", 28) for seed in range(60)]
    assert sum(found.clear for found in placebos) <= 6
    planted = [calo.impact(shops(3, seed=seed), "shop 0", 2024) for seed in range(40)]
    assert sum(found.low < -8 < found.high < 0 for found in planted) >= 36


def test_a_season_and_a_trend_are_carried_on_without_controls():
    table, months = shops(1, 72, effect=0.0), np.arange(72)
    noise = np.random.default_rng(1).normal(size=72)
    table["shop 0"] = 50 + 0.4 * months + 10 * (months % 12 > 9) + noise + 5 * (months >= 66)
    found = calo.impact(table, "shop 0", "2024-07")
    assert 2 < found.low < 5 < found.high < 8
    assert "no control" in found.notes[0] and set(found.placebos["channel"]) == {"shop 0"}


def test_a_cycle_is_found_without_a_calendar():
    steps = np.arange(400)
    noise = lfilter([1], [1, -0.3], np.random.default_rng(2).normal(size=400))
    found = calo.impact(pd.DataFrame({"y": 10 * np.sin(steps / 4) + noise}), "y", 390)
    assert abs(found.effect) < 1.5 and found.high - found.low < 4


def test_a_panel_in_long_form_gives_the_wide_tables_answer():
    wide = shops()
    long = wide.melt("month", var_name="id", value_name="sales")
    long.insert(2, "staff", np.random.default_rng(0).normal(size=len(long)))
    found = calo.impact(long, "shop 0: sales", "2024-01")
    assert found.effect == pytest.approx(calo.impact(wide, "shop 0", "2024-01").effect)
    with pytest.raises(calo.CaloError, match="'shop 0: sales'"):
        calo.impact(long, "sales", "2024-01")


def test_a_switch_gives_the_start_and_a_touched_control_is_named():
    table = shops().assign(law=lambda t: 1.0 * (t["month"] >= "2024-01"))
    table["shop 3"] += 20 * table["law"]
    found = calo.impact(table, "shop 0", "law")
    assert found.start == np.datetime64("2024-01-01") and "law" not in found.controls
    assert "shop 3" in found.notes[-1] and "also changed" in found.notes[-1]
    chosen = calo.impact(table, "shop 0", "law", ["shop 1", "shop 2"])
    assert set(chosen.controls) == {"shop 1", "shop 2"} and chosen.high < 0 and not chosen.notes


def test_missing_cells_copies_and_any_unit_are_borne():
    table = shops().assign(copy=lambda t: t["shop 1"])
    table.loc[[3, 20, 55], "shop 0"] = table.loc[[7, 50], "shop 2"] = np.nan
    table.loc[40:, "shop 4"] = np.nan
    found = calo.impact(table, "shop 0", "2024-01")
    assert found.low < -8 < found.high < 0 and "shop 4" in found.notes[0]
    assert np.isfinite(found.table()["expected"]).all()
    table.iloc[:, 1:] *= 1e-30
    assert 1e30 * calo.impact(table, "shop 0", "2024-01").effect == pytest.approx(found.effect)


def test_an_outcome_that_the_controls_give_exactly():
    table = shops().assign(sum=lambda t: t["shop 1"] + t["shop 2"] + 3 * (t["month"] >= "2024"))
    found = calo.impact(table, "sum", "2024-01", ["shop 1", "shop 2"])
    assert 0 < found.low < 3 < found.high and found.effect == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("shop 9", "2024-01"), "no channel named"),
        (("shop 0", "2020-04"), "at least 8 readings"),
        (("shop 0", "2031-01"), "runs from 2020-01-01"),
        (("shop 0", "spring"), "a date such as"),
        (("shop 0", None), "Give the time"),
        (("shop 0", "shop 1"), "just once"),
        (("shop 0", "2024-01", ["shop 0"]), "its own control"),
        (("flat", "2024-01"), "never moves"),
    ],
)
def test_a_wrong_question_is_refused(arguments, message):
    with pytest.raises(calo.CaloError, match=message):
        calo.impact(shops().assign(flat=lambda t: 2.0 * (t["month"] > "2024-03")), *arguments)


def test_an_outcome_that_kept_its_course_while_all_controls_fell_is_pointed_out():
    random = np.random.default_rng(0)
    values = 50 + 3 * random.normal(size=(120, 1)) + random.normal(size=(120, 4))
    values[90:, 1:] -= 10
    table = pd.DataFrame(values, columns=list("abcd"))
    assert "may be the controls that moved" in calo.impact(table, "a", 90).notes[0]
    table["a"] += 20 * (table.index >= 90)
    table.loc[90:, "b":] += 10
    assert calo.impact(table, "a", 90).notes == []
