"""The controls and tables that pages share. Those with a `name` keep their value under it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import pandas as pd
import streamlit as st

from calo_core.base.names import file_name, short_names
from calo_core.data.limits import MAX_BYTES
from calo_core.data.spreadsheets import csv_bytes
from calo_core.figures.answer import column_title
from calo_core.ui.state import kept, key_of
from calo_core.ui.text import escaped, problems_shown

Thing = TypeVar("Thing")
QUIET: dict[str, Any] = {"label_visibility": "collapsed"}
UNCHANGED: dict[str, Any] = {}
"""The format of a column that `table` is not to round."""
_FIRST: Any = object()
_LETTER_PIXELS, _LIST_FRAME = 7, 50
MOST_ROWS, _LONGEST_NAME, _MOST_TABS = 2000, 22, 7
_CHANNEL_COLUMNS = ["source", "target", "channel", "follows"]
_MEANINGS = {
    "confidence": "The chance that it is right.",
    "q_value": "The share of chance links at which this one would pass.",
    "stability": "The share of the data's parts that show it.",
    "follows": "The abnormal driver that best accounts for it.",
    "severity": "How far it went, in multiples of its alarm limit.",
    "unexplained": "The same, for what its drivers did not predict. Above 1 is abnormal.",
    "recall": "The share of this class that was found.",
    "precision": "How often this prediction was right.",
}


def row(align: Any = "center", **more: Any) -> Any:
    return st.container(horizontal=True, vertical_alignment=align, **more)


def halves(ratio: Any = 2) -> Any:
    return st.columns(ratio, gap="large")


def menu(label: str, icon: str, **more: Any) -> Any:
    return st.popover(label, icon=f":material/{icon}:", **more)


def labelled(options: Iterable[Any], width: Any = None) -> dict[str, Any]:
    """A list's options, each with its text. Names are cut to the part that tells them apart."""
    if not isinstance(options, Mapping):
        room = ((width if isinstance(width, int) else 380) - _LIST_FRAME) // _LETTER_PIXELS
        options = dict(zip(names := list(options), short_names(names, room), strict=True))
    return {"options": list(options), "format_func": options.__getitem__}


def select(label: str, name: str, options: Any, default: Any = _FIRST, **more: Any) -> Any:
    """A drop-down list, of names or of a mapping's keys. With a default of None it can be empty."""
    value = next(iter(options)) if default is _FIRST else default
    more |= labelled(options, more.get("width")) | kept(name, value, among=options)
    return st.selectbox(label, index=None if value is None else 0, **more)


def several(label: str, name: str, options: Any, default: Iterable[Any] = (), **more: Any) -> Any:
    more |= labelled(options, more.get("width")) | kept(name, list(default), among=options)
    return st.multiselect(label, **more)


def switch(label: str, name: str, options: Any, **more: Any) -> Any:
    """A row of buttons, of which the first is pressed until another is."""
    more |= labelled(options) | kept(name, next(iter(options)), among=options)
    return st.segmented_control(label, required=True, **more)


def number(label: str, name: str, default: Any, *limits: Any, **more: Any) -> Any:
    """With a default of None it can be empty."""
    empty: dict[str, Any] = {"value": None} if default is None else {}
    control: Any = st.number_input
    return control(label, *limits, **empty | more, **kept(name, default))


def fresh_key(name: str) -> str:
    """A key that changes with `renew`, which empties its control or closes its menu."""
    return f"{name}-{st.session_state.get(f'{name}.renewed', 0)}"


def renew(name: str) -> None:
    st.session_state[f"{name}.renewed"] = st.session_state.get(f"{name}.renewed", 0) + 1


def uploader(label: str, name: str, receive: Callable[[Any], None], **more: Any) -> None:
    """It is emptied after each upload, so that the next file does not join this one."""
    key = fresh_key(name)

    def changed() -> None:
        renew(name)
        with problems_shown():
            if files := st.session_state[key]:
                receive(files)

    more = {"max_upload_size": MAX_BYTES // 10**6} | more
    st.file_uploader(label, key=key, on_change=changed, **more)


def download(label: str, content: Any, name: str, suffix: str = "csv", **more: Any) -> None:
    """`content` is a table, bytes, or a function that gives them on the click."""
    data = (lambda: csv_bytes(content)) if isinstance(content, pd.DataFrame) else content
    usual: dict[str, Any] = {"icon": ":material/download:", "on_click": "ignore"}
    st.download_button(label, data, f"{file_name(name[-90:])}.{suffix}", **usual | more)


def table(
    frame: pd.DataFrame,
    formats: Mapping[str, Any] | None = None,
    most: int = MOST_ROWS,
    **more: Any,
) -> Any:
    """`formats` has a number's format, such as "%.2f" or "percent", or a column's whole config."""
    shown, config = frame.head(most), {}
    named = shown.filter(_CHANNEL_COLUMNS)
    names = list(dict.fromkeys(named.to_numpy().ravel()))
    short = dict(zip(names, short_names(names, _LONGEST_NAME), strict=True))
    for column in frame:
        about: dict[str, Any] = {"label": column_title(column), "help": _MEANINGS.get(column)}
        form = (formats or {}).get(column, "%.3g" if frame[column].dtype.kind == "f" else {})
        form = st.column_config.NumberColumn(format=form) if isinstance(form, str) else form
        config[column] = about | {key: value for key, value in form.items() if value is not None}
    usual: dict[str, Any] = {"hide_index": True, "column_config": config, "placeholder": ""}
    shown = shown.assign(**named.map(short.__getitem__))
    picked = st.dataframe(shown, **usual | more)
    if len(frame) > most:
        st.caption(f"The first {most:,} of {len(frame):,} rows.")
    return picked


def bar(format: Any = "percent", most: float = 1.0, label: str | None = None) -> Any:
    """A column of bars, for `table`."""
    return st.column_config.ProgressColumn(
        label, format=format, min_value=0, max_value=most, color="blue"
    )


def open_tab(name: str, views: Mapping[str, Callable[[], Any]]) -> None:
    """Tabs, of which only the open one is computed."""
    choice = kept(name, next(iter(views)), among=views, key=key_of(name, *views))
    # Another number of tabs needs another place on the page. In the old one they replace the old
    # tabs one by one, and the browser opens whichever label stands at the index just then.
    for _ in views:
        st.empty()
    tabs = st.tabs(list(views), **choice)
    for _ in range(len(views), _MOST_TABS):
        st.empty()
    for view, tab in zip(views.values(), tabs, strict=True):
        if tab.open:
            with tab, problems_shown():
                view()


def delete_control(
    label: str, warning: str, delete: Callable[[Thing], None], thing: Thing, **looks: Any
) -> None:
    """A button that shows `warning`, and calls `delete(thing)` once the user agrees.

    The keys and the callback are tied to `thing`, so a click can reach nothing else, whatever has
    changed since it was drawn. A double click may call `delete` twice.
    """
    key = key_of(label, thing)
    with st.popover(label, key=f"ask-{key}", **looks), st.container(width=320):
        st.caption(escaped(warning))
        st.button(
            "Delete for good", key=f"delete-{key}", type="primary", on_click=delete, args=(thing,)
        )
