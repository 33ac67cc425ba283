"""Options that several commands share, and how a command gets more than it declares."""

import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand


def option(placeholder: str | None, text: str, *flags: str, **more: Any) -> Any:
    """`text` says what holds without it."""
    return typer.Option(*flags, metavar=placeholder, help=text, show_default=False, **more)


def output_option(text: str) -> Any:
    return option("FILE", text, "--output", "-o")


Run = Annotated[
    str, typer.Argument(metavar="RUN", help="A run's zip or folder, or a saved run's id.")
]
RunDevice = Annotated[
    str | None, option("NAME", "auto, cuda, cuda:1, mps or cpu. [default: as for its training]")
]
Threshold = Annotated[float, option("STRENGTH", "Keep only stronger links.", min=0)]
Paths = list[Path] | None
SCHEDULER = "Send the data to this trusted dask scheduler, and use its workers."


class GroupedHelp(TyperCommand):
    """A command's own options come first, and those that it shares under headings of their own."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                usual = "Options" if parameter.param_type_name == "option" else "Arguments"
                group = getattr(parameter, "rich_help_panel", None) or usual
                groups.setdefault(group, []).append(record)
        for title, records in groups.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


def optional(name: str, kind: Any, option: Any) -> inspect.Parameter:
    """A parameter that is None unless the user gives it."""
    annotation = Annotated[kind | None, option]
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, keyword, default=None, annotation=annotation)


def with_parameters(
    function: Callable[..., None], parameters: Iterable[inspect.Parameter]
) -> Callable[..., None]:
    """Make Typer see `parameters` on a wrapper that takes any keywords."""
    signature = inspect.Signature(list(parameters))
    function.__signature__ = signature  # type: ignore[attr-defined]
    function.__annotations__ = {name: p.annotation for name, p in signature.parameters.items()}
    return function
