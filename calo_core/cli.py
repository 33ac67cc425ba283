"""The `calo` command."""

import runpy
import sys
from typing import Annotated, Any

import typer

from calo_core.base.errors import CaloError
from calo_core.base.folders import DASHBOARD
from calo_core.base.parallel import tune_own_process
from calo_core.commands.bench import bench
from calo_core.commands.check_gpu import check_gpu
from calo_core.commands.explain import explain
from calo_core.commands.inspect import inspect
from calo_core.commands.options import GroupedHelp
from calo_core.commands.predict import predict
from calo_core.commands.question import command_of
from calo_core.commands.report import report
from calo_core.commands.train import train
from calo_core.questions import graph
from calo_core.questions.registry import QUESTIONS

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
questions = map(command_of, [graph.QUESTION, *QUESTIONS.values()])
command: Any
for command in (inspect, *questions, train, predict, explain, report, bench, check_gpu):
    app.command(cls=GroupedHelp)(command)


@app.callback(invoke_without_command=True)
def dashboard(
    context: typer.Context,
    port: Annotated[int | None, typer.Option(help="The dashboard's port. [default: 8501]")] = None,
    browser: Annotated[bool, typer.Option(help="Open the dashboard in a browser.")] = True,
) -> None:
    """CaLo Explorer: what drives what, which class is this recording, and why?

    Without a command, starts the dashboard on this machine.
    """
    if context.invoked_subcommand is None:
        options = [] if port is None else [f"--server.port={port}"]
        options += [] if browser else ["--server.headless=true"]
        sys.argv[1:] = ["run", str(DASHBOARD / "app.py"), *options]
        runpy.run_module("streamlit", run_name="__main__")


def main() -> None:
    """Exit with 0 on success, 1 for a problem with the input, and 2 for wrong usage."""
    # Windows gives a redirected stream an encoding that has no arrows, nor most channel names.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    tune_own_process()
    try:
        app()
    except CaloError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)


if __name__ == "__main__":
    main()
