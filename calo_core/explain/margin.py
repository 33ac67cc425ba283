"""The one number that every explanation accounts for."""

from torch import Tensor


def margin(outputs: Tensor, targets: Tensor | None) -> Tensor:
    """Each target's logit less the mean of the other classes'. None takes the predicted class.

    What raises all logits alike changes no probability, so it is evidence for nothing. With two
    classes, this is the log-odds. A number has a single output, which is its own margin.
    """
    own = outputs.max(1).values if targets is None else outputs.gather(1, targets[:, None])[:, 0]
    return own - (outputs.sum(1) - own) / max(outputs.shape[1] - 1, 1)
