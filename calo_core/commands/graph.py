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
    from calo_core.causal.discovery import discover
    from calo_core.data.dataset import lag_text
    from calo_core.figures.causal.findings import basis, graph_title, main_finding
    from calo_core.figures.graph.drawing import q_text, weight
    from calo_core.figures.graph.network import graph_figure
    from calo_core.figures.saving import check_output, save_figure

    for path in output or []:
        check_output(path, ("csv", "graphml", "html"))
    with progress_line() as progress:
        found = discover(data, progress=progress, **settings)
    figure = graph_figure(found, graph_title(found, data.name), threshold=threshold)
    for path in output or []:
        save_figure(figure, path)

    links = figure.data()
    if as_json:
        facts = "channels", "unit", "n_samples", "max_lag", "settings", "notes"
        print_json({"links": links, **{name: getattr(found, name) for name in facts}})
        return
    pairs = [f"{link.source} → {link.target}" for link in links.head(_MOST_LINES).itertuples()]
    lines = [main_finding(found), f"{basis(found)} {figure.note}".strip(), ""]
    for pair, link in zip(pairs, links.itertuples(), strict=False):
        test = "" if found.alpha is None else q_text(link.q_value)
        lines.append(
            f"  {pair:{max(map(len, pairs))}}  {lag_text(link.lag, found.step):>10}"
            f"  {weight(link.score):>8} {found.unit}  {test}"
        )
    if len(links) > len(pairs):
        lines.append(f"  ... and {len(links) - len(pairs):,} more (--json or -o gives them all)")
    print_lines([*lines, *[""] * bool(pairs and found.notes), *found.notes])
