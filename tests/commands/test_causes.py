import html
import json
import re

import pandas as pd
import pytest

from calo_core.base.errors import CaloError
from tests.commands.test_graph import calo
from tests.questions.root_causes.test_root_causes import LATE, NORMAL, chain


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"b": "=<b>$b$"}
    NORMAL.rename(columns=names).to_csv("normal.csv", index=False)
    chain(1, 200, 6.0 * LATE).rename(columns=names).to_csv("fault.csv", index=False, sep=";")
    pd.DataFrame({"cause": ["a", "=<b>$b$"], "effect": ["=<b>$b$", "c"]}).to_csv(
        "links.csv", index=False
    )


def test_the_reports_code_repeats_the_answer(tmp_path, capsys):
    words = "fault.csv --normal normal.csv --symptom c --knowledge links.csv -o r.html -o r.csv"
    sentence = calo("causes", *words.split()).stdout.splitlines()[0]
    assert sentence.startswith("It began in =<b>$b$ at step 60 and reached c")
    assert pd.read_csv("r.csv").verdict[:2].tolist() == ["likeliest cause", "follows a driver"]
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "=<b>$b$" not in page
    exec(html.unescape(re.search(r"(import calo_core as calo.*?)</", page, re.DOTALL)[1]), {})
    assert capsys.readouterr().out.startswith(sentence)


def test_a_period_of_one_recording():
    words = "causes", "Reactor with a fault", "--json", "--start"
    assert json.loads(calo(*words, "2024-05-14 14:00").stdout)["cause"] == "Cooling valve"
    quiet = json.loads(calo(*words, "2024-05-14 20:00", "--end", "2024-05-14 21:00").stdout)
    assert (quiet["cause"], quiet["channels"]) == (None, [])


def test_normal_running_is_not_written_over():
    with pytest.raises(CaloError, match="would replace the input"):
        calo("causes", "fault.csv", "--normal", "normal.csv", "-o", "normal.csv")
