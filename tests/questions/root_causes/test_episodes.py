"""Whole recordings: every episode is listed, and a dead sensor is a finding."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import calo_core as calo
from tests.questions.root_causes.plants import line, process, shop


def recording(*faults, seed=1):
    return line(seed, 2400, faults)[0]


def found_in(*faults, **keywords):
    return calo.root_causes(recording(*faults), **keywords)


@pytest.mark.parametrize("kind", ["step", "sticks"])
def test_the_same_fault_twice_is_two_episodes(kind):
    episodes = found_in((2, kind, 600, 750), (2, kind, 1700, 1850)).episodes()
    assert episodes["cause"].tolist() == ["tag 2", "tag 2"]
    np.testing.assert_allclose(episodes["start"], [600, 1700], atol=5)


def test_two_faults_are_listed_and_either_can_be_looked_into():
    faults = (1, "frozen", 500, 700), (2, "step", 1600, 1750)
    assert found_in(*faults).episodes()["cause"].tolist() == ["tag 1", "tag 2"]
    for episode, cause in enumerate(["tag 1", "tag 2"]):
        found = found_in(*faults, episode=episode)
        assert found.cause == cause and "Another episode" in found.sentence
        assert found.comparison.record.split < 2400 - 350
    with pytest.raises(calo.CaloError, match="no such episode"):
        found_in(*faults, episode=2)


@pytest.mark.parametrize(
    ("reading", "change"),
    [(np.nan, "went blank"), (9999, "stopped changing"), (65535, "stopped changing")],
)
def test_a_sensor_that_dies_is_the_finding(reading, change):
    rows = recording()
    rows.loc[1500:1700, "tag 3"] = reading
    best, *others = calo.root_causes(rows).table().itertuples()
    assert best.channel == "tag 3" and best.change in (change, "went blank")
    assert "further cause" not in {each.verdict for each in others}


def test_a_fault_that_lasts_is_the_later_part_but_a_start_up_is_the_opening():
    found = found_in((2, "step", 600, 2400))
    assert found.cause == "tag 2" and found.episodes()["start"][0] == pytest.approx(600, abs=5)
    rows = recording()
    rows["tag 8"] -= 30 * rows["tag 8"].std() * np.exp(-np.arange(2400) / 80)
    found = calo.root_causes(rows)
    assert found.cause == "tag 8" and found.period[1] < 600


@pytest.mark.parametrize(
    ("day", "zoned"), [("2025-03-29", True), ("2025-10-25", True), ("2025-10-25", False)]
)
def test_times_are_on_the_files_own_clock_across_a_change_of_summer_time(tmp_path, day, zoned):
    clock = pd.date_range(f"{day} 12:00", periods=2400, freq="min", tz="Europe/Berlin")
    index = (clock if zoned else clock.tz_localize(None)).rename("time")
    recording((2, "step", 1500, 1700)).set_index(index).to_csv(path := tmp_path / "a.csv")
    start, onset, end = (f"{time:%Y-%m-%d %H:%M}" for time in clock[[1480, 1500, 1540]])
    for period in (None, (start, end)):
        assert f"tag 2 at {onset}" in calo.root_causes(path, period=period).sentence


def test_an_alarm_is_not_the_cause_of_what_it_reports():
    rows = recording((2, "step", 1500, 1700))
    usual = rows["tag 2"][:1500]
    rows["alarm"] = 1 * (abs(rows["tag 2"] - usual.mean()) > 4.5 * usual.std())
    assert rows["alarm"].any() and calo.root_causes(rows).cause == "tag 2"


@settings(max_examples=8)
@given(st.integers(0, 99), st.sampled_from(["step", "frozen", "blank", "variance"]))
def test_without_its_first_twentieth_a_recording_has_the_same_cause_or_an_unsure_one(seed, kind):
    rows = recording((seed % 9, kind, 1300, 1500), seed=seed)
    whole, cut = calo.root_causes(rows), calo.root_causes(rows[120:].reset_index(drop=True))
    assert whole.cause == cut.cause or min(whole.confidence, cut.confidence) < 0.8


def test_two_causes_at_once_are_mostly_both_named_and_one_is_seldom_taken_for_two():
    def named(case):
        table = calo.root_causes(case.incident, case.normal).table()
        return set(table["channel"][table["verdict"].isin(["likeliest cause", "further cause"])])

    pairs = [process(seed, twice=True) for seed in range(500, 520)]
    assert sum(case.causes <= named(case) for case in pairs) > 10
    assert sum(len(named(process(seed))) > 1 for seed in range(500, 512)) <= 2


def test_a_slow_service_is_ranked_above_its_callers():
    cases = [shop(seed) for seed in range(500, 520)]
    tables = [calo.root_causes(c.incident, c.normal, symptom=c.symptom).table() for c in cases]
    assert (
        sum(bool(c.causes & set(t["channel"][:3])) for c, t in zip(cases, tables, strict=True))
        >= 16
    )
