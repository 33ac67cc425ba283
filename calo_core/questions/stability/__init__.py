"""Whether a link shows in every part of the data."""

from calo_core.questions.question import Question

QUESTION = Question(
    __name__, "stability", "Stability", "Refit the graph on each part of the data.", runs=2
)
