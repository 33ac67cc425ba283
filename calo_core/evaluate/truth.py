"""Scoring a graph against the true links. Self-links never count."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.causal.graph import CausalGraph
from calo_core.data.dataset import Step
from calo_core.data.decisions import Reading
from calo_core.data.files import File
from calo_core.data.wording import absent, loosely

_HEADINGS = {
    "source": ("source", "cause", "from", "driver", "parent"),
    "target": ("target", "effect", "to", "response", "child"),
    "lag": ("lag", "delay"),
    "last_lag": ("last_lag",),
}
_ADVICE = "Give a row for each link, under the headings source, target and, if known, lag."
_LARGEST_FILE = 50_000_000
_AMOUNT = re.compile(r"(\d{1,3}(?:,\d{3})+|\d+(?:[.,]\d+)?)\s*([^\W\d_]+(?: [^\W\d_]+)?)\s*")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_UNITS = {
    word: Step(size, base)
    for words, size, base in [
        (("ns",), 1e-9, "s"),
        (("μs", "us"), 1e-6, "s"),
        (("ms",), 1e-3, "s"),
        (("s", "sec", "second"), 1, "s"),
        (("min", "minute"), 60, "s"),
        (("h", "hr", "hour"), 3600, "s"),
        (("d", "day", "trading day"), 86_400, "s"),
        (("week",), 604_800, "s"),
        (("month",), 1, "month"),
        (("quarter",), 3, "month"),
        (("year",), 12, "month"),
    ]
    for word in words
}


@dataclass(frozen=True, eq=False)
class GraphScore:
    """Every matrix is (D, D), indexed [source, target]."""

    channels: list[str]
    scores: np.ndarray
    ranking: np.ndarray
    """What the curves order the pairs by."""
    true: np.ndarray
    reported: np.ndarray | None
    """The links that the method itself decided on; None for bare scores."""
    right_lag: np.ndarray
    """1 or 0 where a true link's strongest lag is or isn't a true one; NaN where unknown."""

    @cached_property
    def curve(self) -> pd.DataFrame:
        """A row for each threshold, falling: false_positive_rate, recall and precision."""
        pairs = ~np.eye(len(self.true), dtype=bool)
        scores = np.where(np.isnan(self.ranking), -np.inf, self.ranking)[pairs]
        order = np.argsort(-scores, kind="stable")
        scores, true = scores[order], self.true[pairs][order]
        # Tied pairs pass a threshold together.
        last = np.append(scores[1:] != scores[:-1], True)
        hits, passed = np.cumsum(true)[last], np.flatnonzero(last) + 1
        return pd.DataFrame(
            {
                "threshold": np.append(np.inf, scores[last]),
                "false_positive_rate": np.append(0, passed - hits) / (np.sum(~true) or np.nan),
                "recall": np.append(0, hits) / (true.sum() or np.nan),
                "precision": np.append(1, hits / passed),
            }
        )

    @property
    def auroc(self) -> float:
        """NaN where all pairs, or none, are linked."""
        return float(np.trapezoid(self.curve.recall, self.curve.false_positive_rate))

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.curve.recall) @ self.curve.precision[1:])

    def verdicts(self) -> dict[str, np.ndarray]:
        """Masks of the links that were found, missed and false."""
        reported = np.zeros_like(self.true) if self.reported is None else self.reported
        return {
            "found": reported & self.true,
            "missed": ~reported & self.true,
            "false": reported & ~self.true,
        }

    @property
    def precision(self) -> float:
        return self._share(1, "false")

    @property
    def recall(self) -> float:
        return self._share(1, "missed")

    @property
    def f1(self) -> float:
        """At the method's own decision, not at the best threshold."""
        return self._share(2, "false", "missed")

    @property
    def lag_accuracy(self) -> float:
        """The share of the found links whose strongest lag is a true one."""
        known = self.right_lag[self.verdicts()["found"] & ~np.isnan(self.right_lag)]
        return float(known.mean()) if len(known) else np.nan

    def links(self) -> pd.DataFrame:
        """source, target, score and verdict of every link that is true or reported."""
        names = np.array(self.channels, dtype=object)
        rows = [
            (names[source], names[target], self.scores[source, target], verdict)
            for verdict, mask in self.verdicts().items()
            for source, target in np.argwhere(mask)
        ]
        table = pd.DataFrame(rows, columns=["source", "target", "score", "verdict"])
        return table.sort_values("score", ascending=False, ignore_index=True)

    def _share(self, weight: int, *errors: str) -> float:
        counts = {verdict: int(mask.sum()) for verdict, mask in self.verdicts().items()}
        found = weight * counts["found"]
        total = found + sum(counts[error] for error in errors)
        return found / total if total and self.reported is not None else np.nan


