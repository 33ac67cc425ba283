import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import calo_core
from calo_core.base.errors import CaloError
from calo_core.cli import app
from calo_core.commands.explain import View
from calo_core.runs.saved import save_run
from tests.explain.trained import CHANNELS, WRONG, as_csv, study, trained


@pytest.fixture
def explain(tmp_path):
    """On a file whose columns are in another order than in training."""
    words = ["explain", save_run(trained()), as_csv(tmp_path / "new.csv", CHANNELS[::-1])]

    def run(*more):
        given = list(map(str, [*words, *more]))
        return CliRunner().invoke(app, given, catch_exceptions=False).stdout

    return run


def test_the_files_hold_the_maps_that_python_gives(explain, tmp_path):
    outputs = [word for end in ("npz", "csv", "html") for word in ("-o", tmp_path / f"maps.{end}")]
    printed = explain("--case", "c61", "--case", "c60", *outputs)
    truth = study()[0]
    assert printed.startswith(
        f"Case c61 looks like {truth.labels[61]}, most of all in {CHANNELS[1]}"
    )
    expected = calo_core.grad_cam(trained().model, [truth.cases[61], truth.cases[60]])
    np.testing.assert_allclose(np.load(tmp_path / "maps.npz")["maps"], expected, atol=1e-4)
    evidence = pd.read_csv(tmp_path / "maps.csv")["evidence"]
    np.testing.assert_allclose(evidence, expected.ravel(), atol=1e-4)


def test_picks_classes_and_runs(explain):
    def described(*words):
        return pd.DataFrame(json.loads(explain(*words, "--json"))["maps"])

    assert f"c{WRONG}" in described("--pick", "mistakes")["case"].tolist()
    assert len(described("--pick", "all")) == 30
    two = described("--case", "c60", "--class", "wave", "--class", "bump")
    assert two["explained"].tolist() == ["wave", "bump"]
    runs = described(
        "--case", "c60", "--against", save_run(trained("paper")), "--method", "original"
    )
    assert runs["per_channel"].tolist() == [True, False]


@pytest.mark.parametrize("view", [view for view in View if view != View.MAPS])
def test_every_view_is_written(explain, tmp_path, view):
    outputs = ["-o", tmp_path / "view.csv", "-o", tmp_path / "view.html"]
    assert json.loads(explain("--view", view, *outputs, "--json"))["findings"]
    # No link tells these classes apart.
    assert len(pd.read_csv(tmp_path / "view.csv")) > 0 or view in (View.LINKS, View.CLASS_LINKS)
    assert b"Plotly.newPlot" in (tmp_path / "view.html").read_bytes()


def test_slips_are_named(explain, tmp_path):
    for words, message in [
        (["--case", "c600"], "Did you mean 'c60'"),
        (["--class", "Bump"], "no class 'Bump'"),
        (["--view", "channels", "-o", tmp_path / "a.npz"], "End it in one of .html"),
        (["--pick", "all", "-o", tmp_path / "a.html"], "up to 12 maps"),
        (["--pick", "all", "--case", "c60"], "either --case or --pick"),
    ]:
        with pytest.raises(CaloError, match=message):
            explain(*words)
