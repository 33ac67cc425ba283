"""`calo.plot` draws every kind of result."""

import numpy as np
import pandas as pd
import pytest

import calo_core as calo
from calo_core.questions import plotting
from tests.planted import flipping_table


@pytest.fixture(scope="module")
def data():
    return calo.load(flipping_table()[:600])


@pytest.fixture(scope="module")
def graph(data):
    return calo.discover(data, max_lag=4)


PAIR = {"source": "ads", "target": "sales"}
NEEDS = {"paths": {"target": "sales"}, "shares": {"target": "sales"}}
NEEDS |= {"forecast": {"channel": "sales"}, "spectrum": PAIR, "delay": PAIR, "lags": PAIR}
TRUTH = pd.DataFrame([PAIR])
RESULTS = {
    "Dataset": lambda data, graph: data,
    "CausalGraph": lambda data, graph: graph,
    "LinkEvidence": lambda data, graph: calo.link_evidence(data, graph, **PAIR),
    "Stability": lambda data, graph: calo.link_stability(data, graph, 2),
    "SelfCheck": lambda data, graph: calo.self_check(data, graph, 2),
    "PeriodGraphs": lambda data, graph: calo.graphs_over_time(data, periods=2),
    "Contrast": lambda data, graph: calo.compare_periods(data),
    "Effects": lambda data, graph: calo.effects(data, graph, "ads"),
    "Impact": lambda data, graph: calo.impact(data, "sales", "2024-01-05"),
    "Forecast": calo.forecast,
    "DataFrame": calo.variance_shares,
    "Forecasts": calo.held_out_forecasts,
    "SpectralLinks": calo.spectral_links,
    "RootCauses": lambda data, graph: calo.root_causes("Reactor with a fault"),
    "Sat": lambda data, graph: calo.fit_sat(data, max_lag=4),
    "GraphScore": lambda data, graph: calo.score_graph(graph, TRUTH),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_every_view_has_a_title_and_something_drawn(data, graph, kind):
    result = RESULTS[kind](data, graph)
    for view in plotting._VIEWS[kind]:
        figure = calo.plot(result, view, **NEEDS.get(view, {}))
        assert figure.data and figure.layout.title.text, view


def test_a_run_its_maps_and_a_grid():
    from calo_core.evaluate.record import Settings
    from calo_core.evaluate.run import train_and_test

    data = calo.load("BasicMotions")
    run, two = train_and_test(data, Settings(epochs=1)), data.select(cases=[0, 1])
    assert np.shape(calo.plot(run).data[0].z) == (4, 4)
    maps = calo.plot(calo.grad_cam(run.model, two.cases), data=two)
    assert [trace.type for trace in maps.data].count("heatmap") == 2
    grid = calo.bench(["simulated:count=2"], ["te", "var"], jobs=1)
    assert [trace.name for trace in calo.plot(grid).data] == ["te", "var"]


def test_a_legend_stays_clear_of_the_title(data, graph):
    layout = calo.plot(calo.effects(data, graph, "ads"), "paths", target="sales").layout
    assert layout.title.subtitle.text and (layout.legend.y, layout.legend.yref) == (0, "container")


def test_a_slip_names_the_way_out(data, graph):
    with pytest.raises(calo.CaloError, match="'graph', 'matrix', 'drivers'"):
        calo.plot(graph, "table")
    with pytest.raises(calo.CaloError, match="takes target"):
        calo.plot(calo.effects(data, graph, "ads"), "paths")
    with pytest.raises(calo.CaloError, match="table of variance_shares"):
        calo.plot(graph.edges(), target="sales")
    with pytest.raises(calo.CaloError, match="no figure of a str"):
        calo.plot("graph")
