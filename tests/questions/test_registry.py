"""The manual's new question gets its command, its tab, its section and its export."""

import json
import re
import sys
from pathlib import Path

import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from calo_core.cli import app
from calo_core.commands.question import command_of
from calo_core.questions.registry import QUESTIONS
from tests.pages.test_causal_graph import opened, words
from tests.planted import planted_csv

MANUAL = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text("utf-8")
IMPORTS = """
from calo_core.causal.drivers import driver_ranking
from calo_core.figures.answer import Answer
from calo_core.questions.question import Option, Question
"""


@pytest.fixture
def busiest(tmp_path, monkeypatch):
    example = re.search(r"```py\n(.*?)```", MANUAL, re.DOTALL)[1]
    (tmp_path / "busiest").mkdir()
    for name, code in re.findall(r"# questions/(\S+\.py).*\n([^#]+)", example):
        (tmp_path / name).write_text(IMPORTS + code)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(QUESTIONS, "busiest", __import__("busiest").QUESTION)
    yield QUESTIONS["busiest"]
    for name in ("busiest", "busiest.answer"):
        sys.modules.pop(name, None)


def test_one_folder_and_one_line_give_every_surface(busiest, tmp_path):
    file, alone = planted_csv(tmp_path), typer.Typer()
    alone.command()(command_of(busiest))
    given = [file, "--count", 2, "-o", tmp_path / "b.csv", "-o", tmp_path / "b.html"]
    result = CliRunner().invoke(alone, list(map(str, given)), catch_exceptions=False)
    assert result.stdout.startswith("rain has the most links")
    assert pd.read_csv(tmp_path / "b.csv").channel.tolist() == ["rain", "flow"]
    assert "<h2>rain has the most links</h2>" in (tmp_path / "b.html").read_text("utf-8")

    page = opened(pd.read_csv(file), tab="Busiest")
    page.number_input(key="busiest.count").set_value(1).run()
    assert "rain has the most links" in words(page) and len(page.dataframe[-1].value) == 1
    report = opened(pd.read_csv(file), "report")
    report.checkbox(key="report.busiest").check().run()
    assert "Busiest · 0 figures · 1 table" in words(report)


@pytest.mark.parametrize("name", ["drivers", "variation", "stability", "over-time", "compare"])
def test_a_command_gives_json_and_a_table(name, tmp_path):
    given = [
        name,
        planted_csv(tmp_path, rows=400),
        "--max-lag",
        5,
        "-o",
        tmp_path / "a.csv",
        "--json",
    ]
    result = json.loads(
        CliRunner().invoke(app, list(map(str, given)), catch_exceptions=False).stdout
    )
    assert "rain" in json.dumps(result) and result["finding"]
    assert "rain" in (tmp_path / "a.csv").read_text("utf-8")


def test_help_has_the_commands_own_options_apart_and_first():
    text = CliRunner().invoke(app, ["effects", "--help"]).stdout
    marks = "--source", "Options for the graph", "--method", "Options for reading", "--sheet"
    assert sorted(marks, key=text.index) == list(marks)
