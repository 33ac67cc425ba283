"""Labels that are missing, and classes that only look so."""

import numpy as np
import pandas as pd
import pytest

from tests.data.schema.readings import csv

CASES, STEPS = 24, 10
AMOUNTS = np.random.default_rng(1).uniform(10, 60, CASES).round(1).astype(str).tolist()
LABELS = {
    "amounts": ("target", AMOUNTS),
    "numbered": ("label", ["0", "1", "2"] * 8),
    "worded": ("label", ["walk", "run"] * 12),
    "guessed": ("outcome", ["well", "ill"] * 12),
}


def table(column, labels):
    values = np.random.default_rng(0).normal(size=(CASES * STEPS, 2)).round(3)
    frame = pd.DataFrame(values, columns=["a", "b"])
    return frame.assign(
        sample_id=np.arange(len(frame)) // STEPS, **{column: np.repeat(labels, STEPS)}
    )


@pytest.mark.parametrize("word", ["n/a", "NA", "NaN", "#N/A", "#DIV/0!", "?", "-"])
@pytest.mark.parametrize("kind", LABELS)
def test_a_word_for_a_missing_cell_is_no_label(read, kind, word):
    column, labels = LABELS[kind]
    frame = table(column, labels)
    frame.loc[[0, 35, *range(50, 60)], column] = word
    data = read(csv(frame))
    assert data.labels.tolist() == [*labels[:5], "", *labels[6:]]
    assert (data.channels, data.has_numbers) == (["a", "b"], kind == "amounts")
    assert f"12 cells of {column}, marked {word}" in " ".join(data.notes)


@pytest.mark.parametrize(
    ("kind", "marker"),
    [("amounts", "-999"), ("amounts", "-99"), ("amounts", "error"), ("numbered", "-9999")],
)
def test_a_marker_is_no_label(read, kind, marker):
    column, labels = LABELS[kind]
    typed = [marker if case % 8 == 3 else label for case, label in enumerate(labels)]
    content = csv(table(column, typed))
    data = read(content)
    assert data.labels.tolist() == [label.replace(marker, "") for label in typed]
    assert read(content, **data.reading.settings).labels.tolist() == data.labels.tolist()


def test_a_marker_among_the_amounts_of_a_stream(read):
    amounts = np.random.default_rng(2).normal(30, 4, CASES * STEPS).round(2)
    amounts[[7, 90]] = -999
    frame = table("label", AMOUNTS).drop(columns="sample_id").assign(label=amounts)
    assert np.flatnonzero(read(csv(frame)).row_labels[0] == "").tolist() == [7, 90]
    assert read(csv(frame), missing=[]).row_labels[0][7] == "-999.0"


@pytest.mark.parametrize(
    "labels",
    [
        ["NA", "EU", "AS"] * 8,
        ["+", "-"] * 12,
        ["none", "error", "unknown", "null", "bad", "leak"] * 4,
        ["on", "off", "error"] * 8,
        ["M", "F"] * 12,
        ["1", "2", "3", "4", "5", "6", "7", "99"] * 3,
        ["-1", "1"] * 12,
        ["-200", *AMOUNTS[1:]],
        ["99", *AMOUNTS[1:]],
    ],
)
def test_labels_that_only_look_missing_are_kept(read, labels):
    assert read(csv(table("label", labels))).labels.tolist() == labels


def test_the_channels_marker_may_be_a_class(read):
    column, labels = LABELS["numbered"]
    assert read(csv(table(column, labels)), missing=[0]).labels.tolist() == labels
