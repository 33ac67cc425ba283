from dataclasses import replace

import numpy as np
import pytest

import calo_core as calo
from calo_core.figures.graph.drawing import View
from calo_core.figures.theme import BLUE, RED
from calo_core.questions.contrast.figures import (
    contrast_figure,
    contrast_sentence,
    hidden_sentences,
)
from calo_core.questions.periods.figures import link_time_figure, period_figure, scrubber
from tests.planted import flipping_table


@pytest.fixture(scope="module")
def data():
    return calo.load(flipping_table())


def texts(spec):
    return [note["text"] for note in spec["layout"]["annotations"]]


def test_each_period_is_drawn_with_its_own_sign_and_delay(data):
    result = calo.graphs_over_time(data, periods=2, length=900)
    drawing, slider = scrubber(result, calo.discover(data))
    assert drawing.legend == {"raises": BLUE, "lowers": RED}
    for period, (color, delay) in enumerate([(BLUE, "30 min"), (RED, "75 min")]):
        spec = period_figure(result, drawing, slider, View(), period).spec()
        assert [trace["fillcolor"] for trace in spec["data"] if trace.get("fill")] == [color]
        assert delay in texts(spec)
    layers = [t for t in link_time_figure(result).plot.data if t.type == "heatmap" and t.name]
    assert {layer.name: (layer.z[0] > 0).tolist() for layer in layers} == {
        "raises": [True, False],
        "lowers": [False, True],
    }


def test_both_sides_show_their_sign_and_delay(data):
    labels = texts(contrast_figure(calo.compare_periods(data)).spec())
    assert [text for text in labels if "min" in text] == ["raises, 30 min", "lowers, 75 min"]


def test_a_pair_that_differs_without_being_a_link_is_neither_counted_nor_drawn(data):
    contrast = calo.compare_periods(data)
    everything = replace(contrast, q_values=np.where(np.isnan(contrast.differences), np.nan, 0))
    assert everything.differs().sum() > 1
    assert contrast_sentence(everything).startswith("1 link differs")
    assert hidden_sentences(everything)[0].startswith("Not drawn") and not hidden_sentences(
        contrast
    )
    assert sum(bool(trace.fill) for trace in contrast_figure(everything).plot.data) == 2
