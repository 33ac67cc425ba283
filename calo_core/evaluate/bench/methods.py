"""A grid's columns: the methods that it compares, each with its settings."""

import hashlib
import inspect
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cloudpickle

from calo_core.base.errors import CaloError, require_count
from calo_core.causal.methods.registry import METHODS, method_of
from calo_core.data.wording import absent
from calo_core.evaluate import classification
from calo_core.evaluate.bench.entries import CLASSIFICATION, DISCOVERY, REGRESSION
from calo_core.evaluate.bench.estimators import named_estimator, predicts_numbers, unfitted
from calo_core.evaluate.bench.peers import PEERS
from calo_core.evaluate.bench.recipes import split_recipe
from calo_core.explain.foreign import is_estimator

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
    run: Any
    """A built-in method's name, an estimator, or the user's `function(data, seed, **settings)`."""
    settings: dict[str, Any]

    @property
    def task(self) -> str | None:
        if is_estimator(self.run):
            return REGRESSION if predicts_numbers(self.run) else CLASSIFICATION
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
        usual = _CLASSIFIER_SETTINGS | self.settings if self.task else {}
        if isinstance(self.run, str):
            return {"method": self.run, **usual}
        return {"method": self.label, "code": _fingerprint(self.run, self.settings), **usual}


def choose_methods(methods: Any, shared: Mapping[str, Any]) -> list[Method]:
    """From a name, a list of names, estimators and functions, or a dict of them by label."""
    if isinstance(methods, Mapping):
        labelled = {str(label): given for label, given in methods.items()}
    else:
        labelled = {}
        single = isinstance(methods, str) or callable(methods) or is_estimator(methods)
        for given in [methods] if single else methods:
            label = (
                given
                if isinstance(given, str)
                else getattr(given, "__name__", type(given).__name__)
            )
            if labelled.setdefault(label, given) != given:
                raise CaloError(f"Two methods are called {label}. Give a dict of them by label.")
    if not labelled:
        raise CaloError("There is no method to run. Name at least one.")
    return [_method(label, given, shared) for label, given in labelled.items()]


def _method(label: str, given: Any, shared: Mapping[str, Any]) -> Method:
    own = dict(given) if isinstance(given, Mapping) else {"method": given}
    run = own.pop("method", label)
    name, typed = split_recipe(run) if isinstance(run, str) else (str(run), {})
    if isinstance(run, str) and "." in name:
        run = named_estimator(name)
        label = label.removeprefix(name.removesuffix(run.__name__))
    if is_estimator(run):
        ours = {key: value for key, value in shared.items() if key in _CLASSIFIER_SETTINGS}
        return Method(label, unfitted(run, typed | own), ours)
    if callable(run):
        return Method(label, run, {**shared, **own})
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
