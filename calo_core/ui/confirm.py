"""Asking before something is destroyed."""

from collections.abc import Callable
from typing import Any, TypeVar

import streamlit as st

from calo_core.ui.state import key_of
from calo_core.ui.text import escaped

Thing = TypeVar("Thing")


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
