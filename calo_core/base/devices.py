"""Which processor runs a network, why, and how to hold it safely."""

import shutil
import subprocess
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache

import torch

from calo_core.base.errors import CaloError
from calo_core.base.parallel import core_count

DEVICES = ("auto", "cuda", "mps", "cpu")
CUDA_INSTALL = "uv tool install --reinstall --torch-backend=auto ."
"""Gives `calo` an environment of its own. In the project's, `uv run` puts the CPU build back."""
_MPS_LOCK = threading.RLock()
_SMALL_GPU = 2 * 10**9


@dataclass(frozen=True)
class Device:
    name: str
    """As torch spells it: "cpu", "mps", "cuda" or "cuda:1"."""
    reason: str
    """A sentence for the user."""
    fix: str | None = None
    """The command that would make an idle NVIDIA card usable."""
    usable: bool = True


class OutOfMemory(CaloError):
    """The work does not fit the device's memory. Nothing is wrong with the data or the run."""


def choose_device(request: str = "auto") -> Device:
    """As `find_device`, but a named device must be usable."""
    device = find_device(request)
    if not device.usable:
        advice = f"Run `{device.fix}` in CaLo Explorer's folder, or use" if device.fix else "Use"
        raise CaloError(f'{device.reason} {advice} device "auto".')
    return device


def find_device(request: str = "auto") -> Device:
    """ "auto" takes the first of CUDA, Apple's MPS and the CPU that is seen to compute."""
    if request == "cpu":
        return Device("cpu", "Using the CPU, as asked.")
    if request == "mps":
        return _apple()
    cards = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if request in ("cuda", *cards):
        return _nvidia(request)
    if request != "auto":
        raise CaloError(f"device must be one of {', '.join([*DEVICES, *cards])}, not {request!r}.")
    if torch.backends.mps.is_available() and not cards:
        gpu = _apple()
    elif cards or _nvidia_card():
        gpu = _nvidia("cuda")
    else:
        return Device("cpu", "Using the CPU: no NVIDIA or Apple GPU was found.")
    return gpu if gpu.usable else Device("cpu", f"Using the CPU. {gpu.reason}", gpu.fix)


def _nvidia(name: str) -> Device:
    if torch.cuda.is_available():
        if (failure := _failure(name)) is None:
            return Device(name, f"Using the NVIDIA GPU {torch.cuda.get_device_name(name)}.")
        why, fix = failure, None
    elif (card := _nvidia_card()) is None:
        why, fix = "no NVIDIA GPU was found", None
    elif torch.version.cuda is None:
        why, fix = f"this machine has an {card}, but torch was built for the CPU only", CUDA_INSTALL
    else:
        why = (
            f"torch, built for CUDA {torch.version.cuda}, cannot reach the {card}. "
            "Its driver may be too old, or CUDA_VISIBLE_DEVICES may hide it"
        )
        fix = CUDA_INSTALL
    return Device(name, f"CUDA cannot be used: {why}.", fix, usable=False)


def _apple() -> Device:
    why = _failure("mps") if torch.backends.mps.is_available() else "none was found"
    if why is None:
        return Device("mps", "Using the Apple GPU, through Metal (MPS).")
    return Device("mps", f"No Apple GPU (MPS) can be used: {why}.", usable=False)


def _failure(name: str) -> str | None:
    """Why one small product fails there. torch calls a card available that it has no code for."""
    try:
        with _alone_on(torch.device(name)):
            ones = torch.ones(2, 2, device=name)
            total = float((ones @ ones).sum())
    except RuntimeError as error:
        first_line = str(error).partition("\n")[0]
        return f"a small test on the GPU failed ({first_line.rstrip('.')})"
    return None if total == 8 else "a small test on the GPU gave a wrong result"


@contextmanager
def holding(device: torch.device | str, advice: str) -> Iterator[torch.device]:
    """All work on a device happens within this. It may be nested.

    Two threads on MPS kill the process (pytorch issue 197805), so there the others wait: do not
    hand work to another thread from within. Running out of memory raises `OutOfMemory`, with
    `advice`, a sentence on what to make smaller.
    """
    device = torch.device(device)
    try:
        with _alone_on(device):
            yield device
    except (RuntimeError, MemoryError) as error:
        if not _is_out_of_memory(error):
            raise
        if device.type == "cpu":
            raise OutOfMemory(f"This machine ran out of memory. {advice}") from None
        raise OutOfMemory(f"The GPU ran out of memory. {advice} Or choose the CPU.") from None


def _alone_on(device: torch.device) -> AbstractContextManager:
    return _MPS_LOCK if device.type == "mps" else nullcontext()


def free_memory(gpu: torch.device) -> int:
    """Bytes that torch can still use there."""
    if gpu.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    # A virtual card may not say.
    with suppress(RuntimeError, AttributeError):
        unused = torch.cuda.mem_get_info(gpu)[0]
        return unused + torch.cuda.memory_reserved(gpu) - torch.cuda.memory_allocated(gpu)
    return _SMALL_GPU


@cache
def _nvidia_card() -> str | None:
    """The first card's name, from the driver's own tool: a CPU-only torch cannot see cards."""
    tool = shutil.which("nvidia-smi")
    if tool is None:
        return None
    query = [tool, "--query-gpu=name", "--format=csv,noheader"]
    try:
        names = subprocess.run(query, capture_output=True, text=True, timeout=5, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    return names.strip().partition("\n")[0] or None


def mixed_precision(device: torch.device, *, large: bool = False) -> torch.autocast:
    """bfloat16 where the hardware has it. It needs no loss scaling, hence no synchronisation.

    Its casts are a quarter of a step's operations. A GPU waits for each to be launched, so there
    they pay only in a `large` network.
    """
    if device.type == "cuda":
        native = large and torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.autocast("cuda", torch.bfloat16, native)
    features = torch.cpu.get_capabilities()
    native = device.type == "cpu" and bool(features.get("avx512_bf16") or features.get("amx_bf16"))
    return torch.autocast("cpu", torch.bfloat16, native)


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def threads_for(values: int) -> int:
    """How many threads suit a network that takes `values` numbers at a time.

    torch's threads wait for each other after every operation. When one of them loses its core to
    a browser, a step of small operations takes a hundred times as long. So small work gets one
    thread, and half of the cores stay free.
    """
    return max(1, min(torch.get_num_threads(), core_count() // 2, values // 2**17))


def _is_out_of_memory(error: BaseException) -> bool:
    """CUDA has an exception for it. The MPS and CPU allocators raise a plain RuntimeError."""
    phrases = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and any(phrase in str(error) for phrase in phrases)
    )
