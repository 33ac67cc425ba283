from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import calo_core as calo
from calo_core.base.errors import CaloError
from calo_core.evaluate.bench.peers import PEERS


def system(draw):
    """a -> b after 2 steps and c -> d at once, beside a flat channel, a copy and a gap."""
    a, b, c, d = draw(size=(4, 800))
    b[2:] += 0.8 * a[:-2]
    values = np.array([np.ones(800), a, b, c, d + c, 2 * d + 2 * c])
    values[1, 100] = np.nan
    truth = pd.DataFrame({"source": ["a", "c"], "target": ["b", "d"], "lag": [2, 0]})
    return calo.Dataset([values], ["flat", "a", "b", "c", "d", "copy"], truth=truth)


def test_pcmci_plus_leaves_a_lone_same_step_link_undirected():
    data = system(np.random.default_rng(1).normal)
    graph = PEERS["pcmci+"].graph(data, alpha=0.001)
    assert graph.edges()[["source", "target", "lag"]].to_numpy().tolist() == [["a", "b", 2]]
    assert graph.undirected_edges()[["first", "second"]].to_numpy().tolist() == [["c", "d"]]
    grid = calo.bench(data, ["pcmci+:alpha=0.001"], max_lag=3)
    assert grid.cells.f1.tolist() == [0.75]
    assert grid.shown() == ["f1", "precision", "auroc"]


def test_var_lingam_orients_it_by_its_noise():
    pytest.importorskip("lingam")
    grid = calo.bench(system(np.random.default_rng(1).uniform), "varlingam")
    assert grid.cells[["recall", "lag_accuracy"]].to_numpy().tolist() == [[1, 1]]


def test_a_peer_that_is_absent_is_refused_before_any_cell(monkeypatch):
    monkeypatch.setitem(PEERS, "pcmci+", replace(PEERS["pcmci+"], package="not-installed"))
    with pytest.raises(CaloError, match=r"PCMCI\+ needs .* uv pip install andrey-core"):
        calo.bench("chain", ["te", "pcmci+"])
