"""`calo spectra`."""

from typing import Annotated, Any

import typer

from calo_core.base.errors import CaloError
from calo_core.commands.console import AsJson, print_json, print_lines, progress_line
from calo_core.commands.discovering import discovers
from calo_core.commands.outputs import FigureFiles
from calo_core.commands.reading import reads_data

_MOST_LINES = 40


@reads_data
@discovers
def spectra(
    data: Any,
    settings: dict[str, Any],
    band: Annotated[
        str | None,
        typer.Option(
            metavar="RANGE",
            help="Give the graph of one band: '8-13 Hz', periods such as '12-48 h' or "
            "'4-10 steps', or delta, theta, alpha, beta or gamma.",
        ),
    ] = None,
    compare: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="CLASS CLASS", help="Test which links differ in that band."),
    ] = None,
    output: FigureFiles = None,
    as_json: AsJson = False,
) -> None:
    """Find at which rhythms each link acts.

    Example: calo spectra eeg.edf --band alpha -o alpha.html
    """
    from calo_core.causal.discovery import discover
    from calo_core.figures.causal.findings import choices_text
    from calo_core.figures.graph.drawing import q_text, weight
    from calo_core.figures.graph.network import graph_figure
    from calo_core.figures.saving import check_output, save_figure
    from calo_core.questions.contrast.figures import contrast_figure
    from calo_core.questions.spectra import figures as views
    from calo_core.questions.spectra.band_contrast import compare_in_band
    from calo_core.questions.spectra.bands import Rhythms
    from calo_core.questions.spectra.links import spectral_links

    for path in output or []:
        check_output(path, ("csv", "html"))
    chosen = None if band is None else Rhythms(data.step).band(band)
    if compare and not chosen:
        raise CaloError("Classes are compared in one band. Add --band.")
    with progress_line() as progress:
        graph = discover(data, progress=progress, **settings)
        scope = choices_text(graph.settings)
        if chosen and compare:
            contrast = compare_in_band(data, graph, *compare, chosen, progress=progress)
            figure, notes = contrast_figure(contrast).within(scope), contrast.notes
            finding = f"{figure.title} {chosen.where}"
            told = figure.data().head(_MOST_LINES).itertuples()
            lines = [
                f"{views.link_name(row.source, row.target)}: {weight(row.score_1)} against "
                f"{weight(row.score_2)} bits, {q_text(row.q_value)}"
                for row in told
            ]
        elif chosen:
            inside = spectral_links(data, graph, progress=progress).band(chosen)
            finding, notes = views.band_sentence(inside, chosen), inside.notes
            figure = graph_figure(inside, finding, scope=scope)
            lines = [
                f"{views.link_name(row.source, row.target)}: {weight(row.score)} bits"
                for row in inside.edges().head(_MOST_LINES).itertuples()
            ]
        else:
            found = spectral_links(data, graph, progress=progress)
            figure = views.spectra_figure(found).within(scope)
            notes = [*found.season_notes(), *found.notes]
            finding = views.spectra_sentence(found)
            lines = [
                f"{views.link_name(*ends)} {views.rhythm_text(found, *ends)}"
                for ends in list(found.pairs)[1:_MOST_LINES]
            ]
    for path in output or []:
        save_figure(figure, path)
    if as_json:
        print_json({"finding": finding, "links": figure.data(), "notes": notes})
    else:
        print_lines([finding, *(f"  {line}" for line in lines), *[""] * bool(notes), *notes])
