"""What the public functions take as data, and what they say to a slip."""

import inspect

import numpy as np
import pandas as pd
import pytest

import calo_core as calo
from calo_core.data.pieces import clock_of
from tests.released.stored import FILES, FOLDER, RUNS

CALLS = {
    "transfer_entropy": lambda data, graph: calo.transfer_entropy(data, pooled=True),
    "discover": lambda data, graph: calo.discover(data).scores,
    "fit_sat": lambda data, graph: calo.fit_sat(data, max_lag=2).graph.lags,
    "effects": lambda data, graph: calo.effects(data, graph, graph.channels[0], 3).effect,
    "held_out_forecasts": lambda data, graph: calo.held_out_forecasts(data, graph).table(),
    "variance_shares": lambda data, graph: calo.variance_shares(data, graph),
    "spectral_links": lambda data, graph: calo.spectral_links(data, graph).table(),
    "link_evidence": lambda data, graph: calo.link_evidence(data, graph, *graph.channels).sentence,
    "link_stability": lambda data, graph: calo.link_stability(data, graph).scores,
    "same_step_pairs": lambda data, graph: calo.same_step_pairs(data, graph),
    "impact": lambda data, graph: impact_on_the_first(data),
    "forecast": lambda data, graph: calo.forecast(data).forecast,
    "self_check": lambda data, graph: calo.self_check(data, graph, 2).sentence,
    "root_causes": lambda data, graph: calo.root_causes(data, data).sentence,
    "graphs_over_time": lambda data, graph: calo.graphs_over_time(data, periods=2).table(),
    "compare_periods": lambda data, graph: calo.compare_periods(data).differences,
    "compare_classes": lambda data, graph: calo.compare_classes(data, "wet", "dry").differences,
    "compare_in_band": lambda data, graph: (
        calo.compare_in_band(data, graph, "wet", "dry", (0.1, 0.3)).differences
    ),
}


def impact_on_the_first(source):
    """Channel or, in a panel, case."""
    data = calo.load(source)
    outcome = data.channels[0] if len(data.cases) == 1 else data.case_name(0)
    return calo.impact(source, outcome, clock_of(data, 0)[150]).effect


def pumping(steps=400):
    pump, noise = np.random.default_rng(0).normal(size=(2, steps))
    return pd.DataFrame({"pump": pump, "flow": np.roll(pump, 1) + noise}).round(3)


@pytest.fixture(scope="module")
def frame():
    return pumping()


@pytest.fixture(scope="module")
def graph(frame):
    return calo.discover(frame)


def test_no_public_function_of_data_is_left_out():
    functions = filter(inspect.isfunction, (getattr(calo, name) for name in calo.__all__))
    firsts = {each.__name__: next(iter(inspect.signature(each).parameters)) for each in functions}
    assert {*CALLS} == {
        name for name, first in firsts.items() if first in ("data", "X", "incident")
    }


@pytest.mark.parametrize("name", CALLS)
def test_a_function_of_data_takes_what_load_does(name, frame, tmp_path):
    if name in ("compare_classes", "compare_in_band"):
        case = np.arange(len(frame)) // 50
        table = frame.assign(case=case, label=np.where(case % 2, "wet", "dry"))
        others = []
    else:
        table = frame.assign(time=pd.date_range("2020", periods=len(frame), freq="h"))
        others = [[frame[:200], frame[200:]], frame.to_numpy().T]
    table.to_csv(tmp_path / "pump.csv", index=False)
    for source in [table, tmp_path / "pump.csv", *others][: 1 if name == "fit_sat" else None]:
        data = calo.load(source)
        graph = calo.discover(data)
        assert str(CALLS[name](source, graph)) == str(CALLS[name](data, graph))


@pytest.mark.parametrize(
    "name", ["link_evidence", "link_stability", "same_step_pairs", "self_check", "effects"]
)
def test_a_graph_is_refused_with_other_data(name, frame, graph):
    with pytest.raises(calo.CaloError, match="other channels than the data"):
        CALLS[name](calo.load(frame.add_prefix("old ")), graph)


@pytest.mark.parametrize(
    "part", ["forbidden", "required", "inputs", "order", "possible", "when", "transforms"]
)
def test_a_part_of_knowledge_may_be_none_and_not_a_number(part):
    assert calo.Knowledge(**{part: None}) == calo.Knowledge()
    with pytest.raises(calo.CaloError, match=f"^{part} takes"):
        calo.Knowledge(**{part: 5})


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"order": [["pump"], ["flow"], ["pump"]]}, "pump is in tiers 1 and 3"),
        ({"order": "pump"}, "order takes"),
        ({"order": [1, 2]}, "order takes"),
        ({"required": [3]}, "required takes"),
        ({"transforms": ["pump"]}, "transforms takes"),
        ({"when": [("pump", 1, -1)]}, "No step of data meets"),
    ],
)
def test_knowledge_that_makes_no_sense_is_refused(parts, words, frame):
    with pytest.raises(calo.CaloError, match=words):
        calo.discover(frame, knowledge=parts)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("tier,pump,1\ntier,flow,2\ntier,pump,3", "pump is in tiers 1 and 3"),
        ("log,pump,\nchange,pump,", "both log and change for pump"),
    ],
)
def test_a_knowledge_file_that_contradicts_itself_is_refused(rows, words, tmp_path):
    (tmp_path / "facts.csv").write_text(f"fact,channel,value\n{rows}\n")
    with pytest.raises(calo.CaloError, match=words):
        calo.Knowledge.read(tmp_path / "facts.csv")


@pytest.mark.parametrize("kind", [pd.Index, np.array, iter])
def test_an_order_is_any_sequence_of_names(kind, frame, graph):
    names = list(frame.columns)
    given, plain = (calo.effects(frame, graph, "pump", 3, order=o) for o in (kind(names), names))
    np.testing.assert_array_equal(given.effect, plain.effect)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda data, graph: calo.effects(data, graph, "pump", order=5), "order takes"),
        (lambda data, graph: calo.effects(data, graph, "pump", order=["pump", 1]), "order must"),
        (lambda data, graph: calo.root_causes(data, period=5), "period takes a start and an end"),
        (lambda data, graph: calo.root_causes(data, period=(300, 399), case="1"), "case must"),
        (lambda data, graph: calo.compare_periods(data, 5), "first takes a start and a stop"),
        (lambda data, graph: calo.compare_periods(data, None, ("a", "b")), "A period must"),
    ],
)
def test_a_slip_in_a_keyword_is_named(call, words, frame, graph):
    with pytest.raises(calo.CaloError, match=words):
        call(frame, graph)


@pytest.mark.parametrize("after", ["1e400 s", "1e300 s", "1e-320 Hz", 10**30])
def test_a_time_beyond_all_measure_is_refused(after, frame):
    marked = frame.assign(time=np.arange(400) / 10, cue=np.arange(400) % 50 == 9)
    with pytest.raises(calo.CaloError, match=r"after must be a time|shorter times"):
        calo.load(marked.rename(columns={"time": "time (s)"}), events="cue", after=after)


def test_a_run_prepares_and_explains_a_file():
    run = calo.load_run(FOLDER / "home" / "runs" / RUNS["default"]["id"], device="cpu")
    path = FILES / RUNS["default"]["new"]
    cases = run.prepare(path).cases
    np.testing.assert_array_equal(calo.grad_cam(run.model, path), calo.grad_cam(run.model, cases))
