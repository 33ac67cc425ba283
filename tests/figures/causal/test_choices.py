"""What the user chose shows in the headline and in every export."""

import numpy as np
import pandas as pd
from typer.testing import CliRunner

import calo_core as calo
from calo_core.cli import app
from calo_core.figures.causal.findings import basis, drivers_finding, main_finding


def seasonal(steps=730):
    rain, noise = np.random.default_rng(1).normal(size=(2, steps))
    days = pd.date_range("2021", periods=steps)
    return pd.DataFrame({"date": days, "rain": rain, "flow": np.roll(rain, 1) + noise})


def test_a_graph_with_its_trends_kept_claims_less_and_says_why():
    tested, kept = (calo.discover(seasonal(), skip=skip) for skip in ("nonlinear", "trends"))
    assert main_finding(tested).startswith("rain drives flow")
    assert "keeps chance links to 5%" in basis(tested)
    assert main_finding(kept).startswith("rain may drive flow")
    assert drivers_finding(kept, 1).startswith("flow may be driven by rain")
    assert "You chose to keep the trends" in basis(kept)
    assert "keeps chance links" not in basis(kept)


def test_the_commands_exports_say_what_was_chosen(tmp_path):
    seasonal().to_csv(tmp_path / "river.csv", index=False)
    calo.Knowledge(when=[("month", 3, 8)]).to_csv(tmp_path / "facts.csv")
    given = [tmp_path / "river.csv", "--knowledge", tmp_path / "facts.csv", "--skip", "trends"]
    for command, name in [
        (["graph"], "graph.graphml"),
        (["graph"], "graph.html"),
        (["effects", "--source", "rain"], "effects.html"),
        (["spectra"], "spectra.html"),
    ]:
        result = CliRunner().invoke(app, [*map(str, [*command, *given, "-o", tmp_path / name])])
        assert result.exit_code == 0, result.output
        text = (tmp_path / name).read_text()
        assert "Only the steps when the month is from March to August" in text, name
        assert "keep the trends" in text, name


def test_the_periods_that_are_compared_by_default_halve_the_chosen_steps():
    contrast = calo.compare_periods(seasonal(365), knowledge={"when": [("month", 1, 4)]})
    assert contrast.names == ("2021-01-01 to 2021-03-01", "2021-03-02 to 2021-04-30")
