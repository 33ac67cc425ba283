"""`calo effects`."""

from typing import Annotated, Any

import typer

from calo_core.commands.console import AsJson, print_json, print_lines, progress_line
from calo_core.commands.discovering import discovers
from calo_core.commands.outputs import FigureFiles
from calo_core.commands.reading import reads_data

_MOST_LINES = 20


@reads_data
@discovers
def effects(
    data: Any,
    settings: dict[str, Any],
    source: Annotated[str, typer.Option(metavar="NAME", help="The channel to push.")],
    size: Annotated[float, typer.Option(help="Of the push, in that channel's unit.")] = 1.0,
    lasting: Annotated[
        bool, typer.Option("--lasting", help="Hold the channel there, not for one step only.")
    ] = False,
    horizon: Annotated[
        int | None,
        typer.Option(metavar="STEPS", help="The last step. [default: until the response fades]"),
    ] = None,
    order: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Every channel in turn: within one step, none moves an earlier one. Repeatable.",
        ),
    ] = None,
    output: FigureFiles = None,
    as_json: AsJson = False,
) -> None:
    """Say what a push on one channel does to the others, in their own units.

    Example: calo effects river.csv --source Rain --size 10 -o effects.csv
    """
    from calo_core.causal.discovery import discover
    from calo_core.figures.causal.findings import choices_text
    from calo_core.figures.saving import check_output, save_figure
    from calo_core.questions.effects.figures import effect_basis, effect_sentence, responses_figure
    from calo_core.questions.effects.responses import effects as effects_of

    for path in output or []:
        check_output(path, ("csv", "html"))
    with progress_line() as progress:
        graph = discover(data, progress=progress, **settings)
        push: dict[str, Any] = {"size": size, "lasting": lasting, "order": order or None}
        found = effects_of(data, graph, source, horizon, progress=progress, **push)
    figure, notes = responses_figure(found), [*graph.notes, *found.notes]
    for path in output or []:
        save_figure(figure.within(choices_text(graph.settings)), path)
    if as_json:
        print_json({"effects": figure.data(), "source": found.source, **push, "notes": notes})
        return
    moved = found.peaks()["target"].tolist()
    lines = [f"{effect_sentence(found, target)}." for target in moved[:_MOST_LINES] or [None]]
    if len(moved) > _MOST_LINES:
        lines.append(f"... and {len(moved) - _MOST_LINES:,} more (--json or -o gives them all)")
    print_lines([*lines, "", effect_basis(found), *notes])
