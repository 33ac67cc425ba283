"""`calo causes`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from calo_core.base.errors import CaloError, require_choice
from calo_core.commands.console import AsJson, print_json, print_lines, progress_line
from calo_core.commands.discovering import read_knowledge
from calo_core.commands.reading import load_arguments, reads_data

_MOST_LINES = 15


@reads_data
def causes(
    context: typer.Context,
    data: Any,
    normal: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Normal running. FILE is then the incident alone."),
    ] = None,
    start: Annotated[
        str | None, typer.Option(metavar="TIME", help="Where in FILE the incident starts.")
    ] = None,
    end: Annotated[str | None, typer.Option(metavar="TIME", help="Where it ends.")] = None,
    case: Annotated[int, typer.Option(min=1, help="The case that it lies in, from 1.")] = 1,
    symptom: Annotated[
        str | None, typer.Option(metavar="NAME", help="The channel in which it was noticed.")
    ] = None,
    knowledge: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A CSV of the system's links, or of what you know."),
    ] = None,
    output: Annotated[
        list[Path] | None,
        typer.Option(
            "--output", "-o", help="The ranking as .csv, or a report as .html or .zip. Repeatable."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find where a fault began. Without --normal, --start or --end, the incident is looked for.

    Example: calo causes incident.csv --normal last_week.csv --symptom Pressure
    """
    from calo_core.base.folders import write_atomically
    from calo_core.data.spreadsheets import csv_bytes
    from calo_core.figures.report.document import Report
    from calo_core.questions.root_causes.answer import causes_section, ranking_in_words
    from calo_core.questions.root_causes.causes import root_causes
    from calo_core.questions.sections import data_section

    for path in output or []:
        require_choice("An output's suffix", path.suffix.lower(), (".csv", ".html", ".zip"))
    if normal and (start or end):
        raise CaloError("Give either --normal or the incident's --start and --end.")
    keywords: dict[str, Any] = {"symptom": symptom, "case": case - 1}
    keywords["knowledge"] = knowledge and read_knowledge(knowledge, data).as_dict()
    keywords["period"] = (start, end) if start or end else None
    with progress_line() as progress:
        found = root_causes(data, normal, progress=progress, **keywords)

    for path in output or []:
        if path.suffix.lower() == ".csv":
            write_atomically(path, csv_bytes(found.table()))
            continue
        section = causes_section(found, ["data", *[repr(normal)] * bool(normal)], keywords)
        report = Report(data.name, [data_section(data, *load_arguments(context.params)), section])
        write_atomically(path, report.html() if path.suffix.lower() == ".html" else report.zip())
    if as_json:
        facts = {name: getattr(found, name) for name in ("sentence", "cause", "period", "notes")}
        print_json({**facts, "channels": found.table(), "changed_links": found.changed_links()})
        return
    lines = [found.sentence, found.basis]
    if found.abnormal:
        table = ranking_in_words(found).head(min(len(found.abnormal), _MOST_LINES))
        text = table.to_string(index=False, float_format="{:.1f}".format)
        lines += ["", *text.split("\n"), ""]
    for link in found.changed_links().itertuples():
        lines.append(f"{link.source} → {link.target}: {link.change}.")
    print_lines([*lines, *found.notes])
