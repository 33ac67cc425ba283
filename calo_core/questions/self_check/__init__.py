"""How many links chance alone draws."""

from calo_core.questions.question import Question

QUESTION = Question(
    __name__,
    "self-check",
    "Self-check",
    "Count the links in copies of the data that can have none.",
    runs=20,
)
