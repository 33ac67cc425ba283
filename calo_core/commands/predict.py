"""`calo predict`"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from calo_core.base.errors import CaloError
from calo_core.base.folders import write_atomically
from calo_core.commands.console import AsJson, print_json, print_lines, print_notes, progress_line
from calo_core.commands.options import Run, RunDevice, output_option
from calo_core.commands.reading import reads_data


@partial(reads_data, as_run=True, engine="runs.saved")
def predict(
    run: Run,
    data: Any,
    output: Annotated[Path | None, output_option("A .csv file. [default: standard output]")] = None,
    alarm_above: Annotated[
        float | None, typer.Option(help="Predict the rare class from this probability on.")
    ] = None,
    device: RunDevice = None,
    as_json: AsJson = False,
) -> None:
    """Predict each case's class or number with a saved run.

    The file is read as the run's own was, by its columns' names, and is cut into the same windows.
    A case that is empty, or unlike the training cases, gets a reason in place of a prediction.
    """
    from calo_core.data.spreadsheets import csv_bytes
    from calo_core.evaluate.predictions import predictions_summary, with_alarm
    from calo_core.evaluate.preparing import doubts_about, for_prediction
    from calo_core.runs.saved import load_run

    if output is not None and output.suffix.lower() != ".csv":
        raise CaloError(f"Cannot write {output}. Name a .csv file.")
    with progress_line() as progress:
        opened = load_run(run, device=device)
        cases = for_prediction(data, opened.record)
        table = with_alarm(opened.classify(cases, progress), opened.record, alarm_above)
    print_notes(note for note in cases.changes if note not in data.notes)
    if output is not None:
        write_atomically(output, csv_bytes(table))
    if as_json:
        print_json(table)
    elif output is None:
        typer.echo(csv_bytes(table).decode("utf-8-sig"), nl=False)
    warnings = [f"Warning: {doubt}" for doubt in doubts_about(cases, opened.record)]
    print_lines([predictions_summary(table, opened.record.number), *warnings], err=True)
