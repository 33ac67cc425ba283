from dataclasses import replace

import calo_core as calo
from calo_core.data.systems import random_network
from calo_core.figures.bench.benchmark import grid_report

ODD = ["$\\nosuch{x}$", "<script>alert(1)</script>", "=1+1"]


def test_names_stay_text_even_when_every_method_ties():
    sets = [replace(random_network(3, 50), name=name) for name in ODD]
    grid = calo.bench(sets, dict.fromkeys(ODD, lambda data, seed: {"auroc": 0.5}))
    report = grid_report(grid, "auroc", "data", {})
    assert len(report.figures) == 4
    assert b"<script>alert" not in report.html()
    assert grid.compare().pairs["p_holm"].tolist() == [1, 1, 1]
    assert b"There is no test" in report.html() and b"No clear difference" not in report.html()


def test_a_grid_whose_cells_all_failed_still_has_a_report():
    grid = calo.bench(random_network(3, 50), {"broken": lambda data, seed: 1 / 0})
    assert b"ZeroDivisionError" in grid_report(grid, grid.measure(), "data", {}).html()
