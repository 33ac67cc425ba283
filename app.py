"""CaLo Explorer's navigation. Start it with `streamlit run app.py`."""

import streamlit as st

from calo_core.base.parallel import tune_own_process
from calo_core.ui import shell
from calo_core.ui.routes import ROUTES


def main() -> None:
    shell.run(
        [
            st.Page("pages/data.py", title="Data", icon=":material/table_chart:"),
            st.Page(
                "pages/causal_graph.py", title="Causal graph", icon=":material/hub:", default=True
            ),
            st.Page("pages/effects.py", title="Effects", icon=":material/trending_up:"),
            st.Page("pages/lags.py", title="Lags", icon=":material/timelapse:"),
            st.Page("pages/root_causes.py", title="Root causes", icon=":material/troubleshoot:"),
            st.Page("pages/train.py", title="Train", icon=":material/model_training:"),
            st.Page("pages/explain.py", title="Explain", icon=":material/visibility:"),
            st.Page("pages/report.py", title="Report", icon=":material/description:"),
        ]
    )


tune_own_process()
# With a plain script, a direct link to a page would skip this file on a fresh server.
app = st.App(main, lifespan=shell.lifespan, routes=ROUTES, on_script_error=shell.explain_error)
