"""Ridge regression on class indicators, with its held-out scores in closed form."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Ridge:
    """`features @ weight + bias` scores each class by its excess over that class's share."""

    weight: Tensor
    bias: Tensor
    error: float
    """The mean squared leave-one-out error."""
    left_out: Tensor
    """(n_cases, n_classes): each case's scores from a fit to all the others."""
    held_out: Tensor
    """The scores of the `held` cases, from a fit to none of them."""


def fit_ridge(features: Tensor, indicators: Tensor, held: Tensor) -> Ridge:
    """Choose the penalty by leave-one-out. One eigendecomposition serves every penalty."""
    n_cases = len(features)
    mean = features.mean(0)
    centred, targets = features - mean, indicators - indicators.mean(0)
    wide = n_cases <= centred.shape[1]
    spectrum, basis = torch.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    real = spectrum > (spectrum[-1:] * 1e-6).clamp(min=1e-10)
    spectrum, basis = spectrum[real], basis[:, real]
    if not wide:
        basis = centred @ (basis / spectrum.sqrt())
    projected, squares = basis.T @ targets, basis.square()

    def residuals(penalty: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        kept = spectrum / (spectrum + penalty)
        fitted = targets - basis @ (kept[:, None] * projected)
        leverage = squares @ kept + 1 / n_cases
        return kept, fitted, fitted / (1 - leverage).clamp(min=1e-6)[:, None]

    penalties = spectrum.sum() / n_cases * torch.logspace(-3, 2, 11)
    errors = torch.stack([residuals(penalty)[2].square().mean() for penalty in penalties])
    penalty = penalties[errors.argmin()]
    kept, fitted, missed = residuals(penalty)
    weight = centred.T @ (basis @ (projected / (spectrum + penalty)[:, None]))

    block = torch.eye(len(held)) - (basis[held] * kept) @ basis[held].T - 1 / n_cases
    missed_together = torch.linalg.solve(block.double(), fitted[held].double()).float()
    # Leaving a case out lowers its class's share, which would pass for evidence against it.
    left_out = targets - missed + targets / (n_cases - 1)
    return Ridge(
        weight, -mean @ weight, float(errors.min()), left_out, targets[held] - missed_together
    )
