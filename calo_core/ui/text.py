"""Words on a page. Users' text stays text."""

import html
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st

from calo_core.base.errors import CaloError

# Streamlit finds emoji, icons, arrows and addresses even in escaped Markdown.
_STILL_READ = re.compile(r"(:(?=[a-zA-Z_+/-][\w/+-]*[:.]|//)|(?<=www)|@|-(?=[->])|[<>~](?=[-=]))")
_NOTES_SHOWN = 4


def escaped(text: object) -> str:
    """For wherever Streamlit reads Markdown: labels, captions, alerts and options of radios."""
    joined = _STILL_READ.sub("\\1\u2060", str(text))
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", joined)


def headline(sentence: str, detail: str = "", place: Any = st) -> None:
    """A page's finding as a plain sentence, with a quieter line beneath."""
    place.html(_heading("h1", "headline", sentence, detail))


def subhead(sentence: str, detail: str = "") -> None:
    st.html(_heading("h2", "subhead", sentence, detail))


def _heading(tag: str, look: str, sentence: str, detail: str) -> str:
    beneath = f'<p class="calo-detail">{html.escape(detail)}</p>'
    return f'<{tag} class="calo-{look}">{html.escape(sentence)}</{tag}>{beneath}'


def notes(sentences: Iterable[str]) -> None:
    """Of many, all but the first few are folded away."""
    items = [f"<li>{html.escape(sentence)}</li>" for sentence in sentences]
    if len(items) > _NOTES_SHOWN + 1:
        summary = f"<summary>{len(items) - _NOTES_SHOWN} more notes</summary>"
        items[_NOTES_SHOWN:] = ["<details>", summary, *items[_NOTES_SHOWN:], "</details>"]
    if items:
        st.html(f'<ul class="calo-notes">{"".join(items)}</ul>')


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@contextmanager
def problems_shown() -> Iterator[None]:
    """Show a CaloError as a message in place of a traceback, and carry on after the block."""
    try:
        yield
    except CaloError as error:
        st.error(escaped(error), icon=":material/error:")


def fragment(function: Callable[..., None]) -> Any:
    """`st.fragment`, whose reruns would otherwise pass by the app's `problems_shown`."""
    return st.fragment(problems_shown()(function))
