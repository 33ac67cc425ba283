"""The steps behind `root_causes`: from two recordings to a ranking of their channels."""

from calo_core.questions.question import Option, Question

QUESTION = Question(
    __name__,
    "causes",
    "Root causes",
    """Find where a fault began. Without --normal, --start or --end, the incident is looked for.

    Example: calo causes incident.csv --normal last_week.csv --symptom Pressure
    """,
    (
        Option("normal", str, "FILE", "Normal running. FILE is then the incident alone."),
        Option("start", str, "TIME", "Where in FILE the incident starts."),
        Option("end", str, "TIME", "Where it ends."),
        Option("case", int, "NUMBER", "The case that it lies in, from 1."),
        Option("episode", int, "NUMBER", "Which of the listed episodes to look into, from 1."),
        Option("symptom", str, "NAME", "The channel in which it was noticed."),
    ),
    needs_graph=False,
    takes_knowledge=True,
    as_report=True,
)
