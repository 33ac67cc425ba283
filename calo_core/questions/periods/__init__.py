"""When each link is present."""

from calo_core.questions.question import Option, Question

QUESTION = Question(
    __name__,
    "over-time",
    "Over time",
    "Follow each link through a period that slides along the data.",
    (
        Option(
            "length",
            int,
            "STEPS",
            "Longer periods find weaker links, and blur when they start and end.",
            "Length of a period, in steps",
            "a fifth of the data",
        ),
    ),
    runs=8,
)
