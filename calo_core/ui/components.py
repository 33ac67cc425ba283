"""Our own browser components, from the files in assets/."""

from typing import Any

import streamlit as st

from calo_core.base.folders import ASSETS


def component(name: str) -> Any:
    """The function that mounts `assets/<name>.js`, styled by `assets/<name>.css` if any."""
    style = ASSETS / f"{name}.css"
    return st.components.v2.component(
        f"calo_{name}",
        js=(ASSETS / f"{name}.js").read_text(encoding="utf-8"),
        css=style.read_text(encoding="utf-8") if style.exists() else None,
    )
