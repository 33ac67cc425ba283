"""The settings of a training, and the device that will run it."""

from itertools import cycle
from typing import Any

import streamlit as st

from calo_core.base.errors import CaloError
from calo_core.calonet.presets import PRESETS, recipe_for
from calo_core.data.dataset import Dataset
from calo_core.data.labels import CLASSES, NUMBER
from calo_core.data.splits import folds_of
from calo_core.evaluate.preparing import for_training, with_target
from calo_core.evaluate.record import Settings
from calo_core.ui.cache import cached
from calo_core.ui.state import kept, recall
from calo_core.ui.text import escaped
from calo_core.ui.widgets import QUIET, menu, number, select

_DEVICES = {"auto": "Best available", "cuda": "NVIDIA GPU", "mps": "Apple GPU", "cpu": "CPU"}
_TASKS = {CLASSES: "Its values name classes", NUMBER: "Its values are amounts"}
_HELP = {
    "preset": "Default is the accurate one. Paper is the published network and training.",
    "device": "The best available is an NVIDIA GPU, then an Apple GPU, then the CPU. "
    "The choice also holds for predicting, explaining and reports.",
    "epochs": "Passes over the training cases.",
    "batch_size": "Cases per update. It is halved if memory runs out.",
    "learning_rate": "0.01 at its peak in the default preset, and 0.001 throughout in the paper's.",
    "threshold": "The paper's c: weaker transfer entropy makes no link in a case's graph.",
    "validation": "Training cases that are only watched at first: up to 20%; none in the paper.",
    "test": "Cases set aside for the final score, where the data has no split of its own.",
    "folds": "Few cases or subjects are each tested in one of several trainings. 1 is one split.",
    "seed": "The same seed gives the same split and the same model.",
}


def target_control(data: Dataset) -> str | None:
    """For data without labels."""
    if len(data.channels) < 2:
        return None
    looks = {"placeholder": "Or choose a channel to predict", "width": 300, **QUIET}
    return select("Channel to predict", "train.target", data.channels, None, **looks)


def task_control(data: Dataset, target: str | None) -> tuple[str | None, bool]:
    """The user's answer, where the labels could be of either kind, and whether one is awaited."""

    def kinds() -> tuple[str, ...]:
        return (data if target is None else with_target(data, target)).label_kinds

    if len(cached(("label kinds", data.digest, data.label_kind, target), kinds)) < 2:
        return None, False
    name, label = target or data.label_name or "the label", f"train.task.{data.name}.{target}"
    choice = kept(label, None, among=[None, *_TASKS])
    question = escaped(f"What is {name}?")
    task = st.segmented_control(
        question, list(_TASKS), format_func=_TASKS.__getitem__, **choice, **QUIET
    )
    return task, task is None


def settings_control(data: Dataset, task: str | None, target: str | None) -> Settings:
    with menu("Settings", "tune"):
        columns, chosen = cycle(st.container(width=520).columns(2)), dict[str, Any]()

    def field(control: Any, name: str, label: str, *values: Any, **more: Any) -> None:
        with next(columns):
            chosen[name] = control(label, f"train.{name}", *values, help=_HELP[name], **more)

    def optional(name: str, label: str, usual: float | None, *limits: Any, **more: Any) -> None:
        automatic = "Automatic" if usual is None else f"{usual:.4g} (automatic)"
        field(number, name, label, None, *limits, placeholder=automatic, **more)

    field(select, "preset", "Preset", {name: name.capitalize() for name in PRESETS})
    field(select, "device", "Device", _DEVICES)
    recipe = recipe_for(chosen["preset"], _training_cases(data, Settings(task=task, target=target)))
    optional("epochs", "Epochs", recipe.epochs, 1, 10_000)
    optional("batch_size", "Batch size", recipe.batch_size, 2, 4096)
    optional(
        "learning_rate", "Learning rate", recipe.learning_rate, 1e-6, 1.0, step=0.001, format="%g"
    )
    field(number, "threshold", "Link threshold, in bits", 0.0, 0.0, 8.0, step=0.01)
    usual = round(100 * recipe.validation_share)
    optional("validation", "Validation share, in %", usual, 0, 50, step=5)
    is_split = data.splits is not None and len(set(data.splits)) > 1
    field(number, "test", "Test share, in %", 25, 5, 90, step=5, disabled=is_split)
    optional("folds", "Folds", None, 1, 20, disabled=is_split)
    field(number, "seed", "Seed", 0, 0, 2**31)
    chosen |= {"task": task, "target": target}
    validation, test = chosen.pop("validation"), chosen.pop("test")
    return Settings(
        **chosen, validation_share=validation and validation / 100, test_share=test / 100
    )


def _training_cases(data: Dataset, labels: Settings) -> int:
    share, seed = recall("train.test", 25) / 100, recall("train.seed", 0)
    folds = recall("train.folds")

    def count() -> int:
        try:
            split, *others = folds_of(for_training(data, labels), share, seed, folds)
            return len(split.train) + len(split.test) * bool(others)
        except CaloError:  # The page says why. The settings must stay in reach meanwhile.
            return len(data.cases)

    return cached(("training cases", data.digest, labels, share, seed, folds), count)


def chosen_device() -> str | None:
    """For all work with runs. Left at the best available, each run's own choice holds."""
    device = recall("train.device", "auto")
    return None if device == "auto" else device


def is_usable(request: str) -> bool:
    """Only a named GPU can be absent, so only then is torch imported."""
    if request in ("auto", "cpu"):
        return True
    from calo_core.base.devices import find_device

    return find_device(request).usable


def device_note(request: str) -> None:
    """Draw this last: it imports torch, which the rest of the page can do without."""
    from calo_core.base.devices import find_device

    device = find_device(request)
    # A command goes in a code block: `escaped` puts invisible characters between dashes.
    if device.fix is not None:
        st.warning(
            f"{escaped(device.reason)} To use the card, run this in CaLo Explorer's folder, and "
            "from then on start with `calo`:"
        )
        st.code(device.fix, language=None)
    elif device.usable:
        st.caption(escaped(device.reason))
    else:
        st.warning(f"{escaped(device.reason)} Choose another device under Settings.")
