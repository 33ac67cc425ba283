"""What every command on data does before its own work."""

import os
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from calo_core.base.errors import CaloError
from calo_core.cli import app
from tests.released.stored import FILES, RUNS, restore

RUN = RUNS["default"]["id"]


def calo(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FILES, tmp_path / "files"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    os.link("cases.csv", "twin.csv")
    Path("folder").mkdir()
    for name in ("folder/a.csv", "data.zip", "run.zip", "a_TRAIN.csv", "a_TEST.csv"):
        Path(name).write_text("refused before it is read")


@pytest.mark.parametrize(
    "line",
    [
        "graph cases.csv -o cases.csv",
        "graph chain.csv cases.csv -o links.csv -o folder/../cases.csv",
        "graph ~/files/cases.csv -o twin.csv",
        "graph folder -o folder/a.csv",
        "train data.zip -o ./data.zip",
        "predict run.zip cases.csv -o cases.csv",
        "explain run.zip cases.csv -o cases.csv",
        "report data.zip -o data.zip",
        "report cases.csv --run run.zip -o run.zip",
        "bench chain.csv -o chain.truth.csv",
        "bench a_TRAIN.csv -o a_TEST.csv",
        "bench folder -o folder/a.csv",
    ],
)
def test_an_output_that_is_an_input_is_refused(line):
    output = Path(line.split()[-1])
    before = output.read_bytes()
    with pytest.raises(CaloError, match="would replace the input"):
        calo(line)
    assert output.read_bytes() == before


def test_an_earlier_output_may_be_replaced():
    Path("links.csv").write_text("old")
    calo("graph chain.csv -o links.csv")
    assert "rain,soil" in Path("links.csv").read_text()


@pytest.mark.parametrize(
    "line",
    [
        "graph odd.csv --json",
        "report odd.csv",
        "train odd.csv --epochs 1 --no-baseline",
        f"predict {RUN} odd.csv",
        f"explain {RUN} odd.csv",
    ],
)
def test_what_reading_changed_is_printed(line, calo_home):
    restore(calo_home)
    header, first, *rows = Path("cases.csv").read_text().splitlines()
    cells = first.split(",")
    first = ",".join([*cells[:2], "-9999", *cells[3:]])
    remarks = [f"{row},seen by {number}th shift" for number, row in enumerate([first, *rows])]
    Path("odd.csv").write_text("\n".join([f"{header},remark", *remarks]))
    notes = calo(line).stderr
    assert "Note: Not channels: remark (text)." in notes and "1 cell of x, marked -9999" in notes
    assert "separated by" not in notes


def test_a_benchmark_says_what_reading_changed():
    chain = Path("chain.csv")
    chain.write_text(chain.read_text() + "-9999,0,0\n")
    assert (
        "chain: Read as missing: 1 cell of rain" in calo("bench chain.csv -m var --jobs 1").stdout
    )
