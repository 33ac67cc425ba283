"""The evidence for a root cause."""

import streamlit as st

from calo_core.base.names import file_name
from calo_core.data.spreadsheets import csv_bytes
from calo_core.data.wording import counted
from calo_core.questions.root_causes.answer import ranking_in_words
from calo_core.questions.root_causes.causes import RootCauses
from calo_core.questions.root_causes.spread import spread_figure
from calo_core.questions.root_causes.timelines import onset_figure, prediction_figure
from calo_core.ui.export import show
from calo_core.ui.state import open_tab
from calo_core.ui.text import subhead

_PREDICTION = "Against prediction"
_HELP = {
    "Delay": "From the onset of the likeliest cause.",
    "Follows": "The abnormal driver that best accounts for it.",
    "Severity": "How far it went, in multiples of its alarm limit.",
    "Unexplained": "The same, for what its drivers did not predict. Above 1 is abnormal.",
}


def evidence_tabs(found: RootCauses, channels: list[str], name: str, predicted: bool) -> None:
    """`predicted` says that the page already shows the channels against their predictions."""
    labels = ["Ranking", *[_PREDICTION] * (not predicted), "Order of onset", "Spread"]
    label, tab = open_tab("causes.tab", [*labels, "Changed links"])
    with tab:
        if label == "Ranking":
            _ranking(found, name)
        elif label == _PREDICTION:
            predictions(found, channels)
        elif label == "Order of onset":
            figure = onset_figure(found)
            show(figure, "onsets", caption=figure.note)
        elif label == "Spread":
            figure = spread_figure(found)
            show(figure, "spread", caption=figure.note)
        else:
            _changed_links(found, name)


def predictions(found: RootCauses, channels: list[str]) -> None:
    judged = [each.channel for each in found.findings]
    show(
        prediction_figure(found, [name for name in channels if name in judged] or judged[:1]),
        "predictions",
        caption="A cause leaves what its drivers predict. A channel that only follows keeps to it.",
    )


def _ranking(found: RootCauses, name: str) -> None:
    config = {
        column: st.column_config.NumberColumn(format="%.1f ×", help=text)
        if column in ("Severity", "Unexplained")
        else st.column_config.TextColumn(help=text)
        for column, text in _HELP.items()
    }
    table = ranking_in_words(found).rename(columns=str.capitalize)
    st.dataframe(table, hide_index=True, column_config=config)
    _download("Download the ranking", csv_bytes(found.table()), f"{name} root causes")


def _changed_links(found: RootCauses, name: str) -> None:
    links = found.changed_links()
    if links.empty:
        subhead(
            "No link was seen to act differently",
            "A shift or more noise in a channel leaves its links as they were. Telling a change "
            "in a link takes over 30 steps of incident.",
        )
        return
    subhead(f"{counted(len(links), 'link')} acted differently in the incident")
    st.dataframe(links.drop(columns="gain").rename(columns=str.capitalize), hide_index=True)
    _download("Download the links", csv_bytes(links), f"{name} changed links")


def _download(label: str, content: bytes, name: str) -> None:
    icon, name = ":material/download:", f"{file_name(name[-80:])}.csv"
    st.download_button(label, content, name, "text/csv", icon=icon, on_click="ignore")
