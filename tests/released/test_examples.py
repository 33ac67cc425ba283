"""A program that follows the manual of 0.1.0 keeps working."""

import re

import pytest

import calo_core as calo
from tests.released.stored import FOLDER
from tests.test_docs import EXAMPLE, ROOT

_, *PARTS = re.split(r"(?m)^## (.*)$", (FOLDER / "examples.md").read_text("utf-8"))
PAGES = dict(zip(PARTS[::2], map(EXAMPLE.findall, PARTS[1::2]), strict=True))
NAMES = """CaloError Dataset load transfer_entropy CausalGraph discover fit_sat simulate_system
score_graph read_truth link_evidence link_stability same_step_pairs driver_ranking drivers_of
self_check graphs_over_time compare_classes compare_periods CaLoNetClassifier grad_cam load_run
bench cluster"""


def changed(page):
    """test_docs.py runs a page that still begins with the same examples."""
    today = EXAMPLE.findall((ROOT / page).read_text("utf-8")) if (ROOT / page).exists() else []
    return today[: len(PAGES[page])] != PAGES[page]


@pytest.mark.parametrize("page", PAGES)
def test_examples_still_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program, variables = "\n".join(PAGES[page]), {}
    if not changed(page):
        program = "\n".join(re.findall(r"(?m)^(?:from|import) .*", program))
    exec(compile(program, page, "exec"), variables)
    assert variables["calo"] is calo


def test_public_names_still_exist():
    assert [name for name in NAMES.split() if not callable(getattr(calo, name, None))] == []
