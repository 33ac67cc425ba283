import io
from dataclasses import replace

import numpy as np
import pandas as pd

from calo_core.data.dataset import Dataset, Step
from calo_core.explain.grounds import Ground
from calo_core.explain.link_evidence import LinkEvidence
from calo_core.explain.segments import top_segments
from calo_core.figures.explain.explained import finding, remarks
from calo_core.figures.explain.heatmaps import MOST_COLUMNS, Frame, Panel, comparison_figure

NAMES = ["1", "<b>x</b>", "=SUM(A1)"]


def panel(heat, case="7", channels=3):
    about = {"case": case, "explained": "up", "predicted": "up"}
    series = np.random.default_rng(0).normal(size=(channels, heat.shape[1]))
    ground = Ground(stretch=next(iter(top_segments(heat)), None))
    return Panel([f"Case {case}"], series, heat.astype(np.float32), about, False, case, ground)


def bump(rows, length, row, at, size=1.0):
    heat = np.zeros((rows, length))
    heat[row, at : at + 5] = size
    return heat


def test_panels_share_one_colour_scale_and_one_zoom():
    panels = [panel(bump(3, 30 + k, 1, 4, k + 1.0), f"<i>{k}") for k in range(6)]
    plot = comparison_figure(panels, Frame(NAMES), "six").plot()
    assert {trace.coloraxis for trace in plot.select_traces({"type": "heatmap"})} == {"coloraxis"}
    assert plot.layout.coloraxis.cmin == -plot.layout.coloraxis.cmax
    assert [axis.matches for axis in plot.select_xaxes()] == [None] + ["x"] * 5
    assert plot.layout.yaxis.ticktext == ("Channel 1", "&lt;b&gt;x&lt;/b&gt;", "=SUM(A1)")
    assert "<i>" not in plot.layout.annotations[0].text


def test_a_map_over_time_is_never_shown_as_per_channel():
    strip = panel(bump(1, 30, 0, 4))
    figure = comparison_figure([strip, panel(bump(3, 30, 1, 4))], Frame(NAMES), "mixed")
    plot = figure.plot()
    assert plot.layout.yaxis.ticktext[plot.data[0].y0] == "All channels"
    assert len(plot.data[0].z) == 1
    assert set(figure.data()["channel"][:30]) == {"All channels"}
    arrays = np.load(io.BytesIO(figure.writers["npz"]()))
    assert np.isnan(arrays["maps"][0]).all() and arrays["maps_over_time"][0].sum() == 5
    assert "over time only" in remarks([strip], Frame(NAMES))[0]
    assert finding(strip, Frame(NAMES)).endswith("in steps 4 to 8")


def test_evidence_that_is_all_negative_gives_a_signed_map_and_a_notice():
    against = panel(bump(3, 30, 1, 4, -2.0))
    plot = comparison_figure([against], Frame(NAMES), "against").plot()
    assert plot.data[0].z.min() == plot.layout.coloraxis.cmin == -2
    rival = replace(against, about=against.about | {"predicted": "down"})
    assert finding(rival, Frame(NAMES)) == "No part of case 7 clearly speaks for up"
    assert "evidence is against it" in remarks([against], Frame(NAMES))[0]
    assert remarks([panel(bump(3, 30, 1, 4))], Frame(NAMES)) == []


def test_a_win_by_absence_is_said_to_be_one():
    absent = replace(panel(bump(3, 30, 1, 4, -1.0)), ground=Ground(absent=True))
    assert "too little in it speaks for another class" in finding(absent, Frame(NAMES))
    assert ["chose up by absence" in remark for remark in remarks([absent], Frame(NAMES))] == [True]


def test_a_deciding_link_is_named_in_the_datas_unit_and_both_its_rows_are_marked():
    linked = replace(
        panel(bump(30, 30, 1, 4), channels=30), ground=Ground(LinkEvidence(28, 20, 3, "linear", 4))
    )
    frame = Frame([f"C{n}" for n in range(30)], step=Step(4, "ms"))
    assert finding(linked, frame) == "Case 7 looks like up, because C28 drives C20 after 12 ms"
    layout = comparison_figure([linked], frame, "linked").plot().layout
    _, arrow, label = layout.annotations
    assert [layout.yaxis.ticktext[row] for row in (arrow.ay, arrow.y)] == ["C28", "C20"]
    assert "12 ms" in label.text
    assert [round(box.y0 + 0.47) for box in layout.shapes[1:]] == [arrow.ay, arrow.y]


def test_time_is_told_in_a_unit_that_suits_the_case():
    frames = [
        Frame.of(Dataset([np.zeros((1, length))], ["a"], step=Step(20, "ms")))
        for length in (50, 500)
    ]
    assert [(frame.step_size, frame.unit) for frame in frames] == [(20, "ms"), (0.02, "s")]


def test_a_large_map_is_drawn_small_without_losing_its_peak_and_exported_whole():
    large = panel(bump(30, 5_000, 27, 3_001), channels=30)
    frame = Frame([f"c{n}" for n in range(30)], 0.5, "s")
    figure = comparison_figure([large], frame, "large")
    plot = figure.plot()
    heat = plot.data[0]
    assert heat.z.shape == (12, MOST_COLUMNS)
    row, column = np.unravel_index(heat.z.argmax(), heat.z.shape)
    assert plot.layout.yaxis.ticktext[row] == "c27" and abs(heat.x0 + column * heat.dx - 1501) < 2
    assert finding(large, frame).startswith("Case 7 looks like up, most of all in c27, 1")
    assert len(figure.data()) == 30 * 5_000


def test_a_span_past_a_short_cases_end_and_an_empty_channel_draw_blank():
    short, long = panel(bump(3, 10, 0, 2)), panel(bump(3, 60, 0, 42))
    short.series[1] = long.series[1] = np.nan
    plot = comparison_figure([short, long], Frame(NAMES, span=(40, 50)), "span").plot()
    assert plot.data[0].z.size == 0 and plot.data[2].z.sum() == 5


def test_exports_hold_every_cell():
    panels = [panel(bump(3, 30, 2, 4)), panel(bump(3, 20, 0, 9), "8")]
    figure = comparison_figure(panels, Frame(NAMES, rows=[1]), "two")
    arrays = np.load(io.BytesIO(figure.writers["npz"]()))
    assert arrays["channels"].tolist() == NAMES and arrays["case"].tolist() == ["7", "8"]
    np.testing.assert_array_equal(arrays["maps"][1, :, :20], panels[1].heat)
    assert np.isnan(arrays["maps"][1, :, 20:]).all()
    hot = pd.read_csv(io.BytesIO(figure.writers["csv"]())).query("evidence > 0 and case == 7")
    assert set(hot["channel"]) == {"'=SUM(A1)"} and hot["step"].tolist() == [4, 5, 6, 7, 8]
    np.testing.assert_allclose(hot["value"], panels[0].series[2, 4:9])
