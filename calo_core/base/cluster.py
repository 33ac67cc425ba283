"""Sending long work to a dask.distributed cluster, when the user names one."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from typing import TYPE_CHECKING

from calo_core.base.errors import CaloError

if TYPE_CHECKING:
    from calo_core.base.scheduler import Scheduler

# New threads start without it, so work within a task never goes back to the cluster, and one
# browser tab's choice is not another's.
_current: ContextVar["Scheduler | None"] = ContextVar("cluster", default=None)


@contextmanager
def cluster(address: str | None, *, patience: float = 30.0) -> Iterator[None]:
    """Within this block, benchmark cells, surrogate tests and per-target work run on a cluster.

    The data is sent to the scheduler, and its answers are run as code here: it must be trusted.

    Args:
        address: Of a running scheduler, such as "tcp://10.0.0.5:8786". None keeps the work here.
        patience: How many seconds to wait while the cluster has no worker.
    """
    if address is None:
        with _using(None):
            yield
        return
    if find_spec("distributed") is None:
        raise CaloError(
            "Running on a cluster needs dask.distributed, which the extra `cluster` brings. "
            'Install it with: pip install "dask[distributed]"'
        )
    from calo_core.base.scheduler import Scheduler

    with closing(Scheduler(address, patience)) as scheduler, _using(scheduler):
        yield


def current_cluster() -> "Scheduler | None":
    return _current.get()


@contextmanager
def _using(scheduler: "Scheduler | None") -> Iterator[None]:
    token = _current.set(scheduler)
    try:
        yield
    finally:
        _current.reset(token)
