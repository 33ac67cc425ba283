"""Which model to fit, and the simulator that can supply its data."""

from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

import streamlit as st

from calo_core.causal.discovery import discover
from calo_core.data.dataset import Dataset
from calo_core.data.simulator import DELAYS, KINDS, LIMITS, SIMULATION, System
from calo_core.figures.causal.findings import choices_text
from calo_core.ui.cache import cached, is_cached
from calo_core.ui.causal.controls import Analysis, rate_control
from calo_core.ui.causal.knowledge import known
from calo_core.ui.data.upload import attempt
from calo_core.ui.state import kept, recall, remember, set_page_scope, workspace
from calo_core.ui.text import duration, headline
from calo_core.ui.work import has_stopped

if TYPE_CHECKING:
    from calo_core.sat.views import Sat

_METHODS = {"sat": "SAT", "sat-paper": "As in the paper"}
FIRST_SYSTEM = System(variables=5, steps=600, delays="drifting", strength=0.8)
_KEPT_ACROSS_SIMULATIONS = ("lags.method", "lags.tab", "lags.max_lag", "lags.alpha", "lags.device")


def model_controls(data: Dataset) -> Analysis:
    method = st.segmented_control(
        "Method",
        list(_METHODS),
        format_func=_METHODS.__getitem__,
        required=True,
        label_visibility="collapsed",
        **kept("lags.method", "sat", among=_METHODS),
    )
    with st.popover("Settings", icon=":material/tune:"):
        options: dict[str, Any] = {"method": method}
        options["max_lag"] = st.number_input(
            "Maximum lag, in steps",
            min_value=1,
            value=None,
            placeholder="Chosen from the data",
            help="The longest delay to look for. It is the paper's window, 2k.",
            **kept("lags.max_lag", None),
        )
        options["alpha"] = rate_control(
            "lags.alpha",
            "The share of the links shown that may be false. The paper's model has no test.",
        )
        options["seed"] = st.number_input(
            "Training seed",
            0,
            help="Draws the paper's first weights and batches.",
            **kept("lags.seed", 0),
        )
        options["device"] = st.segmented_control(
            "Device",
            ["auto", "cpu"],
            format_func={"auto": "A GPU where it helps", "cpu": "CPU"}.__getitem__,
            required=True,
            **kept("lags.device", "auto"),
        )
    if knowledge := known(data):
        options["knowledge"] = knowledge.as_dict()
    set_page_scope(choices_text(options))
    return Analysis(data, options, {})


def fitted(analysis: Analysis, heading: Any) -> "Sat | None":
    """None while it trains in the background. Until it is there, `heading` says so."""
    key, data = ("fitted", analysis.key), analysis.data
    if not is_cached(key):
        with heading:
            wait = f"This takes roughly {duration(analysis.seconds + 1)}."
            headline("Training the attention", f"{data.name} · {wait}")
    graph = analysis.result("sat", partial(discover, data, **analysis.options), runs=1)
    if graph is None:
        if has_stopped("sat"):
            with heading:
                headline("The training was stopped", data.name)
        return None
    # Imported late, so that the page shows its heading while torch loads.
    from calo_core.sat.views import Sat

    return cached(key, lambda: Sat(data, graph))


def current_system() -> System | None:
    opened = workspace()
    return System(**opened.options.get("simulation", {})) if opened.source == SIMULATION else None


def papers_system() -> System | None:
    """The current one, if it is the paper's set-up at one of the paper's sizes."""
    system = current_system()
    if system is None or not 4 <= system.variables <= 10:
        return None
    return system if system == System(variables=system.variables, seed=system.seed) else None


def simulator_control() -> None:
    now = current_system() or FIRST_SYSTEM
    # A new key closes the popover over the result.
    key = f"simulator-{st.session_state.setdefault('simulations_run', 0)}"

    def run(system: System | None = None) -> None:
        typed = {name: st.session_state[f"{key}-{name}"] for name in asdict(now)}
        recipe = asdict(system) if system else typed
        choices = {name: recall(name) for name in _KEPT_ACROSS_SIMULATIONS if recall(name)}
        attempt(SIMULATION, {"simulation": recipe})
        for name, value in choices.items():
            remember(name, value)
        # A refused recipe stays in the form, to be corrected.
        st.session_state.simulations_run += not recall("data.failure")

    def choice(name: str, label: str, options: dict[str, str], help: str) -> None:
        st.segmented_control(
            label, list(options), format_func=options.__getitem__, default=getattr(now, name),
            required=True, help=help, key=f"{key}-{name}",
        )  # fmt: skip

    def number(name: str, label: str, help: str, *limits: Any) -> None:
        least, most, step = limits or (*LIMITS[name], 1)
        value = type(step)(getattr(now, name))
        st.number_input(label, least, most, value, step, help=help, key=f"{key}-{name}", width=130)

    popover = st.popover("Simulate", icon=":material/science:", key=key)
    with popover, st.form(f"{key}-form", border=False, width=570):
        choice("kind", "System", KINDS, "Linear links with random delays are the paper's set-up.")
        choice(
            "delays", "Delays", DELAYS,
            "Random: a little late, by chance, at every step. Drifting: to and fro over all lags. "
            "Switching: to another lag midway. Lorenz-96 has none.",
        )  # fmt: skip
        with st.container(horizontal=True):
            number("variables", "Channels", "The paper has 4, 5, 6 and 10.")
            number("steps", "Steps", "The paper has 150.")
            number("max_lag", "Maximum lag", "The paper has 10.")
            number("jitter", "Random delay", "The most steps that a random delay adds.")
        with st.container(horizontal=True):
            number(
                "strength", "Link strength", "A typical weight, in units of noise.", 0.0, 2.0, 0.1
            )
            number("noise", "Noise", "Of measurement, as a share of each spread.", 0.0, 10.0, 0.1)
            number("forcing", "Forcing", "Of Lorenz-96: more is more chaotic.", 1.0, 50.0, 1.0)
            number("seed", "Seed", "Draws the links and the noise.", 0, 10**9, 1)
        with st.container(horizontal=True, vertical_alignment="center"):
            st.form_submit_button("Run the simulation", type="primary", on_click=run)
            st.form_submit_button(
                "Run the paper's set-up", on_click=run, args=(System(),),
                help="5 channels, 150 steps, linear links of strength 0.4 and random delays.",
            )  # fmt: skip
            st.caption("Every page then uses it.")
