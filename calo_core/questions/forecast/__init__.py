"""What comes next: a fan for each channel, and scenarios in which some are set."""

from calo_core.questions.question import Option, Question

QUESTION = Question(
    __name__,
    "forecast",
    "Forecast",
    """Forecast each channel, also where the future of some is set.

    Example: calo forecast river.csv --horizon 24 --given Rain --values 3,3,0
    """,
    (
        Option("horizon", int, "STEPS", "How far to forecast.", "Steps ahead", "12"),
        Option("given", list[str], "NAME", "A channel whose future is set.", "Set", "no channel"),
        Option(
            "values",
            str,
            "LIST",
            "Such as 40, or 3,3,0. The last value holds. A semicolon starts the next channel's.",
            "To",
            "its last reading",
        ),
    ),
    runs=3,
    page="effects",
    every_step=True,
)
