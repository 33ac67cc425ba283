"""What commands write: results on standard output, progress on standard error."""

import json
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from calo_core.base.progress import Progress

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


@contextmanager
def progress_line() -> Iterator[Progress]:
    """One line that updates in place on a terminal; in a log, a line every few seconds."""
    on_terminal = sys.stderr.isatty()
    interval = 0.1 if on_terminal else 3.0
    next_update, width = time.monotonic() + 0.5, 0

    def progress(done: float, step: str) -> None:
        nonlocal next_update, width
        if time.monotonic() > next_update:
            next_update = time.monotonic() + interval
            line = f"{done:4.0%} {step}"
            width = max(width, len(line))
            typer.echo(f"\r{line:{width}}" if on_terminal else line, err=True, nl=not on_terminal)

    try:
        yield progress
    finally:
        if on_terminal and width:
            typer.echo(f"\r{'':{width}}\r", err=True, nl=False)


def print_json(result: Any) -> None:
    """Strict JSON: arrays become lists, tables become lists of rows, and NaN becomes null."""

    def plain(value: Any) -> Any:
        if hasattr(value, "columns"):
            return value.to_dict("records")
        return value.tolist() if hasattr(value, "tolist") else str(value)

    finite = json.loads(json.dumps(result, default=plain), parse_constant=lambda name: None)
    typer.echo(json.dumps(finite, indent=2))


def print_notes(notes: Iterable[str]) -> None:
    print_lines([f"Note: {note}" for note in notes], err=True)


def print_lines(lines: list[str], *, err: bool = False) -> None:
    """A name from the user's file must not steer the terminal, so controls become spaces."""
    for line in lines:
        typer.echo("".join(c if c.isprintable() else " " for c in line).rstrip(), err=err)


def print_blocks(*blocks: Iterable[str]) -> None:
    """Those that have lines, with an empty line between them."""
    print_lines([line for block in blocks if block for line in ("", *block)][1:])


def more_lines(count: int) -> list[str]:
    return [f"... and {count:,} more (--json or -o gives them all)"] * (count > 0)
