"""Groups of options that several commands share."""

import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer

RunDevice = Annotated[
    str | None,
    typer.Option(
        help="auto, cuda, cuda:1, mps or cpu. [default: as chosen for the run's training]"
    ),
]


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
