import errno
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from calo_core.runs import jobs
from calo_core.runs.sources import change_knowledge
from calo_core.runs.uploads import delete_uploads, upload_path
from calo_core.runs.workspace import Workspace
from tests.planted import every_kind_table, planted_csv

PAGES = Path(__file__).parents[2] / "pages"
TABS = ["Links", "Over time", "Two periods"]


def opened(source=None, page="causal_graph", **choices):
    """The page on a catalogue name or a frame, with remembered choices such as tab="Over time"."""
    knowledge = choices.pop("knowledge", {})
    if choices.get("tab") in ("Over time", "Two periods", "Classes"):
        choices |= {"tab": "Changes", "changes": choices["tab"]}
    workspace = Workspace(choices={f"graph.{name}": value for name, value in choices.items()})
    if isinstance(source, pd.DataFrame):
        source = [workspace.store("table.csv", source.to_csv(index=False).encode())]
    workspace.source = source
    change_knowledge(workspace.current, lambda before: knowledge)
    app = AppTest.from_file(str(PAGES / f"{page}.py"), default_timeout=120)
    app.session_state["workspace"] = workspace
    return app.run()


def words(app):
    assert not app.exception
    return " ".join(element.proto.body for element in app.get("html"))


def noise(rows, columns="abc"):
    values = np.random.default_rng(1).normal(size=(rows, len(columns)))
    return pd.DataFrame(values, columns=list(columns))


def figure_data(app, key):
    return app.session_state["figures"][key][1].data()


@pytest.mark.parametrize("method", ["te", "net-te", "var"])
@pytest.mark.parametrize("tab", TABS)
def test_a_copy_points_from_a_to_b_with_every_method(method, tab):
    frame = noise(600)
    frame["b"] = frame.a.shift(1) + 0.5 * frame.b
    app = opened(frame, method=method, tab=tab)
    assert ("from a to b" if method == "net-te" else "a drives b after 1 step") in words(app)
    assert not app.error
    assert figure_data(app, "graph").loc[0, ["source", "target"]].tolist() == ["a", "b"]
    if tab == "Links":
        matrix = figure_data(app, "matrix").set_index("source \\ target")
        assert matrix.stack().idxmax() == ("a", "b")
        assert app.dataframe[-1].value.loc[0, ["source", "target"]].tolist() == ["a", "b"]
        assert "a is the main driver" in words(app)
        next(button for button in app.button if "chance alone" in button.label).click().run()
        assert "20 copies with the channels shifted apart" in words(app)
        assert figure_data(app, "check").links[0] >= 1


@pytest.mark.parametrize("tab", TABS)
def test_an_empty_graph_is_said_in_words(tab):
    assert "Why no links?" in words(opened(noise(300), tab=tab))


@pytest.mark.parametrize("page", ["causal_graph", "report"])
def test_channels_that_are_all_set_aside_leave_a_page(page):
    t = np.arange(600)
    waves = pd.DataFrame({"a": np.sin(t / 4), "b": np.sin(t / 4 + 1)})
    assert "No channel is seen to drive another" in words(opened(waves, page))


def test_too_few_rows_say_what_is_needed():
    app = opened(noise(12))
    assert "No graph can be drawn" in app.get("html")[0].proto.body
    assert "at least" in app.exception[0].message  # which the app's shell shows as a message


def test_one_class_one_case_and_some_channels():
    def steps(**choices):
        return words(opened("BasicMotions", method="net-te", **choices))

    assert "from 7,920 steps" in steps()
    assert "from 1,980 steps" in steps(scope="One class")
    assert "from 99 steps" in steps(scope="One case", case=7)
    channels = opened("BasicMotions").multiselect[0].options[:2]
    assert "among 2 channels" in steps(channels=channels)


def test_classes_are_compared():
    app = opened("BasicMotions", tab="Classes")
    assert "between Badminton and Running" in words(app)
    assert figure_data(app, "contrast")["differs"].any()


def test_the_first_pages_never_import_torch():
    script = (
        "import sys; from streamlit.testing.v1 import AppTest; import calo_core.ui.shell\n"
        "for page in sys.argv[1:]:\n"
        "    assert not AppTest.from_file(page, default_timeout=120).run().exception\n"
        "assert not {'torch', 'aeon'} & set(sys.modules)"
    )
    pages = [
        PAGES / f"{name}.py"
        for name in ("data", "causal_graph", "effects", "root_causes", "report")
    ]
    assert subprocess.run([sys.executable, "-c", script, *pages]).returncode == 0


def test_a_focus_puts_its_drivers_in_the_headline():
    app = opened(focus="Turbidity")
    assert "Turbidity is driven by Upper flow (1 h) and Tributary flow (2 h)" in words(app)
    drivers = app.dataframe[0].value.set_index("source").through
    assert (drivers["Upper flow"], drivers["Rain"]) == ("direct", "Upper flow")


