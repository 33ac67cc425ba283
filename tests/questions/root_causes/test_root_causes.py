import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import calo_core as calo
from calo_core.data.reactor import REACTOR
from calo_core.questions.root_causes.timelines import prediction_figure
from tests.questions.root_causes.plants import plant, services


def chain(seed, steps, push=None, gain=0.8):
    """a drives b after 2 steps and b drives c after 3; d is apart. `push` is added to b."""
    noise = np.random.default_rng(seed).normal(size=(steps + 20, 4))
    if push is not None:
        noise[20:, 1] += push
    for t in range(3, len(noise)):
        noise[t] += 0.5 * noise[t - 1] + [0, gain * noise[t - 2, 0], 0.8 * noise[t - 3, 1], 0]
    return pd.DataFrame(noise[20:], columns=list("abcd"))


def machine(seed, cycles, stuck=None):
    """A command opens a gate, which lets an arm out. From cycle `stuck` the gate stays shut."""
    rng, rows = np.random.default_rng(seed), np.zeros((cycles * 60, 3))
    for cycle in range(cycles):
        start = cycle * 60 + rng.integers(5, 20)
        stop, lags = start + rng.integers(15, 25), np.cumsum([0, *rng.integers(2, 4, 2)])
        for column in range(1 if stuck is not None and cycle >= stuck else 3):
            rows[start + lags[column] : stop + lags[column], column] = 1
    return pd.DataFrame(rows, columns=["command", "gate", "arm"])[["arm", "gate", "command"]]


NORMAL = chain(0, 800)
LATE = np.arange(200) >= 60


def test_the_example_is_traced_to_its_valve_and_its_minute():
    found = calo.root_causes(REACTOR, symptom="Reactor temperature")
    assert found.sentence.startswith(
        "It began in Cooling valve at 2024-05-14 14:05 and reached Rea"
    )
    table = found.table().set_index("channel")
    assert table.loc["Cooling valve", "change"] == "too low"
    assert table.loc["Jacket temperature", "follows"] == "Coolant flow"
    assert set(table.index[table.verdict == "normal"]) == {
        "Feed flow",
        "Feed temperature",
        "Coolant temperature",
    }
    again = calo.root_causes(REACTOR, symptom="Reactor temperature", period=found.period)
    pd.testing.assert_frame_equal(again.table(), found.table())

    during = slice("2024-05-14 14:20", "2024-05-14 15:10")
    gaps = {
        name: found.trace(name).set_index("time")[during].eval("reading - expected").mean()
        for name in ("Cooling valve", "Coolant flow")
    }
    assert gaps == pytest.approx({"Cooling valve": -21, "Coolant flow": 0}, abs=2.5)


def test_what_is_still_abnormal_after_the_mark_is_not_taken_for_normal():
    found = calo.root_causes(REACTOR, period=("2024-05-14 14:00", "2024-05-14 14:15"))
    assert found.cause == "Cooling valve"
    assert "still abnormal" in found.notes[0]


@pytest.mark.parametrize(
    ("push", "change"),
    [
        (6.0 * LATE, "too high"),
        (-np.cumsum(LATE) / 10, "too low"),
        (5 * LATE * np.random.default_rng(9).normal(size=200), "swings more"),
        (6 * LATE * np.sin(np.arange(200)), "swings more"),
    ],
)
def test_each_kind_of_fault_is_placed_and_named(push, change):
    table = calo.root_causes(chain(1, 200, push), NORMAL).table().set_index("channel")
    assert (table.index[0], table.change.iloc[0]) == ("b", change)
    assert 58 <= table.onset["b"] <= (85 if change == "too low" else 63)
    assert table.verdict[["a", "d"]].tolist() == ["normal", "normal"]


def test_a_link_that_changed_is_told_from_a_channel_that_was_pushed():
    links = calo.root_causes(chain(1, 300, gain=2.4), NORMAL).changed_links()
    assert links[["source", "target"]].to_numpy().tolist() == [["a", "b"]]
    assert links.gain[0] == pytest.approx(3, abs=0.4)
    assert calo.root_causes(chain(1, 200, 6.0 * LATE), NORMAL).changed_links().empty


