"""Maps of the evidence for a class or a number: which channel, and when."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError, require_choice
from calo_core.base.progress import Progress, silent
from calo_core.calonet.task import Classes, Number, Task
from calo_core.data.dataset import Dataset
from calo_core.data.loading import load
from calo_core.data.wording import counted, listed
from calo_core.explain.foreign import Foreign, is_estimator
from calo_core.explain.link_evidence import MOST_LINKS, LinkEvidence, case_links, on_cells
from calo_core.explain.methods import METHODS, passes

if TYPE_CHECKING:
    from calo_core.calonet.predictor import Predictor
    from calo_core.explain.second_opinions import Tick

THIRDS = np.array(["low", "middle", "high"])
"""Where cases are grouped, the thirds of their predicted numbers stand in for classes."""


@dataclass(frozen=True, eq=False)
class Maps:
    values: list[np.ndarray]
    """Per case, (n_channels, n_timepoints): each cell's evidence for the explained class, or how
    far it pushes the number up, in the target's unit."""
    per_channel: bool
    """If not, each map is a single row, over time."""
    targets: np.ndarray
    """The explained class of each case, as an index into `classes`. For a number, 0."""
    outputs: np.ndarray
    task: Task
    method: str
    head_starts: np.ndarray
    """Per case, the part of its margin that the default map leaves unexplained."""
    margins: np.ndarray
    """A number's is the prediction less the target's mean."""
    links: list[list[LinkEvidence]]
    """Per case, the links with the most evidence. The default map includes them."""

    @property
    def number(self) -> Number | None:
        return self.task if isinstance(self.task, Number) else None

    @property
    def classes(self) -> np.ndarray:
        return self.task.names if isinstance(self.task, Classes) else THIRDS

    @property
    def groups(self) -> np.ndarray:
        """Each case's place in `classes`."""
        return self.task.strata(self.predictions) if self.number else self.targets

    @property
    def predictions(self) -> np.ndarray:
        return self.task.predictions(self.outputs)

    @property
    def probabilities(self) -> np.ndarray:
        """(n_cases, n_classes)"""
        if isinstance(self.task, Number):
            raise CaloError("A number has no probabilities. Its maps have `predictions`.")
        return self.task.probabilities(self.outputs)


def grad_cam(
    model: "Predictor",
    X: Any,
    target: Any = None,
    *,
    original: bool = False,
    progress: Progress = silent,
) -> np.ndarray:
    """Where the evidence for a class or a number lies, by Captum's LayerGradCam.

    The layers are the network's per-channel stems, through which all values pass. The default
    departs from the published method in four ways:

    - The gradient is not averaged over time. Max-pooling and time-locked paths use a feature at
      one moment only, and an average would credit it wherever it fires.
    - A token's evidence goes to the time points that its filters saw and that push the same way.
      Upsampling puts it beside a brief pattern.
    - The score is the class's logit less the mean of the others. What raises all alike is no
      evidence.
    - There is no ReLU, so evidence against the class stays visible.

    The evidence in the case's links is shared between their two channels.

    Parameters
    ----------
    model : CaLoNetClassifier or CaLoNetRegressor
        Fitted. The network runs on its own device, a batch at a time.
    X : anything that `model.predict` takes, a Dataset, a path or a name from the catalogue
    target : a class label, or one for each case
        None explains each case's predicted class, or its number.
    original : bool
        Keep only the score and the sign. With the paper's preset the layer is then the attention's
        output, as in the paper, and that allows only a map over time.
    progress : callable
        Called with the share done and a few words. It cancels by raising.

    Returns
    -------
    (n_cases, n_channels, n_timepoints) float32, NaN over padding. Positive cells speak for the
    class, or push the number up, in its unit. A map over time has one row in place of n_channels.
    """
    method = "original" if original else "grad-cam"
    return padded(explain(model, X, target, method=method, progress=progress).values)


