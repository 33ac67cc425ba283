"""Stacking: fitting the linear paths, and weighing all paths on cases that they have not seen."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn import functional

from calo_core.base.progress import Progress, within
from calo_core.calonet.blanks import are_clear, blanked, fit_by_shape, prefer_blanks
from calo_core.calonet.inputs import CaseStore, by_length
from calo_core.calonet.layers import phases, segment_weights
from calo_core.calonet.link_path import fit_links, telling_pairs
from calo_core.calonet.network import CaLoNet
from calo_core.calonet.paths import AttentionPath, Edges, LinearPath
from calo_core.calonet.ridge import Ridge, fit_ridge
from calo_core.calonet.stems import FilterBank
from calo_core.calonet.task import Classes, Task
from calo_core.calonet.workers import Workers

_LINK_GAIN = 4
"""A clear link has a sixteenth of a bit, whose root this brings to 1."""
_BLANKS = 32
_STEP = "Fitting the linear paths"


@dataclass(frozen=True, eq=False)
class Lesson:
    """What there is to learn, and the cases that fit and that validate. Others join at the end."""

    task: Task
    y: np.ndarray
    fitting: np.ndarray
    validation: np.ndarray

    @cached_property
    def targets(self) -> Tensor:
        return torch.from_numpy(self.task.targets(self.y))

    @cached_property
    def indicators(self) -> Tensor:
        """Of the task's strata."""
        return functional.one_hot(torch.from_numpy(self.task.strata(self.y))).float()

    @cached_property
    def held(self) -> Tensor:
        """The validation cases, then those that overlap them."""
        others = np.setdiff1d(np.arange(len(self.y)), np.r_[self.fitting, self.validation])
        return torch.from_numpy(np.r_[self.validation, others])

    def ridge(self, features: Tensor) -> Ridge:
        return fit_ridge(features.flatten(1), self.targets, self.held)


