"""Muon (Jordan et al., 2024): momentum whose update is orthogonalised.

It learns more than Adam from a few hundred steps. torch.optim.Muon takes no convolutions,
and works matrix by matrix in bfloat16, which most CPUs only emulate. Here the matrices of one
shape are orthogonalised together, in whatever precision the device is fast in.
"""

from collections import defaultdict

import torch
from torch import Tensor

from calo_core.base.devices import mixed_precision

_MOMENTUM = 0.9


class Muon:
    def __init__(self, weights: list[Tensor], weight_decay: float) -> None:
        groups = defaultdict(list)
        for weight in weights:
            groups[_wide(weight).shape].append(weight)
        self.groups = list(groups.values())
        self.momenta = [group[0].new_zeros(len(group), *shape) for shape, group in groups.items()]
        self.matrices = [[_wide(weight.detach()) for weight in group] for group in self.groups]
        self.weight_decay = weight_decay

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for group, matrices, momentum in zip(self.groups, self.matrices, self.momenta, strict=True):
            gradients = torch.stack([_wide(w.grad) for w in group if w.grad is not None])
            momentum.lerp_(gradients, 1 - _MOMENTUM)
            with mixed_precision(momentum.device):
                updates = orthogonalise(gradients.lerp_(momentum, _MOMENTUM))
            # This scale gives an update the size of Adam's, so that one rate serves both.
            size = 0.2 * momentum.shape[2] ** 0.5
            # Weight decay and the step, in one operation a matrix.
            goals = updates.float() * (-size / self.weight_decay)
            for matrix, goal in zip(matrices, goals, strict=True):
                matrix.lerp_(goal, rate * self.weight_decay)


def _wide(weight: Tensor) -> Tensor:
    """A view as a matrix with no more rows than columns."""
    matrix = weight.flatten(1)
    return matrix.T if matrix.shape[0] > matrix.shape[1] else matrix


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push every singular value towards 1, by Newton-Schulz steps with Jordan's coefficients."""
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(4):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices
