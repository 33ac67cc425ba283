"""What a command may do to start sooner, since the process is its own. The library never does."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec, module_from_spec

_GIN_PACKAGES = ("torch_geometric", "torch_geometric.nn", "torch_geometric.nn.dense")


@contextmanager
def loading_a_network() -> Iterator[None]:
    """Import one layer of torch-geometric and not the rest, and hunt no garbage meanwhile.

    Its packages' `__init__` files import all its data sets and torch's compiler, which takes as
    long as torch itself. Registered without being run, they still lead to the layer's module.
    """
    for name in _GIN_PACKAGES:
        if name not in sys.modules and (spec := find_spec(name)):
            sys.modules[name] = module_from_spec(spec)
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