def explain(
    model: Any,
    X: Any,
    target: Any = None,
    *,
    method: str | None = None,
    progress: Progress = silent,
) -> Maps:
    """`grad_cam` with the predictions, or another method in its place.

    Args:
        model: A fitted CaLoNet, or any classifier or regressor in the style of aeon or
            scikit-learn. Those are explained by occlusion, with each channel's mean over `X`.
        X: As for `grad_cam`.
        target: As for `grad_cam`.
        method: "grad-cam", "original", "integrated-gradients" or "occlusion". None takes the first
            that suits the model.
        progress: Called with the share done and a few words. It cancels by raising.
    """
    model, cases, _ = opened(model, X)
    foreign, task = isinstance(model, Foreign), model.task_
    name = method or ("occlusion" if foreign else "grad-cam")
    require_choice("method", name, METHODS)
    if foreign and name != "occlusion":
        raise CaloError(
            f"{METHODS[name]} looks inside a CaLoNet, which a {type(model.estimator).__name__} is "
            'not. Use explain(model, X, method="occlusion").'
        )
    asked = class_indices(task, target, len(cases))
    done, work = 0, sum(passes(name, *case.shape) for case in cases)

    def tick(count: int) -> None:
        nonlocal done
        progress(min(done / work, 1), METHODS[name])
        done += count

    found = (
        _of_foreign(model, cases, asked, tick)
        if foreign
        else _of_network(model, cases, asked, name, tick)
    )
    _, values, rows, totals, links = zip(*sorted(found, key=lambda one: one[0]), strict=True)
    outputs = np.array(rows, float)
    explained = outputs.argmax(1) if asked is None else asked
    margins, per_channel = margins_of(outputs, explained, task), len(values[0]) == len(cases[0])
    return Maps(
        list(values),
        per_channel,
        explained,
        outputs,
        task,
        name,
        margins - totals,
        margins,
        list(links),
    )


Found = Iterator[tuple[int, np.ndarray, np.ndarray, float, list[LinkEvidence]]]
"""A case's place, its map, its outputs, the evidence that is accounted for, and its links."""


def _of_network(
    model: "Predictor", cases: list[np.ndarray], asked: np.ndarray | None, method: str, tick: "Tick"
) -> Found:
    import torch

    from calo_core.explain.grad_cam import original_cam, sharp_cam
    from calo_core.explain.second_opinions import integrated_gradients, occlusion

    network, unit = model.network_, unit_of(model.task_)
    with model.running():
        for index in _parts(model, cases, method):
            batch = model.batch([cases[case] for case in index])
            targets = None if asked is None else torch.from_numpy(asked[index]).to(network.device)
            # Whatever the method, the default finds the links and the head start.
            maps, scores, by_edge = sharp_cam(network, batch, targets)
            totals = unit * maps.sum((1, 2))
            if method in ("grad-cam", "original"):
                tick(len(index))
            if method == "original":
                maps = original_cam(network, batch, targets)[0]
            elif method != "grad-cam":
                opinion = occlusion if method == "occlusion" else integrated_gradients
                maps = opinion(network, batch, targets, tick)[0]
            tensors = unit * maps, scores, totals, batch.values, batch.graph, unit * by_edge
            arrays = (one.cpu().numpy() for one in tensors)
            for case, heat, outputs, total, scaled, graph, parts in zip(
                index, *arrays, strict=True
            ):
                known = np.isfinite(cases[case])
                heat, scaled = heat[:, : known.shape[1]], scaled[:, : known.shape[1]]
                links = case_links(graph, parts, scaled, known, MOST_LINKS)
                timed = links if network.design.link_lags else []
                if method == "grad-cam":
                    heat += on_cells(timed, scaled, known)
                yield case, heat, outputs, total + sum(link.evidence for link in timed), links


def _of_foreign(
    model: Foreign, cases: list[np.ndarray], asked: np.ndarray | None, tick: "Tick"
) -> Found:
    from calo_core.explain.second_opinions import foreign_occlusion

    for case, outputs in enumerate(model.outputs(cases)):
        target = int(outputs.argmax() if asked is None else asked[case])
        heat = unit_of(model.task_) * foreign_occlusion(model, cases[case], target, tick)
        yield case, heat, outputs, heat.sum(), []


