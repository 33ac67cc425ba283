"""A connection to a dask.distributed scheduler.

Work goes through dask's own executor. joblib's dask backend scatters large arguments, which then
die with the worker that holds them. Here they travel within tasks, which the scheduler keeps.
"""

import pickle
import re
import time
import warnings
from collections import deque
from collections.abc import Callable, Collection, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from importlib.metadata import version
from typing import Any

from distributed import Client, KilledWorker

from calo_core.base.errors import CaloError, WorkerDied
from calo_core.base.packing import pack

_ADDRESS = re.compile(r"((tcp|tls)://)?(?P<host>[\w.-]+|\[[\da-fA-F:]+\]):(?P<port>\d{1,5})")
_CONNECT_SECONDS = 3
_PACKAGE = "calo-explorer"

# The advice of this warning is to scatter.
warnings.filterwarnings("ignore", "Sending large graph", module="distributed.client")


class Scheduler:
    def __init__(self, address: str, patience: float) -> None:
        parts = _ADDRESS.fullmatch(address.strip()) if isinstance(address, str) else None
        if parts is None or not 0 < int(parts["port"]) < 2**16:
            raise CaloError(
                f"{address!r} is not a scheduler's address. Give the one that `dask scheduler` "
                "prints as it starts, such as tcp://10.0.0.5:8786."
            )
        self.address, self.patience = parts[0], patience
        try:
            self.client = Client(self.address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, TypeError) as error:
            # A TypeError is how dask says that a tls:// address has no certificates.
            raise CaloError(
                f"Could not connect to a dask scheduler at {self.address}. Check that it is "
                "running, and that this is the address it printed, not that of its dashboard."
                + " A tls:// address needs dask's TLS settings."
                * self.address.startswith("tls")
            ) from error
        try:
            self._check_workers()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.client.close()

    def stream(
        self, work: Callable[[Any], Any], tasks: Sequence[Any], *, batched: bool
    ) -> Generator[tuple[int, Any], None, None]:
        """Each task's place and result as it arrives. `work`, with its data, is sent only once."""
        sent: dict[Future, range] = {}
        try:
            # Four a thread even out the load, and leave some for workers that join later.
            at_once = 4 * max(sum(self.client.nthreads().values()), 2)
            size = len(tasks) // at_once + 1 if batched else 1
            waiting = deque(range(len(tasks))[i : i + size] for i in range(0, len(tasks), size))
            executor = self.client.get_executor(pure=False)
            # It stays packed, since dask would pass it between workers by plain pickling.
            shared = self.client.submit(bytes, pack(work), pure=False)
            while waiting or sent:
                while waiting and len(sent) < at_once:
                    batch = waiting.popleft()
                    sent[executor.submit(_run, shared, pack([tasks[i] for i in batch]))] = batch
                for future in self._finished(sent):
                    batch = sent.pop(future)
                    yield from zip(batch, pickle.loads(future.result()), strict=True)
        except KilledWorker as error:
            death = WorkerDied(
                "Several workers died in turn while running it, perhaps for lack of memory. "
                "Raise their --memory-limit."
            )
            death.tasks = [tasks[i] for i in batch]
            raise death from error
        except Exception as error:
            if self.client.status == "running" and not isinstance(error, CancelledError | OSError):
                raise
            raise CaloError(
                f"The connection to the scheduler at {self.address} was lost. "
                "Start it again, or run without it."
            ) from error
        finally:
            for future in sent:
                future.cancel()

    def _finished(self, futures: Collection[Future]) -> set[Future]:
        """Wait for the first, unless the cluster stays without workers."""
        last_staffed = time.monotonic()
        while not (done := wait(futures, min(self.patience, 1.0), FIRST_COMPLETED).done):
            if self.client.nthreads():
                last_staffed = time.monotonic()
            elif time.monotonic() - last_staffed > self.patience:
                raise CaloError(
                    f"The scheduler at {self.address} has had no worker for "
                    f"{self.patience:g} s. Start one: dask worker {self.address}"
                )
        return done

    def _check_workers(self) -> None:
        # A lambda travels whole, so it also runs where this package is missing.
        found = self.client.run(lambda: version(_PACKAGE), on_error="return")
        for worker, theirs in found.items():
            if theirs != version(_PACKAGE):
                has = f"has {_PACKAGE} {theirs}" if isinstance(theirs, str) else f"lacks {_PACKAGE}"
                raise CaloError(
                    f"The worker at {worker} {has}. Install version {version(_PACKAGE)}, "
                    "as on this machine, on every worker."
                )


def _run(work: bytes, tasks: bytes) -> bytes:
    return pack(list(map(pickle.loads(work), pickle.loads(tasks))))
