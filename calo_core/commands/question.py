"""The command of any question."""

from collections.abc import Callable
from inspect import Parameter, signature
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_origin

import typer

from calo_core.base.folders import write_atomically
from calo_core.commands.console import AsJson, more_lines, print_blocks, print_json, progress_line
from calo_core.commands.discovering import discovers
from calo_core.commands.options import option, optional, output_option, with_parameters
from calo_core.commands.reading import reads_data
from calo_core.commands.report import opening_sections, write_report
from calo_core.questions.question import Option, Question

if TYPE_CHECKING:
    from calo_core.figures.answer import Answer

_MOST_ROWS = 40


def command_of(question: Question) -> Callable[..., None]:
    def command(context: typer.Context, data: Any, settings: dict[str, Any], **given: Any) -> None:
        output, as_json = given.pop("output") or [], given.pop("as_json")
        asked = {name: value for name, value in given.items() if value not in (None, [], ())}
        _ask(question, context, data, settings, asked, output, as_json)

    endings = ", ".join(f".{name}" for name in question.formats if name != "zip")
    files = f"The main figure as {endings}; with Kaleido also .png, .svg or .pdf."
    files = "The table as .csv, or a report as .html." if question.as_report else files
    files += " A .zip has it all." * ("zip" in question.formats) + " Repeatable."
    parameters = [
        *list(signature(command).parameters.values())[:-1],
        *map(_parameter, question.options),
        optional("output", list[Path], output_option(files)),
        Parameter("as_json", Parameter.KEYWORD_ONLY, default=False, annotation=AsJson),
    ]
    command.__name__, command.__doc__ = question.command or question.name, question.about
    own = with_parameters(command, parameters)
    only = ["knowledge"] * question.takes_knowledge
    return reads_data(discovers(own) if question.needs_graph else discovers(own, only))


def _parameter(declared: Option) -> Parameter:
    text = declared.help + " Repeatable." * (get_origin(declared.kind) is list)
    text += f" [default: {declared.unset}]" * bool(declared.unset)
    flag = f"--{declared.name.replace('_', '-')}"
    return optional(declared.name, declared.kind, option(declared.placeholder, text, flag))


def _ask(
    question: Question,
    context: typer.Context,
    data: Any,
    settings: dict[str, Any],
    asked: dict[str, Any],
    output: list[Path],
    as_json: bool,
) -> None:
    import pandas as pd

    from calo_core.causal.discovery import discover
    from calo_core.data.spreadsheets import csv_bytes
    from calo_core.figures.causal.findings import choices_text
    from calo_core.figures.saving import check_output, save_figure

    for path in output:
        check_output(path, question.formats, images=not question.as_report)
    if check := getattr(question.module, "check", None):
        check(data, **asked)
    with progress_line() as progress:
        graph = discover(data, progress=progress, **settings) if question.needs_graph else None
        answer = question.ask(data, graph, progress, **asked | ({} if graph else settings))
    answer = answer.within(choices_text(settings) * (not question.every_step))
    for path in output:
        if path.suffix.lower() != ".zip" and answer.figures and not question.as_report:
            save_figure(next(iter(answer.figures.values())), path)
        elif check_output(path, question.formats, images=False) == "csv":
            write_atomically(path, csv_bytes(next(iter(answer.tables.values()), pd.DataFrame())))
        else:
            write_report(data.name, [*opening_sections(context, data, graph), answer], path)
    notes = list(dict.fromkeys([*(graph.notes if graph else []), *answer.notes]))
    if as_json:
        drawn = {name: answer.figures[name].data for name in answer.figures}
        facts = answer.facts or answer.tables or {name: table() for name, table in drawn.items()}
        print_json({"finding": answer.sentence, **facts, "notes": notes})
    else:
        top = [answer.sentence, *(f"  {finding}" for finding in answer.findings)]
        print_blocks(top, _table_lines(answer), list(filter(None, [answer.detail, *notes])))


def _table_lines(answer: "Answer") -> list[str]:
    name = next((name for name, table in answer.tables.items() if len(table)), None)
    if name is None:
        return []
    table = answer.in_words(name)
    text = table.head(_MOST_ROWS).to_string(index=False, na_rep="", float_format="{:.3g}".format)
    return [*text.split("\n"), *more_lines(len(table) - _MOST_ROWS)]