@pytest.mark.parametrize("seed", range(1, 6))
def test_a_sensor_that_reads_too_high_is_one_cause_and_reaches_nothing(seed):
    incident = chain(seed, 200)
    incident.loc[100:, "a"] += 3
    causes = calo.root_causes(incident, NORMAL)
    assert causes.cause == "a"
    assert "separately" not in causes.sentence and "reached" not in causes.sentence
    incident.loc[100:, "b"] -= 8
    assert "separately in" in calo.root_causes(incident, NORMAL).sentence


def test_a_frozen_sensor():
    incident = chain(1, 200)
    incident.loc[100:, "d"] = incident.d[100]
    best = calo.root_causes(incident, NORMAL).table().iloc[0]
    assert (best.channel, best.change, best.onset) == ("d", "stopped changing", 100)


def test_a_lone_glitch_long_before_is_not_the_beginning():
    incident = chain(1, 400, 6.0 * (np.arange(400) >= 200))
    incident.loc[30, "d"] += 25
    assert calo.root_causes(incident, NORMAL).sentence.startswith("It began in b at step 200")


@pytest.mark.parametrize("way", [None, "possible", "required"])
def test_a_switch_that_fails_to_come(way):
    knowledge = way and calo.Knowledge(**{way: [("command", "gate"), ("gate", "arm")]})
    found = calo.root_causes(machine(1, 4, stuck=2), machine(0, 30), knowledge=knowledge)
    assert (found.cause, found.table().change[0]) == ("gate", "failed to switch")
    assert found.changed_links().source[0] == "command"
    assert calo.root_causes(machine(1, 4), machine(0, 30), knowledge=knowledge).cause is None


@pytest.mark.parametrize("way", ["possible", "required"])
def test_the_users_graph_orders_constant_channels_that_move_together(way):
    normal = NORMAL.assign(alarm=0, level=100.0, pump=100.0)
    incident = chain(1, 5).assign(alarm=[0, 0, 1, 1, 1], level=[100, 100, 70, 70, 70])
    incident["pump"] = incident.level
    assert "or" in calo.root_causes(incident, normal, symptom="alarm").sentence.split()
    knowledge = calo.Knowledge(**{way: [("pump", "level"), ("level", "alarm")]})
    found = calo.root_causes(incident, normal, symptom="alarm", knowledge=knowledge)
    assert found.sentence == "It began in pump at step 2 and reached alarm at once"


def test_two_unlinked_channels_that_jump_together_are_both_named():
    incident = chain(1, 5) + np.outer([0, 0, 1, 1, 1], [0, 0, 30, 20])
    sentence = calo.root_causes(incident, NORMAL).sentence
    assert sentence in ("It began in c or d at step 2", "It began in d or c at step 2")


