"""This tab's workspace: its current data set, and controls that remember their values."""

import json
from collections.abc import Callable, Collection
from hashlib import sha256
from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.typing import UploadedFile

from calo_core.base.errors import CaloError
from calo_core.data.dataset import Dataset
from calo_core.data.loading import load
from calo_core.runs.sources import Keywords, Source, change_reading, changed, last_reading
from calo_core.runs.uploads import upload_path
from calo_core.runs.workspace import Workspace
from calo_core.ui.cache import cached
from calo_core.ui.text import problems_shown

_open_tabs: list[str] = []
"""The workspaces whose tabs are connected."""
_REFERENTS: dict[tuple[str, ...], Callable[[Dataset], object]] = {
    ("run", "report.run", "data.spans", "causes.marked", "lags.step", "lags.at"): lambda data: (
        data.digest
    ),
    ("data.case", "graph.case", "causes.case", "explain.cases", "explain.classes"): lambda data: (
        list(map(data.case_name, range(len(data.cases)))),
        None if data.origins is None else data.origins.tolist(),
    ),
    ("lags.truth",): lambda data: (data.channels, data.step, data.truth is None or data.digest),
}
"""Choices that point into the data, and what must stay the same for them to keep their meaning.
All others outlast a correction or a preparation."""


def workspace() -> Workspace:
    """This tab's workspace. Its id stands in the address, which is all that a refresh keeps."""
    if "workspace" not in st.session_state:
        st.session_state.workspace, is_copy = _claim(st.query_params.get("w"))
        if is_copy:
            save_workspace()
    opened: Workspace = st.session_state.workspace
    _hold(opened.id)
    if st.query_params.get("w") != opened.id:
        st.query_params["w"] = opened.id
    return opened


def _claim(id: str | None) -> tuple[Workspace, bool]:
    """The plain address gets a copy of the latest work, and a duplicated tab one of its twin's."""
    if id is not None:
        opened = Workspace.open(id)
        return (opened.fork(), True) if id in _open_tabs else (opened, False)
    latest = Workspace.latest() or Workspace()
    if latest.id in _open_tabs:
        latest.jobs = {}  # They stay with the tab that is watching them.
    return latest.fork(), bool(latest.source or latest.choices or latest.jobs)


@st.cache_resource(scope="session", on_release=_open_tabs.remove, show_spinner=False)
def _hold(id: str) -> str:
    _open_tabs.append(id)
    return id


def current_data() -> Dataset:
    return read(workspace().current, workspace().options)


def options_of(source: Source) -> Keywords:
    """This tab's keywords of `load` for its current source, and the last ones for any other."""
    return workspace().options if source == workspace().current else last_reading(source) or {}


def use_data(source: Source, changes: Keywords | None = None) -> Dataset:
    """Make `source` current, with `changes` to its keywords. On a CaloError, the data set stays."""
    opened, options = workspace(), changed(options_of(source), changes or {})
    data = read(source, options)
    if opened.current != source:
        close_data()
    elif opened.options != options:
        opened.choices = _still_applying(data)
    opened.source, opened.options = source, options
    save_workspace()
    with problems_shown():
        change_reading(source, changes or {})
    return data


def close_data() -> None:
    """Back to the opening example. Of the choices, only the one about this machine stays."""
    opened = workspace()
    opened.source, opened.options = None, {}
    opened.choices = {name: v for name, v in opened.choices.items() if name == "train.device"}


def _still_applying(data: Dataset) -> dict[str, Any]:
    """The choices that hold for `data`, which is the current source read in another way."""
    try:
        before = current_data()
    except CaloError:
        return {}
    lapsed = [
        f"{name}."
        for names, referent in _REFERENTS.items()
        if referent(before) != referent(data)
        for name in names
    ]
    choices = workspace().choices.items()
    return {name: value for name, value in choices if not f"{name}.".startswith(tuple(lapsed))}


def read(source: Source, options: Keywords) -> Dataset:
    """`load`, once for each source and keywords. Uploads are named by their content's digest."""
    located: Any = source
    if isinstance(source, list):
        paths = [upload_path(upload) for upload in source]
        if gone := [path.name for path in paths if not path.exists()]:
            raise CaloError(f"{gone[0]} was deleted. Upload it again on the Data page.")
        located = paths[0] if len(paths) == 1 else paths
    key = "data", json.dumps([source, options], sort_keys=True)
    return cached(key, lambda: load(located, **options))


def stored(files: list[UploadedFile]) -> list[str]:
    """Move uploads to the disk. Streamlit would hold each in memory until the tab closes."""
    if context := get_script_run_ctx():
        for file in files:
            context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)  # type: ignore[attr-defined]
    return [workspace().store(file.name, file.getvalue()) for file in files]


def recall(name: str, default: Any = None) -> Any:
    return workspace().choices.get(name, default)


def remember(name: str, value: Any) -> None:
    """Keep a JSON value until the source changes. Call it before its control is drawn."""
    workspace().choices[name] = value
    save_workspace()


def save_workspace() -> None:
    """On a full disk the tab says so, and works on with what it holds in memory."""
    with problems_shown():
        workspace().save()


def kept(
    name: str, default: Any, among: Collection[Any] | None = None, key: str = ""
) -> dict[str, Any]:
    """Keywords that make a control survive a page switch and a refresh.

        st.selectbox("Case", cases, **kept("explain.case", cases[0], among=cases))

    Give the default here and not to the control. A stored value that is not `among` the options
    gives way to the default. A list keeps those of its members that are.
    """
    value = recall(name, default)
    members = value if isinstance(value, list) else [value]
    if among is not None and not all(member in among for member in members):
        left = [member for member in members if member in among]
        value = left if left and isinstance(default, list) else default
    if isinstance(default, tuple):
        value = tuple(value)
    # Set on every run: a control that the browser builds later, as in a popover or on another
    # page, knows only what the latest run sent, and would otherwise fall back to its bare default.
    st.session_state[key := key or name] = value

    def store() -> None:
        chosen = st.session_state[key]
        remember(name, list(chosen) if isinstance(chosen, tuple) else chosen)

    return {"key": key, "on_change": store}


def prefilled(key: str, value: Any) -> str:
    """The key of a form's field that starts at `value`. One with a default can't be emptied."""
    if value is not None:  # After a restart, even None would replace what has been entered.
        st.session_state.setdefault(key, value)
    return key


def short_id(value: object) -> str:
    """The same after a restart, unlike `hash`."""
    return sha256(repr(value).encode()).hexdigest()[:16]


def key_of(name: str, *things: object) -> str:
    """A control's key that follows `things`."""
    return f"{name}-{short_id(things)}"


def set_page_scope(sentences: str) -> None:
    """Say once what the page's figures rest on, such as the chosen steps. Each export tells it."""
    st.session_state.scope = sentences


def page_scope() -> str:
    return st.session_state.get("scope", "")
