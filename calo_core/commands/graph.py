"""`calo graph`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from calo_core.commands.console import AsJson, print_json, print_lines, progress_line
from calo_core.commands.discovering import discovers
from calo_core.commands.reading import reads_data

_MOST_LINES = 40


@reads_data
@discovers
def graph(
    data: Any,
    settings: dict[str, Any],
    output: Annotated[
        list[Path] | None,
        typer.Option(
            "--output",
            "-o",
            help="Write .csv, .graphml or .html; with Kaleido also .png, .svg or .pdf. Repeatable.",
        ),
    ] = None,
    threshold: Annotated[float, typer.Option(min=0, help="Keep only stronger links.")] = 0.0,
    as_json: AsJson = False,
) -> None:
    """Find what drives what, and after how long.

    Example: calo graph river.csv -o links.csv -o graph.html
    """
    from calo_core.causal.diagnosis import diagnose, is_thin
    from calo_core.causal.discovery import discover
    from calo_core.figures.causal.findings import (
        basis,
        choices_text,
        graph_title,
        hidden_text,
        input_sentences,
        kind_sentences,
        main_finding,
        with_twins,
    )
    from calo_core.figures.graph.drawing import chance, pair_name, q_text, weight
    from calo_core.figures.graph.network import graph_figure
    from calo_core.figures.saving import check_output, save_figure

    for path in output or []:
        check_output(path, ("csv", "graphml", "html"))
    with progress_line() as progress:
        found = discover(data, progress=progress, **settings)
        hints = diagnose(data, found, progress) if is_thin(found) else []
    title, scope = graph_title(found, data.name), choices_text(found.settings)
    figure = graph_figure(found, title, threshold=threshold, scope=scope)
    for path in output or []:
        save_figure(figure, path)

    if as_json:
        facts = "channels", "unit", "n_samples", "max_lag", "settings", "notes", "hidden_drivers"
        tables = {
            "links": with_twins(found, found.edges(threshold)),
            "undirected": found.undirected_edges(threshold),
            "echoes": found.echo_edges(),
            "hints": list(map(vars, hints)),
        }
        print_json(tables | {name: getattr(found, name) for name in facts})
        return
    links = found.links(threshold)
    pairs = [
        pair_name(found, pair) for pair in zip(*found.pairs_of(links[:_MOST_LINES]), strict=True)
    ]
    rows = [
        f"  {pair:{max(map(len, pairs))}}  {link.delay:>12}  {weight(link.score):>8} {found.unit}"
        f"{'' if found.confidence is None else f'  {chance(link.confidence):>3} sure'}"
        f"  {'' if found.alpha is None else q_text(link.q_value)}"
        for pair, link in zip(pairs, links.itertuples(), strict=False)
    ]
    if len(links) > len(pairs):
        rows.append(f"  ... and {len(links) - len(pairs):,} more (--json or -o gives them all)")
    advice = [f"{hint.sentence} {_next_step(hint.action, hint.change)}" for hint in hints]
    if any(hint.view for hint in hints):
        advice.insert(1, "[To follow it: calo report --add over-time, or the dashboard]")
    blocks = rows, [*kind_sentences(found), *found.notes], [*input_sentences(found), *advice]
    top = [main_finding(found), f"{basis(found)} {hidden_text(found, threshold)}"]
    print_lines([*top, *(line for block in blocks if block for line in ("", *block))])


def _next_step(action: str, change: dict[str, Any]) -> str:
    """Such as "Keep the trends: --skip trends"."""
    options = [
        f"leave out --{keyword}" if value is None else f"--{keyword.replace('_', '-')} {value}"
        for keyword, values in change.items()
        for value in (values if isinstance(values, tuple) else [values])
    ]
    return f"[{action}: {' '.join(options)}]" if options else ""
