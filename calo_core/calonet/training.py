"""Training a network: the linear paths in closed form, then the deep path by gradient descent."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from calo_core.base.devices import mixed_precision
from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress, within
from calo_core.calonet.augmentation import augment
from calo_core.calonet.inputs import Batch, CaseStore, by_length
from calo_core.calonet.muon import Muon
from calo_core.calonet.network import CaLoNet
from calo_core.calonet.presets import VALIDATED_SHARE, Epoch, Recipe
from calo_core.calonet.stacking import Lesson, LinearFitting, weigh_paths
from calo_core.calonet.task import Classes, Task
from calo_core.calonet.workers import Workers

_WEIGHT_DECAY = 0.05
_FEWEST_MISSES = 19
"""A 95% interval needs so many. With fewer, the linear paths' misses on all cases stand in."""
_WIDE = 256
"""Tokens of the paper's network above 64 channels."""
_UNUSUAL = 2
"""Times the usual length. Such a case would pad its whole batch."""


class Learner:
    """Updates the deep path. Nothing here reads from the device, so a GPU never waits."""

    def __init__(self, network: CaLoNet, recipe: Recipe, task: Task) -> None:
        self.network, self.recipe, self.task = network, recipe, task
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
        """Learn from one batch and its targets, `done` of the way through. Return its outputs.

        The batch comes in parts of like length. Those of unusual length are too few to give
        batch normalisation its statistics, so they are given the running ones.
        """
        rate, found = self.recipe.learning_rate, []
        if self.recipe.modern:
            rate *= min(done / 0.1, 1, (1 - done) / 0.7)
        for batch, targets in parts:
            usual = batch.values.shape[2] < _UNUSUAL * self.network.design.length
            if usual != self.network.deep.training:
                self.network.deep.train(usual)
            # A number may well be read from the very gain or pace that this varies.
            if self.recipe.modern and isinstance(self.task, Classes):
                batch = augment(batch)
            with mixed_precision(targets.device, large=self.network.design.width > _WIDE):
                logits = deep_logits(self.network, batch)
            loss = self.task.loss(logits, targets, smoothed=self.recipe.modern)
            if len(parts) > 1:
                loss = loss * (len(targets) / sum(len(own) for _, own in parts))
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


def train_network(
    network: CaLoNet,
    store: CaseStore,
    lesson: Lesson,
    recipe: Recipe,
    workers: Workers,
    progress: Progress,
    on_epoch: Callable[[Epoch], None],
) -> tuple[Task, dict[str, float]]:
    """Train in place, keeping the last epoch. Return the calibrated task and each path's say.

    Validation cases are watched at first, then weigh the paths, then join the training: a small
    set cannot spare a fifth of its cases.
    """
    linear = LinearFitting(network, store, lesson)
    first, last = (0.05, 0.9) if network.linear else (0, 1)
    linear.begin(workers, within(progress, 0, first))
    with workers.meanwhile(linear.finish, within(progress, last, 1)) as linear_logits:
        epochs = within(progress, first, last)
        deep = _train_deep(network, store, lesson, recipe, epochs, on_epoch)
        unseen, shares = weigh_paths(network, deep, linear_logits(), lesson)
    network.eval()
    if len(unseen) < _FEWEST_MISSES and linear.left_out is not None:
        return lesson.task.calibrated(linear.left_out, lesson.y), shares
    return lesson.task.calibrated(unseen.double().numpy(), lesson.y[lesson.validation]), shares


def _train_deep(
    network: CaLoNet,
    store: CaseStore,
    lesson: Lesson,
    recipe: Recipe,
    progress: Progress,
    on_epoch: Callable[[Epoch], None],
) -> Tensor:
    """Return the validation cases' logits from before they joined."""
    task, fitting, validation = lesson.task, lesson.fitting, lesson.validation
    learner, all_targets = Learner(network, recipe, task), lesson.targets.to(store.device)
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
        indices = torch.from_numpy(order).to(store.device)
        targets = all_targets[indices]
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
        scores = task.watched(torch.cat(logits), targets.flatten(0, 1))
        if not math.isfinite(scores["loss"]):
            raise CaloError(f"Training diverged in epoch {epoch + 1}. Lower the learning rate.")
        if epoch < watched:
            network.deep.eval()
            with torch.no_grad(), mixed_precision(store.device):
                for part in by_length(store.lengths[validation], lambda length: 2 * size):
                    held_out[part] = deep_logits(network, store.batch(validation[part])).cpu()
            unseen = task.watched(held_out, lesson.targets[validation])
            scores |= {f"validation_{name}": value for name, value in unseen.items()}
        on_epoch(Epoch(epoch + 1, recipe.epochs, **scores))
    return held_out