def score_graph(
    graph: CausalGraph | np.ndarray, truth: pd.DataFrame, channels: Sequence[str] = ()
) -> GraphScore:
    """Compare a graph, or bare (D, D) scores over `channels`, with a table like `Dataset.truth`.

    Pairs without a score rank last.
    """
    if truth is None:
        raise CaloError("These data come without true links. Read some with read_truth.")
    names = graph.channels if isinstance(graph, CausalGraph) else list(channels)
    scores = np.asarray(graph.scores if isinstance(graph, CausalGraph) else graph, float)
    if scores.shape != (len(names),) * 2:
        raise CaloError(f"Scores of shape {scores.shape} need as many channels, not {len(names)}.")
    pairs = tuple(_places(truth[end], names, "The graph") for end in ("source", "target"))
    true, right = np.zeros(scores.shape, bool), np.full(scores.shape, np.nan)
    true[pairs] = True
    np.fill_diagonal(true, False)
    if not isinstance(graph, CausalGraph):
        return GraphScore(names, scores, scores, true, None, right)
    if "lag" in truth:
        steps = lags_in_steps(truth, graph.step)
        first = steps.lag.to_numpy(float)
        last = np.fmax(first, steps.get("last_lag", steps.lag).to_numpy(float))
        inside = (first <= graph.lags[pairs]) & (graph.lags[pairs] <= last)
        np.fmax.at(right, pairs, np.where(first >= 1, inside, np.nan))
    return GraphScore(names, scores, graph.ranking, true, graph.holds(), right)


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
    word = loosely(unit)
    word = word if word in _UNITS else word.removesuffix("s")
    base = _UNITS.get(word, Step(1, word))
    return Step(amount * base.size, base.unit)


def read_truth(path: str | PathLike[str], channels: Sequence[str]) -> pd.DataFrame:
    """A list of links or a source-by-target matrix, as a table like `Dataset.truth`.

    A bare lag is in steps. One with a unit, in its cell or its heading, stays text such as
    "45 min", which `score_graph` converts with the data's own step.
    """
    file = File(PurePosixPath(Path(path).name), lambda: open(path, "rb"))  # noqa: SIM115
    if len(file.read(_LARGEST_FILE + 1)) > _LARGEST_FILE:
        raise CaloError(f"{file.name} is too large for a list of links. {_ADVICE}")
    lines = [line for line in file.text(None, Reading()).decode().splitlines() if line.strip()]
    separator = max("\t;,", key=lines[0].count) if {*"\t;,"} & {*lines[0]} else " "
    try:
        cells = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        raise CaloError(f"{file.name} is no table. {_ADVICE}") from None
    table = pd.DataFrame([[cell.strip() for cell in row] for row in cells if any(row)]).fillna("")
    if table.shape[1] < 2:
        raise CaloError(f"{file.name} has only one column. {_ADVICE}")
    links = _links(table, file.name)
    for end in ("source", "target"):
        places = _places(links[end], channels, f"{file.name} does not fit the data, which")
        links[end] = np.array(channels, dtype=object)[places]
    return links


def _links(table: pd.DataFrame, name: str) -> pd.DataFrame:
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
        links = body[list(named.values())].set_axis(list(named), axis=1)
        unit = {role: units[index] for role, index in named.items()}
    elif len(body) > 1 and sorted(top[1:]) == sorted(body[0]) and top[0] not in top[1:]:
        weights = body.iloc[:, 1:].apply(_numbers, name=name).fillna(0)
        sources, targets = np.nonzero(weights.to_numpy())
        links = pd.DataFrame(
            {"source": body[0].array[sources], "target": np.take(top[1:], targets)}
        )
    elif table.shape[1] > 3:
        raise CaloError(f"{name} is neither a list of links nor a matrix with names. {_ADVICE}")
    else:
        links = table.set_axis(["source", "target", "lag"][: table.shape[1]], axis=1)
        if "lag" in links and {*links.lag} == {"0", "1"}:
            # The DREAM challenges list every pair, with 1 for a link.
            links = links[links.lag == "1"].drop(columns="lag")
    lags = {
        column: _lags(links[column], unit.get(column, ""), name) for column in links.columns[2:]
    }
    return links.assign(**({"lag": np.nan} | lags)).reset_index(drop=True)


def _heading(text: str) -> tuple[str, str]:
    """Its word and its unit: "Lag (min)", "lag [min]" and "lag_min" give "lag" and "min"."""
    found = re.fullmatch(r"(last_lag|lag|delay)[\s_(\[/]+(?:in )?([\w ]+)[)\]]?", loosely(text))
    known = found and _in_base_unit(1, found[2]).unit in ("s", "month", "step", "time unit")
    return (found[1], found[2]) if found and known else (loosely(text), "")


def _lags(cells: pd.Series, unit: str, name: str) -> pd.Series:
    timed = cells.map(lambda cell: bool(cell) and not _AMOUNT.sub("", cell)).astype(bool)
    lags = _numbers(cells.mask(timed, ""), name)
    if unit:
        lags = lags.map(
            lambda lag: f"{np.format_float_positional(lag, trim='-')} {unit}", na_action="ignore"
        )
    return lags.astype(object).mask(timed, cells) if timed.any() else lags


def _numbers(cells: pd.Series, name: str) -> pd.Series:
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
    if len(wrong := cells[numbers.isna() & ~cells.str.lower().isin(["", "na", "nan", "?"])]):
        raise CaloError(f"{name} has {wrong.iloc[0]!r} where a number should be. {_ADVICE}")
    return numbers


def _places(names: pd.Series, channels: Sequence[str], owner: str) -> np.ndarray:
    known = {loosely(channel): index for index, channel in enumerate(channels)}
    known |= {channel: index for index, channel in enumerate(channels)}
    places = [known.get(name, known.get(loosely(name))) for name in map(str, names)]
    if None in places:
        raise absent(owner, "channel", names.iloc[places.index(None)], channels)
    return np.array(places, int)