def test_a_full_disk_is_named_and_the_page_works_on(monkeypatch):
    def no_space(path, content):
        raise OSError(errno.ENOSPC, "No space left on device")

    app = opened()
    monkeypatch.setattr(Path, "write_bytes", no_space)
    app.selectbox(key="graph.focus").select("Turbidity").run()
    assert "disk is full" in app.error[0].value
    assert "Turbidity is driven by" in words(app)


def test_the_reports_code_names_the_file_as_the_user_has_it():
    upload = Workspace().store("run 12:30?.csv", noise(200).to_csv(index=False).encode())
    assert "calo.load('run 12:30?.csv')" in opened([upload], "report").code[0].value
    delete_uploads([upload])
    assert not upload_path(upload).parent.exists()


def thresholded(value):
    view = {"labels": "lag", "failed": False, "moved": {}, "layout": "", "value": value}
    return {"view.te": view}


def test_a_driver_below_the_threshold_is_not_denied(tmp_path):
    frame = pd.read_csv(planted_csv(tmp_path))
    app = opened(frame, focus="silt", **thresholded(0.3))
    captions = words(app)
    assert "silt is driven by flow" in captions
    assert re.search(r"flow \(0.\d+ bits\) drives silt, but below the threshold of 0.", captions)


def test_exports_and_the_report_name_the_class_that_was_chosen():
    choices, said = {"scope": "One class", "class": "Running"}, "Only 20 cases of class Running"
    for tab in ("Links", "Over time"):
        app = opened("BasicMotions", tab=tab, **choices)
        figures = [figure for _, figure in app.session_state["figures"].values()]
        assert len(figures) >= 4 and not app.exception
        assert all(said in f.spec()["layout"]["title"]["subtitle"]["text"] for f in figures)
    report = opened("BasicMotions", "report", **choices).session_state["figures"]["report"][1]
    assert said in report.sections[1].sentences[0]
    assert all(figure.note.count(said) == 1 for figure in report.sections[1].figures.values())


@pytest.mark.parametrize("method", ["te", "net-te", "var"])
def test_steps_are_chosen_by_a_channel_that_is_not_among_the_chosen(method):
    frame = noise(800, "abcd").assign(mode=np.repeat(["run", "idle"], 400))
    frame["b"] += frame.a.shift(1, fill_value=0) * (frame["mode"] == "run")
    knowledge = {"when": [["mode", "run", None]], "inputs": ["d"], "transforms": {"c": "change"}}
    app = opened(frame, method=method, channels=["a", "b", "c"], knowledge=knowledge)
    assert "Only 400 of the 800 time steps" in words(app) and not app.error
    assert "Nothing drives d (not among these channels)" in [text.value for text in app.text]
    assert figure_data(app, "pair").time.max() < 400


def test_steps_and_scales_are_stated_with_the_controls():
    frame = noise(300).assign(a=lambda table: np.exp(table.a))
    app = opened(frame, knowledge_tab="Choose steps")
    app.number_input(key="is from:a").set_value(0.5).run()
    next(button for button in app.button if button.label == "Choose these steps").click().run()
    app.session_state["workspace"].choices["graph.knowledge_tab"] = "Log or change"
    app.run().button_group(key="scale:a").set_value("log").run()
    assert "when a is at least 0.5; a is read on a log scale" in words(app)


@pytest.mark.parametrize("tab", ["Links", "Two periods"])
def test_the_tabs_take_every_kind_of_link_and_of_fact(tab):
    frame = every_kind_table(700)
    knowledge = {"required": [["tank", "s1"]], "inputs": ["pump"], "when": [["pump", -2.5, None]]}
    app = opened(frame, tab=tab, knowledge=knowledge, focus="right", max_lag=2)
    assert "right is tied to left" in words(app) and not app.error
    assert "tank → s1: You stated" in words(app)


@pytest.mark.parametrize(
    ("page", "tab"), [("causal_graph", "Two periods"), ("effects", ""), ("lags", "")]
)
def test_every_export_says_which_steps_were_chosen(page, tab):
    frame = noise(365).assign(date=pd.date_range("2021", periods=365))
    frame["b"] += frame.a.shift(1, fill_value=0)
    app = opened(frame, page, tab=tab, knowledge={"when": [["month", 1, 5]]})
    if page == "effects":
        app.button_group(key="effects.question").set_value("variation").run()
    if page == "lags":
        for id in app.session_state["workspace"].jobs.values():
            jobs.find(id).wait()
        app.run()
    figures = [figure for _, figure in app.session_state["figures"].values()]
    assert len(figures) > 2 and not app.error
    for figure in figures:
        assert figure.note.count("Only the steps when the month is from January to May") == 1


