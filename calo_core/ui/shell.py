"""What surrounds every page."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module

import plotly.io as pio
import streamlit as st

from calo_core.base.errors import CaloError
from calo_core.base.folders import ASSETS
from calo_core.ui.components import component
from calo_core.ui.state import set_page_scope, workspace
from calo_core.ui.text import escaped, problems_shown

# Figures get their template when shown. Copying a default into each one first costs 10 ms.
pio.templates.default = None
_importing = threading.Lock()
"""Pages wait for it: two threads that import one library can each see half of it."""


@asynccontextmanager
async def lifespan(app: st.App) -> AsyncIterator[None]:
    """What the first page needs is got ready while the server waits for the browser."""
    threading.Thread(target=_warm_up, daemon=True).start()
    yield


def _warm_up() -> None:
    """The first graph loads the kernels, or compiles them. pyvis brings IPython along."""
    with _importing:
        from calo_core.causal.discovery import discover
        from calo_core.data.systems import random_network

        import_module("pyvis.network")
    discover(random_network(3, 300))


def explain_error(error: Exception) -> bool:
    """The last resort, for what a control's callback raises. True keeps the traceback off."""
    if isinstance(error, MemoryError):
        error = CaloError("This machine ran out of memory. Choose fewer channels or cases.")
    if isinstance(error, CaloError):
        st.error(escaped(error), icon=":material/error:")
    return isinstance(error, CaloError)


def run(pages: list[st.Page]) -> None:
    st.set_page_config("CaLo Explorer", ASSETS / "icon.svg", layout="wide")
    st.logo(ASSETS / "logo.svg", size="large")
    st.html(ASSETS / "app.css")
    component("reconnect")(key="reconnect", on_reconnected_change=lambda: None)
    page = st.navigation(pages, position="top")
    with _importing:
        pass
    with problems_shown():
        workspace()
        set_page_scope("")
        page.run()
