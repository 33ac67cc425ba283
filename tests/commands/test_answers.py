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