def test_the_report_waits_for_the_root_causes(monkeypatch):
    monkeypatch.setattr("calo_core.ui.causes.inquiry._BACKGROUND_SECONDS", 0)
    app = opened(noise(150), "report")
    assert "Download the report" in [button.label for button in app.download_button]
    next(box for box in app.checkbox if box.label == "Root causes").check().run()
    assert "Download the report" not in [button.label for button in app.download_button]
    (id,) = app.session_state["workspace"].jobs.values()
    jobs.find(id).wait()
    assert "Root causes ·" in words(app.run())


def test_a_fact_that_a_full_disk_refuses_holds_meanwhile(monkeypatch):
    def no_space(path, content):
        raise OSError(errno.ENOSPC, "No space left on device")

    app = opened(focus="Turbidity")
    monkeypatch.setattr(Path, "write_bytes", no_space)
    assert "nothing drives Turbidity" in words(app.button(key="input:Turbidity").click().run())
    assert "disk is full" in app.toast[0].value


def test_the_question_about_an_input_moves_on_after_a_no_and_stores_a_yes():
    frame = noise(600).assign(b=lambda table: table.a + table.b)
    app = opened(frame)
    assert "a is tied to b" in words(app)
    first, second = "ab" if any(button.key == "no:a" for button in app.button) else "ba"
    app.button(key=f"no:{first}").click().run().button(key=f"yes:{second}").click().run()
    assert f"{second} drives {first} in the same step, given what you stated" in words(app)
    assert f"Nothing drives {second}" in words(app)
    assert not any(button.label == "Yes" for button in app.button)


def test_a_link_that_comes_and_goes_leads_to_its_view():
    frame = noise(1600)
    frame["b"] += frame.a.shift(1, fill_value=0) * np.repeat([0.6, -0.6], 800)
    app = opened(frame)
    next(button for button in app.button if button.label == "See it over time").click().run()
    assert {"raises", "lowers"} <= set(
        figure_data(app, "link-time").query("state == 'link'").effect
    )


def test_an_arrow_that_the_user_turned_round_outlasts_any_threshold(tmp_path):
    knowledge = {"required": [["silt", "flow"]], "forbidden": [["flow", "silt"]]}
    app = opened(pd.read_csv(planted_csv(tmp_path)), knowledge=knowledge, **thresholded(0.3))
    assert figure_data(app, "graph").source.tolist() == ["rain", "silt"]
    plot = app.session_state["figures"]["graph"][1].plot()
    assert sum(trace.fill == "toself" for trace in plot.data) == 2


def test_long_names_differ_in_the_lists_and_leave_room_in_the_tables(tmp_path):
    names = [f"Plant North / Building 12 / Unit {n} / Supply air temperature" for n in range(4)]
    app = opened(pd.read_csv(planted_csv(tmp_path, names)))
    options = app.selectbox(key="graph.focus").options
    assert len(set(options)) == 4 and max(map(len, options)) <= 26
    assert all(f"{n} /" in option for n, option in enumerate(options))
    assert app.dataframe[-1].value.source.str.len().max() <= 30
    assert figure_data(app, "graph").source[0] == names[0]


def test_a_period_that_cannot_be_is_refused_in_words():
    app = opened(noise(400), tab="Two periods")
    app.select_slider(key="compare.First.400").set_range(0, 0).run()
    assert "must end after it starts" in app.error[0].value
    app = opened(noise(400), tab="Over time")
    app.number_input(key="over_time.length").set_value(5).run()
    assert app.error[0].value.startswith("The number of steps in a period")


def test_a_hint_shows_its_evidence_under_any_focus():
    def hint(app):
        return next(button for button in app.button if button.label == "See its evidence")

    link = hint(opened(noise(300))).click().run().session_state["workspace"].choices["graph.link"]
    (other,) = set("abc") - set(link)
    assert f'subhead">{" → ".join(link)}<' in words(
        hint(opened(noise(300), focus=other)).click().run()
    )


def test_an_impact_and_a_forecast_do_not_claim_the_steps_that_were_chosen_for_the_graph():
    frame = noise(365).assign(date=pd.date_range("2021", periods=365), law=np.arange(365) // 300)
    app = opened(frame, "effects", knowledge={"when": [["month", 1, 5]]})
    app.button_group(key="effects.question").set_value("impact").run()
    note = app.session_state["figures"]["impact"][1].note
    assert note.startswith("From 2021-10-28 on") and "month" not in note
    app.button_group(key="effects.question").set_value("forecast").run()
    assert "month" not in app.session_state["figures"]["fans"][1].note
