"""What accounts for a channel's variation, and how well it can be forecast."""

from calo_core.questions.question import Option, Question

QUESTION = Question(
    __name__,
    "variation",
    "Variation",
    "Say what accounts for a channel's variation, and how well it is forecast a step ahead.",
    (Option("target", str, "NAME", "The channel.", "Of", "the most driven", free=True),),
    runs=2,
    page="effects",
)
