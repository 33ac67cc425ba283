"""After how long each link acts, and whether that changes."""

from calo_core.questions.question import Question

QUESTION = Question(
    __name__,
    "lags",
    "Lags by attention",
    "Follow each link's delay with a Sparse Attention Transformer.",
    runs=30,
)
