"""The methods by name."""

from collections.abc import Mapping
from typing import Any

from calo_core.base.errors import CaloError, require_choice
from calo_core.causal.method import Method
from calo_core.causal.methods.net_te import NetTransferEntropy
from calo_core.causal.methods.sat import PaperSat, SparseAttention
from calo_core.causal.methods.te import TransferEntropy
from calo_core.causal.methods.var import Granger
from calo_core.data.wording import listed

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (TransferEntropy, NetTransferEntropy, Granger, SparseAttention, PaperSat)
}


def method_of(keywords: Mapping[str, Any]) -> Method:
    """From the keywords of `discover`. None, like an empty `skip`, stands for the default."""
    given = {
        name: value
        for name, value in keywords.items()
        if value is not None and not (name == "skip" and value in ((), []))
    }
    name = given.pop("method", TransferEntropy.name)
    require_choice("method", name, METHODS)
    options = METHODS[name].options()
    if foreign := [option for option in given if option not in options]:
        raise CaloError(
            f"The method {name!r} has no option {foreign[0]}. It takes {listed(options, 12)}."
        )
    return METHODS[name](**given)
