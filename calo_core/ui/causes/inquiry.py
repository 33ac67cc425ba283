"""What the user has asked about an incident, which the page and the report both answer."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from calo_core.causal.methods.registry import method_of
from calo_core.data.dataset import Dataset
from calo_core.figures.answer import Answer
from calo_core.questions.root_causes import QUESTION
from calo_core.questions.root_causes.result import RootCauses
from calo_core.runs.uploads import given_name, upload_path
from calo_core.ui.causal.knowledge import known
from calo_core.ui.state import recall
from calo_core.ui.work import computed

MARKED, SECOND, HOLDS, SYMPTOM = "causes.marked", "causes.second", "causes.holds", "causes.symptom"
INCIDENT, NORMAL = "The incident", "Normal running"
_BACKGROUND_SECONDS = 3


@dataclass(frozen=True)
class Inquiry:
    data: Dataset
    second: str | None
    """An upload."""
    role: str
    """The option that the second file is: "normal" or "incident"."""
    options: dict[str, Any]

    @classmethod
    def as_left(cls, data: Dataset) -> "Inquiry":
        second = recall(SECOND)
        second = second if second and upload_path(second).exists() else None
        symptom = recall(SYMPTOM) if recall(SYMPTOM) in data.channels else None
        options = {"symptom": symptom, "knowledge": known(data).as_dict()}
        if not second and (marked := recall(MARKED)):
            start, end = marked.get("period", (None, None))
            options |= {"start": start, "end": end, "case": marked.get("case", 0) + 1}
            options |= {"episode": marked.get("episode")}
        return cls(data, second, "normal" if recall(HOLDS) == NORMAL else "incident", options)

    @property
    def name(self) -> str:
        names = [self.data.name, *([given_name(self.second)] if self.second else [])]
        return " against ".join(names if self.role == "normal" else names[::-1])

    def result(self) -> RootCauses | None:
        """None while it is worked out in the background."""
        second: dict[str, Any] = {self.role: upload_path(self.second)} if self.second else {}
        task = partial(QUESTION.compute, self.data, None, **self.options | second)
        # Reading and comparing take about a second for every five megabytes.
        seconds = method_of({}).seconds(self.data)
        seconds += sum(path.stat().st_size / 5e6 for path in second.values())
        key = self.data.digest, repr((self.options, second))
        return computed("causes", key, task, background=seconds > _BACKGROUND_SECONDS)

    def answer(self, found: RootCauses) -> Answer:
        """Its code names the second file as the user does."""
        second = {self.role: given_name(self.second)} if self.second else {}
        return QUESTION.answer(found, self.data, None, **self.options | second)
