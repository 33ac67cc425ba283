"""Maps of the evidence for a class: which channel, and when."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from calo_core.base.errors import CaloError, require_choice
from calo_core.base.progress import Progress, silent
from calo_core.data.dataset import Dataset
from calo_core.data.loading import load
from calo_core.data.wording import counted, listed
from calo_core.explain.link_evidence import LinkEvidence, on_cells, strongest_links
from calo_core.explain.methods import METHODS, passes

if TYPE_CHECKING:
    from calo_core.calonet.predictor import Predictor


@dataclass(frozen=True, eq=False)
class Maps:
    values: list[np.ndarray]
    """Per case, (n_channels, n_timepoints): each cell's evidence for the explained class."""
    per_channel: bool
    """If not, each map is a single row, over time."""
    targets: np.ndarray
    """The explained class of each case, as an index into `classes`."""
    probabilities: np.ndarray
    """(n_cases, n_classes)"""
    classes: np.ndarray
    method: str
    head_starts: np.ndarray
    """Per case, the part of its margin that the default map leaves unexplained."""
    margins: np.ndarray
    links: list[list[LinkEvidence]]
    """Per case, the links with the most evidence. The default map includes them."""


def grad_cam(
    model: "Predictor",
    X: Any,
    target: Any = None,
    *,
    original: bool = False,
    progress: Progress = silent,
) -> np.ndarray:
    """Where the evidence for a class lies, by Captum's LayerGradCam.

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
    model : CaLoNetClassifier
        Fitted. The network runs on its own device, a batch at a time.
    X : anything that `model.predict` takes, a Dataset, a path or a name from the catalogue
    target : a class label, or one for each case
        None explains each case's predicted class.
    original : bool
        Keep only the score and the sign. With the paper's preset the layer is then the attention's
        output, as in the paper, and that allows only a map over time.
    progress : callable
        Called with the share done and a few words. It cancels by raising.

    Returns
    -------
    (n_cases, n_channels, n_timepoints) float32, NaN over padding. Positive cells speak for the
    class. A map over time has one row in place of n_channels.
    """
    method = "original" if original else "grad-cam"
    return padded(explain(model, X, target, method=method, progress=progress).values)


def explain(
    model: "Predictor",
    X: Any,
    target: Any = None,
    *,
    method: str = "grad-cam",
    progress: Progress = silent,
) -> Maps:
    """`grad_cam` with the predictions, or another method in its place.

    Args:
        model: A fitted `CaLoNetClassifier`.
        X: As for `grad_cam`.
        target: As for `grad_cam`.
        method: "grad-cam", "original", "integrated-gradients" or "occlusion".
        progress: Called with the share done and a few words. It cancels by raising.
    """
    import torch

    from calo_core.explain.grad_cam import original_cam, sharp_cam
    from calo_core.explain.margin import margin
    from calo_core.explain.second_opinions import integrated_gradients, occlusion

    require_choice("method", method, METHODS)
    cases = as_cases(model, X)
    asked = class_indices(model.classes_, target, len(cases))
    done, work = 0, sum(passes(method, *case.shape) for case in cases)

    def tick(count: int) -> None:
        nonlocal done
        progress(min(done / work, 1), METHODS[method])
        done += count

    values, logits = [np.empty(0)] * len(cases), torch.empty(len(cases), len(model.classes_))
    links: list[list[LinkEvidence]] = [[]] * len(cases)
    explained_parts, network = np.zeros(len(cases)), model.network_
    with model.running():
        for index in _parts(model, cases, method):
            batch = model.batch([cases[case] for case in index])
            targets = None if asked is None else torch.from_numpy(asked[index]).to(network.device)
            # Whatever the method, the default says what the decision rests on.
            maps, scores, by_edge = sharp_cam(network, batch, targets)
            logits[index], explained_parts[index] = scores.cpu(), maps.sum((1, 2)).numpy()
            if method in ("grad-cam", "original"):
                tick(len(index))
            if method == "original":
                maps = original_cam(network, batch, targets)[0]
            elif method != "grad-cam":
                opinion = occlusion if method == "occlusion" else integrated_gradients
                maps = opinion(network, batch, targets, tick)[0]
            arrays = (one.cpu().numpy() for one in (maps, batch.values, batch.graph, by_edge))
            for case, heat, scaled, graph, parts in zip(index, *arrays, strict=True):
                length = cases[case].shape[1]
                values[case], links[case] = heat[:, :length], strongest_links(graph, parts)
                if network.design.link_lags:
                    explained_parts[case] += sum(link.evidence for link in links[case])
                    if method == "grad-cam":
                        known = np.isfinite(cases[case])
                        values[case] += on_cells(links[case], scaled[:, :length], known)
    probabilities = logits.double().softmax(1).numpy()
    explained = probabilities.argmax(1) if asked is None else asked
    margins = margin(logits, torch.from_numpy(explained)).numpy()
    per_channel, head_starts = len(values[0]) == len(cases[0]), margins - explained_parts
    classes = model.classes_
    return Maps(
        values, per_channel, explained, probabilities, classes, method, head_starts, margins, links
    )


def as_cases(model: "Predictor", X: Any) -> list[np.ndarray]:
    """(n_channels, n_timepoints) arrays, read as `model.predict` reads them."""
    if not hasattr(model, "running"):
        raise CaloError(
            f"Only a CaLoNetClassifier can be explained, not a {type(model).__name__}. "
            "Pass a run's `.model`, or a pipeline's last step."
        )
    model._check_is_fitted()
    X = load(X).cases if isinstance(X, Dataset | str | PathLike) else X
    if len(X) == 0:
        raise CaloError("There is no case to explain.")
    n_channels = model.network_.design.n_channels
    if isinstance(X, np.ndarray) and X.ndim == 2 and n_channels > 1:
        raise CaloError(
            f"X has the shape {X.shape}, but the model needs (n_cases, {n_channels}, "
            "n_timepoints). For one case, pass X[None]."
        )
    if isinstance(X, Sequence | np.ndarray) and all(_is_case(case) for case in X):
        return list(X)
    return list(cast(Any, model)._preprocess_collection(X, store_metadata=False))


def _is_case(case: object) -> bool:
    return isinstance(case, np.ndarray) and case.ndim == 2


def class_indices(classes: np.ndarray, target: Any, n_cases: int) -> np.ndarray | None:
    """A label, or one per case, as places in `classes`. Labels may be given as text."""
    if target is None:
        return None
    labels = np.asarray(target, dtype=object)
    if labels.shape not in ((), (n_cases,)):
        raise CaloError(
            f"target has {counted(labels.size, 'label')} for {counted(n_cases, 'case')}. "
            "Give one label, or a flat list with one for each case."
        )
    typed = classes.tolist()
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
