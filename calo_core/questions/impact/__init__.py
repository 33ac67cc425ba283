"""What a change at a known time did: the outcome beside what it would have been."""

from calo_core.questions.question import Option, Question

QUESTION = Question(
    __name__,
    "impact",
    "What a change did",
    """Say what a change at a known time did to one channel.

    Example: calo impact sales.csv --outcome North --start 2024-01
    """,
    (
        Option(
            "outcome", str, "NAME", "The channel; in a panel, the case.", "Outcome", "the first"
        ),
        Option(
            "start",
            str,
            "TIME",
            "The first changed time, or a channel that switches then.",
            "From",
            "where one switches",
        ),
        Option(
            "controls",
            list[str],
            "NAME",
            "A channel that the change did not touch, or none.",
            "Controls",
            "all others",
        ),
    ),
    page="effects",
    needs_graph=False,
    every_step=True,
)