def test_states_in_words_are_matched_across_files():
    normal = NORMAL.assign(mode=np.where(np.arange(800) // 40 % 2, "idle", "run"))
    assert calo.root_causes(chain(1, 8).assign(mode="run"), normal).cause is None
    tripped = chain(1, 8).assign(mode=["run"] * 5 + ["halt"] * 3)
    assert calo.root_causes(tripped, normal).sentence.startswith("It began in mode at step 5")


@pytest.mark.parametrize("fault", ["step", "drift", "variance", "oscillation"])
def test_a_fault_in_a_control_loop(fault):
    cases = [plant(seed, fault) for seed in (700, 701)]
    assert all(calo.root_causes(*case[:2]).cause in case.causes for case in cases)


def test_five_rows_of_a_call_graph():
    case = services(700, length=5, start=1)
    found = calo.root_causes(*case[:2], symptom=case.symptom, knowledge={"possible": case.links})
    assert {found.cause} == case.causes


def test_normal_running_seldom_gets_a_cause():
    wander = np.random.default_rng(0).normal(size=(20, 900, 2)).cumsum(axis=1)
    named = 0
    for seed in range(20):
        rows = chain(seed, 900).assign(walk=wander[seed, :, 0], wear=np.arange(900) ** 1.1)
        found = calo.root_causes(rows[800:], rows[:800])
        named += found.cause is not None
        assert found.table().empty == found.sentence.startswith("Nothing")
    assert named <= 2
    assert len(found.table(everything=True)) == 6


def test_a_fault_that_lasts_for_most_of_a_recording_is_proposed():
    found = calo.root_causes(chain(1, 1000, 6.0 * (np.arange(1000) >= 200)))
    assert found.sentence.startswith("It began in b at step 200")
    assert calo.root_causes(NORMAL).period is None


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.permutations("abcd"), st.floats(-30, 30), st.integers(0, 9))
def test_units_order_and_holes_do_not_change_the_cause(order, power, seed):
    incident = chain(1, 200, 6.0 * LATE)
    incident = incident.mask(np.random.default_rng(seed).random(incident.shape) < 0.1)
    found = calo.root_causes((incident[list(order)] + 50) * 10**power, (NORMAL + 50) * 10**power)
    assert found.cause == "b"


def test_normal_running_that_holds_the_same_fault_is_pointed_out():
    found = calo.root_causes(
        calo.load(REACTOR, period=("2024-05-14 14:00", "2024-05-14 14:10")), REACTOR
    )
    assert found.cause is None
    assert found.notes[0].startswith("Cooling valve went far")


@pytest.mark.parametrize(
    ("clock", "when"),
    [
        ({"time": pd.date_range("2024-01-01", periods=1000, freq="h")}, "at 2024-01-26 00:00 and"),
        ({"time": pd.date_range("2024-01-01", periods=1000, freq="D")}, "on 2025-08-23 and"),
        ({"sample_id": np.arange(1000) // 250 + 7}, "at step 100 of case 9 and"),
    ],
)
def test_the_onset_is_told_on_the_datas_own_clock(clock, when):
    rows = chain(1, 1000, 6.0 * (np.arange(1000) // 100 == 6)).assign(**clock)
    assert when in calo.root_causes(rows).sentence


def test_channels_that_cannot_be_compared_are_named():
    found = calo.root_causes(chain(1, 200, 6.0 * LATE).drop(columns="d"), NORMAL)
    assert found.cause == "b"
    assert "in only one of the two recordings): d" in found.notes[0]


def test_one_channel_and_one_row_are_enough():
    assert calo.root_causes(np.array([[[40.0]]]), NORMAL[["a"]].to_numpy().T[None]).cause


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((NORMAL, NORMAL[:30]), {}, "At least 40 steps"),
        ((NORMAL,), {"period": (None, 790)}, "At least 40 steps"),
        ((NORMAL[:60],), {}, "too few to find an incident"),
        ((NORMAL, NORMAL), {"symptom": "e"}, "no channel named 'e'"),
        ((NORMAL, NORMAL), {"period": (0, 5)}, "either"),
        ((NORMAL.add_prefix("x"), NORMAL), {}, "no channel that can be compared"),
        ((NORMAL,), {"period": (900, 950)}, "no rows in that period"),
    ],
)
def test_refusals(arguments, keywords, message):
    with pytest.raises(calo.CaloError, match=message):
        calo.root_causes(*arguments, **keywords)


def test_two_flags_that_trip_at_once_are_tied_with_a_next_step_and_read_as_on_and_off():
    normal = chain(0, 600).assign(ok=1, alarm=0)
    incident = chain(1, 40).assign(ok=np.repeat([1, 0], 20), alarm=np.repeat([0, 1], 20))
    found = calo.root_causes(incident, normal)
    assert " or " in found.sentence and any("feeds which" in n for n in found.notes)
    layout = prediction_figure(found, ["ok", "a"]).plot.layout
    assert layout.yaxis.ticktext == ("off", "on") != layout.yaxis2.ticktext
