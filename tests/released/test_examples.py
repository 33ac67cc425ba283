"""A program that follows the manual of an earlier release keeps working."""

import re

import pytest

import calo_core as calo
from tests.released.stored import RELEASES
from tests.test_docs import EXAMPLE, ROOT


def pages_in(folder):
    _, *parts = re.split(r"(?m)^## (.*)$", (folder / "examples.md").read_text("utf-8"))
    return zip(parts[::2], map(EXAMPLE.findall, parts[1::2]), strict=True)


PAGES = [
    pytest.param(page, examples, id=f"{release}-{page}")
    for release, folder in RELEASES.items()
    for page, examples in pages_in(folder)
]
NAMES = """CaloError Dataset load transfer_entropy CausalGraph discover fit_sat simulate_system
score_graph read_truth link_evidence link_stability same_step_pairs driver_ranking drivers_of
self_check graphs_over_time compare_classes compare_periods CaLoNetClassifier grad_cam load_run
bench cluster Knowledge effects held_out_forecasts variance_shares spectral_links compare_in_band
root_causes"""


def changed(page, examples):
    """test_docs.py runs a page that still begins with the same examples."""
    today = EXAMPLE.findall((ROOT / page).read_text("utf-8")) if (ROOT / page).exists() else []
    return today[: len(examples)] != examples


@pytest.mark.parametrize(("page", "examples"), PAGES)
def test_examples_still_run(page, examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program, variables = "\n".join(examples), {}
    if not changed(page, examples):
        program = "\n".join(re.findall(r"(?m)^(?:from|import) .*", program))
    exec(compile(program, page, "exec"), variables)
    assert variables["calo"] is calo


def test_public_names_still_exist():
    assert [name for name in NAMES.split() if not callable(getattr(calo, name, None))] == []
