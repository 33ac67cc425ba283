import json
import re
import zipfile

import pandas as pd
import pytest
from typer.testing import CliRunner

from calo_core.base.errors import CaloError
from calo_core.cli import app

SYSTEMS = "simulated:count=8,steps=400,delays=fixed"


def bench(*words):
    return CliRunner().invoke(app, ["bench", *map(str, words)])


def test_the_table_the_tests_and_a_second_run():
    first = bench(SYSTEMS, "-m", "te,net-te").stdout
    assert first.startswith("Discovery: 8 data sets × 2 methods × 1 seed\n")
    assert "te beats net-te" in first
    assert "16 of 16 cells were stored" in bench(SYSTEMS, "-m", "te", "-m", "net-te").stdout


def test_json_and_csv_hold_the_same_cells(tmp_path):
    words = "chain:count=2", "--seeds", 2, "--max-lag", 6, "--measure", "f1", "--by", "data"
    result = json.loads(bench(*words, "--json", "-o", tmp_path / "cells.csv").stdout)
    cells = pd.read_csv(tmp_path / "cells.csv")
    assert len(cells) == 12 and result["settings"]["var"]["max_lag"] == 6
    assert cells["auroc"].tolist() == pytest.approx([cell["auroc"] for cell in result["cells"]])
    expected = cells.query("data == 'chain_1' and method == 'net-te'")["f1"].mean()
    assert result["table"]["chain_1"]["net-te"] == pytest.approx(expected)


def test_the_zip_has_aeons_figures_and_code_that_repeats_the_grid(tmp_path, capsys):
    assert bench(SYSTEMS, "-o", tmp_path / "all.zip").exit_code == 0
    with zipfile.ZipFile(tmp_path / "all.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    diagram = "figures/01 Mean rank by f1 on 8 data sets"
    assert files[f"{diagram}.pdf"].startswith(b"%PDF") and b"net-te" in files[f"{diagram}.svg"]
    assert re.search(rb"te wins here", files["figures/02 te against var.svg"])
    scope = {}
    exec(files["reproduce.py"], scope)
    assert scope["grid"].resumed == 24


def test_failed_cells_are_named_after_the_results_and_set_the_exit_code(tmp_path):
    words = "chain:count=2", "-m", "var", "-m", "te:max_lag=5000", "-o", tmp_path / "r.html"
    result = bench(*words)
    assert isinstance(result.exception, CaloError) and "2 of 4" in str(result.exception)
    assert "Failed: te:max_lag=5000 on chain_0" in result.stdout
    assert "2 failed" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "words", [("-o", "r.docx"), ("-o", "gone/r.csv"), ("--by", "size"), ("--read", "label")]
)
def test_a_slip_costs_no_cell(words, calo_home):
    assert isinstance(bench(SYSTEMS, *words).exception, CaloError)
    assert not list(calo_home.glob("bench/*"))