@dataclass(eq=False)
class LinearFitting:
    """`begin` does what the deep path has to wait for. `finish` may run while that trains.

    The small solves run on the CPU: Apple's GPUs have no eigendecomposition.
    """

    network: CaLoNet
    store: CaseStore
    lesson: Lesson
    _fits: dict[str, Ridge] = field(default_factory=dict)
    left_out: np.ndarray | None = None
    """After `finish`, each case's outputs from linear paths that were fitted without it."""

    @cached_property
    def _paths(self) -> dict[str, LinearPath]:
        return {k: path for k, path in self.network.linear.items() if isinstance(path, LinearPath)}

    @torch.no_grad()
    def begin(self, workers: Workers, progress: Progress) -> None:
        """Set the thresholds, and point the deep path at the channels and pairs that tell."""
        network, store = self.network, self.store
        if not isinstance(network.deep, AttentionPath):
            return
        usual = np.flatnonzero(store.lengths <= network.design.length)
        count = min(max(2**12 // network.design.length, 8), 64)
        batch = store.batch(usual[torch.randperm(len(usual))[:count].numpy()])
        for stem in network.stems():
            if isinstance(stem, FilterBank):
                stem.calibrate(batch.values, network.valid_tokens(batch.mask))
        if hasattr(network.deep, "edges"):
            self._watch_pairs(network.deep.edges)
        if network.linear:
            found = self._fit(["peaks", "levels"], workers, progress)
            # A head start among many idle channels. The floor keeps those that count in concert.
            focus = min(found, key=lambda pair: pair[0].error)[1]
            network.deep.channel_gains.copy_(focus.clamp(min=0.25))

    def _watch_pairs(self, edges: Edges) -> None:
        graphs = self.store.graphs
        if self.network.design.link_lags:
            fitting, indicators = torch.from_numpy(self.lesson.fitting), self.lesson.indicators
            pairs, telling = telling_pairs(graphs, indicators, fitting, len(edges.pairs))
            edges.pairs.copy_(pairs)
            edges.gains.copy_(_LINK_GAIN * telling)
        else:
            # A channel then hears about as much from the others as from itself.
            heard = np.mean([float(part.float().sum(1).mean()) for part in graphs.split(16)])
            edges.gains.fill_(1 / heard if heard > 0 else 1)

    @torch.no_grad()
    def finish(self, workers: Workers, progress: Progress) -> dict[str, Tensor]:
        """Fit to all cases. Return each path's logits for `validation` from a fit to `fitting`."""
        network, lesson, paths = self.network, self.lesson, dict(self.network.linear.items())
        if not paths:
            return {}
        self._fit([name for name in paths if name not in self._fits], workers, progress)
        if isinstance(lesson.task, Classes):
            self._go_by_shape(workers, within(progress, 1, 1))
        if network.links is not None:
            self._fits["links"], terms = fit_links(
                self.store.graphs, lesson.indicators, lesson.held, lesson.targets
            )
            network.links.terms.copy_(terms)
            paths["links"] = network.links
        scores = np.stack([self._fits[name].left_out for name in paths])
        gains, offsets = _calibrate(scores, lesson)
        misses = np.einsum("p,pnk->nk", gains, scores) + (offsets - lesson.targets).numpy()
        # The gains were fitted to these very scores: Akaike's final prediction error undoes that.
        count, fitted = len(misses), len(paths) + 1
        widening = np.sqrt((count + fitted) / max(count - fitted, 1))
        self.left_out = lesson.targets.numpy() + widening * misses
        held_out, offset = {}, offsets / len(paths)
        for (name, path), gain in zip(paths.items(), gains, strict=True):
            fit = self._fits[name]
            path.get_buffer("weight").copy_(gain * fit.weight)
            path.get_buffer("bias").copy_(gain * fit.bias + offset)
            held_out[name] = gain * fit.held_out[: len(lesson.validation)] + offset
        return held_out

    def _fit(
        self, names: list[str], workers: Workers, progress: Progress
    ) -> list[tuple[Ridge, Tensor]]:
        everything = np.arange(len(self.store))
        features = self._features(names, everything, workers, within(progress, 0, 0.7))
        found = workers.map(
            lambda name: self._solve(name, features[name]), names, within(progress, 0.7, 1), _STEP
        )
        self._fits |= {name: ridge for name, (ridge, _) in zip(names, found, strict=True)}
        return found

    def _go_by_shape(self, workers: Workers, progress: Progress) -> None:
        """Replace fits that prefer blanks, if that costs no accuracy. `blanks.py` says why."""
        names, fits = list(self._fits), list(self._fits.values())
        labels = self.lesson.indicators.argmax(1)
        if not are_clear(fits, labels):
            return
        some = np.random.default_rng(0).permutation(len(labels))[:_BLANKS]
        found = self._features(names, some, workers, progress, blank=True)
        blanks = [found[name].mean(0) for name in names]
        if prefer_blanks(fits, blanks, labels):
            features = self._features(names, np.arange(len(labels)), workers, progress)
            fits = [
                fit_by_shape(partial(self._solve, name), features[name], blank)
                for name, blank in zip(names, blanks, strict=True)
            ]
            if are_clear(fits, labels):
                self._fits = dict(zip(names, fits, strict=True))

    def _solve(self, name: str, features: Tensor) -> tuple[Ridge, Tensor]:
        solve = _fit_levels if self._paths[name].n_segments > 1 else _fit_filters
        return solve(features, self.lesson)

    def _features(
        self,
        names: list[str],
        cases: np.ndarray,
        workers: Workers,
        progress: Progress,
        *,
        blank: bool = False,
    ) -> dict[str, Tensor]:
        network, store = self.network, self.store
        parts = by_length(store.lengths[cases], network.cases_at_once)

        def features_of(part: np.ndarray) -> list[Tensor]:
            values, mask, _ = store.batch(cases[part])
            if blank:
                values = blanked(values, store.lengths[cases[part]].min())
            valid = network.valid_tokens(mask)
            return [self._paths[name].features(values, valid).cpu() for name in names]

        by_name = zip(*workers.map(features_of, parts, progress, _STEP), strict=True)
        places = np.concatenate(parts).argsort()
        return {name: torch.cat(own)[places] for name, own in zip(names, by_name, strict=True)}


def _fit_filters(features: Tensor, lesson: Lesson) -> tuple[Ridge, Tensor]:
    spread = features.std(0)
    # The floor keeps a filter that almost never fires from being blown up into noise.
    spread += 0.1 * spread.mean() + 1e-6
    features = features / spread
    fit, focus = _focused(features, lesson.ridge(features), lesson)
    return replace(fit, weight=fit.weight / spread.view(-1, 1)), focus


def _fit_levels(features: Tensor, lesson: Lesson) -> tuple[Ridge, Tensor]:
    """Try coarse to fine resolutions in time, and keep the one that predicts best."""
    n_cases, n_channels, n_segments, _ = features.shape
    tried: list[tuple[Ridge, Tensor]] = []
    for count in sorted({min(count, n_segments) for count in (4, 8, 16, 96)}):
        if tried and min(n_cases, n_channels * count) > 2500:
            break
        smooth = segment_weights(phases(n_segments, None, features.device), count)[0]
        tried.append((lesson.ridge(smooth @ features), smooth))
    fit, smooth = min(tried, key=lambda pair: pair[0].error)
    fit, focus = _focused(smooth @ features, fit, lesson)
    weight = smooth.T @ fit.weight.view(n_channels, len(smooth), -1)
    return replace(fit, weight=weight.flatten(0, 1)), focus


def _focused(features: Tensor, plain: Ridge, lesson: Lesson) -> tuple[Ridge, Tensor]:
    """Refit with the telling channels turned up, if that clearly helps. Return the gains too."""
    focus = channel_relevance(features.flatten(2), lesson.indicators)
    if focus.min() < 0.5:
        gains = focus.repeat_interleave(features[0, 0].numel())
        fit = lesson.ridge(features.flatten(1) * gains)
        if fit.error < 0.97 * plain.error:
            return replace(fit, weight=fit.weight * gains[:, None]), focus
    return plain, torch.ones_like(focus)


def channel_relevance(features: Tensor, indicators: Tensor) -> Tensor:
    """Per channel, up to 1: how far its features separate the classes beyond shuffled labels.

    Only what no channel would reach by chance counts, so on noise all channels get 1.
    """
    n_cases, n_channels, _ = features.shape
    centred = (features - features.mean(0)).flatten(1)
    contrasts = indicators / indicators.sum(0).sqrt()

    def separation(order: Tensor) -> Tensor:
        return (contrasts[order].T @ centred).square().sum(0).view(n_channels, -1).sum(1)

    own = torch.Generator().manual_seed(0)
    chance = torch.stack([separation(torch.randperm(n_cases, generator=own)) for _ in range(30)])
    bar = chance.mean(0) + (1 + (2 * np.log(n_channels)) ** 0.5) * chance.std(0)
    excess = (separation(torch.arange(n_cases)) - bar).relu()
    if excess.max() == 0:
        return torch.ones(n_channels)
    return (excess / excess.max() + 0.1 / n_channels).sqrt().clamp(max=1)


def _calibrate(scores: np.ndarray, lesson: Lesson) -> tuple[list[float], Tensor]:
    """A gain per path and an offset per output that turn held-out scores into outputs."""
    n_paths, _, n_classes = scores.shape
    task, targets = lesson.task, lesson.targets.numpy()
    start = np.concatenate([np.zeros(n_paths), task.constant(targets)])
    # A weak pull to the start keeps the gains finite when every case is classified rightly.
    pull = np.concatenate([np.full(n_paths, 0.02), np.ones(n_classes)])

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        outputs = np.einsum("p,pnk->nk", point[:n_paths], scores) + point[n_paths:]
        (deviance, error), away = task.deviance(outputs, targets), point - start
        slope = np.concatenate([np.einsum("nk,pnk->p", error, scores), error.sum(0)])
        return (pull * away) @ away / 2 + deviance, slope + pull * away

    bounds = [(0, None)] * n_paths + [(None, None)] * n_classes
    best = minimize(loss, start, jac=True, bounds=bounds).x
    return best[:n_paths].tolist(), torch.from_numpy(best[n_paths:]).float()


def weigh_paths(
    network: CaLoNet, deep: Tensor, linear: dict[str, Tensor], lesson: Lesson
) -> tuple[Tensor, dict[str, float]]:
    """Weigh the deep path against the linear ones. Return the validation outputs and each say.

    A few dozen cases pin no optimum down, so this is a posterior mean: the deep path has a
    third of the say, Beta(2, 4), unless the cases clearly favour one side. By itself it is the
    weaker side, most of all on few cases and long series.
    """
    if not linear:
        return deep, {"deep": 1.0}
    task = lesson.task
    share, sharpness = torch.cartesian_prod(
        torch.linspace(0.025, 0.975, 20), torch.logspace(-task.octaves, task.octaves, 9, base=2)
    ).T
    weights = sharpness * torch.stack([task.deep_gain * share, 1 - share])
    sides = torch.stack([deep, torch.stack(list(linear.values())).sum(0)])
    outputs = torch.einsum("sg,snk->gnk", weights, sides).numpy()
    deviance = task.deviance(outputs, lesson.targets.numpy()[lesson.validation])[0]
    prior = (share * (1 - share) ** 3).log() - 2 * sharpness.log().square()
    deep_weight, linear_weight = weights @ (prior - torch.from_numpy(deviance).float()).softmax(0)

    network.deep_weight.fill_(deep_weight)
    for path in filter(None, [*network.linear.values(), network.links]):
        for name in ("weight", "bias"):
            path.get_buffer(name).mul_(float(linear_weight))
    lift = torch.from_numpy(np.log(task.weights(lesson.y))).float()
    network.linear["levels"].get_buffer("bias").add_(lift.to(network.device))
    logits = {"deep": deep_weight * deep} | {k: linear_weight * v for k, v in linear.items()}
    unseen = torch.stack(list(logits.values())).sum(0)
    if len(deep) < 2:
        return unseen, {}
    # What a path adds to all classes alike sways nothing.
    common = {k: v.mean(1, keepdim=True) * (v.shape[1] > 1) for k, v in logits.items()}
    sway = {k: float((v - common[k]).std(0).mean()) for k, v in logits.items()}
    return unseen, {name: value / (sum(sway.values()) or 1) for name, value in sway.items()}
