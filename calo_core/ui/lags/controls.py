"""Which model to fit, and the simulator that can supply its data."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import streamlit as st

from calo_core.data.dataset import Dataset
from calo_core.data.simulator import DELAYS, KINDS, LIMITS, SIMULATION, System
from calo_core.ui.cache import cached, is_cached
from calo_core.ui.causal.controls import Analysis, Work, analysis_of, found_graph, limit_controls
from calo_core.ui.data.upload import attempt
from calo_core.ui.lags.truth import typical_system
from calo_core.ui.state import recall, remember, workspace
from calo_core.ui.text import duration, headline
from calo_core.ui.widgets import QUIET, fresh_key, labelled, menu, number, renew, row, switch

if TYPE_CHECKING:
    from calo_core.sat.views import Sat

_METHODS = {"sat": "SAT", "sat-paper": "As in the paper"}
_DEVICES = {"auto": "A GPU where it helps", "cpu": "CPU"}
_TRAINING = Work(
    "sat", "Training the attention", "The training was stopped", "No model can be fitted"
)
FIRST_SYSTEM = System(variables=5, steps=600, delays="drifting", strength=0.8)
_KEPT_ACROSS_SIMULATIONS = ("lags.method", "lags.tab", "lags.max_lag", "lags.alpha", "lags.device")


def model_controls(data: Dataset) -> Analysis:
    method = switch("Method", "lags.method", _METHODS, **QUIET)
    with menu("Settings", "tune"):
        options = {"method": method, **limit_controls("lags")}
        help = "Draws the paper's first weights and batches."
        options["seed"] = number("Training seed", "lags.seed", 0, 0, help=help)
        options["device"] = switch("Device", "lags.device", _DEVICES)
        st.caption("The maximum lag is the paper's window, 2k. The paper's model has no test.")
    return analysis_of(data, options, {})


def fitted(analysis: Analysis, heading: Any) -> "Sat":
    """Until it is there, `heading` says why not, and the page ends here."""
    if not is_cached(key := ("fitted", analysis.key)):
        wait = f"This takes roughly {duration(analysis.seconds + 1)}."
        headline(_TRAINING.running, f"{analysis.data.name} · {wait}", heading)
    graph = found_graph(analysis, heading, _TRAINING)
    # Imported late, so that the page shows its heading while torch loads.
    from calo_core.sat.views import Sat

    return cached(key, lambda: Sat(analysis.data, graph))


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
    key = fresh_key("simulator")

    def run(papers: bool = False) -> None:
        typed = {name: st.session_state[f"{key}-{name}"] for name in asdict(now)}
        recipe = asdict(typical_system()) if papers else typed
        choices = {name: recall(name) for name in _KEPT_ACROSS_SIMULATIONS if recall(name)}
        attempt(SIMULATION, {"simulation": recipe})
        for name, value in choices.items():
            remember(name, value)
        # A refused recipe stays in the form, to be corrected.
        if not recall("data.failure"):
            renew("simulator")

    def choice(name: str, label: str, options: dict[str, str], help: str) -> None:
        value = {"default": getattr(now, name), "key": f"{key}-{name}"}
        st.segmented_control(label, **labelled(options), required=True, help=help, **value)

    def field(name: str, label: str, help: str, *limits: Any) -> None:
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
            field("variables", "Channels", "The paper has 4, 5, 6 and 10.")
            field("steps", "Steps", "The paper has 150.")
            field("max_lag", "Maximum lag", "The paper has 10.")
            field("jitter", "Random delay", "The most steps that a random delay adds.")
        with st.container(horizontal=True):
            field(
                "strength", "Link strength", "A typical weight, in units of noise.", 0.0, 2.0, 0.1
            )
            field("noise", "Noise", "Of measurement, as a share of each spread.", 0.0, 10.0, 0.1)
            field("forcing", "Forcing", "Of Lorenz-96: more is more chaotic.", 1.0, 50.0, 1.0)
            field("seed", "Seed", "Draws the links and the noise.", 0, 10**9, 1)
        with row():
            st.form_submit_button("Run the simulation", type="primary", on_click=run)
            st.form_submit_button(
                "Run the paper's set-up", on_click=run, args=(True,),
                help="5 channels, 150 steps, linear links of strength 0.4 and random delays.",
            )  # fmt: skip
            st.caption("Every page then uses it.")
