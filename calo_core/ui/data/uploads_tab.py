"""Every upload on this machine: opening one again, or deleting it."""

from datetime import datetime

import streamlit as st

from calo_core.data.preparation import KEYWORDS
from calo_core.data.wording import counted
from calo_core.runs.uploads import Entry, delete_uploads, entries
from calo_core.ui.data.sources import SERIES
from calo_core.ui.data.upload import file_names, reopen
from calo_core.ui.state import close_data, remember, workspace
from calo_core.ui.text import escaped, subhead
from calo_core.ui.widgets import delete_control, row

UPLOADS = "Uploads"
_A_PAGE = 40


def uploads_tab() -> None:
    listed = entries()
    files = {entry.uploads[0]: entry for entry in listed if len(entry.uploads) == 1}
    if not files:
        subhead("Nothing has been uploaded", "Uploads stay on this machine until deleted.")
        return
    subhead(
        f"{counted(len(files), 'upload')}, {_size(sum(entry.size for entry in files.values()))}",
        "They are common to all tabs, and stay on this machine until deleted. Each opens with its "
        "corrections and preparation.",
    )
    with row():
        if len(files) > 1:
            _several(files)
        _delete_control("Delete all", list(files), icon=":material/delete:")
    pages = -(-len(listed) // _A_PAGE)
    page = st.pagination(pages, key=f"uploads-{pages}") if pages > 1 else 1
    for entry in listed[(page - 1) * _A_PAGE :][:_A_PAGE]:
        _row(entry)


def _several(files: dict[str, Entry]) -> None:
    numbers = {upload: number for number, upload in enumerate(files, 1)}
    chosen = st.multiselect(
        "Several files",
        list(files),
        # The number tells files of one name apart.
        format_func=lambda upload: f"{numbers[upload]}. {file_names([upload])}",
        placeholder="Find files by name",
        label_visibility="collapsed",
    )
    st.button("Open together", disabled=not chosen, on_click=reopen, args=(chosen, SERIES))
    _delete_control("Delete these", chosen, disabled=not chosen)


def _row(entry: Entry) -> None:
    uploads, options = entry.uploads, entry.options
    facts = {
        f"sheet {options.get('sheet')}": "sheet" in options,
        _size(entry.size): True,
        f"{datetime.fromtimestamp(entry.uploaded):%d %b %Y, %H:%M}": True,
        "corrected": bool(options.keys() - {"sheet", *KEYWORDS}),
        "prepared": bool(options.keys() & KEYWORDS),
        "in use": set(uploads) <= set(workspace().files),
    }
    about = escaped(" · ".join(fact for fact, holds in facts.items() if holds))
    with row():
        st.markdown(f"{escaped(file_names(uploads))} :gray[· {about}]", width="stretch")
        st.button("Open", key=f"open:{uploads}", on_click=reopen, args=(uploads, SERIES))
        _delete_control("Delete", uploads)


def _delete_control(label: str, uploads: list[str], **looks: object) -> None:
    warning = (
        f"{file_names(uploads)} will be gone for every tab, with any corrections and preparation. "
        "Your own files are not touched."
    )
    delete_control(label, warning, _delete, uploads, **looks)


def _delete(uploads: list[str]) -> None:
    delete_uploads(uploads)
    if set(uploads) & set(workspace().files):
        close_data()
    remember("data.failure", None)
    remember("data.tab", UPLOADS)


def _size(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e5 else f"{-(-size // 1000)} kB"
