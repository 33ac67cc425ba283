import json
import subprocess
import sys

import networkx as nx
import pandas as pd
import pytest
from typer.testing import CliRunner

from calo_core.base.errors import CaloError
from calo_core.cli import app
from tests.planted import every_kind_table, planted_csv


def calo(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.mark.parametrize("method", ["te", "var"])
def test_every_output_names_the_planted_links(tmp_path, method):
    outputs = [
        word for suffix in ("csv", "GraphML", "html") for word in ("-o", tmp_path / f"g.{suffix}")
    ]
    result = calo("graph", planted_csv(tmp_path), "--method", method, "--alpha", 0.001, *outputs)
    assert result.stdout.startswith("rain drives flow after 3 h")
    links = pd.read_csv(tmp_path / "g.csv")[["source", "target", "lag"]].to_numpy().tolist()
    assert links == [["rain", "flow", 3], ["flow", "silt", 5]]
    assert list(nx.read_graphml(tmp_path / "g.GraphML").edges) == [
        ("rain", "flow"),
        ("flow", "silt"),
    ]
    assert "rain \\u2192 flow" in (tmp_path / "g.html").read_text(encoding="utf-8")


def test_json_follows_the_threshold(tmp_path):
    result = json.loads(calo("graph", planted_csv(tmp_path), "--threshold", 0.3, "--json").stdout)
    assert [(link["source"], link["lag"]) for link in result["links"]] == [("rain", 3)]


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(CaloError, match=r"\.graphml"):
        calo("graph", planted_csv(tmp_path), "-o", tmp_path / "links.docx")


def test_exit_codes_and_messages(tmp_path):
    command = [sys.executable, "-m", "calo_core.cli", "graph"]
    absent = subprocess.run([*command, tmp_path / "gone.csv"], capture_output=True, text=True)
    assert (absent.returncode, absent.stdout) == (1, "")
    assert "no file named gone.csv" in absent.stderr and "Traceback" not in absent.stderr
    assert subprocess.run(command, capture_output=True).returncode == 2


def test_help_imports_no_numerical_library():
    script = "import sys, calo_core.cli; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_knowledge_holds_among_the_chosen_channels_and_is_never_written_over(tmp_path):
    facts, data = tmp_path / "facts.csv", planted_csv(tmp_path)
    facts.write_text("fact,channel,target\nforbidden,flow,silt\ninput,rain")
    links = json.loads(calo("graph", data, "--knowledge", facts, "--json").stdout)["links"]
    assert ("flow", "silt") not in [(link["source"], link["target"]) for link in links]
    two = calo("graph", data, "--knowledge", facts, "--channel", "rain", "--channel", "flow")
    assert two.stdout.startswith("rain drives flow")
    with pytest.raises(CaloError, match="would replace the input"):
        calo("graph", data, "--knowledge", facts, "-o", facts)


def test_an_empty_graph_names_the_option_to_try(tmp_path):
    result = calo("graph", planted_csv(tmp_path), "--max-lag", 2)
    assert "such as rain → flow" in result.stdout and "--max-lag 25]" in result.stdout


def test_lines_and_hidden_drivers_are_printed_apart_from_the_arrows(tmp_path):
    every_kind_table().to_csv(tmp_path / "kinds.csv", index=False)
    result = json.loads(calo("graph", tmp_path / "kinds.csv", "--json").stdout)
    assert ("pump", "tank") in [(echo["source"], echo["target"]) for echo in result["echoes"]]
    assert [(line["first"], line["second"]) for line in result["undirected"]] == [("left", "right")]
    assert {link["source"] for link in result["links"]} == {"pump", "gauge"}
    assert result["hidden_drivers"] == [["s1", "s2", "s3", "s4", "s5"]]
