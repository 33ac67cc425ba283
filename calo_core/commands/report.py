"""`calo report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from calo_core.base.errors import CaloError, require_choice
from calo_core.base.folders import write_atomically
from calo_core.commands.console import print_lines, progress_line
from calo_core.commands.discovering import discovers
from calo_core.commands.options import RunDevice, Threshold, option, output_option
from calo_core.commands.reading import load_arguments, reads_data
from calo_core.questions.registry import QUESTIONS

if TYPE_CHECKING:
    from calo_core.figures.answer import Answer

_FILE = output_option("An .html file, or a .zip of all figures and tables. [default: report.html]")
_ADD = option("NAME", f"Also run one of {', '.join(QUESTIONS)}. Repeatable.")


@reads_data
@discovers
def report(
    context: typer.Context,
    data: Any,
    settings: dict[str, Any],
    output: Annotated[Path, _FILE] = Path("report.html"),
    threshold: Threshold = 0.0,
    add: Annotated[list[str] | None, _ADD] = None,
    run: Annotated[str | None, option("RUN", "Include a saved run on the same data.")] = None,
    device: RunDevice = None,
) -> None:
    """Write the findings, figures, settings and the code that repeats them as one file.

    Example: calo report river.csv --add self-check -o river.html
    """
    from calo_core.causal.discovery import discover
    from calo_core.figures.causal.findings import choices_text
    from calo_core.questions.sections import evidence_section, run_section
    from calo_core.runs.saved import load_run

    require_choice("The output's suffix", output.suffix.lower(), (".html", ".zip"))
    for name in add or []:
        require_choice("--add", name, QUESTIONS)
    trained = None if run is None else load_run(run, device=device)
    if trained and not trained.record.source.is_of(data):
        raise CaloError(
            f"That run learned from {trained.record.source.name}, and not from this data as "
            "it is read here. Give the same files and reading options."
        )
    with progress_line() as progress:
        graph = discover(data, progress=progress, **settings)
        parts = opening_sections(context, data, graph, threshold)
        for question in (each for name, each in QUESTIONS.items() if name in (add or [])):
            scope = choices_text(settings) * (not question.every_step)
            asked = {"knowledge": settings.get("knowledge")} if question.takes_knowledge else {}
            parts.append(question.ask(data, graph, progress, **asked).within(scope))
        if trained:
            parts += run_section(trained.record), evidence_section(trained, data, progress)
    write_report(data.name, parts, output)
    print_lines([*(section.sentence for section in parts), f"Wrote {output}"])


def opening_sections(
    context: typer.Context, data: Any, graph: Any, threshold: float = 0.0
) -> list["Answer"]:
    """The data and, if there is one, the graph."""
    from calo_core.questions.sections import data_section, graph_section

    first = data_section(data, *load_arguments(context.params))
    return [first, graph_section(data, graph, threshold=threshold)] if graph else [first]


def write_report(title: str, sections: list["Answer"], path: Path) -> None:
    from calo_core.figures import saving
    from calo_core.figures.report.document import Report

    document = Report(title, sections)
    if path.suffix.lower() == ".html":
        write_atomically(path, document.html())
    else:
        drawn = saving.can_draw_images() and saving.images(document.figures, ("png", "svg"))
        write_atomically(path, document.zip(drawn or None))
