"""Training a network: the linear paths in closed form, then the deep path by gradient descent."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from calo_core.base.devices import mixed_precision
from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress, within
from calo_core.calonet.augmentation import augment
from calo_core.calonet.inputs import Batch, CaseStore, by_length
from calo_core.calonet.muon import Muon
from calo_core.calonet.network import CaLoNet
from calo_core.calonet.presets import VALIDATED_SHARE, Epoch, Recipe
from calo_core.calonet.stacking import LinearFitting, weigh_paths
from calo_core.calonet.workers import Workers

_WEIGHT_DECAY = 0.05
_WIDE = 256
"""Tokens of the paper's network above 64 channels."""
_UNUSUAL = 2
"""Times the usual length. Such a case would pad its whole batch."""


class Learner:
    """Updates the deep path. Nothing here reads from the device, so a GPU never waits."""

    def __init__(self, network: CaLoNet, recipe: Recipe) -> None:
        self.network, self.recipe = network, recipe
        matrices: list[Tensor] = []
        others: list[Tensor] = []
        for name, weight in network.deep.named_parameters():
            inner = weight.ndim > 1 and name.startswith(("embed", "context", "local", "widen"))
            (matrices if inner and recipe.modern else others).append(weight)
        self.muon = Muon(matrices, _WEIGHT_DECAY)
        self.adam = torch.optim.AdamW(
            others,
            betas=(0.9, 0.98 if recipe.modern else 0.999),
            weight_decay=_WEIGHT_DECAY if recipe.modern else 0,
            fused=others[0].device.type != "meta",
        )

    def step(self, parts: list[tuple[Batch, Tensor]], done: float) -> list[Tensor]:
        """Learn from one batch and its labels, `done` of the way through. Return its logits.

        The batch comes in parts of like length. Those of unusual length are too few to give
        batch normalisation its statistics, so they are given the running ones.
        """
        rate, found = self.recipe.learning_rate, []
        if self.recipe.modern:
            rate *= min(done / 0.1, 1, (1 - done) / 0.7)
        for batch, labels in parts:
            usual = batch.values.shape[2] < _UNUSUAL * self.network.design.length
            if usual != self.network.deep.training:
                self.network.deep.train(usual)
            batch = augment(batch) if self.recipe.modern else batch
            with mixed_precision(labels.device, large=self.network.design.width > _WIDE):
                logits = deep_logits(self.network, batch)
            smoothing = 0.1 if self.recipe.modern else 0
            loss = functional.cross_entropy(logits, labels, label_smoothing=smoothing)
            if len(parts) > 1:
                loss = loss * (len(labels) / sum(len(labels) for _, labels in parts))
            loss.backward()
            found.append(logits.detach())
        self.adam.param_groups[0]["lr"] = rate
        self.adam.step()
        self.muon.step(rate)
        for weights in (self.adam.param_groups[0]["params"], *self.muon.groups):
            for weight in weights:
                weight.grad = None
        return found


def deep_logits(network: CaLoNet, batch: Batch) -> Tensor:
    return network.deep(batch.values, network.valid_tokens(batch.mask), batch.graph).float()


def _scores(logits: Tensor, labels: Tensor) -> Tensor:
    right = logits.argmax(1) == labels
    return torch.stack([functional.cross_entropy(logits, labels), right.float().mean()])


def train_network(
    network: CaLoNet,
    store: CaseStore,
    labels: np.ndarray,
    fitting: np.ndarray,
    validation: np.ndarray,
    recipe: Recipe,
    workers: Workers,
    progress: Progress,
    on_epoch: Callable[[Epoch], None],
) -> dict[str, float]:
    """Train in place, and return each path's say in the logits. The last epoch is the one kept.

    Validation cases are watched at first, then weigh the paths, then join the training: a small
    set cannot spare a fifth of its cases.
    """
    linear = LinearFitting(network, store, labels, fitting, validation)
    first, last = (0.05, 0.9) if network.linear else (0, 1)
    linear.begin(workers, within(progress, 0, first))
    with workers.meanwhile(linear.finish, within(progress, last, 1)) as linear_logits:
        epochs = within(progress, first, last)
        deep = _train_deep(network, store, labels, fitting, validation, recipe, epochs, on_epoch)
        shares = weigh_paths(network, deep, linear_logits(), labels[validation])
    network.eval()
    return shares


def _train_deep(
    network: CaLoNet,
    store: CaseStore,
    labels: np.ndarray,
    fitting: np.ndarray,
    validation: np.ndarray,
    recipe: Recipe,
    progress: Progress,
    on_epoch: Callable[[Epoch], None],
) -> Tensor:
    """Return the validation cases' logits from before they joined."""
    learner = Learner(network, recipe)
    watched = math.ceil(VALIDATED_SHARE * recipe.epochs) if len(validation) else 0
    size = min(recipe.batch_size, len(fitting))
    steps = math.ceil(len(store) / size)
    held_out = torch.zeros(len(validation), network.design.n_classes)
    octaves = np.log(np.maximum(store.lengths / network.design.length, 1)) // np.log(_UNUSUAL)

    for epoch in range(recipe.epochs):
        pool = fitting if epoch < watched else np.arange(len(store))
        # Every batch is full, which batch normalisation needs: a few cases come twice instead.
        rounds = [torch.randperm(len(pool)) for _ in range(math.ceil(steps * size / len(pool)))]
        order = pool[torch.cat(rounds)[: steps * size].numpy()].reshape(steps, size)
        order = np.take_along_axis(order, octaves[order].argsort(axis=1, kind="stable"), 1)
        indices, targets = torch.from_numpy(np.stack([order, labels[order]])).to(store.device)
        logits = []
        for step, cases in enumerate(order):
            done = (epoch + (step + 0.5) / steps) / recipe.epochs
            progress(done, f"Epoch {epoch + 1} of {recipe.epochs}")
            cuts = [0, *np.flatnonzero(np.diff(octaves[cases])) + 1, size]
            parts = [
                (
                    store.take(indices[step, a:b], store.lengths[cases[a:b]].max()),
                    targets[step, a:b],
                )
                for a, b in pairwise(cuts)
            ]
            logits += learner.step(parts, done)
        scores = _scores(torch.cat(logits), targets.flatten()).tolist()
        if not math.isfinite(scores[0]):
            raise CaloError(f"Training diverged in epoch {epoch + 1}. Lower the learning rate.")
        if epoch < watched:
            network.deep.eval()
            with torch.no_grad(), mixed_precision(store.device):
                for part in by_length(store.lengths[validation], lambda length: 2 * size):
                    held_out[part] = deep_logits(network, store.batch(validation[part])).cpu()
            scores += _scores(held_out, torch.from_numpy(labels[validation])).tolist()
        on_epoch(Epoch(epoch + 1, recipe.epochs, *scores))
    return held_out
