"""Learning a head in torch, by maximising the likelihood over all courses of its delay."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from calo_core.sat.lag_posterior import FREEDOM, LagChain, Moments
from calo_core.sat.temporal_attention import Design, Head, Source, solved, tested

_MOST_UPDATES = 12
_FASTEST_DRIFT, _FASTEST_JUMP = 0.25, 0.02
"""A delay that changes faster than this cannot be told from one that is spread."""
_INFORMATION = FREEDOM * (FREEDOM + 1) / ((FREEDOM + 3) * (FREEDOM - 2))
"""Fisher's, for the centre of Student's t with a variance of 1."""


class LogLikelihood(torch.autograd.Function):
    """Of a chain's response and values. Backpropagation through the forward recursion is the
    backward recursion (Eisner 2016), so the gradient comes from the posterior's moments."""

    @staticmethod
    def forward(ctx: Any, response: Tensor, values: Tensor, fit: float, moments: Moments) -> Tensor:
        ctx.slopes = [response.new_tensor(own) for own in (moments.by_response, moments.by_values)]
        return response.new_tensor(fit)

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor, Tensor, None, None]:
        return outer * ctx.slopes[0], outer * ctx.slopes[1], None, None


def train(
    design: Design, source: Source, chain: LagChain, weights: np.ndarray, device: torch.device
) -> Head:
    """Learn the value's weights and the other regressors' coefficients, from a first guess.

    Each update is the gradient times the inverse of the information that known lags would give
    (Lange's EM gradient algorithm, 1995), so there is no learning rate. The noise and the rates
    of change take their EM updates.
    """
    others, count = ~design.of(source.number), max(int(design.rows.sum()), 1)
    # On a GPU, double precision is slow or absent.
    dtype = torch.float64 if device.type == "cpu" else torch.float32
    given, gram = design.columns[others], design.normal_equations[0][np.ix_(others, others)]
    coefficients = solved(gram, given @ (design.precision * (design.target - chain.response)))
    target, columns, features, parameters = (
        torch.as_tensor(own, dtype=dtype, device=device)
        for own in (design.target, given, source.features, np.append(coefficients, weights))
    )
    parameters.requires_grad_()
    inverse, scale, settled = None, 1.0, False
    for update in range(_MOST_UPDATES + 1):
        response = target - parameters[: len(columns)] @ columns
        values = parameters[len(columns) :] @ features
        precision = design.precision * scale
        chain = replace(
            chain, response=_array(response), values=_array(values), precision=precision
        )
        if settled or update == _MOST_UPDATES:
            break
        posterior = chain.posterior()
        moments = chain.moments(posterior)
        if inverse is None:
            attention = posterior.smoothed()
            aligned = np.array([chain.attend(attention, feature) for feature in source.features])
            across = aligned * design.precision @ given.T
            own = source.features * moments.usage @ source.features.T
            information = _INFORMATION * np.block([[gram, across.T], [across, own]])
            inverse = target.new_tensor(solved(information, np.eye(len(information))))
        fit = LogLikelihood.apply(response, values, posterior.log_likelihood, moments)
        (gradient,) = torch.autograd.grad(fit, parameters)
        with torch.no_grad():
            step = inverse @ gradient / scale
            parameters += step
        # Under a tenth of a nat is left to gain.
        settled = update > 1 and float(step @ gradient) < 0.2
        scale = min(scale * count / (moments.squared_error + 1e-9), 1e4)
        chain = replace(
            chain,
            drift=float(np.clip(moments.drifts / count, 0.1 / count, _FASTEST_DRIFT)),
            jump=float(np.clip(moments.jumps / count, 0.1 / count, _FASTEST_JUMP)),
        )
    return tested(design, source, chain, _array(parameters)[len(columns) :])


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy().astype(float)
