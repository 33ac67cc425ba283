"""Work on saved runs, as the dashboard's jobs do it."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress, silent, within
from calo_core.calonet.presets import Epoch
from calo_core.data.dataset import Dataset
from calo_core.evaluate.record import MINIROCKET, Settings
from calo_core.runs.saved import add_rivals, check_room, load_run, read_record, save_run, zip_of

HEAVY_MODULES = (
    "calo_core.calonet.classifier",
    "calo_core.calonet.regressor",
    "calo_core.runs.saved_weights",
    "calo_core.runs.training",
)
"""What a worker can import ahead of time. This module leaves torch to the functions below."""


def train_and_save(
    data: Dataset,
    settings: Settings,
    *,
    baseline: bool = True,
    progress: Progress = silent,
    report: Callable[[Epoch | str | bytes], None] | None = None,
) -> str:
    """Train, test and save a run, and return its id.

    MiniRocket comes last: its first use compiles for longer than a small set trains. If
    the disk has filled up in the meantime, `report` gets the run's zip, and a CaloError follows.

    Args:
        data: Labelled cases, or a stream labelled row by row.
        settings: The preset, the seed and the rest of what the user chooses.
        baseline: Whether to score MiniRocket on the same split.
        progress: Called with the share done and a few words. It cancels by raising.
        report: Called with each epoch, then with the id as soon as the run is saved.
    """
    check_room()
    progress(0, "Loading torch")
    from calo_core.evaluate.run import train_and_test

    run = train_and_test(data, settings, progress=within(progress, 0, 0.99), on_epoch=report)
    try:
        id = save_run(run)
    except CaloError as error:
        content = zip_of(run)
        if report is not None:
            report(content)
        raise CaloError(f"{error} {rescue(content)}".strip()) from None
    if report is not None:
        report(id)
    if baseline:
        add_baseline(data, id, progress=within(progress, 0.99, 1))
    return id


def rescue(content: bytes) -> str:
    """Put a run's zip among the temporary files, and say where; "" if they have no room either."""
    with suppress(OSError):
        path = Path(tempfile.mkdtemp(prefix="calo-"), "run.zip")
        path.write_bytes(content)
        return f"The training is not lost: it is at {path} for now."
    return ""


def add_baseline(data: Dataset, id: str, *, progress: Progress = silent) -> None:
    check_room()
    progress(0, "Scoring MiniRocket on the same split")
    from calo_core.evaluate.run import minirocket_predictions

    add_rivals(id, {MINIROCKET: minirocket_predictions(data, read_record(id))})


def ablate_and_save(
    data: Dataset, id: str, device: str | None = None, *, progress: Progress = silent
) -> None:
    check_room()
    progress(0, "Loading torch")
    from calo_core.evaluate.run import ablation_predictions

    add_rivals(id, ablation_predictions(data, read_record(id), progress, device))


def predict_with(
    id: str, cases: Dataset, device: str | None = None, *, progress: Progress = silent
) -> pd.DataFrame:
    """`cases` come from `for_prediction`."""
    progress(0, "Loading the run")
    return load_run(id, device=device).classify(cases, progress)
