"""The questions, in the order of a report."""

from importlib import import_module

from calo_core.questions.question import Question

_FOLDERS = (
    "drivers",
    "effects",
    "impact",
    "forecast",
    "variation",
    "spectra",
    "stability",
    "self_check",
    "periods",
    "contrast",
    "lags",
    "root_causes",
)
QUESTIONS: dict[str, Question] = {
    question.name: question
    for question in (import_module(f"{__package__}.{name}").QUESTION for name in _FOLDERS)
}
