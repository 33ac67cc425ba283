"""Which links differ between two classes or two periods."""

from calo_core.questions.question import Option, Question

QUESTION = Question(
    __name__,
    "halves",
    "Compare",
    "Test which links differ between two classes or periods, by default the halves.",
    (
        Option("classes", tuple[str, str], "CLASS CLASS", "The two classes."),
        Option("periods", tuple[int, int, int, int], "START STOP START STOP", "In steps, from 0."),
        Option("band", str, "RANGE", "Compare the classes in this band, as for `calo spectra`."),
    ),
    command="compare",
    runs=6,
)
