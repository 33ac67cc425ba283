"""`calo effects` and `calo spectra`."""

import json
import re

import pandas as pd
import pytest

from calo_core.base.errors import CaloError
from tests.commands.test_graph import calo
from tests.planted import planted_csv, rhythmic_trials


def test_effects_are_told_and_written_in_the_files_units(tmp_path):
    file = planted_csv(tmp_path, ("rain (mm)", "flow (m³/s)", "silt", "wind"))
    push = "effects", file, "--source", "rain (mm)", "--size", 10
    lines = calo(*push, "-o", tmp_path / "e.csv", "-o", tmp_path / "e.html").stdout.splitlines()
    told = r"10 mm more rain raises flow by (\S+) m³/s \((\S+) to (\S+)\), most after 3 h"
    size, low, high = map(float, re.fullmatch(told, lines[0]).groups())
    assert low < 12 < high and "lowers silt" in lines[1] and "after 8 h" in lines[1]
    row = pd.read_csv(tmp_path / "e.csv").query("target == 'flow (m³/s)' and step == 3").iloc[0]
    assert (row.effect, row.delay, row.unit) == (pytest.approx(size, abs=0.05), "3 h", "m³/s")
    held = json.loads(calo(*push, "--lasting", "--horizon", 2, "--json").stdout)["effects"]
    assert [row["effect"] for row in held[:3]] == pytest.approx([10] * 3)
    assert "not seen to move another" in calo("effects", file, "--source", "wind").stdout


def test_spectra_bands_and_classes(tmp_path):
    rhythmic_trials().to_csv(file := tmp_path / "eeg.csv", index=False)
    lines = calo("spectra", file, "-o", tmp_path / "s.csv").stdout
    assert re.match(r"O1 → Pz is strongest at 1[01]\.\d Hz\n  C3 → Fz is strongest at 2[12]", lines)
    assert set(pd.read_csv(tmp_path / "s.csv")["frequency_unit"]) == {"Hz"}
    assert calo("spectra", file, "--band", "18-26 Hz").stdout.startswith("C3 → Fz is the only link")
    found = json.loads(
        calo("spectra", file, "--band", "alpha", "--compare", "open", "closed", "--json").stdout
    )
    assert [link["source"] for link in found["links"] if link["differs"]] == ["O1"]
    with pytest.raises(CaloError, match="Add --band"):
        calo("spectra", file, "--compare", "open", "closed")


def test_a_channel_that_switches_once_dates_the_change(tmp_path):
    table = pd.read_csv(planted_csv(tmp_path, rows=300))
    with pytest.raises(CaloError, match="Add --start"):
        calo("impact", tmp_path / "river.csv")
    law = (table.index >= 240) * 1
    table.assign(law=law, wind=table.wind - 4 * law).to_csv(tmp_path / "law.csv", index=False)
    given = "impact", tmp_path / "law.csv", "--outcome", "wind", "--controls", "none", "--json"
    found = json.loads(calo(*given).stdout)
    assert found["finding"].startswith("From 2024-01-11 on, wind") and found["controls"] == {}
    assert found["summary"][0]["low"] < -4 < found["summary"][0]["high"]


def test_a_scenario_takes_a_list_for_each_channel(tmp_path):
    given = "forecast", planted_csv(tmp_path, rows=600), "--given", "rain", "--given", "wind"
    found = json.loads(calo(*given, "--values", "4,2; 1", "--horizon", 6, "--json").stdout)
    steps = pd.DataFrame(found["forecasts"]).pivot(index="step", columns="channel").forecast
    assert steps.rain.tolist() == pytest.approx([4, 2, 2, 2, 2, 2])
    assert steps.flow[4] == pytest.approx(4.8, abs=1) and steps.wind[6] == pytest.approx(1)
    with pytest.raises(CaloError, match="must be a number"):
        calo(*given, "--values", "much")
