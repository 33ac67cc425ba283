import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from calo_core.base.errors import CaloError
from calo_core.base.names import file_name
from calo_core.runs import uploads
from calo_core.runs.sources import change_reading, last_reading
from calo_core.runs.uploads import delete_uploads, entries, upload_path
from calo_core.runs.workspace import Workspace
from tests.released.stored import WORKSPACE, restore


def test_a_released_workspace_is_the_latest_work_and_its_uploads_keep_their_reading(calo_home):
    restore(calo_home)
    opened = Workspace.latest()
    assert opened.id == WORKSPACE and opened.options["resample"] == "2 h"
    listed = {upload_path(entry.uploads[0]).name: entry.options for entry in entries()}
    assert listed == {"gauge.csv": opened.options, "cases.csv": {}}
    opened.save()
    assert Workspace.open(WORKSPACE) == opened


def test_the_latest_work_is_the_last_changed_whose_files_are_there(calo_home):
    assert Workspace.latest() is None
    tabs = [Workspace(source=[Workspace().store(name, b"1,2")]) for name in ("a", "b", "c")]
    for changed, tab in zip((2, 3, 1), tabs, strict=True):
        tab.save()
        os.utime(calo_home / "workspaces" / f"{tab.id}.json", (changed, changed))
    assert Workspace.latest() == tabs[1]
    delete_uploads(tabs[1].files)
    assert Workspace.latest() == tabs[0]


@pytest.mark.parametrize("id", ["", "../runs/x", "f" * 16, "a\0b", "x" * 500])
def test_an_unknown_id_gives_a_new_workspace(id):
    assert Workspace.open(id).id != id


def test_a_damaged_workspace_is_left_alone(calo_home):
    first = Workspace()
    first.save()
    path = calo_home / "workspaces" / f"{first.id}.json"
    path.write_text('{"form')
    assert Workspace.open(first.id).id != first.id
    assert path.read_text() == '{"form'


def test_one_changed_byte_is_another_upload():
    tab = Workspace()
    first, second = (tab.store("a.csv", b"x" * 10**6 + end + b"x" * 10**6) for end in (b"1", b"2"))
    assert first != second
    assert len(entries()) == 2


def test_tabs_share_an_upload_and_deleting_it_leaves_no_trace(calo_home):
    upload, other = Workspace().store("a.csv", b"1,2"), Workspace().store("b.csv", b"1,2")
    assert Workspace().store("a.csv", b"1,2") == upload
    change_reading([upload, other], {"time": "secret"})
    assert last_reading([other, upload]) == {"time": "secret"}
    assert sorted(len(entry.uploads) for entry in entries()) == [1, 1, 2]
    for _ in range(2):
        delete_uploads([upload])
    assert [entry.uploads for entry in entries()] == [[other]]
    assert not list((calo_home / "readings").iterdir())


def test_uploads_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(uploads, "MAX_UPLOADS_BYTES", 10)
    tab = Workspace()
    tab.store("a.csv", b"123456")
    with pytest.raises(CaloError, match=r"b\.csv would pass"):
        tab.store("b.csv", b"654321")
    assert len(entries()) == 1


@given(st.text() | st.sampled_from(["../../x", "..", "C:\\x", "nul.csv", "é" * 300 + ".csv"]))
def test_any_text_gives_a_plain_file_name(text):
    name = file_name(text)
    assert name and not name.startswith(".") and len(name.encode()) < 255
    assert not set(name) & set("/\\:\0") and name != "nul.csv"
    assert name.endswith(".csv") or not text.endswith("é.csv")


def test_changes_from_many_tabs_at_once_all_count():
    with ThreadPoolExecutor(8) as tabs:
        list(tabs.map(lambda n: change_reading("River catchment", {str(n): n}), range(40)))
    assert last_reading("River catchment") == {str(n): n for n in range(40)}
