"""How a push travels through the fitted model, and how well that is known."""

from calo_core.questions.question import Option, Question

QUESTION = Question(
    __name__,
    "what-if",
    "What if",
    """Say what a push on one channel does to the others, in their own units.

    Example: calo effects river.csv --source Rain --size 10 -o effects.csv
    """,
    (
        Option("source", str, "NAME", "The channel to push.", "Push", "the main driver"),
        Option("size", float, "NUMBER", "Of the push, in that channel's unit.", "By", "1"),
        Option("lasting", bool, None, "Hold the channel there, not for one step only.", "Lasting"),
        Option("target", str, "NAME", "To follow.", "Look at", "the one moved most", free=True),
        Option("horizon", int, "STEPS", "The last step.", "Steps", "until it fades", folded=True),
        Option(
            "order",
            list[str],
            "NAME",
            "Every channel in turn: within one step, none moves an earlier one.",
            "Order within one step",
            "none",
            folded=True,
        ),
    ),
    command="effects",
    page="effects",
)
