"""At which rhythms the links act."""

from calo_core.questions.question import Option, Question

QUESTION = Question(
    __name__,
    "frequency",
    "Frequency",
    """Find at which rhythms each link acts.

    Example: calo spectra eeg.edf --band alpha -o alpha.html
    """,
    (
        Option(
            "band",
            str,
            "RANGE",
            "Give the graph of one band: '8-13 Hz', periods such as '12-48 h' or '4-10 steps', "
            "or delta, theta, alpha, beta or gamma.",
            free=True,
        ),
        Option("compare", tuple[str, str], "CLASS CLASS", "Test which links differ in that band."),
    ),
    command="spectra",
)
