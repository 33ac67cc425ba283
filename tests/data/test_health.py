from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest

from calo_core.data.health import check_health, summary, unusable_channels
from calo_core.data.loading import load

RNG = np.random.default_rng(0)


def test_constant_copied_and_empty_channels_are_named():
    x, y = RNG.normal(size=(2, 2000))
    rare = np.arange(2000) == 3
    table = {
        "x": x,
        "flat": 7.0,
        "fahrenheit": np.where(y > 2, np.nan, 1.8 * x + 32),
        "almost": x + 0.01 * y,
        "empty": np.nan,
        "sparse": np.where(x > 2, y, np.nan),
        "sparse but testable": np.where(x < -1, y, np.nan),
        "alarm": rare * 1.0,
        "other alarm": np.roll(rare, 2) * 1.0,
    }
    found = unusable_channels(load(pd.DataFrame(table)))
    assert found.pop("sparse").startswith("is mostly empty (9")
    assert found == {"flat": "is constant", "fahrenheit": "duplicates x", "empty": "is empty"}


def test_copies_among_many_channels_and_of_rare_events():
    values = RNG.normal(size=(300, 3000))
    values[299] = -2 * values[4]
    values[:2] = np.arange(3000) == 3
    assert unusable_channels(load(values)) == {"1": "duplicates 0", "299": "duplicates 4"}


@pytest.mark.parametrize("size", [1e100, 1e-100])
def test_copies_are_found_at_any_size(size):
    x, y = size * RNG.normal(size=(2, 500))
    assert unusable_channels(load(np.array([x, y, 2 * x]))) == {"2": "duplicates 0"}


def test_the_example_is_healthy_and_knows_its_links():
    data = load("River catchment")
    assert check_health(data).findings == []
    assert summary(data).startswith("11 channels over 2,400 steps of 1 h, from 2024-03-01")
    assert data.select(channels=["Rain", "Upper flow"]).truth.to_numpy().tolist() == [
        ["Rain", "Upper flow", 3]
    ]


def test_class_balance():
    labels = ["10"] * 9 + ["2", "Run", "run"]
    health = check_health(load(RNG.normal(size=(12, 2, 5)), labels=labels))
    assert list(health.classes.items()) == [("2", 1), ("10", 9), ("Run", 1), ("run", 1)]
    assert "unbalanced: class 10 has 9 cases" in health.findings[0]
    assert "Run and run" in health.findings[1]


def test_digest_covers_every_field_that_bears_on_a_result():
    data = load(RNG.normal(size=(1, 2, 5)))
    others = {
        "cases": [data.cases[0] + 1e-12],
        "channels": ["p", "q"],
        "name": "other",
        "step": load(data, step="1 s").step,
        "states": {"0": ("off", "on")},
        "events": [np.array([(1.0, "go")], "f8,U2")],
        "units": {"0": "m"},
        "preparation": {"window": 5},
        "label_kind": "number",
        "lost_classes": {"b": 3},
        "truth": pd.DataFrame([["0", "1", 1]]),
        "origins": np.array([[0, 0, 5]]),
        **dict.fromkeys(("labels", "case_ids", "subjects", "splits"), np.array(["a"])),
        **{name: [np.array([1])] for name in ("times", "breaks", "skipped", "row_labels")},
    }
    of_the_source = {"notes", "reading", "rows", "label_name", "stream"}
    assert {field.name for field in fields(data)} - set(others) == of_the_source
    digests = {replace(data, **{name: value}).digest for name, value in others.items()}
    assert len(digests | {data.digest}) == len(others) + 1
