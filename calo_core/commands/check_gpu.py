"""`calo check-gpu`"""

from dataclasses import asdict
from typing import Annotated

import typer

from calo_core.base.errors import CaloError
from calo_core.commands.console import AsJson, print_json, print_lines, progress_line


def check_gpu(
    device: Annotated[str, typer.Option(help="auto, cuda, cuda:1 or mps.")] = "auto",
    as_json: AsJson = False,
) -> None:
    """Check in about a minute that the GPU gives the CPU's results, and how much faster.

    It trains, predicts, explains and fits SAT on both, with simulated data.
    """
    from calo_core.base.devices import choose_device

    gpu = choose_device(device)
    if gpu.name == "cpu":
        advice = f" Run `{gpu.fix}` in CaLo Explorer's folder." if gpu.fix else ""
        raise CaloError(f"There is no GPU to check. {gpu.reason}{advice}")
    from calo_core.evaluate.device_check import check_device

    with progress_line() as progress:
        checks = check_device(gpu.name, progress=progress)
    if as_json:
        print_json({"device": gpu.name, "reason": gpu.reason, "checks": list(map(asdict, checks))})
    else:
        lines = [
            f"{check.task:8}{'ok' if check.passed else 'FAILED':7}{check.device_seconds:5.1f} s, "
            f"{check.cpu_seconds / check.device_seconds:4.1f} × the CPU's speed; {check.finding}"
            for check in checks
        ]
        print_lines([gpu.reason, *lines])
    if not all(check.passed for check in checks):
        raise CaloError('The GPU does not give the CPU\'s results. Use device "cpu".')
