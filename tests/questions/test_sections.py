import numpy as np
import pandas as pd
import pytest

import calo_core as calo
from calo_core.figures.graph.network import graph_figure
from calo_core.figures.report.document import Report
from calo_core.questions.registry import QUESTIONS
from calo_core.questions.sections import data_section, graph_section
from tests.planted import flipping_table


@pytest.mark.parametrize(
    ("middle", "spread", "shown"),
    [
        (1013, 0.1, ["1,012.900", "1,013.000", "1,013.100"]),
        (20.02, 0.01, ["20.0100", "20.0200", "20.0300"]),
        (5000, 4000, ["1,000", "5,000", "9,000"]),
        (3e-9, 1e-9, ["2.00e-09", "3.00e-09", "4.00e-09"]),
        (1013.25, 0, ["1,013.25"] * 3),
    ],
)
def test_a_channel_far_from_zero_shows_its_range(middle, spread, shown):
    wave = np.tile([-1, 0, 1, 0], 25)
    data = calo.load(pd.DataFrame({"level": middle + spread * wave, "other": wave[::-1] + 0.5}))
    assert data_section(data, "", {}).worded["Channels"].loc[0, "min":"max"].tolist() == shown


def test_a_table_of_links_gives_delays_as_the_screen_does():
    data = calo.load(flipping_table()[:1000])
    section = QUESTIONS["stability"].ask(data, calo.discover(data))
    page = Report("", [section]).html()
    assert b"<td>30 min</td>" in page and b"<td>raises</td>" in page


def test_the_report_lists_what_was_stated_and_its_code_repeats_it():
    data = calo.load(flipping_table())
    knowledge = calo.Knowledge(inputs=["sales"], when=[("hour", 22, 20)])
    graph = calo.discover(data, knowledge=knowledge)
    section = graph_section(data, graph, graph_figure(graph, ""))
    page = Report("", [section]).html().decode()
    assert "Nothing drives sales" in page and "If you set aside what you stated" in page
    names = {"calo": calo, "data": data, "chosen": data}
    exec("\n".join(section.code), names)
    assert names["knowledge"] == knowledge and names["graph"].settings == graph.settings
