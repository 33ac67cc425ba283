"""`calo train`"""

from contextlib import nullcontext, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from calo_core.base.errors import CaloError
from calo_core.base.folders import write_atomically
from calo_core.base.progress import within
from calo_core.commands.console import AsJson, print_json, progress_line
from calo_core.commands.options import output_option
from calo_core.commands.reading import reads_data

if TYPE_CHECKING:
    from calo_core.evaluate.record import Record
    from calo_core.evaluate.run import Run

_BY_PRESET = "[default: the preset's]"


@partial(reads_data, engine="evaluate.run")
def train(
    data: Any,
    output: Annotated[Path | None, output_option("Also write the run to this .zip file.")] = None,
    target: Annotated[
        str | None, typer.Option(help="A channel to predict, in place of the labels.")
    ] = None,
    task: Annotated[
        str | None, typer.Option(help="classes or number. [default: by the labels]")
    ] = None,
    preset: Annotated[str, typer.Option(help="default or paper.")] = "default",
    device: Annotated[str, typer.Option(help="auto, cuda, cuda:1, mps or cpu.")] = "auto",
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Of split and training.")] = 0,
    epochs: Annotated[int | None, typer.Option(help=f"Passes over the data. {_BY_PRESET}")] = None,
    batch_size: Annotated[int | None, typer.Option(help=f"Cases per update. {_BY_PRESET}")] = None,
    learning_rate: Annotated[float | None, typer.Option(help=f"Its peak. {_BY_PRESET}")] = None,
    validation_share: Annotated[
        float | None, typer.Option(help=f"Of the training cases. {_BY_PRESET}")
    ] = None,
    test_share: Annotated[float, typer.Option(help="Where the data has no split.")] = 0.25,
    folds: Annotated[
        int | None, typer.Option(help="1 tests on one split. [default: folds for few cases]")
    ] = None,
    threshold: Annotated[float, typer.Option(help="Bits that a link must exceed.")] = 0.0,
    baseline: Annotated[bool, typer.Option(help="Score MiniRocket on the same split.")] = True,
    ablations: Annotated[
        bool, typer.Option("--ablations", help="Also test whether the graph helps.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Train CaLoNet for a class or a number, score it on unseen cases, and save the run.

    The run appears in the dashboard, and `calo predict` takes its id or its zip.
    """
    from calo_core.base.devices import choose_device
    from calo_core.evaluate.record import MINIROCKET, Settings
    from calo_core.evaluate.run import ablation_predictions, minirocket_predictions, train_and_test
    from calo_core.runs.saved import check_room, run_folder

    if output is not None and output.suffix.lower() != ".zip":
        raise CaloError(f"Cannot write {output}. Name a .zip file.")
    try:
        check_room()
    except CaloError as error:
        if output is None:
            raise CaloError(f"{error} Or write the run elsewhere, with -o run.zip.") from None
        typer.echo(f"The dashboard will not list this run. {error}", err=True)
    chosen = choose_device(device)
    typer.echo(chosen.reason + (f" To use the GPU: {chosen.fix}" if chosen.fix else ""), err=True)
    settings = Settings(
        preset=preset,
        device=device,
        seed=seed,
        threshold=threshold,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        validation_share=validation_share,
        test_share=test_share,
        folds=folds,
        task=task,
        target=target,
    )
    with progress_line() as progress:
        run = train_and_test(data, settings, progress=within(progress, 0, 0.99))
        id, record = _keep(run, output), run.record
        try:
            if baseline:
                progress(0.99, "Scoring MiniRocket on the same split")
                record.results.rivals[MINIROCKET] = minirocket_predictions(data, record)
                id = _keep(run, output)
            if ablations:
                record.results.rivals.update(ablation_predictions(data, record, progress))
                id = _keep(run, output)
        except CaloError as error:
            place = f"as run {id}" if id else f"in {output}"
            raise CaloError(f"{error} The training is saved {place}.") from None
    path = output or run_folder(str(id))
    if as_json:
        print_json({"run": id, "path": path, **_summary(record)})
    else:
        typer.echo(f"{_report(record)}\nSaved{f' as run {id}' * bool(id)}: {path}")


def _keep(run: "Run", output: Path | None) -> str | None:
    """Write it wherever it can be written. Its id; None where only `output` has it."""
    from calo_core.runs.saved import add_rivals, save_run, zip_of
    from calo_core.runs.training import rescue

    id = None
    try:
        with suppress(CaloError) if output else nullcontext():
            id = save_run(run)
            add_rivals(id, run.record.results.rivals)
        if output:
            write_atomically(output, zip_of(run))
    except CaloError as error:
        kept = f"The training is not lost: it is saved as run {id}." if id else rescue(zip_of(run))
        raise CaloError(f"{error} {kept}".strip()) from None
    return id


def _summary(record: "Record") -> dict[str, Any]:
    from calo_core.evaluate.ablations import ablation_table, has_ablations
    from calo_core.evaluate.scores import Scores

    results, scores = record.results, record.results.scores
    details: dict[str, Any] = {"coverage": results.coverage}
    if isinstance(scores, Scores):
        details = {"per_class": scores.per_class(), "confusion": scores.confusion}
    return {
        "data": record.source.name,
        scores.measure: scores.value,
        "interval": results.scores.interval,
        "split": {"how": results.split, "train": len(results.train), "test": len(results.test)},
        "comparison": record.comparison(),
        **details,
        "ablations": ablation_table(results) if has_ablations(results) else None,
        "settings": asdict(record.settings),
        "device": record.device,
        "seconds": record.seconds,
        "notes": record.notes,
    }


def _report(record: "Record") -> str:
    from calo_core.evaluate.ablations import ablation_table, graph_verdict, has_ablations
    from calo_core.evaluate.scores import Scores

    results = record.results
    layout: dict[str, Any] = {"index": False, "na_rep": "", "float_format": "{:.3f}".format}
    parts = [
        ". ".join(record.summary()),
        record.comparison().to_string(**layout),
    ]
    if isinstance(results.scores, Scores):
        parts.append(results.scores.per_class().to_string(**layout))
    if has_ablations(results):
        parts += [". ".join(graph_verdict(record)), ablation_table(results).to_string(**layout)]
    return "\n\n".join([*parts, *record.notes, ""]).removesuffix("\n")
