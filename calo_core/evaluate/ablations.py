"""Reading a run's ablations: does the graph help here?"""

import pandas as pd

from calo_core.calonet.presets import ABLATIONS
from calo_core.data.wording import counted
from calo_core.evaluate.record import Record
from calo_core.evaluate.results import Results

WHOLE = "whole network"


def has_ablations(results: Results) -> bool:
    return all(name in results.rivals for name in ABLATIONS)


def ablation_table(results: Results) -> pd.DataFrame:
    """`lost` and `gained` count the test cases that an ablation does worse on, and better."""
    rows: list[tuple] = [(WHOLE, results.scores.value, *results.scores.interval, 0, 0, 1.0)]
    for name in ABLATIONS:
        scores, contest = results.scores_of(name), results.against(name)
        outcome = contest.wins, contest.losses, contest.p_value
        rows.append((name, scores.value, *scores.interval, *outcome))
    columns = ["method", results.scores.measure, "low", "high", "lost", "gained", "p_value"]
    return pd.DataFrame(rows, columns=columns)


def graph_verdict(record: Record) -> tuple[str, str]:
    """An answer and its evidence. The graph helps if it beats both no graph and a shuffled one."""
    results, rivals = record.results, ("no-graph", "shuffled-graph")
    verdicts = {results.against(name).verdict for name in rivals}
    without, shuffled = (record.score_text(results.scores_of(name).value) for name in rivals)
    whole = "An error of " * bool(record.number) + record.score_text(results.scores.value)
    evidence = (
        f"{whole} with each case's graph, {without} without it and "
        f"{shuffled} with its links shuffled, on {counted(len(results.test), 'test case')}."
    )
    if verdicts == {"better"}:
        return "The graph helps here", f"{evidence} Chance does not explain either gap."
    if results.against("no-graph").verdict == "worse":
        return "The graph does harm here", f"{evidence} Chance does not explain the loss."
    if "better" in verdicts:
        return "The graph may help here", f"{evidence} Only one of the gaps is beyond chance."
    return "The graph makes no clear difference here", f"{evidence} Such gaps arise by chance."
