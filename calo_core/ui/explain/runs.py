"""Which run to explain, and the way to one where there is none."""

import streamlit as st

from calo_core.data.dataset import Dataset
from calo_core.data.wording import counted
from calo_core.evaluate.record import Record
from calo_core.ui.explain.subject import load_libraries
from calo_core.ui.state import recall, remember
from calo_core.ui.text import escaped, headline
from calo_core.ui.train import starter

_APPLIED = "explain.applied"
"""The run that the user last chose on this page."""


def fitting_runs(records: dict[str, Record], data: Dataset) -> dict[str, Record]:
    """Those whose channels the data has, the ones trained on it first."""
    names = set(data.channels)
    fitting = [item for item in records.items() if names.issuperset(item[1].source.channels)]
    return dict(sorted(fitting, key=lambda item: not item[1].source.is_of(data)))


def current_run(runs: dict[str, Record], data: Dataset) -> str | None:
    """A run from other data is used only on request: channels named 0, 1, 2 match by accident."""
    own = [id for id, record in runs.items() if record.source.is_of(data)]
    allowed = [id for id in runs if id in own or id == recall(_APPLIED)]
    return starter.chosen_run(allowed) or next(iter(own), None)


def rivals_of(run_id: str, runs: dict[str, Record], data: Dataset) -> dict[str, Record]:
    """The other runs that learned from the same data, and so take the same cases."""
    source, number = runs[run_id].source, runs[run_id].number

    def is_alike(record: Record) -> bool:
        other = record.source
        same = other.digest == source.digest or (other.is_of(data) and source.is_of(data))
        same &= bool(record.number) == bool(number)
        return (
            same and other.preparation == source.preparation and other.channels == source.channels
        )

    return {id: other for id, other in runs.items() if id != run_id and is_alike(other)}


def run_control(runs: dict[str, Record], run_id: str | None, label: str = "Run") -> None:
    def apply() -> None:
        for name in (starter.RUN, _APPLIED):
            remember(name, st.session_state["explain.run"])

    st.session_state["explain.run"] = run_id
    st.selectbox(
        label,
        list(runs),
        index=None if run_id is None else 0,
        format_func=lambda id: runs[id].title,
        key="explain.run",
        on_change=apply,
        width=420,
    )


def offer_training(data: Dataset, records: dict[str, Record], training: bool) -> None:
    others = fitting_runs(records, data)
    if training and starter.is_for(data):
        headline("Training CaLoNet", "Its heatmaps appear here as soon as it has learned.")
    elif training:
        headline(
            f"Training CaLoNet on other data, {starter.subject()}",
            f"No saved run was trained on {data.name}.",
        )
    elif starter.is_labelled(data):
        headline(
            "Train a network, and see why it decides as it does",
            f"No saved run was trained on {data.name}. A heatmap for each case then shows which "
            "channel and which moment moved its prediction.",
        )
        starter.train_button(data)
    elif others:
        headline("Choose a run to explain these cases", f"{data.name} has no class labels.")
    else:
        headline(
            "Explanations need cases with class labels",
            f"{data.name} has none. Try an example, or load your own on the Data page.",
        )
        starter.needs_labels()
    starter.training_progress()
    load_libraries()
    if training:
        return
    if others:
        run_control(others, None, "Apply a run from other data with the same channels")
    elif records:
        latest = next(iter(records.values())).source.name
        st.caption(
            escaped(
                f"{data.name} lacks the channels of the {counted(len(records), 'saved run')}. Runs "
                f"keep no recordings: to explain the latest, load {latest} on the Data page."
            )
        )
