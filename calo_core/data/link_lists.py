"""Links as people list them: rows of source and target, or a matrix, with lags in any unit."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.data.clock import MONTHS, SECONDS, Step, time_unit
from calo_core.data.spreadsheets import numbers_in
from calo_core.data.wording import absent, loosely

_HEADINGS = {
    "source": ("source", "cause", "from", "driver", "parent"),
    "target": ("target", "effect", "to", "response", "child"),
    "lag": ("lag", "delay"),
    "last_lag": ("last_lag",),
}
ADVICE = "Give a row for each link, under the headings source, target and, if known, lag."
_AMOUNT = re.compile(r"(\d{1,3}(?:,\d{3})+|\d+(?:[.,]\d+)?)\s*([^\W\d_]+(?: [^\W\d_]+)?)\s*")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")


def lags_in_steps(truth: pd.DataFrame, step: Step | None) -> pd.DataFrame:
    """`truth` with each lag that is given as a time, such as "45 min", at the nearest step."""

    def steps(lag: str | float) -> float:
        if not isinstance(lag, str):
            return lag
        total, own = 0.0, _in_base_unit(step.size, step.unit) if step else Step(1, "step")
        for number, unit in _AMOUNT.findall(lag):
            comma = "" if _THOUSANDS.fullmatch(number) else "."
            part = _in_base_unit(float(number.replace(",", comma)), unit)
            if part.unit not in (own.unit, "step"):
                clock = f"step by {step}" if step else "have no clock"
                raise CaloError(
                    f"A true lag is given as {lag!r}, but the data {clock}. Give it in steps."
                )
            total += part.size / own.size if part.unit == own.unit else part.size
        # A time shorter than a step first shows one step later.
        return max(round(total), int(total > 0))

    columns = [name for name in ("lag", "last_lag") if name in truth]
    return truth.assign(**{name: truth[name].map(steps) for name in columns})


def _in_base_unit(amount: float, unit: str) -> Step:
    word = loosely(unit).removeprefix("trading ")
    known = time_unit(word)
    if known in MONTHS:
        return Step(amount * MONTHS[known], "month")
    return Step(amount * SECONDS[known], "s") if known else Step(amount, word.removesuffix("s"))


def links_in(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """source, target, lag and maybe last_lag, from the cells of the file `name`."""
    top, body = table.iloc[0].tolist(), table.iloc[1:]
    headings, units = zip(*map(_heading, top), strict=True)
    unit = {}
    # The first word wins: an exported table has both target and effect, and both lag and delay.
    named = {
        role: headings.index(word)
        for role, words in _HEADINGS.items()
        for word in reversed(words)
        if word in headings
    }
    if {"source", "target"} <= named.keys():
        if "kind" in headings:
            body = _as_arrows(body, headings.index("kind"), named["source"], named["target"])
        links = body[list(named.values())].set_axis(list(named), axis=1)
        unit = {role: units[index] for role, index in named.items()}
    elif len(body) > 1 and sorted(top[1:]) == sorted(body[0]) and top[0] not in top[1:]:
        weights = body.iloc[:, 1:].apply(numbers_in, name=name, advice=ADVICE).fillna(0)
        sources, targets = np.nonzero(weights.to_numpy())
        links = pd.DataFrame(
            {"source": body[0].array[sources], "target": np.take(top[1:], targets)}
        )
    elif table.shape[1] > 3:
        raise CaloError(f"{name} is neither a list of links nor a matrix with names. {ADVICE}")
    else:
        links = table.set_axis(["source", "target", "lag"][: table.shape[1]], axis=1)
        if "lag" in links and {*links.lag} == {"0", "1"}:
            # The DREAM challenges list every pair, with 1 for a link.
            links = links[links.lag == "1"].drop(columns="lag")
    lags = {
        column: _lags(links[column], unit.get(column, ""), name) for column in links.columns[2:]
    }
    return links.assign(**({"lag": np.nan} | lags)).reset_index(drop=True)


def _as_arrows(rows: pd.DataFrame, kind: int, source: int, target: int) -> pd.DataFrame:
    """Of an exported graph: a line runs both ways, and a hidden driver is no channel."""
    back = rows[rows[kind] == "undirected"].rename(columns={source: target, target: source})
    return pd.concat([rows[~rows[kind].isin(["hidden driver", "echo"])], back], ignore_index=True)


def _heading(text: str) -> tuple[str, str]:
    """Its word and its unit: "Lag (min)", "lag [min]" and "lag_min" give "lag" and "min"."""
    found = re.fullmatch(r"(last_lag|lag|delay)[\s_(\[/]+(?:in )?([\w ]+)[)\]]?", loosely(text))
    known = found and _in_base_unit(1, found[2]).unit in ("s", "month", "step", "time unit")
    return (found[1], found[2]) if found and known else (loosely(text), "")


def _lags(cells: pd.Series, unit: str, name: str) -> pd.Series:
    timed = cells.map(lambda cell: bool(cell) and not _AMOUNT.sub("", cell)).astype(bool)
    lags = numbers_in(cells.mask(timed, ""), name, ADVICE)
    if unit:
        lags = lags.map(
            lambda lag: f"{np.format_float_positional(lag, trim='-')} {unit}", na_action="ignore"
        )
    return lags.astype(object).mask(timed, cells) if timed.any() else lags


def places_of(names: pd.Series, channels: Sequence[str], owner: str) -> np.ndarray:
    """Each name's channel. Case and spacing count only where they tell two channels apart."""
    known = {loosely(channel): index for index, channel in enumerate(channels)}
    known |= {channel: index for index, channel in enumerate(channels)}
    places = [known.get(name, known.get(loosely(name))) for name in map(str, names)]
    if None in places:
        raise absent(owner, "channel", names.iloc[places.index(None)], channels)
    return np.array(places, int)