def unit_of(task: Task) -> float:
    """What turns an output into the unit of the evidence."""
    return task.deviation if isinstance(task, Number) else 1.0


def margins_of(outputs: np.ndarray, targets: np.ndarray, task: Task) -> np.ndarray:
    import torch

    from calo_core.explain.margin import margin

    return unit_of(task) * margin(torch.from_numpy(outputs), torch.from_numpy(targets)).numpy()


def opened(model: Any, X: Any) -> tuple[Any, list[np.ndarray], np.ndarray]:
    """A `Predictor` or a `Foreign`; the cases as it reads them; and the means that erase a cell."""
    if not (hasattr(model, "running") or is_estimator(model)):
        raise CaloError(
            f"A {type(model).__name__} cannot be explained. Pass a run's `.model`, or a fitted "
            "classifier or regressor."
        )
    X = load(X).cases if isinstance(X, Dataset | str | PathLike) else X
    if len(X) == 0:
        raise CaloError("There is no case to explain.")
    laid_out = isinstance(X, Sequence | np.ndarray) and all(_is_case(case) for case in X)
    if not hasattr(model, "running"):
        rows = X.to_numpy() if isinstance(X, pd.DataFrame) else X
        cases = [np.atleast_2d(np.asarray(case, float)) for case in rows]
        foreign = Foreign(model, cases)
        return foreign, cases, foreign.means
    model._check_is_fitted()
    n_channels, scaling = model.network_.design.n_channels, model.scaling_
    if isinstance(X, np.ndarray) and X.ndim == 2 and n_channels > 1:
        raise CaloError(
            f"X has the shape {X.shape}, but the model needs (n_cases, {n_channels}, "
            "n_timepoints). For one case, pass X[None]."
        )
    cases = list(X if laid_out else model._preprocess_collection(X, store_metadata=False))
    return model, cases, (scaling.centre + scaling.knee * np.sinh(scaling.mean))[:, 0]


def _is_case(case: object) -> bool:
    return isinstance(case, np.ndarray) and case.ndim == 2


def class_indices(task: Task, target: Any, n_cases: int) -> np.ndarray | None:
    """A label, or one per case, as places among the classes. Labels may be given as text."""
    if target is None:
        return None
    if isinstance(task, Number):
        raise CaloError(f"This model predicts a number, so it has no class {target!r} to explain.")
    labels = np.asarray(target, dtype=object)
    if labels.shape not in ((), (n_cases,)):
        raise CaloError(
            f"target has {counted(labels.size, 'label')} for {counted(n_cases, 'case')}. "
            "Give one label, or a flat list with one for each case."
        )
    typed = task.names.tolist()
    places = {key: place for place, label in enumerate(typed) for key in (label, str(label))}
    found = []
    for label in labels.ravel().tolist():
        found.append(places.get(label, places.get(str(label))))
        if found[-1] is None:
            known = listed(map(repr, typed), 12)
            raise CaloError(f"The model has no class {label!r}. Its classes are {known}.")
    return np.resize(np.array(found, np.int64), n_cases)


def padded(arrays: Sequence[np.ndarray], dtype: type = np.float32) -> np.ndarray:
    """(n_cases, n_rows, longest), with NaN after each case's end."""
    longest = max(array.shape[1] for array in arrays)
    whole: np.ndarray = np.full((len(arrays), len(arrays[0]), longest), np.nan, dtype)
    for slot, array in zip(whole, arrays, strict=True):
        slot[:, : array.shape[1]] = array
    return whole


def _parts(model: "Predictor", cases: list[np.ndarray], method: str) -> Iterator[np.ndarray]:
    """Half as large as for predicting, so that the gradients fit as well.

    Occlusion's window follows the length, and no map may depend on the rest of its batch.
    """
    lengths = np.array([case.shape[1] for case in cases])
    for part in model.parts(cases, share=0.5):
        cuts = np.flatnonzero(np.diff(lengths[part])) + 1
        yield from np.split(part, cuts) if method == "occlusion" else [part]
