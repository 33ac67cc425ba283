"""The FILE argument and the reading options that all commands on data share."""

import inspect
import os
import shlex
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from calo_core.base.bounded import start_early
from calo_core.base.errors import CaloError
from calo_core.commands.console import print_notes, progress_line
from calo_core.commands.options import option, optional, with_parameters
from calo_core.commands.outputs import check_outputs

if TYPE_CHECKING:
    from calo_core.data.dataset import Dataset

Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE...",
        help="A data file, zip or folder; several files; or a catalogue name.",
    ),
]

_COLUMN_ROLES = ("time", "case", "label", "subject", "split", "tag")
_FLAGS = {"channels": "--channel", "event_names": "--event"}
# By keyword of `load`, or an end of its period: type, placeholder and help.
_OPTIONS: dict[str, tuple[Any, str | None, str]] = {
    "sheet": (str, "NAME", "The workbook's sheet."),
    "encoding": (str, "NAME", "The text's encoding, such as cp1251."),
    "separator": (str, "MARK", "comma, semicolon, tab, pipe, space or one character."),
    "decimal": (str, "MARK", "The decimal mark: . or ,"),
    "header": (int, "ROW", "The row of column names, from 1; 0 if there is none."),
    "transpose": (bool, None, "Time runs along a table's rows, or down an array's."),
    "unfold": (bool, None, "Numbered columns, such as months or t0, t1, are steps in time."),
    "skip_rows": (int, "ROWS", "Leave out this many rows at the start."),
    "variable": (list[str], "NAME", "The array or group to read from the file. Repeatable."),
    "axes": (str, "ORDER", "Of a variable with three axes, such as 'channel time case'."),
    "grid": (str, "PART", "Of a variable on a grid: mean, all, or a point like 'lat=50, lon=8'."),
    "files": (str, "KIND", "What files with the same dates are: cases or channels."),
    "ignore": (list[str], "NAME", "Leave out this channel, or none. Repeatable."),
    "repeats": (str, "WHICH", "Of a channel's readings in one time step: last or all."),
    "trim": (bool, None, "Keep only the period that most channels share."),
    "missing": (list[str], "MARK", "A number or word that means missing, or none. Repeatable."),
    "time": (list[str], "NAME", "The time column, or none. Repeat it for a date and a time."),
    "date_order": (str, "ORDER", "dmy, mdy or ymd."),
    "case": (list[str], "NAME", "The column that tells cases apart, or none. Repeatable."),
    "label": (str, "NAME", "The column of classes, or none."),
    "subject": (str, "NAME", "The column of subjects, or none."),
    "split": (str, "NAME", "The column that says train or test, or none."),
    "tag": (str, "NAME", "In long form, the column of channel names, or none."),
    "step": (str, "TIME", "The time between rows, such as '10 ms' or '128 Hz'."),
    "channels": (list[str], "NAME", "Use only this channel. Repeatable."),
    "from": (str, "TIME", "Leave out what comes before this time."),
    "until": (str, "TIME", "Leave out what comes after this time."),
    "resample": (str, "STEP", "Average over a longer step, such as '1 h', or a number of rows."),
    "window": (int, "STEPS", "Cut the recording into cases of this length."),
    "stride": (int, "STEPS", "From one window to the next. [default: its length]"),
    "events": (str, "NAME", "Cut trials around the events of this column, or annotations."),
    "event_names": (list[str], "KIND", "Cut trials around this kind of event only. Repeatable."),
    "before": (str, "TIME", "How long before its event a trial begins, or in steps."),
    "after": (str, "TIME", "How long after its event a trial ends, or in steps."),
    "download": (bool, None, "Fetch a set of the UEA archive that is not on this machine."),
}


def reads_data(
    command: Callable[..., None],
    *,
    as_run: bool = False,
    noted: bool = True,
    engine: str = "causal.discovery",
) -> Callable[..., None]:
    """Turn a command's parameter `data` into FILE... and the reading options.

    An output that is an input is refused first. With `as_run`, the data is read as that of the
    parameter `run` was. With `noted`, what reading changed is printed. The module `engine` is
    imported while the worker that reads makes its own imports.
    """

    @wraps(command)
    def with_data(**given: Any) -> None:
        files, keywords = load_arguments(given)
        if any(map(os.path.exists, files)):
            start_early("calo_core.data.sources")
        runs = [
            given[name] for name in ("run", "against", "knowledge", "normal") if given.get(name)
        ]
        outputs = given.get("output") or []
        check_outputs([outputs] if isinstance(outputs, Path) else outputs, [*files, *runs])
        import_module(f"calo_core.{engine}")
        if as_run:
            from calo_core.runs.saved import record_of

            keywords["like"] = record_of(given["run"]).source.precedent
        data = read(files, keywords)
        if noted:
            print_notes(data.changes)
        others = {name: value for name, value in given.items() if not name.startswith("reading_")}
        command(**others | {"data": data})

    own = [
        parameter.replace(annotation=Files) if name == "data" else parameter
        for name, parameter in inspect.signature(command).parameters.items()
    ]
    return with_parameters(with_data, [*own, *map(_parameter, _OPTIONS)])


def load_arguments(given: dict[str, Any]) -> tuple[list[str], dict[str, Any]]:
    """The files and the keywords of `load`, from a command's parsed parameters."""
    options = {keyword: given[f"reading_{keyword}"] for keyword in _OPTIONS}
    options = {k: list(v) if isinstance(v, tuple) else v for k, v in options.items()}
    keywords = {name: value for name, value in options.items() if value not in (None, [])}
    for name in (*_COLUMN_ROLES, "missing", "ignore"):
        if keywords.get(name) in ("none", ["none"]):
            keywords[name] = False if name in _COLUMN_ROLES else []
    if {"from", "until"} & set(keywords):
        keywords["period"] = [keywords.pop("from", None), keywords.pop("until", None)]
    return list(given["data"]), keywords


def read(files: list[str], keywords: dict[str, Any]) -> "Dataset":
    from calo_core.data.decisions import Ambiguous
    from calo_core.data.loading import load

    try:
        with progress_line() as progress:
            return load(files[0] if len(files) == 1 else files, progress=progress, **keywords)
    except Ambiguous as error:
        ways = [
            f"  {_typed(error.keyword, value)}   {words}" for words, value in error.choices.items()
        ]
        raise CaloError("\n".join([f"{error.question} Add one of:", *ways])) from None


def _flag(keyword: str) -> str:
    name = f"{keyword}-column" if keyword in _COLUMN_ROLES else keyword.replace("_", "-")
    return _FLAGS.get(keyword, f"--{name}")


def _typed(keyword: str, value: Any) -> str:
    if _OPTIONS[keyword][0] is bool:
        return _flag(keyword) if value else f"--no-{keyword}"
    values = value if isinstance(value, list) else [] if value is False else [value]
    return " ".join(f"{_flag(keyword)} {shlex.quote(str(one))}" for one in values or ["none"])


def _parameter(keyword: str) -> inspect.Parameter:
    kind, placeholder, text = _OPTIONS[keyword]
    flag = _flag(keyword) + (f"/--no-{keyword}" if kind is bool and keyword != "download" else "")
    shown = option(placeholder, text, flag, rich_help_panel="Options for reading FILE")
    return optional(f"reading_{keyword}", kind, shown)
