"""The options of `discover`, for the commands that draw a graph."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

from calo_core.base.cluster import cluster
from calo_core.commands.options import SCHEDULER, option, optional, with_parameters

# By keyword of `discover`: type, placeholder and help.
_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "method": (str, "NAME", "te (tested), net-te, var, sat or sat-paper. [default: te]"),
    "max_lag": (int, "STEPS", "The longest delay to try. [default: chosen from the data]"),
    "alpha": (float, "RATE", "The share of links that chance may draw. [default: 0.05]"),
    "knowledge": (Path, "FILE", "A CSV of what you know, or of the links that are possible."),
    "estimator": (str, "NAME", "gaussian, binned or ksg. [default: by method]"),
    "bins": (int, "COUNT", "For the binned estimator. [default: 4]"),
    "skip": (
        list[str],
        "NAME",
        "Leave out heavy_tails, shared_response, offsets, trends, seasons, nonlinear, same_step, "
        "hidden_drivers or echoes. Repeatable.",
    ),
    "seed": (int, "NUMBER", "For the methods that draw random numbers. [default: 0]"),
    "scheduler": (str, "ADDRESS", SCHEDULER),
}


def read_knowledge(path: Path, data: Any) -> Any:
    """Facts about channels that `--channel` left out are dropped. A choice of steps never is."""
    from calo_core.causal.knowledge import Knowledge

    knowledge = Knowledge.read(path, data.channels)
    if data.reading and data.reading.given.get("channels"):
        return replace(knowledge.among(data.channels), when=knowledge.when)
    return knowledge


def discovers(
    command: Callable[..., None], only: Collection[str] = _OPTIONS
) -> Callable[..., None]:
    """Turn a command's parameter `settings` into options; it gets those that were given."""

    @wraps(command)
    def with_settings(**given: Any) -> None:
        options = {keyword: given.pop(keyword) for keyword in only}
        chosen = {keyword: value for keyword, value in options.items() if value not in (None, [])}
        if "knowledge" in chosen:
            chosen["knowledge"] = read_knowledge(chosen["knowledge"], given["data"]).as_dict()
        with cluster(chosen.pop("scheduler", None)):
            command(settings=chosen, **given)

    own = [p for name, p in inspect.signature(command).parameters.items() if name != "settings"]
    added = [
        optional(keyword, kind, option(placeholder, text, rich_help_panel="Options for the graph"))
        for keyword, (kind, placeholder, text) in _OPTIONS.items()
        if keyword in only
    ]
    return with_parameters(with_settings, [*own, *added])
