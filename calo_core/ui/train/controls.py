"""The settings of a training, and the device that will run it."""

import streamlit as st

from calo_core.base.errors import CaloError
from calo_core.calonet.presets import PRESETS, recipe_for
from calo_core.data.dataset import Dataset
from calo_core.data.splits import split_cases
from calo_core.evaluate.preparing import for_training
from calo_core.evaluate.record import Settings
from calo_core.ui.cache import cached
from calo_core.ui.state import kept, recall
from calo_core.ui.text import escaped

_DEVICES = {"auto": "Best available", "cuda": "NVIDIA GPU", "mps": "Apple GPU", "cpu": "CPU"}


def settings_control(data: Dataset) -> Settings:
    with st.popover("Settings", icon=":material/tune:"):
        left, right = st.container(width=520).columns(2)
        preset = left.selectbox(
            "Preset",
            PRESETS,
            format_func=str.capitalize,
            help="Default is the accurate one. Paper is the published network and training.",
            **kept("train.preset", PRESETS[0], among=PRESETS),
        )
        recipe = recipe_for(preset, _training_cases(data))
        device = right.selectbox(
            "Device",
            list(_DEVICES),
            format_func=_DEVICES.__getitem__,
            help="The best available is an NVIDIA GPU, then an Apple GPU, then the CPU. "
            "The choice also holds for predicting, explaining and reports.",
            **kept("train.device", "auto", among=_DEVICES),
        )
        epochs = left.number_input(
            "Epochs",
            1,
            10_000,
            None,
            placeholder=f"{recipe.epochs} (automatic)",
            help="Passes over the training cases.",
            **kept("train.epochs", None),
        )
        batch_size = right.number_input(
            "Batch size",
            2,
            4096,
            None,
            placeholder=f"{recipe.batch_size} (automatic)",
            help="Cases per update. It is halved if memory runs out.",
            **kept("train.batch_size", None),
        )
        learning_rate = left.number_input(
            "Learning rate",
            1e-6,
            1.0,
            None,
            step=0.001,
            format="%g",
            placeholder=f"{recipe.learning_rate:g} (automatic)",
            help="0.01 at its peak in the default preset, and 0.001 throughout in the paper's.",
            **kept("train.learning_rate", None),
        )
        threshold = right.number_input(
            "Link threshold, in bits",
            0.0,
            8.0,
            step=0.01,
            help="The paper's c: weaker transfer entropy makes no link in a case's graph.",
            **kept("train.threshold", 0.0),
        )
        validation = left.number_input(
            "Validation share, in %",
            0,
            50,
            None,
            step=5,
            placeholder=f"{100 * recipe.validation_share:.0f} (automatic)",
            help="Training cases that are only watched at first: up to 20%; none in the paper.",
            **kept("train.validation", None),
        )
        test = right.number_input(
            "Test share, in %",
            5,
            90,
            step=5,
            disabled=data.splits is not None and len(set(data.splits)) > 1,
            help="Cases set aside for the final score, where the data has no split of its own.",
            **kept("train.test", 25),
        )
        seed = left.number_input(
            "Seed",
            0,
            2**31,
            help="The same seed gives the same split and the same model.",
            **kept("train.seed", 0),
        )
    return Settings(
        preset=preset,
        device=device,
        seed=seed,
        threshold=threshold,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        validation_share=None if validation is None else validation / 100,
        test_share=test / 100,
    )


def _training_cases(data: Dataset) -> int:
    share, seed = recall("train.test", 25) / 100, recall("train.seed", 0)

    def count() -> int:
        try:
            return len(split_cases(for_training(data), share, seed).train)
        except CaloError:  # The page says why. The settings must stay in reach meanwhile.
            return len(data.cases)

    return cached(("training cases", data.digest, share, seed), count)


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
