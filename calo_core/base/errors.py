"""The error that users are meant to read."""

from collections.abc import Collection, Iterable, Sequence
from numbers import Integral
from typing import Any


class CaloError(ValueError):
    """A problem with the user's input. The message names its place and the next step."""


class WorkerDied(CaloError):
    """A task ended the process that ran it."""

    tasks: Sequence[Any] = ()
    """Those that are suspected, where that is known."""


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise CaloError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def require_count(name: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise CaloError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def members_of(name: str, value: object, takes: str, count: int | None = None) -> tuple[Any, ...]:
    """Of a list, an array, a pandas Index or the like. `takes` says what they should be."""
    members = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else None
    if members is None or count not in (None, len(members)):
        raise CaloError(f"{name} takes {takes}, not {value!r}.")
    return members
