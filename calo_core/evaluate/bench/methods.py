"""A grid's columns: the methods that it compares, each with its settings."""

import hashlib
import inspect
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cloudpickle

from calo_core.base.errors import CaloError, require_count
from calo_core.causal.methods.registry import METHODS, method_of
from calo_core.data.wording import absent
from calo_core.evaluate import classification
from calo_core.evaluate.bench.entries import CLASSIFICATION, DISCOVERY
from calo_core.evaluate.bench.peers import PEERS
from calo_core.evaluate.bench.recipes import split_recipe

USUAL_METHODS = {CLASSIFICATION: ("default", "minirocket"), DISCOVERY: ("te", "var", "net-te")}
_CLASSIFIER_SETTINGS = {"threads": 1, "device": "auto"}
_DISCOVERY_KEY = {
    "method": "te",
    "max_lag": None,
    "alpha": 0.05,
    "skip": (),
    "estimator": None,
    "bins": 4,
    "binning": "frequency",
    "history": 1,
    "neighbors": 4,
    "surrogates": None,
    "device": "auto",
}
"""The settings in a stored cell's key, in their order, where a method leaves them alone."""


@dataclass(frozen=True, eq=False)
class Method:
    label: str
    run: str | Callable[..., Any]
    """The name of a built-in method, or the user's `function(data, seed, **settings)`."""
    settings: dict[str, Any]

    @property
    def task(self) -> str | None:
        if not isinstance(self.run, str):
            return None
        return DISCOVERY if self.run in METHODS | PEERS else CLASSIFICATION

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that decides its results. Naming a default changes nothing, and nor does a label."""
        if isinstance(self.run, str) and (peer := PEERS.get(self.run)):
            own = {"max_lag": None, **peer.defaults, **self.settings}
            method_of(own)  # checks them
            return {"method": self.run, peer.package: peer.version(), **own}
        if self.task == DISCOVERY:
            usual = method_of({"method": self.run}).settings()
            settings = method_of({**self.settings, "method": self.run}).settings().items()
            changed = {name: value for name, value in settings if value not in (usual[name], None)}
            return _DISCOVERY_KEY | {"method": self.run} | changed
        if self.task == CLASSIFICATION:
            return {"method": self.run, **_CLASSIFIER_SETTINGS, **self.settings}
        return {"method": self.label, "code": _fingerprint(self.run, self.settings)}


def choose_methods(methods: Any, shared: Mapping[str, Any]) -> list[Method]:
    """From a name, a list of names and functions, or a dict of them by label."""
    if isinstance(methods, Mapping):
        labelled = {str(label): given for label, given in methods.items()}
    else:
        labelled = {}
        for given in [methods] if isinstance(methods, str) or callable(methods) else methods:
            label = given if isinstance(given, str) else getattr(given, "__name__", "method")
            if labelled.setdefault(label, given) != given:
                raise CaloError(f"Two methods are called {label}. Give a dict of them by label.")
    if not labelled:
        raise CaloError("There is no method to run. Name at least one.")
    return [_method(label, given, shared) for label, given in labelled.items()]


def _method(label: str, given: Any, shared: Mapping[str, Any]) -> Method:
    own = dict(given) if isinstance(given, Mapping) else {"method": given}
    run = own.pop("method", label)
    if callable(run):
        return Method(label, run, {**shared, **own})
    name, typed = split_recipe(str(run))
    known = [*classification.METHODS, *METHODS, *PEERS]
    if name not in known:
        raise absent("The benchmark", "method", name, known)
    method = Method(label, name, {**shared, **typed, **own})
    keywords = list(_CLASSIFIER_SETTINGS)
    if name in PEERS:
        keywords = ["max_lag", *PEERS[name].defaults]
    elif method.task == DISCOVERY:
        keywords = [option for option in METHODS[name].options() if option != "seed"]
    for keyword in method.settings:
        if keyword not in keywords:
            raise absent(f"The method {name}", "setting", keyword, keywords)
    if not isinstance(skip := method.settings.get("skip", ()), Collection):
        raise CaloError(f"skip takes names, as in skip=trends+seasons, not {skip!r}.")
    # Working out the identity checks the settings of a discovery method.
    require_count("threads", method.identity.get("threads", 1))
    return method


def _fingerprint(function: Any, settings: Mapping[str, Any]) -> str:
    """Of its source and of the values that it holds; not of the modules that it calls."""
    try:
        hasher = hashlib.sha256(cloudpickle.dumps((function, sorted(settings.items()))))
    except Exception as error:
        raise CaloError(f"{function!r} cannot be sent to another process: {error}.") from error
    with suppress(OSError, TypeError):
        hasher.update(inspect.getsource(getattr(function, "func", function)).encode())
    return hasher.hexdigest()[:32]
