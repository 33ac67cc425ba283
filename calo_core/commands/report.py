"""`calo report`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from calo_core.base.errors import CaloError, require_choice
from calo_core.commands.console import print_lines, progress_line
from calo_core.commands.discovering import discovers
from calo_core.commands.options import RunDevice
from calo_core.commands.reading import load_arguments, reads_data


@reads_data
@discovers
def report(
    context: typer.Context,
    data: Any,
    settings: dict[str, Any],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="An .html file, or a .zip of every figure and table."),
    ] = Path("report.html"),
    threshold: Annotated[float, typer.Option(min=0, help="Keep only stronger links.")] = 0.0,
    add: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Also run what-if, frequency, stability, self-check, over-time, halves or lags. "
            "Repeatable.",
        ),
    ] = None,
    run: Annotated[
        str | None, typer.Option(help="Include a saved run on the same data: its id or path.")
    ] = None,
    device: RunDevice = None,
) -> None:
    """Write the findings, figures, settings and the code that repeats them as one file.

    Example: calo report river.csv --add self-check -o river.html
    """
    from calo_core.base.folders import write_atomically
    from calo_core.causal.discovery import discover
    from calo_core.figures.causal.findings import choices_text, graph_title
    from calo_core.figures.graph.network import graph_figure
    from calo_core.figures.report.document import Report
    from calo_core.figures.saving import can_draw_images, images
    from calo_core.questions import sections
    from calo_core.questions.extras import EXTRAS
    from calo_core.runs.saved import load_run

    suffix = output.suffix.lower()
    require_choice("The output's suffix", suffix, (".html", ".zip"))
    for name in add or []:
        require_choice("--add", name, EXTRAS)
    trained = None if run is None else load_run(run, device=device)
    if trained and not trained.record.source.is_of(data):
        raise CaloError(
            f"That run learned from {trained.record.source.name}, and not from this data as "
            "it is read here. Give the same files and reading options."
        )

    with progress_line() as progress:
        graph = discover(data, progress=progress, **settings)
        title, scope = graph_title(graph, data.name), choices_text(graph.settings)
        network = graph_figure(graph, title, threshold=threshold, scope=scope)
        parts = [
            sections.data_section(data, *load_arguments(context.params)),
            sections.graph_section(data, graph, network, threshold),
        ]
        for extra in (extra for name, extra in EXTRAS.items() if name in (add or [])):
            result = extra.compute(data, graph, progress=progress)
            parts.append(extra.section(result).within(scope))
        if trained:
            from calo_core.questions.networks import evidence_section

            parts += sections.run_section(trained.record), evidence_section(trained, data, progress)
    document = Report(data.name, parts)
    if suffix == ".html":
        write_atomically(output, document.html())
    else:
        drawn = images(document.figures, ("png", "svg")) if can_draw_images() else None
        write_atomically(output, document.zip(drawn))
    print_lines([*(section.finding for section in document.sections), f"Wrote {output}"])
