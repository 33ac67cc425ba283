"""The links and, where they are few, what to try next, for `calo graph`."""

from functools import partial

from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress
from calo_core.causal.diagnosis import CLASSES, OVER_TIME, Hint, diagnose, is_thin
from calo_core.causal.graph import CausalGraph
from calo_core.causal.wording import chance, pair_name, q_text, weight
from calo_core.data.dataset import Dataset
from calo_core.figures.answer import Answer, Figures
from calo_core.figures.causal import findings
from calo_core.figures.graph.network import graph_figure

_COMMANDS = {CLASSES: "calo compare --classes", OVER_TIME: "calo over-time"}
_FACTS = "channels", "unit", "n_samples", "max_lag", "settings", "hidden_drivers"
_MOST_LINES = 40


def check(data: Dataset, threshold: float = 0.0) -> None:
    if not threshold >= 0:
        raise CaloError("The threshold must be 0 or more.")


def compute(data: Dataset, graph: CausalGraph, progress: Progress, **options: float) -> list[Hint]:
    return diagnose(data, graph, progress) if is_thin(graph) else []


def answer(hints: list[Hint], data: Dataset, graph: CausalGraph, threshold: float = 0.0) -> Answer:
    links, title = graph.links(threshold), findings.graph_title(graph, data.name)
    ends = graph.pairs_of(links[:_MOST_LINES])
    pairs = [pair_name(graph, pair) for pair in zip(*ends, strict=True)]
    rows = [
        f"{pair:{max(map(len, pairs))}}  {link.delay:>12}  {weight(link.score):>8} {graph.unit}"
        f"{'' if graph.confidence is None else f'  {chance(link.confidence):>3} sure'}"
        f"  {'' if graph.alpha is None else q_text(link.q_value)}"
        for pair, link in zip(pairs, links.itertuples(), strict=False)
    ]
    rest, scope = len(links) - len(pairs), findings.choices_text(graph.settings)
    tables = {
        "links": findings.with_twins(graph, graph.edges(threshold)),
        "undirected": graph.undirected_edges(threshold),
        "echoes": graph.echo_edges(),
        "hints": list(map(vars, hints)),
    }
    return Answer(
        findings.main_finding(graph),
        f"{findings.basis(graph)} {findings.hidden_text(graph, threshold)}",
        rows + [f"... and {rest:,} more (--json or -o gives them all)"] * bool(rest),
        [*findings.kind_sentences(graph), *map(_advice, hints), *findings.input_sentences(graph)],
        Figures(graph=partial(graph_figure, graph, title, threshold=threshold, scope=scope)),
        facts=tables | {name: getattr(graph, name) for name in _FACTS},
    )


def _advice(hint: Hint) -> str:
    """With its next step, such as "[Keep the trends: --skip trends]"."""
    options = [
        f"leave out --{keyword}" if value is None else f"--{keyword.replace('_', '-')} {value}"
        for keyword, values in hint.change.items()
        for value in (values if isinstance(values, tuple) else [values])
    ]
    step = " ".join(options) or _COMMANDS.get(hint.view)
    return hint.sentence + f" [{hint.action}: {step}]" * bool(step)
