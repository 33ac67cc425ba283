"""From tested pairs to a causal graph: links within one step, switches, hidden drivers, echoes."""
