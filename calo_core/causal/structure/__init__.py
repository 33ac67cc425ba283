"""From tested pairs to a causal graph: directions, hidden drivers, switches and verdicts."""
