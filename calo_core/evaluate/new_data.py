"""Reading new data as a run's own was read, in its codes and at its pace."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data.clock import Step, seconds_of
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Reading
from calo_core.data.loading import load
from calo_core.data.options import Options
from calo_core.data.preparation import prepare
from calo_core.data.wording import listed
from calo_core.evaluate.record import Source

_BARE = "time unit"
_SHAPING_ROLES = {"case": "the cases apart", "time": "the time", "tag": "the channels apart"}


def as_read_in_training(data: Dataset, source: Source) -> Dataset:
    """Files that `load` read by its own guesses are read again, by the run's precedent.

    So are files that it cut into windows, which leaves out what has no label.
    """
    reading, like = data.reading, source.precedent
    if reading is None:
        return data
    dropped = {"window", "stride"} if "window" in reading.given else set()
    if not dropped and (reading.given.get("like") == like or source.is_of(data)):
        return data
    if _is_untouched(data, reading):
        given = {name: value for name, value in reading.given.items() if name not in dropped}
        given["like"] = like
        return load(reading.paths, **given)
    for role, tells in _SHAPING_ROLES.items():
        found = reading.precedent([]).columns(role)
        misread = [c for c in like.columns(role) if c in reading.roles and c not in found]
        if misread and role not in reading.given and "like" not in reading.given:
            raise CaloError(
                f"In training, {listed(misread)} told {tells}, but {data.name} was not read that "
                "way. Read it with run.read, in place of calo.load."
            )
    return data


def _is_untouched(data: Dataset, reading: Reading) -> bool:
    """Whether neither the files nor the data set have changed since they were read."""
    with suppress(CaloError):
        return bool(reading.paths) and load(reading.paths, **reading.given).digest == data.digest
    return False


def in_own_codes(data: Dataset, source: Source) -> Dataset:
    """Words get the codes that they had in training, and never stand in for numbers."""
    for row, name in enumerate(data.channels):
        is_words, was_words = name in data.states, name in source.states
        if is_words != was_words and not all(np.isnan(case[row]).all() for case in data.cases):
            now, then = (
                f"words ({listed(states[name], 3)})" if name in states else "numbers"
                for states in (data.states, source.states)
            )
            raise CaloError(
                f"{name} holds {now} in {data.name}, but held {then} in training. Write it alike."
            )
    return data.with_states(source.states) if source.states else data


def new_words(case: np.ndarray, data: Dataset, source: Source) -> str:
    """Why no class can be given to one of `data`'s cases for its words, or "" if one can."""
    for name, known in source.states.items():
        codes = case[data.channels.index(name)]
        if len(new := codes[codes >= len(known)]):
            return f"{name} is “{data.states[name][int(new[0])]}”, which it never was in training."
    return ""


def at_pace(data: Dataset, source: Source) -> Dataset:
    """Given the run's stated step and resampled as in training. Any other rate is refused."""
    clock = data.reading.clock if data.reading else None
    if not {"step", "resample"} & set(data.preparation) and source.stated_step:
        own = clock or data.step
        if _check_pace(data.name, own, source.precedent.clock) or not own or own.unit == _BARE:
            data = prepare(data, Options(step=source.stated_step))
    resampled = "resample" in data.preparation or (data.step and data.step == source.step)
    if "resample" in source.preparation and data.origins is None and not resampled:
        data = prepare(data, Options(resample=source.preparation["resample"]))
    _check_pace(data.name, _step(data.step, clock), _step(source.step, source.precedent.clock))
    return data


def _step(step: Step | None, clock: Step | None) -> Step | None:
    """A data set counts in plain steps where its clock has no unit and goes up by one."""
    if clock == Step(1, _BARE) and (step is None or step.unit == "step"):
        return replace(clock, size=step.size if step else 1)
    return step


def _check_pace(name: str, step: Step | None, trained: Step | None) -> bool:
    """Whether the two can be compared. At another rate every pattern has another shape."""
    if step is None or trained is None:
        return False
    own, other = seconds_of(step), seconds_of(trained)
    if not (own and other) and not step.unit == trained.unit == _BARE:
        return False
    if not 0.75 < (own or step.size) / (other or trained.size) < 1.33:
        raise CaloError(
            f"{name} has a row every {step}, but this run was trained on a row every "
            f"{trained}. Resample one of them, so that both have the same step."
        )
    return True
