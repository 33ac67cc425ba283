"""`calo graph`."""

from typing import Annotated, Any

from calo_core.commands.console import AsJson, more_lines, print_blocks, print_json, progress_line
from calo_core.commands.discovering import discovers
from calo_core.commands.options import Paths, Threshold, output_option
from calo_core.commands.reading import reads_data

_MOST_LINES = 40
_FORMATS = "Write .csv, .graphml or .html; with Kaleido also .png, .svg or .pdf. Repeatable."


@reads_data
@discovers
def graph(
    data: Any,
    settings: dict[str, Any],
    output: Annotated[Paths, output_option(_FORMATS)] = None,
    threshold: Threshold = 0.0,
    as_json: AsJson = False,
) -> None:
    """Find what drives what, and after how long.

    Example: calo graph river.csv -o links.csv -o graph.html
    """
    from calo_core.causal.diagnosis import diagnose, is_thin
    from calo_core.causal.discovery import discover
    from calo_core.causal.wording import chance, pair_name, q_text, weight
    from calo_core.figures.causal import findings
    from calo_core.figures.graph.network import graph_figure
    from calo_core.figures.saving import check_output, save_figure

    for path in output or []:
        check_output(path, ("csv", "graphml", "html"))
    with progress_line() as progress:
        found = discover(data, progress=progress, **settings)
        hints = diagnose(data, found, progress) if is_thin(found) else []
    title, scope = findings.graph_title(found, data.name), findings.choices_text(found.settings)
    figure = graph_figure(found, title, threshold=threshold, scope=scope)
    for path in output or []:
        save_figure(figure, path)

    if as_json:
        facts = "channels", "unit", "n_samples", "max_lag", "settings", "notes", "hidden_drivers"
        tables = {
            "links": findings.with_twins(found, found.edges(threshold)),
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
    rows += more_lines(len(links) - len(pairs))
    advice = [f"{hint.sentence} {_next_step(hint)}" for hint in hints]
    basis = f"{findings.basis(found)} {findings.hidden_text(found, threshold)}"
    notes = [*findings.kind_sentences(found), *found.notes]
    advice += findings.input_sentences(found)
    print_blocks([findings.main_finding(found), basis], rows, notes, advice)


def _next_step(hint: Any) -> str:
    """Such as "Keep the trends: --skip trends"."""
    options = [
        f"leave out --{keyword}" if value is None else f"--{keyword.replace('_', '-')} {value}"
        for keyword, values in hint.change.items()
        for value in (values if isinstance(values, tuple) else [values])
    ]
    options += ["calo compare --classes" if hint.view == "Classes" else "calo over-time"] * bool(
        hint.view
    )
    return f"[{hint.action}: {' '.join(options)}]" if options else ""
