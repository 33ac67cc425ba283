"""The graph itself. It has a page and a section of its own, so it is not in the registry."""

from calo_core.questions.question import Option, Question

QUESTION = Question(
    __name__,
    "graph",
    "Causal graph",
    "Find what drives what, and after how long.\n\n"
    "Example: calo graph river.csv -o links.csv -o graph.html",
    (Option("threshold", float, "STRENGTH", "Keep only stronger links."),),
    formats=("csv", "graphml", "html"),
)
