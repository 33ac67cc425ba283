import numpy as np
import torch

from calo_core.sat.paper import PaperNetwork


def test_the_papers_network_follows_algorithm_1():
    network = PaperNetwork(np.ones((3, 3), bool), 6, torch.Generator().manual_seed(0))
    window = torch.randn(1, 6, 3, generator=torch.Generator().manual_seed(1))
    done = network(window)
    x = window[0] + network.positions
    logits = (x @ network.step_query) @ (x @ network.step_key).T / 4
    temporal = logits.masked_fill(torch.ones(6, 6).triu(1) > 0, -torch.inf).softmax(dim=1)
    torch.testing.assert_close(done.temporal[0], temporal)
    kept = x[temporal.sum(dim=0).argsort(descending=True)[:3].sort().values].T
    between, values = (kept @ network.query) @ (kept @ network.key).T / 4, kept @ network.value
    torch.testing.assert_close(done.forecasts()[0], (between.softmax(dim=1) @ values)[:, 0])
    between[:, 2] = -torch.inf
    torch.testing.assert_close(done.masked()[0, :, 2].float(), (between.softmax(1) @ values)[:, 0])
