"""What a training will do, and what a finished one found."""

from typing import Any

import numpy as np
import streamlit as st

from calo_core.calonet.presets import ABLATIONS, VALIDATED_SHARE
from calo_core.data.dataset import Dataset
from calo_core.data.splits import folds_of
from calo_core.data.wording import counted, listed
from calo_core.evaluate.ablations import graph_verdict, has_ablations
from calo_core.evaluate.preparing import for_training, new_notes
from calo_core.evaluate.record import MINIROCKET, Record, Settings
from calo_core.evaluate.scores import Scores
from calo_core.figures.figure import Figure
from calo_core.figures.train import training as figures
from calo_core.runs import jobs
from calo_core.runs.training import ablate_and_save, add_baseline
from calo_core.ui.cache import cached
from calo_core.ui.export import show
from calo_core.ui.state import kept, recall
from calo_core.ui.text import duration, escaped, notes, subhead
from calo_core.ui.train.controls import chosen_device
from calo_core.ui.train.starter import JOB
from calo_core.ui.widgets import bar, download, row, table
from calo_core.ui.work import forget_job, start_job, tab_job, watch_job

_EVEN = 50
_PATHS = {
    "deep": "attention and the graph",
    "patterns": "how often patterns occur",
    "peaks": "the strongest events",
    "levels": "levels at fixed times",
    "changes": "how often patterns of change occur",
    "links": "the links between channels",
}


def plan(data: Dataset, settings: Settings) -> tuple[str, str, Figure]:
    """A headline, its detail and a picture of the split that a training would use."""

    def compute() -> tuple[str, str, Figure]:
        cases = for_training(data, settings)
        split, *others = folds_of(cases, settings.test_share, settings.seed, settings.folds)
        assert cases.labels is not None
        train, test = cases.labels[split.train], cases.labels[split.test]
        sides = {"Training": train, "Test": test}
        scored = f"It learns from {counted(len(train), 'case')} and is scored on {len(test):,}: "
        scored += f"{split.how}."
        if others:
            sides = {"Cases": (train := np.r_[train, test])}
            scored = f"The test cases are {split.how}. It then learns from all."
        aim = f"tell {counted(len(set(train)), 'class')} apart"
        if cases.has_numbers:
            aim = f"predict {cases.label_name or 'a number'}"
        cut = cases.origins is not None and data.origins is None
        advice = ["Choose other windows under Prepare on the Data page."] * cut
        detail = [f"{data.name} ·", *new_notes(cases, data, settings), *advice, scored]
        return f"Train CaLoNet to {aim}", " ".join(detail), figures.split_figure(sides, cases)

    return cached(("training plan", data.digest, data.label_kinds, settings), compute)


def overview(id: str, record: Record, data: Dataset) -> None:
    left, right = st.columns(2, gap="large")
    with left:
        show(figures.comparison_figure(record), "comparison")
        if MINIROCKET not in record.results.rivals:
            _baseline(id, record, data)
    with right:
        show(figures.outcome_figure(record), "outcome" if record.number else "confusion")
    notes(record.notes)


def _baseline(id: str, record: Record, data: Dataset) -> None:
    training = tab_job(JOB)
    if training is not None and training.state == "running":
        _waiting_for(training)
    elif record.source.is_of(data):
        _job_button(f"baseline-{id}", "Score MiniRocket on this split", add_baseline, data, id)


@st.fragment(run_every=1)
def _waiting_for(job: jobs.Job) -> None:
    if job.state != "running":
        st.rerun()
    with row():
        st.caption("Scoring MiniRocket on the same split…")
        st.button("Skip", type="tertiary", on_click=forget_job, args=(JOB,))


def _job_button(purpose: str, label: str, *task: Any) -> None:
    job = tab_job(purpose)
    if (job is None or job.state != "running") and st.button(label, key=purpose):
        start_job(purpose, *task)
        st.rerun()
    watch_job(purpose)


def errors_tab(record: Record) -> None:
    assert record.number is not None
    worst = record.results.mistakes()
    median = record.number.text((worst["true"] - worst["predicted"]).abs().median())
    subhead(f"Half of the predictions are within {median}", "The largest errors come first.")
    table(worst, dict.fromkeys(worst.columns[1:], "%.4g"))
    download("Download all test predictions", record.results.cases(), "test predictions")


def alarm_threshold(id: str) -> float | None:
    """Where the user has slid it. At one half it is left to the likeliest class."""
    percent = recall(f"alarm.{id}", _EVEN)
    return None if percent == _EVEN else percent / 100


def alarms_tab(id: str, record: Record) -> None:
    above = alarm_threshold(id)
    subhead(
        record.alarm_sentence(above),
        "Slide left for fewer misses, right for fewer false alarms. Predict follows the slider. "
        "A threshold that you choose on these cases will do a little worse on new ones.",
    )
    st.slider("Alarm from this probability", 1, 99, format="%d%%", **kept(f"alarm.{id}", _EVEN))
    show(figures.alarm_figure(record, above or _EVEN / 100), "alarms")


def classes_tab(record: Record) -> None:
    scores, mistakes = record.results.scores, record.results.mistakes()
    assert isinstance(scores, Scores)
    left, right = st.columns(2, gap="large")
    with left:
        subhead("Scores by class", f"Their mean recall is {scores.balanced_accuracy:.1%}.")
        formats = {"recall": bar(), "precision": "percent", "f1": "%.3f"}
        table(scores.per_class().round(3), formats)
    with right:
        if len(mistakes):
            subhead(counted(len(mistakes), "misclassified case"), "The most confident come first.")
            table(mistakes.round(2).rename(columns={"true": "true class"}), {"confidence": bar()})
        else:
            subhead("No test case is misclassified")
        download("Download all test predictions", record.results.cases(), "test predictions")


def curves_tab(record: Record) -> None:
    recipe = record.recipe
    watched = record.history[0].validation_loss is not None
    subhead(
        f"{counted(recipe.epochs, 'epoch')}{', with the folds,' * bool(record.results.folds)} "
        f"in {duration(record.seconds)} on the "
        f"{'CPU' if record.device == 'cpu' else 'GPU'}",
        f"Validation cases come from the training side, and join in after {VALIDATED_SHARE:.0%} of "
        "the epochs. The last epoch is kept."
        if watched
        else "No cases were set aside for validation. The last epoch is kept.",
    )
    show(figures.curves_figure(record.history, record.source.name), "curves")
    if len(record.path_shares) > 1:
        shares = sorted(record.path_shares.items(), key=lambda item: -item[1])
        paths = listed(
            f"{_PATHS.get(name, name)} ({share:.0%})" for name, share in shares if share >= 0.005
        )
        st.caption(
            escaped(
                f"The curves show attention and the graph alone. The prediction weighs {paths}."
            )
        )


def ablations_tab(id: str, record: Record, data: Dataset) -> None:
    if has_ablations(record.results):
        subhead(*graph_verdict(record))
        show(figures.ablations_figure(record), "ablations")
        notes(f"{name.replace('-', ' ').capitalize()}: {what}." for name, what in ABLATIONS.items())
        return
    subhead(
        "Does the graph help here?",
        "Four more trainings on the same split, each with a part taken out or shuffled, will tell. "
        f"They take about {duration(3.3 * record.seconds)}.",
    )
    if record.source.is_of(data):
        _job_button(
            f"ablations-{id}", "Run the ablations", ablate_and_save, data, id, chosen_device()
        )
    else:
        st.info(escaped(f"Load {record.source.name}, as it was for this run, on the Data page."))
