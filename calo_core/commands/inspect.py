"""`calo inspect`."""

from functools import partial
from typing import TYPE_CHECKING, Any

from calo_core.commands.console import AsJson, print_json, print_lines
from calo_core.commands.reading import reads_data

if TYPE_CHECKING:
    from calo_core.data.dataset import Dataset
    from calo_core.data.health import Health

_MOST_LINES = 40


@partial(reads_data, noted=False, engine="data.health")
def inspect(data: Any, as_json: AsJson = False) -> None:
    """Say how a file is read, and check its health.

    Each decision can be corrected with an option. All commands that read data take the same ones.
    """
    from calo_core.data.health import check_health, summary

    health = check_health(data)
    if as_json:
        print_json(_described(data, health))
        return
    classes = [f"{label}: {count:,}" for label, count in health.classes.items()]
    sections = {
        "How it was read": data.notes,
        "Channels": _channel_lines(health),
        "Cases per class" if data.labels is not None else "Rows per class": classes,
        "Health": health.findings or ["No gaps, missing cells, or constant or copied channels."],
    }
    lines = [f"{data.name}: {summary(data)}"]
    for title, entries in sections.items():
        if len(entries) > _MOST_LINES:
            entries = [*entries[:_MOST_LINES], "... (--json gives them all)"]
        lines += ["", title, *(f"  {entry}" for entry in entries)] if entries else []
    print_lines(lines)


def _channel_lines(health: "Health") -> list[str]:
    rows = [("", "min", "mean", "max", "missing", "")]
    for name, unit, missing, *numbers, problem in health.channels.itertuples(index=False):
        low, mean, high = (f"{number:.5g}" for number in numbers)
        rows.append(
            (f"{name} [{unit}]" if unit else name, low, mean, high, f"{missing:.1%}", problem)
        )
    width = max(len(row[0]) for row in rows)
    return [
        f"{name:{width}}{''.join(f'{cell:>12}' for cell in cells)}  {problem}".rstrip()
        for name, *cells, problem in rows
    ]


def _described(data: "Dataset", health: "Health") -> dict[str, Any]:
    lengths = [case.shape[1] for case in data.cases]
    return {
        "name": data.name,
        "cases": len(lengths),
        "time_steps": sum(lengths),
        "shortest": min(lengths),
        "longest": max(lengths),
        "step": data.step and str(data.step),
        "channels": health.channels,
        "classes": health.classes,
        "columns": data.reading.roles if data.reading else {},
        "settings": (data.reading.settings if data.reading else {}) | data.preparation,
        "notes": data.notes,
        "health": health.findings,
        "gaps": health.gaps,
    }
