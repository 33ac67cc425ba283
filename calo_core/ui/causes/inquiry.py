"""What the user has asked about an incident, which the page and the report both answer."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from calo_core.causal.methods.registry import method_of
from calo_core.data.dataset import Dataset
from calo_core.figures.report.document import Section
from calo_core.questions.root_causes.answer import causes_section
from calo_core.questions.root_causes.causes import RootCauses, root_causes
from calo_core.runs.uploads import given_name, upload_path
from calo_core.ui.causal.knowledge import known
from calo_core.ui.state import kept, recall
from calo_core.ui.text import problems_shown
from calo_core.ui.work import computed

MARKED, SECOND, HOLDS, SYMPTOM = "causes.marked", "causes.second", "causes.holds", "causes.symptom"
INCIDENT, NORMAL = "The incident", "Normal running"
_BACKGROUND_SECONDS = 3


@dataclass(frozen=True)
class Inquiry:
    data: Dataset
    second: str | None
    """An upload."""
    second_is_normal: bool
    keywords: dict[str, Any]
    """Of `root_causes`."""

    @classmethod
    def as_left(cls, data: Dataset) -> "Inquiry":
        second = recall(SECOND)
        second = second if second and upload_path(second).exists() else None
        symptom = recall(SYMPTOM) if recall(SYMPTOM) in data.channels else None
        keywords = {"symptom": symptom, "knowledge": known(data).as_dict()}
        keywords |= {} if second else recall(MARKED) or {}
        return cls(data, second, recall(HOLDS) == NORMAL, keywords)

    @property
    def name(self) -> str:
        second = self.second and given_name(self.second)
        return " against ".join(self.recordings(self.data.name, second))

    def recordings(self, first: Any, second: Any) -> list[Any]:
        """The incident, then normal running, of the current data set and the second file."""
        if self.second is None:
            return [first]
        return [first, second] if self.second_is_normal else [second, first]

    def answer(self) -> RootCauses | None:
        """None while it is worked out in the background."""
        path = upload_path(self.second) if self.second else None
        task = partial(root_causes, *self.recordings(self.data, path), **self.keywords)
        key = self.data.digest, self.second, self.second_is_normal, repr(self.keywords)
        # Reading and comparing take about a second for every five megabytes.
        seconds = method_of({"method": "te"}).seconds(self.data)
        seconds += path.stat().st_size / 5e6 if path else 0
        return computed("causes", key, task, background=seconds > _BACKGROUND_SECONDS)


def causes_sections(data: Dataset) -> list[Section | None]:
    """For the Report page: the Root causes page as it was left, or None until that is there."""
    if st.checkbox("Root causes", **kept("report.causes", False)):
        inquiry = Inquiry.as_left(data)
        with problems_shown():
            named = inquiry.second and repr(given_name(inquiry.second))
            recordings, found = inquiry.recordings("data", named), inquiry.answer()
            return [causes_section(found, recordings, inquiry.keywords) if found else None]
    return []
