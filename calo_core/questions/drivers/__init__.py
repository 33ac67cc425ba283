"""Which channels drive the rest."""

from calo_core.questions.question import Option, Question

QUESTION = Question(
    __name__,
    "drivers",
    "Drivers",
    "Rank the channels that drive the rest, or list what drives one.",
    (
        Option("target", str, "NAME", "List its drivers, direct and further upstream."),
        Option("threshold", float, "STRENGTH", "Count only stronger links."),
    ),
    runs=0,
)
